// Package modernc is the SQLite store driver on modernc.org/sqlite, which is
// pure Go. Package [sqlite] describes its behaviour, options and errors.
package modernc

import (
	"context"
	sqldriver "database/sql/driver"
	"errors"

	library "modernc.org/sqlite"

	"github.com/agentconform/agentconform/adapters/sqlite"
)

// Open opens the store in the file at path, as [sqlite.Open] does.
func Open(ctx context.Context, path string, options ...sqlite.Option) (*sqlite.Driver, error) {
	return sqlite.Open(ctx, Binding(), path, options...)
}

// Binding returns the binding, for [sqlite.OpenDB] and [sqlite.HoldWriteLock].
func Binding() sqlite.Binding {
	return sqlite.Binding{Name: "modernc.org/sqlite", Connect: connect, Code: getResultCode}
}

func connect(uri string) (sqldriver.Conn, error) {
	connector, err := library.NewConnector(uri)
	if err != nil {
		return nil, err
	}
	return connector.Connect(context.Background())
}

// getResultCode implements sqlite.Binding.Code.
func getResultCode(err error) int {
	if e, ok := errors.AsType[*library.Error](err); ok {
		return e.Code()
	}
	return 0
}
