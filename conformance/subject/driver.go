// Package subject holds the types that a user fills in to describe what the
// suite should check. Package conformance aliases them.
package subject

import (
	"context"
	"database/sql"

	"github.com/agentconform/agentconform/driver"
)

// Driver describes a store driver to the suite.
//
// A location is a new, empty directory whose base name is unique and matches
// [a-z][a-z0-9_]{0,31}. A file store puts its files there; a server store uses
// the base name as its schema or prefix. The suite uses several locations at once.
type Driver struct {
	// Open returns a handle. Opening one location twice gives two handles on the
	// same data.
	Open func(ctx context.Context, location string) (driver.Driver, error)

	// Lock takes the write lock that covers a conversation, as another program
	// would, and holds it until unlock is called. It follows an Open of the
	// location and may return [driver.ErrBusy]. It is required unless the store
	// is [Lockless] or [Exclusive].
	Lock func(ctx context.Context, location, conversation string) (unlock func() error, err error)

	// Drop removes a location's data after its last Close, after failures too.
	// It is optional: the suite removes the directory itself.
	Drop func(ctx context.Context, location string) error

	Traits Traits
	Limits driver.Limits // where they are smaller than the contract's

	// ChildEnv is more environment, as "NAME=value", for the child processes in
	// which the suite crashes and races a store that is not [Volatile]. A child is
	// the same program, or the same test, run again up to the call of the suite.
	ChildEnv []string

	// Command is a shell command line for a driver that speaks the wire protocol.
	// It stands in for all the other fields.
	Command string

	// SQLite brings in the sqlite/ rules, for a driver on an SQLite file.
	SQLite *SQLite
}

// SQLite lets the suite look into a driver's SQLite file.
type SQLite struct {
	// Prefix starts the name of every object that the driver makes.
	Prefix string

	// Open opens the location's database file, creating it if need be. It must
	// use the driver's own binding: two bindings in one process do not see each
	// other's locks.
	Open func(location string) (*sql.DB, error)

	// SetVersion writes the driver's schema version.
	SetVersion func(ctx context.Context, db *sql.DB, version int) error
}
