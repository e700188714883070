package sqlite

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"os"
	"time"

	"github.com/agentconform/agentconform/adapters/internal/batch"
	"github.com/agentconform/agentconform/driver"
)

// DefaultPrefix starts the name of every table and index of the adapter,
// unless [WithPrefix] gives another.
const DefaultPrefix = "agent_runtime_"

// Schema creation retries driver.ErrBusy for about 250 ms in total.
const (
	maxCreateAttempts   = 50
	maxCreateRetryDelay = 10 * time.Millisecond
)

// Option configures [Open].
type Option func(*schema)

// WithPrefix sets the prefix of the adapter's tables and indexes: 1 to 64 ASCII
// letters, digits and underscores, not starting with a digit or "sqlite_". Case
// is ignored, as in all SQLite names. Each prefix in a file is a separate store.
func WithPrefix(prefix string) Option {
	return func(s *schema) { s.prefix = prefix }
}

// Open opens the store in the file at path, which is a file name and never a
// URI. It creates the file and the adapter's tables if they are missing. An
// empty file becomes WAL, and any other keeps its journal mode.
//
// If the tables exist, Open takes no write lock and does not wait; it returns
// [driver.ErrBusy] if it cannot read. Creating them is retried briefly. A file
// that Open rejects is not modified.
func Open(ctx context.Context, binding Binding, path string, options ...Option) (_ *Driver, err error) {
	defer wrapError(&err, "open", path)
	s := schema{prefix: DefaultPrefix}
	for _, option := range options {
		option(&s)
	}
	if err := cmp.Or(s.validatePrefix(), ctx.Err()); err != nil {
		return nil, err
	}
	file, err := claimFile(binding, path)
	if err != nil {
		return nil, err
	}
	o := opener{file: file, schema: s, isCreating: file.info.Size() == 0}
	pool, err := o.openWithRetry(ctx)
	if err != nil {
		file.release()
		return nil, err
	}
	d := &Driver{pool: pool}
	d.queue = batch.New(batch.Config[driver.Change]{Run: d.commitBatch, MaxWeight: maxBatchWeight})
	return d, nil
}

// opener holds the state that the attempts of one Open call share.
type opener struct {
	file       *fileClaim
	schema     schema
	isCreating bool // the file was found without the schema, so driver.ErrBusy is retried
}

// openWithRetry calls openOnce, and retries driver.ErrBusy only while the schema is being created.
func (o *opener) openWithRetry(ctx context.Context) (*pool, error) {
	if err := o.file.checkWritable(); err != nil {
		return nil, err
	}
	for attempt := 1; ; attempt++ {
		p, err := o.openOnce()
		if !errors.Is(err, driver.ErrBusy) || !o.isCreating || attempt == maxCreateAttempts {
			return p, err
		}
		// Connections that switch a file to WAL at the same time can all fail with
		// SQLITE_BUSY. A random delay keeps their retries from colliding again.
		select {
		case <-time.After(rand.N(maxCreateRetryDelay)):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// openOnce opens the write connection, checks or creates the schema, and returns a pool.
func (o *opener) openOnce() (*pool, error) {
	c, err := connect(o.file.newConnector("rw"), o.schema)
	if err != nil {
		return nil, err
	}
	var journalMode string
	if err = o.ensureSchema(c); err == nil {
		err = c.readPragma("journal_mode", &journalMode)
	}
	switch {
	case errors.Is(err, ErrUnknownVersion), errors.Is(err, ErrPartialSchema):
		return nil, errors.Join(err, o.closeWithoutCheckpoint(c))
	case err != nil:
		return nil, errors.Join(err, c.close())
	}
	return newPool(o.file, c, journalMode == "wal"), nil
}

// ensureSchema validates the schema, or creates it if it is absent. A process that is
// killed between the steps leaves an empty file, or a WAL file without tables, and
// the next Open completes the creation.
func (o *opener) ensureSchema(c *conn) error {
	if err := c.execScript("BEGIN"); err != nil {
		return err
	}
	var pageCount int
	exists, err := o.schema.checkObjects(c)
	if err == nil && !exists {
		err = c.readPragma("page_count", &pageCount)
	}
	if err := c.endTransaction(err); err != nil || exists {
		return err
	}
	o.isCreating = true
	if pageCount == 0 {
		// If the file system does not support WAL, the file stays in rollback-journal mode.
		if err := c.execScript("PRAGMA journal_mode = WAL"); err != nil {
			return err
		}
	}
	return o.schema.createObjects(c)
}

// closeWithoutCheckpoint closes c without modifying the file. When the last connection
// to a file closes, SQLite checkpoints the WAL, including one left by a crashed program.
// A read-only connection cannot checkpoint, so one is opened and closed after c.
func (o *opener) closeWithoutCheckpoint(c *conn) error {
	if wal, err := os.Stat(o.file.path + "-wal"); err != nil || wal.Size() == 0 {
		return c.close()
	}
	reader, err := connect(o.file.newConnector("ro"), o.schema)
	if err != nil {
		return errors.Join(err, c.close())
	}
	return errors.Join(reader.readPragma("schema_version", new(int)), c.close(), reader.close())
}
