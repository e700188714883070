//go:build cgo

package cgo

import (
	sqldriver "database/sql/driver"
	"errors"

	"github.com/mattn/go-sqlite3"
)

// Available reports whether this program was built with cgo.
const Available = true

// connect implements sqlite.Binding.Connect. It overrides the library's defaults, a 5 s
// busy timeout and synchronous=NORMAL, in the URI: a later PRAGMA would be too late for
// the statements that the library runs while it opens the connection.
func connect(uri string) (sqldriver.Conn, error) {
	return (&sqlite3.SQLiteDriver{}).Open(uri + "&_busy_timeout=0&_synchronous=FULL")
}

// getResultCode implements sqlite.Binding.Code.
func getResultCode(err error) int {
	if e, ok := errors.AsType[sqlite3.Error](err); ok {
		return max(int(e.ExtendedCode), int(e.Code)) // a failed open has no extended code
	}
	return 0
}
