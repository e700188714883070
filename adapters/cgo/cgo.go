// Package cgo is the SQLite store driver on github.com/mattn/go-sqlite3, which
// needs a C compiler. Package [sqlite] describes its behaviour, options and errors.
//
// Without cgo the package still builds, but [Available] is false and Open fails.
package cgo

import (
	"context"
	"errors"

	"github.com/agentconform/agentconform/adapters/sqlite"
)

// ErrUnavailable is returned by every attempt to connect in a build without cgo.
var ErrUnavailable = errors.New("the cgo SQLite adapter needs a build with CGO_ENABLED=1; the modernc adapter does not")

// Open opens the store in the file at path, as [sqlite.Open] does.
func Open(ctx context.Context, path string, options ...sqlite.Option) (*sqlite.Driver, error) {
	if !Available {
		return nil, ErrUnavailable
	}
	return sqlite.Open(ctx, Binding(), path, options...)
}

// Binding returns the binding, for [sqlite.OpenDB] and [sqlite.HoldWriteLock].
func Binding() sqlite.Binding {
	return sqlite.Binding{Name: "github.com/mattn/go-sqlite3", Connect: connect, Code: getResultCode}
}
