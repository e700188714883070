package postgres

import (
	"bytes"
	"context"
	"errors"
	"time"

	"github.com/agentconform/agentconform/adapters/internal/scan"
	"github.com/agentconform/agentconform/driver"
)

// readGracePeriod is how long a read waits for the server's response after its context has
// ended.
const readGracePeriod = 50 * time.Millisecond

// runQuery executes sql, which reads one snapshot, and returns the value that onRow builds
// from its rows. If validationErr is not nil it returns that instead, unless ctx has ended
// or d is closed.
func runQuery[T any](ctx context.Context, d *Driver, validationErr error, sql statement, args [][]byte, onRow func(*T, [][]byte)) (T, error) {
	var result, zero T
	err := d.queue.Do(ctx, func() (err error) {
		if validationErr != nil {
			return validationErr
		}
		defer wrapError(&err, "read")
		conn, err := d.pool.Acquire(ctx)
		if err != nil {
			return err
		}
		defer conn.Release()
		graceCtx, cancel := withGracePeriod(readGracePeriod, ctx)
		defer cancel()
		err = runPipeline(graceCtx, conn.Conn().PgConn(),
			statementCall{statement: configureReadStatement, args: [][]byte{[]byte(minLockTimeout)}},
			statementCall{statement: sql, args: args, onRow: func(row [][]byte) { onRow(&result, row) }})
		if graceCtx.Err() != nil && errors.Is(err, context.Canceled) {
			return ctx.Err()
		}
		return err
	})
	if err != nil {
		return zero, err
	}
	return result, nil
}

// Head returns the version and the active runs, read from one snapshot.
func (d *Driver) Head(ctx context.Context, conversation string) (driver.Head, error) {
	args := [][]byte{[]byte(conversation)}
	return runQuery(ctx, d, driver.ValidateNames(conversation), d.sql.head, args, func(head *driver.Head, row [][]byte) {
		if row[0] != nil { // the head row; the rows of runs have a NULL version
			head.Version = decodeInt(row[0])
		} else {
			head.Active = append(head.Active, driver.Run{ID: string(row[1]), Active: true, Data: bytes.Clone(row[2])})
		}
	})
}

// Run returns the run last put under id, or [driver.ErrNotFound].
func (d *Driver) Run(ctx context.Context, conversation, id string) (driver.Run, error) {
	return findRecord(ctx, d, d.sql.run, conversation, id, func(row [][]byte) driver.Run {
		return driver.Run{ID: id, Data: bytes.Clone(row[0]), Active: row[1][0] != 0}
	})
}

// Admission returns the admission last put under key, or [driver.ErrNotFound].
func (d *Driver) Admission(ctx context.Context, conversation, key string) (driver.Admission, error) {
	return findRecord(ctx, d, d.sql.admission, conversation, key, func(row [][]byte) driver.Admission {
		return driver.Admission{Key: key, Data: bytes.Clone(row[0])}
	})
}

// findRecord decodes the row that sql selects for conversation and name. It returns
// [driver.ErrNotFound] if there is none.
func findRecord[T any](ctx context.Context, d *Driver, sql statement, conversation, name string, decode func([][]byte) T) (T, error) {
	found, args := false, [][]byte{[]byte(conversation), []byte(name)}
	record, err := runQuery(ctx, d, driver.ValidateNames(conversation, name), sql, args, func(record *T, row [][]byte) {
		*record, found = decode(row), true
	})
	if err == nil && !found {
		err = driver.ErrNotFound
	}
	return record, err
}

// Read returns the first entries of log above position after. A page ends
// early once it holds 16 MiB of data.
func (d *Driver) Read(ctx context.Context, conversation, log string, after int64, limit int) ([]driver.Entry, error) {
	args := [][]byte{[]byte(conversation), []byte(log), encodeInt(after), encodeInt(int64(limit))}
	return runQuery(ctx, d, driver.ValidateRead(conversation, log, after, limit), d.sql.read, args, func(page *[]driver.Entry, row [][]byte) {
		*page = append(*page, driver.Entry{Log: log, Position: decodeInt(row[0]), Data: bytes.Clone(row[1])})
	})
}

// Recoverable returns one page of a scan over the active runs. The cursor is
// ASCII text, and is valid on any handle of the store.
func (d *Driver) Recoverable(ctx context.Context, cursor string, limit int) (driver.RecoverablePage, error) {
	conversation, id, validationErr := scan.DecodeCursor(cursor)
	args := [][]byte{conversation, id, encodeInt(int64(limit))}
	return runQuery(ctx, d, errors.Join(validationErr, driver.ValidateLimit(limit)), d.sql.recoverable, args, func(page *driver.RecoverablePage, row [][]byte) {
		page.Runs = append(page.Runs, driver.RunRef{Conversation: string(row[0]), ID: string(row[1])})
		if len(page.Runs) == limit {
			page.Cursor = scan.EncodeCursor(page.Runs[limit-1])
		}
	})
}
