//go:build !cgo

package cgo

import sqldriver "database/sql/driver"

// Available reports whether this program was built with cgo.
const Available = false

func connect(string) (sqldriver.Conn, error) { return nil, ErrUnavailable }

func getResultCode(error) int { return 0 }
