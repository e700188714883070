package sqlite_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentconform/agentconform/adapters/cgo"
	"github.com/agentconform/agentconform/adapters/modernc"
	"github.com/agentconform/agentconform/adapters/sqlite"
	"github.com/agentconform/agentconform/driver"
)

var bindings = map[string]sqlite.Binding{"modernc": modernc.Binding(), "cgo": cgo.Binding()}

// fixture is a database path in a temporary directory, and the binding that opens it.
type fixture struct {
	testing.TB
	bindingName, path string
}

func newFixture(t testing.TB, bindingName string) fixture {
	if bindingName == "cgo" && !cgo.Available {
		t.Skip("built without cgo")
	}
	return fixture{t, bindingName, filepath.Join(t.TempDir(), "store.db")}
}

// forEachBinding runs test as a subtest for each binding, on a path that does not exist
// yet.
func forEachBinding(t *testing.T, test func(t *testing.T, f fixture)) {
	for bindingName := range bindings {
		t.Run(bindingName, func(t *testing.T) { test(t, newFixture(t, bindingName)) })
	}
}

// forEachJournalMode runs test for each binding and journal mode, on a file that already
// contains an application's table.
func forEachJournalMode(t *testing.T, test func(t *testing.T, f fixture, mode string)) {
	for _, mode := range []string{"wal", "delete"} {
		t.Run(mode, func(t *testing.T) {
			forEachBinding(t, func(t *testing.T, f fixture) {
				f.exec("PRAGMA journal_mode = " + mode + "; CREATE TABLE app (x); INSERT INTO app VALUES (1)")
				test(t, f, mode)
			})
		})
	}
}

func (f fixture) withPath(path string) fixture { return fixture{f.TB, f.bindingName, path} }

func (f fixture) binding() sqlite.Binding { return bindings[f.bindingName] }

func (f fixture) open(options ...sqlite.Option) *sqlite.Driver {
	f.Helper()
	d, err := sqlite.Open(f.Context(), f.binding(), f.path, options...)
	require.NoError(f, err)
	f.Cleanup(func() { assert.NoError(f, d.Close()) })
	return d
}

func (f fixture) requireOpenFails(want error, options ...sqlite.Option) {
	f.Helper()
	_, err := sqlite.Open(f.Context(), f.binding(), f.path, options...)
	require.ErrorIs(f, err, want)
}

// requireOpenFailsUnmodified requires that Open fails with want and does not change the
// file's bytes.
func (f fixture) requireOpenFailsUnmodified(want error) {
	f.Helper()
	before := f.readFile()
	f.requireOpenFails(want)
	require.True(f, before == f.readFile(), "a failed Open modified %s", f.path)
}

func (f fixture) readFile() string {
	data, err := os.ReadFile(f.path)
	require.NoError(f, err)
	return string(data)
}

// exec runs script on a separate connection, as an application would.
func (f fixture) exec(script string) {
	f.Helper()
	db, err := sqlite.OpenDB(f.binding(), f.path)
	require.NoError(f, err)
	_, err = db.Exec(script)
	require.NoError(f, err)
	require.NoError(f, db.Close())
}

// queryString runs query on a separate connection and returns its single value.
func (f fixture) queryString(query string) (value string) {
	f.Helper()
	db, err := sqlite.OpenDB(f.binding(), f.path)
	require.NoError(f, err)
	require.NoError(f, db.QueryRow(query).Scan(&value))
	require.NoError(f, db.Close())
	return value
}

func (f fixture) getVersion(d *sqlite.Driver, conversation string) int64 {
	f.Helper()
	head, err := d.Head(f.Context(), conversation)
	require.NoError(f, err)
	return head.Version
}

// newAppendChange returns a change that expects version and appends an entry of size bytes
// to the log "log".
func newAppendChange(conversation string, version int64, size int) driver.Change {
	return driver.Change{Conversation: conversation, Expected: version, Entries: []driver.Entry{
		{Log: "log", Position: version + 1, Data: make([]byte, size)},
	}}
}
