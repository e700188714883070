package sqlite

import (
	"context"

	"github.com/agentconform/agentconform/adapters/internal/scan"
	"github.com/agentconform/agentconform/driver"
)

// maxPageBytes limits a page of Read: the entry that reaches this total size is the last.
const maxPageBytes = 16 << 20

// runQuery calls body on a read connection and returns the value that it fills in. If
// validationErr is not nil it returns that instead, unless ctx has ended or d is closed.
// body must execute only one statement, which reads one snapshot without a transaction.
func runQuery[T any](ctx context.Context, d *Driver, validationErr error, body func(*conn, *T) error) (T, error) {
	var result, zero T
	err := d.queue.Do(ctx, func() error {
		if validationErr != nil {
			return validationErr
		}
		return d.pool.withReader(ctx, func(c *conn) error {
			result = zero
			return body(c, &result)
		})
	})
	if err != nil {
		return zero, err
	}
	return result, nil
}

// Head returns the version and the active runs, read from one snapshot.
func (d *Driver) Head(ctx context.Context, conversation string) (driver.Head, error) {
	return runQuery(ctx, d, driver.ValidateNames(conversation), func(c *conn, head *driver.Head) error {
		var id, data []byte
		return c.forEachRow(selectHeadSQL, []any{[]byte(conversation)}, []any{&head.Version, &id, &data}, func() bool {
			if len(id) > 0 {
				head.Active = append(head.Active, driver.Run{ID: string(id), Active: true, Data: data})
			}
			return true
		})
	})
}

// Run returns the run last put under id, or [driver.ErrNotFound].
func (d *Driver) Run(ctx context.Context, conversation, id string) (driver.Run, error) {
	return runQuery(ctx, d, driver.ValidateNames(conversation, id), func(c *conn, run *driver.Run) error {
		run.ID = id
		return findRecord(c, selectRunSQL, conversation, id, &run.Active, &run.Data)
	})
}

// Admission returns the admission last put under key, or [driver.ErrNotFound].
func (d *Driver) Admission(ctx context.Context, conversation, key string) (driver.Admission, error) {
	return runQuery(ctx, d, driver.ValidateNames(conversation, key), func(c *conn, admission *driver.Admission) error {
		admission.Key = key
		return findRecord(c, selectAdmissionSQL, conversation, key, &admission.Data)
	})
}

// findRecord scans the row that sql selects for conversation and name into dest. It
// returns [driver.ErrNotFound] if there is none.
func findRecord(c *conn, sql, conversation, name string, dest ...any) error {
	found, err := c.queryFirstRow(sql, []any{[]byte(conversation), []byte(name)}, dest...)
	if err == nil && !found {
		return driver.ErrNotFound
	}
	return err
}

// Read returns the first entries of log above position after. A page ends
// early once it holds 16 MiB of data.
func (d *Driver) Read(ctx context.Context, conversation, log string, after int64, limit int) ([]driver.Entry, error) {
	return runQuery(ctx, d, driver.ValidateRead(conversation, log, after, limit), func(c *conn, page *[]driver.Entry) error {
		entry, size := driver.Entry{Log: log}, 0
		args := []any{[]byte(conversation), []byte(log), after, limit}
		return c.forEachRow(selectEntriesSQL, args, []any{&entry.Position, &entry.Data}, func() bool {
			*page = append(*page, entry)
			size += len(entry.Data)
			return size < maxPageBytes
		})
	})
}

// Recoverable returns one page of a scan over the active runs. The cursor is
// ASCII text, and is valid on any handle of the store.
func (d *Driver) Recoverable(ctx context.Context, cursor string, limit int) (driver.RecoverablePage, error) {
	return runQuery(ctx, d, driver.ValidateLimit(limit), func(c *conn, page *driver.RecoverablePage) error {
		conversation, id, err := scan.DecodeCursor(cursor)
		if err != nil {
			return err
		}
		var ref driver.RunRef
		err = c.forEachRow(selectActiveRunsSQL, []any{conversation, id, limit}, []any{&ref.Conversation, &ref.ID}, func() bool {
			page.Runs = append(page.Runs, ref)
			return true
		})
		if len(page.Runs) == limit {
			page.Cursor = scan.EncodeCursor(ref)
		}
		return err
	})
}
