package sqlite

import (
	"context"
	sqldriver "database/sql/driver"
)

// Binding is all that the adapter needs from a Go binding of SQLite 3.35 or newer.
type Binding struct {
	// Name identifies the copy of the SQLite library, for example by its import path. A
	// process can open a file through only one Name at a time: see [ErrOtherBinding].
	Name string

	// Connect opens one connection to a "file:" URI. The URI always has a query,
	// so a binding may append "&key=value". The connection must have no busy
	// timeout from the start, and must not change the journal mode.
	Connect func(uri string) (sqldriver.Conn, error)

	// Code returns the extended SQLite result code in err, or 0 if it has none.
	Code func(err error) int
}

// connector implements database/sql/driver.Connector for one URI and one binding.
type connector struct {
	binding Binding
	uri     string
}

func (c connector) Connect(context.Context) (sqldriver.Conn, error) { return c.Open(c.uri) }

func (c connector) Driver() sqldriver.Driver { return c }

func (c connector) Open(uri string) (sqldriver.Conn, error) {
	conn, err := c.binding.Connect(uri)
	return conn, c.binding.classifyError(err)
}
