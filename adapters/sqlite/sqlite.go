// Package sqlite is a store driver on an SQLite file, which it can share with
// an application's own tables and with other processes.
//
// It imports no SQLite library. Use it through the adapters/modernc or
// adapters/cgo package, or fill in a [Binding] for another library.
//
// Every commit is synced before it is acknowledged, and concurrent commits on
// one [Driver] share a transaction. No call waits for another handle's lock: it
// returns [driver.ErrBusy], and retrying is the caller's policy.
package sqlite

import (
	"github.com/agentconform/agentconform/adapters/internal/batch"
	"github.com/agentconform/agentconform/driver"
)

// Driver is one handle on the store in a file. It implements [driver.Driver],
// whose comments are the contract of its methods.
type Driver struct {
	queue *batch.Queue[driver.Change]
	pool  *pool
}

var _ driver.Driver = (*Driver)(nil)

// Close rejects new calls, waits for the accepted ones and closes the file. Later calls to
// Close wait for the first and return nil.
func (d *Driver) Close() error { return d.queue.Close(d.pool.close) }
