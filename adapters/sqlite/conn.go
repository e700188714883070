package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
)

// conn is one SQLite connection, for one goroutine at a time. It prepares each statement
// on first use, replacing "@" with the table prefix, and passes every error through
// Binding.classifyError.
//
// No statement receives a caller's context, for three reasons: an interrupted write rolls
// back its whole transaction, an interrupted COMMIT may have committed, and watching a
// context costs a goroutine per statement.
type conn struct {
	binding  Binding
	db       *sql.DB
	schema   schema
	pinned   *sql.Conn            // the only connection of db
	prepared map[string]*sql.Stmt // by SQL text, before the prefix is substituted
}

// connect opens a connection that never waits for a lock and syncs every commit.
func connect(source connector, s schema) (*conn, error) {
	db := sql.OpenDB(source)
	pinned, err := db.Conn(context.Background())
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	c := &conn{binding: source.binding, db: db, schema: s, pinned: pinned, prepared: map[string]*sql.Stmt{}}
	const synchronousFull = 2
	if err = c.setPragma("busy_timeout", 0); err == nil {
		err = c.setPragma("synchronous", synchronousFull)
	}
	if err != nil {
		return nil, errors.Join(err, c.close())
	}
	return c, nil
}

// setPragma sets pragma and reads it back, because SQLite silently ignores an unknown
// pragma.
func (c *conn) setPragma(pragma string, want int) error {
	if err := c.execScript(fmt.Sprintf("PRAGMA %s = %d", pragma, want)); err != nil {
		return err
	}
	var got int
	if err := c.readPragma(pragma, &got); err != nil {
		return err
	}
	if got != want {
		return fmt.Errorf("PRAGMA %s is %d after setting it to %d through binding %s", pragma, got, want, c.binding.Name)
	}
	return nil
}

// readPragma scans the value of the named pragma into result. The statement is not cached,
// because many pragmas are evaluated when they are prepared.
func (c *conn) readPragma(name string, result any) error {
	return c.binding.classifyError(c.pinned.QueryRowContext(context.Background(), "PRAGMA "+name).Scan(result))
}

// execScript executes one or more statements as written, without caching them.
func (c *conn) execScript(statements string) error {
	_, err := c.pinned.ExecContext(context.Background(), statements)
	return c.binding.classifyError(err)
}

// prepare returns the cached statement for query, and prepares it on first use.
func (c *conn) prepare(query string) (*sql.Stmt, error) {
	if stmt, ok := c.prepared[query]; ok {
		return stmt, nil
	}
	stmt, err := c.pinned.PrepareContext(context.Background(), c.schema.expandPrefix(query))
	if err != nil {
		return nil, c.binding.classifyError(err)
	}
	c.prepared[query] = stmt
	return stmt, nil
}

func (c *conn) exec(query string, args ...any) error {
	_, err := c.execCountRows(query, args...)
	return err
}

// execCountRows executes query and returns the number of rows that it changed.
func (c *conn) execCountRows(query string, args ...any) (int64, error) {
	stmt, err := c.prepare(query)
	if err != nil {
		return 0, err
	}
	result, err := stmt.Exec(args...)
	if err != nil {
		return 0, c.binding.classifyError(err)
	}
	return result.RowsAffected()
}

// forEachRow executes query with args. It scans each row into dest and calls onRow, until
// onRow returns false.
func (c *conn) forEachRow(query string, args, dest []any, onRow func() bool) error {
	stmt, err := c.prepare(query)
	if err != nil {
		return err
	}
	rows, err := stmt.Query(args...)
	if err != nil {
		return c.binding.classifyError(err)
	}
	for rows.Next() {
		if err = rows.Scan(dest...); err != nil || !onRow() {
			break
		}
	}
	return c.binding.classifyError(errors.Join(err, rows.Err(), rows.Close()))
}

// queryFirstRow scans the first row of query into dest, and reports whether there was one.
func (c *conn) queryFirstRow(query string, args []any, dest ...any) (found bool, err error) {
	err = c.forEachRow(query, args, dest, func() bool {
		found = true
		return false
	})
	return found, err
}

// endTransaction commits the open transaction if cause is nil. If cause is not nil or
// COMMIT fails, it rolls back and returns that error.
func (c *conn) endTransaction(cause error) error {
	if cause == nil {
		if cause = c.exec("COMMIT"); cause == nil {
			return nil
		}
	}
	// After some errors SQLite has already rolled back, and ROLLBACK fails. A
	// BEGIN that succeeds proves that no transaction is left.
	if err := c.execScript("ROLLBACK"); err != nil && c.execScript("BEGIN; ROLLBACK") != nil {
		// Neither error is wrapped: the outcome is unknown, so driver.Refused must be false.
		return fmt.Errorf("cannot roll back after %s: %s", cause.Error(), err.Error())
	}
	return cause
}

func (c *conn) close() error {
	var err error
	for _, stmt := range c.prepared {
		err = errors.Join(err, stmt.Close())
	}
	return errors.Join(err, c.pinned.Close(), c.db.Close())
}
