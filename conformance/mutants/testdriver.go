package mutants

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/agentconform/agentconform/conformance"
	"github.com/agentconform/agentconform/driver"
)

// testDriverOptions inject bugs into the test driver, which conforms with the zero value.
type testDriverOptions struct {
	sqlPatch    []string // pairs of old and new text, replaced in every statement
	isExclusive bool     // not a bug: the handle keeps the file's lock until Close

	connectionCount       int              // above 1, calls on one handle compete for the write lock
	firstConnectionSQL    string           // a statement that runs on the first connection only
	returnRawBusyError    bool             // SQLite's lock error is not mapped to ErrBusy
	skipRollbackIf        func(error) bool // a transaction that fails with such an error stays open
	passCallerContext     bool             // every statement runs with the caller's context, including ROLLBACK
	commitDeletesFirst    bool             // a change's purge and trims get a transaction of their own
	trimAfterPuts         bool
	createSchemaInSteps   bool // each CREATE is a transaction of its own
	skipSchemaRecheck     bool // the schema is created without checking again under the write lock
	skipSchemaValidation  bool // the schema version and the table count are not checked
	recreateMissingTables bool
	commitsPerFlush       int // if set, commits share one transaction, which ends after that many, or at Close
}

// patchSQL returns the test driver with text of its SQL replaced. pairs alternate old and new text.
func (b bases) patchSQL(pairs ...string) conformance.DriverSubject {
	return b.newTestDriver(testDriverOptions{sqlPatch: pairs})
}

// newTestDriver returns the test driver as a subject. It uses the same database file as the
// SQLite adapter, and so can use that adapter's hooks.
func (b bases) newTestDriver(options testDriverOptions) conformance.DriverSubject {
	subject := conformance.DriverSubject{Lock: b.sqlite.Lock, SQLite: b.sqlite.SQLite}
	if options.isExclusive {
		subject = conformance.DriverSubject{Traits: conformance.Exclusive}
	}
	patch := strings.NewReplacer(options.sqlPatch...)
	expandSQL := func(query string) string {
		return strings.ReplaceAll(patch.Replace(query), "@", b.sqlite.SQLite.Prefix)
	}
	subject.Open = func(ctx context.Context, location string) (driver.Driver, error) {
		db, err := b.sqlite.SQLite.Open(location)
		if err != nil {
			return nil, err
		}
		d := &testDriver{options: options, db: db, expandSQL: expandSQL, idleConns: make(chan *sql.Conn, max(1, options.connectionCount))}
		if err := d.openConnections(context.WithoutCancel(ctx)); err != nil {
			return nil, errors.Join(mapBusyError(err), d.Close())
		}
		return d, nil
	}
	return subject
}

// testDriver is a minimal SQLite driver on database/sql, for bugs that need real SQL, a file
// or several processes.
type testDriver struct {
	options   testDriverOptions
	db        *sql.DB
	expandSQL func(query string) string // applies sqlPatch, and replaces "@" with the table prefix
	idleConns chan *sql.Conn

	closeMu     sync.RWMutex // calls hold the read lock, so that Close waits for them
	isClosed    bool
	batchLength int // with commitsPerFlush: 0 if no transaction is open, or else 1 + the commits in it
}

// mapBusyError makes SQLite's lock errors match [driver.ErrBusy].
func mapBusyError(err error) error {
	if err != nil && (strings.Contains(err.Error(), "database is locked") || strings.Contains(err.Error(), "locking protocol")) {
		return fmt.Errorf("%w: %w", driver.ErrBusy, err)
	}
	return err
}

// session runs the statements of one call on one connection. Once err is set, its methods do nothing.
type session struct {
	driver *testDriver
	ctx    context.Context
	conn   *sql.Conn
	err    error
}

func (s *session) exec(query string, args ...any) {
	if s.err == nil {
		_, s.err = s.conn.ExecContext(s.ctx, s.driver.expandSQL(query), args...)
	}
}

// forEachRow runs query, and for each row scans it into destinations and calls onRow.
func (s *session) forEachRow(query string, args, destinations []any, onRow func()) {
	if s.err != nil {
		return
	}
	rows, err := s.conn.QueryContext(s.ctx, s.driver.expandSQL(query), args...)
	if err != nil {
		s.err = err
		return
	}
	for s.err == nil && rows.Next() {
		s.err = rows.Scan(destinations...)
		if s.err == nil {
			onRow()
		}
	}
	s.err = errors.Join(s.err, rows.Err(), rows.Close())
}

// scanFirstRow scans the first row of query into destinations, and reports whether there was one.
func (s *session) scanFirstRow(query string, args []any, destinations ...any) (found bool) {
	s.forEachRow(query+" LIMIT 1", args, destinations, func() { found = true })
	return found
}

const (
	beginWrite = "BEGIN IMMEDIATE"
	beginRead  = "BEGIN DEFERRED"
)

// runTransaction runs body in a transaction that starts with the statement begin, or in a
// savepoint if a batch is open. It rolls back if s.err is then set.
func (s *session) runTransaction(begin string, body func()) {
	commit, rollback := "COMMIT", "ROLLBACK"
	if s.driver.batchLength > 0 {
		begin, commit, rollback = "SAVEPOINT call", "RELEASE call", "ROLLBACK TO call; RELEASE call"
	}
	s.exec(begin)
	if s.err != nil {
		return
	}
	body()
	s.exec(commit)
	if s.err != nil && (s.driver.options.skipRollbackIf == nil || !s.driver.options.skipRollbackIf(mapBusyError(s.err))) {
		_, _ = s.conn.ExecContext(s.ctx, s.driver.expandSQL(rollback)) // fails if SQLite has already rolled back
	}
}

// withSession waits for an idle connection, runs body on it, and returns the session's error.
func (d *testDriver) withSession(ctx context.Context, body func(*session)) error {
	d.closeMu.RLock()
	defer d.closeMu.RUnlock()
	if d.isClosed {
		return driver.ErrClosed
	}
	s := &session{driver: d, ctx: context.WithoutCancel(ctx), conn: <-d.idleConns, err: ctx.Err()}
	defer func() { d.idleConns <- s.conn }()
	if d.options.passCallerContext {
		s.ctx = ctx
	}
	body(s)
	if d.options.returnRawBusyError {
		return s.err
	}
	return mapBusyError(s.err)
}

func (d *testDriver) Close() (err error) {
	d.closeMu.Lock()
	defer d.closeMu.Unlock()
	d.isClosed = true
	for len(d.idleConns) > 0 {
		s := &session{driver: d, ctx: context.Background(), conn: <-d.idleConns}
		s.flushBatch()
		err = errors.Join(err, s.err, s.conn.Close())
	}
	return errors.Join(err, d.db.Close())
}

// flushBatch commits the transaction that commitsPerFlush keeps open, if any.
func (s *session) flushBatch() {
	if s.driver.batchLength > 0 {
		s.driver.batchLength = 0
		s.exec("COMMIT")
	}
}
