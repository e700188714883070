package sqlite_test

import (
	"fmt"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentconform/agentconform/adapters/sqlite"
	"github.com/agentconform/agentconform/driver"
)

func TestInvalidChangesAreRejected(t *testing.T) {
	forEachBinding(t, func(t *testing.T, f fixture) {
		d := f.open()
		assert.ErrorIs(t, d.Commit(t.Context(), newAppendChange("c", 0, driver.MaxData+1)), driver.ErrTooLarge)
		assert.ErrorIs(t, d.Commit(t.Context(), newAppendChange("", 0, 1)), driver.ErrInvalid)
		assert.Zero(t, f.getVersion(d, "c"))
	})
}

// A trigger rejects the 13-byte entry, aborting either the statement or the whole
// transaction. The other changes of the batch must get the results that they would get
// alone.
func TestFailingChangeDoesNotFailItsBatch(t *testing.T) {
	for _, action := range []string{"ABORT", "ROLLBACK"} {
		forEachBinding(t, func(t *testing.T, f fixture) {
			d := f.open()
			f.exec(`CREATE TRIGGER reject_entry BEFORE INSERT ON agent_runtime_entries WHEN length(new.data) = 13
				BEGIN SELECT RAISE(` + action + `, 'rejected'); END`)
			results := d.CommitBatch(newAppendChange("a", 0, 1), newAppendChange("a", 0, 1), newAppendChange("b", 0, 13), newAppendChange("b", 0, 1))
			assert.NoError(t, results[0])
			assert.Equal(t, &driver.ConflictError{Actual: 1}, results[1])
			assert.ErrorContains(t, results[2], "rejected")
			assert.NoError(t, results[3])
			assert.Equal(t, "2", f.queryString("SELECT count(*) FROM agent_runtime_entries"))
		})
	}
}

// With a rollback journal, an open read transaction makes COMMIT fail with SQLITE_BUSY.
// The driver must then roll back and release its lock.
func TestBusyCommitIsRolledBack(t *testing.T) {
	forEachBinding(t, func(t *testing.T, f fixture) {
		f.exec("CREATE TABLE app (x)")
		d := f.open()
		db, err := sqlite.OpenDB(f.binding(), f.path)
		require.NoError(t, err)
		reader, err := db.Begin()
		require.NoError(t, err)
		require.NoError(t, reader.QueryRow("SELECT count(*) FROM app").Scan(new(int)))

		// The second change must get ErrBusy, not a conflict with the first, which was rolled back.
		for _, err := range d.CommitBatch(newAppendChange("c", 0, 1), newAppendChange("c", 0, 1)) {
			assert.ErrorIs(t, err, driver.ErrBusy)
		}
		assert.Zero(t, f.getVersion(d, "c"))
		require.NoError(t, reader.Rollback())
		require.NoError(t, db.Close())
		f.exec("INSERT INTO app VALUES (1)")
		require.NoError(t, d.Commit(t.Context(), newAppendChange("c", 0, 1)))
	})
}

func TestCallersOfOneHandleAreNeverBusy(t *testing.T) {
	forEachJournalMode(t, func(t *testing.T, f fixture, _ string) {
		d := f.open()
		var wg sync.WaitGroup
		for caller := range 16 {
			wg.Go(func() {
				name := fmt.Sprint(caller)
				for version := range int64(40) {
					assert.NoError(t, d.Commit(t.Context(), newAppendChange(name, version, 10_000)))
					head, err := d.Head(t.Context(), name)
					assert.NoError(t, err)
					assert.Equal(t, version+1, head.Version)
				}
			})
		}
		wg.Wait()
	})
}
