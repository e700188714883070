package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"sync"
)

// OpenDB opens the file at path for an application's own SQL, and creates it
// empty if it is missing. Until the database is closed, opening the file through
// another binding fails with [ErrOtherBinding]; end its transactions before closing.
// Its connections have no busy timeout.
func OpenDB(binding Binding, path string) (_ *sql.DB, err error) {
	defer wrapError(&err, "open", path)
	f, err := claimFile(binding, path)
	if err != nil {
		return nil, err
	}
	return sql.OpenDB(claimedConnector{connector: f.newConnector("rw"), file: f}), nil
}

// claimedConnector is a connector that releases its file when the sql.DB is closed.
type claimedConnector struct {
	connector
	file *fileClaim
}

func (c claimedConnector) Close() error {
	c.file.release()
	return nil
}

// HoldWriteLock takes the file's write lock on a connection of its own, as
// another program would, and holds it until release is called, even if ctx
// ends. It does not wait: if the lock is taken, the error matches ErrBusy of
// package driver. release is idempotent.
func HoldWriteLock(ctx context.Context, binding Binding, path string) (release func() error, err error) {
	defer wrapError(&err, "lock", path)
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	f, err := claimFile(binding, path)
	if err != nil {
		return nil, err
	}
	c, err := connectAndLock(f)
	if err != nil {
		f.release()
		return nil, err
	}
	return sync.OnceValue(func() error {
		defer f.release()
		return errors.Join(c.execScript("ROLLBACK"), c.close())
	}), nil
}

// connectAndLock opens a connection to f and begins a write transaction on it.
func connectAndLock(f *fileClaim) (*conn, error) {
	if err := f.checkWritable(); err != nil {
		return nil, err
	}
	c, err := connect(f.newConnector("rw"), schema{})
	if err != nil {
		return nil, err
	}
	if err := c.execScript(beginWriteSQL); err != nil {
		return nil, errors.Join(err, c.close())
	}
	return c, nil
}
