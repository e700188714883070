package sqlite

import "github.com/agentconform/agentconform/driver"

// CommitBatch commits changes as exactly one batch. Concurrent calls to Commit cannot guarantee that.
func (d *Driver) CommitBatch(changes ...driver.Change) []error { return d.commitBatch(changes) }

// ListSearchQueries returns the SQL of every statement that searches for rows.
func (d *Driver) ListSearchQueries() []string {
	queries := []string{
		selectVersionSQL, incrementVersionSQL, purgeEntriesSQL, purgeRunsSQL, purgeAdmissionsSQL, trimEntriesSQL,
		selectHeadSQL, selectRunSQL, selectAdmissionSQL, selectEntriesSQL, selectActiveRunsSQL, appendRecentSQL,
	}
	for i, query := range queries {
		queries[i] = d.pool.writer.schema.expandPrefix(query)
	}
	return queries
}

// ReadPragma returns the value of a pragma on the writer and then on each reader. d must be idle.
func (d *Driver) ReadPragma(name string) ([]int, error) {
	conns := []*conn{d.pool.writer}
	for range len(d.pool.idleReaders) {
		reader := <-d.pool.idleReaders
		conns = append(conns, reader)
		d.pool.idleReaders <- reader
	}
	values := make([]int, len(conns))
	for i, c := range conns {
		if err := c.readPragma(name, &values[i]); err != nil {
			return nil, err
		}
	}
	return values, nil
}

// WithWriteTransaction calls f while d's writer has a transaction open.
func (d *Driver) WithWriteTransaction(f func() error) error {
	return d.pool.withWriteTransaction(func(*conn) error { return f() })
}
