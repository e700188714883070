// Package postgres is a store driver on PostgreSQL 15 or later, for runtimes
// on more than one machine.
//
// Every commit is flushed before it is acknowledged, and concurrent commits on
// one [Driver] share a transaction and its one round trip. A conversation that
// another handle or program has locked gives [driver.ErrBusy] at once, while
// other conversations are unaffected. Retrying is the caller's policy.
package postgres

import (
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/agentconform/agentconform/adapters/internal/batch"
	"github.com/agentconform/agentconform/driver"
)

// Driver is one handle on a store. It implements [driver.Driver], whose
// comments are the contract of its methods.
type Driver struct {
	// queue runs one batch at a time, so callers of one handle never contend for locks.
	queue    *batch.Queue[*pendingChange]
	pool     *pgxpool.Pool
	ownsPool bool
	schema   schema
	sql      *queries
}

var _ driver.Driver = (*Driver)(nil)

// Close rejects new calls, waits for the accepted ones, and closes the pool if [Open]
// created it. Later calls to Close wait for the first and return nil.
func (d *Driver) Close() error {
	return d.queue.Close(func() error {
		if d.ownsPool {
			d.pool.Close()
		}
		return nil
	})
}
