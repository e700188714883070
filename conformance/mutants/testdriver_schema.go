package mutants

import (
	"context"
	"fmt"
)

// testDriverSchema creates the tables. "@" stands for the table prefix.
var testDriverSchema = []string{
	`CREATE TABLE @meta (key TEXT PRIMARY KEY, value) WITHOUT ROWID`,
	`CREATE TABLE @heads (conversation TEXT PRIMARY KEY, version INTEGER) WITHOUT ROWID`,
	`CREATE TABLE @entries (conversation TEXT, log TEXT, position INTEGER, data BLOB, UNIQUE (conversation, log, position))`,
	`CREATE TABLE @runs (conversation TEXT, id TEXT, active INTEGER, data BLOB, UNIQUE (conversation, id))`,
	`CREATE TABLE @admissions (conversation TEXT, key TEXT, data BLOB, UNIQUE (conversation, key))`,
	`CREATE INDEX @active ON @runs (conversation, id) WHERE active`,
	`INSERT INTO @meta VALUES ('schema_version', 1)`,
}

const testDriverTableCount = 5

// openConnections fills the connection pool, and initializes the file on the first connection.
func (d *testDriver) openConnections(ctx context.Context) error {
	for i := range cap(d.idleConns) {
		conn, err := d.db.Conn(ctx)
		if err != nil {
			return err
		}
		d.idleConns <- conn
		s := &session{driver: d, ctx: ctx, conn: conn}
		// A process kill loses no write that has reached the OS, so the mutants need no fsync.
		s.exec("PRAGMA busy_timeout = 0; PRAGMA synchronous = OFF")
		if i == 0 {
			s.initializeFile()
		}
		if s.err != nil {
			return s.err
		}
	}
	return nil
}

// initializeFile takes the exclusive lock if the options say so, and creates the schema if it is missing.
func (s *session) initializeFile() {
	if s.driver.options.firstConnectionSQL != "" {
		s.exec(s.driver.options.firstConnectionSQL)
	}
	if s.driver.options.isExclusive {
		s.exec("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT")
	}
	var exists bool
	s.runTransaction(beginRead, func() { exists = s.checkSchema() })
	if exists {
		return
	}
	s.exec("PRAGMA journal_mode = WAL")
	create := func() {
		if s.driver.options.skipSchemaRecheck || !s.checkSchema() {
			for _, statement := range testDriverSchema {
				s.exec(statement)
			}
		}
	}
	if s.driver.options.createSchemaInSteps {
		create()
	} else {
		s.runTransaction(beginWrite, create)
	}
}

// checkSchema reports whether the schema exists. It fails the session if the schema is partial
// or has an unknown version.
func (s *session) checkSchema() bool {
	var tableCount, version int
	s.scanFirstRow(`SELECT count(*) FROM sqlite_master WHERE type = 'table' AND name GLOB '@*'`, nil, &tableCount)
	if tableCount == 0 || s.driver.options.recreateMissingTables && tableCount < testDriverTableCount {
		return false
	}
	if s.driver.options.skipSchemaValidation {
		return true
	}
	s.scanFirstRow(`SELECT value FROM @meta WHERE key = 'schema_version'`, nil, &version)
	if s.err == nil && (tableCount != testDriverTableCount || version != 1) {
		s.err = fmt.Errorf("the schema has %d tables and version %d, want %d tables and version 1", tableCount, version, testDriverTableCount)
	}
	return true
}
