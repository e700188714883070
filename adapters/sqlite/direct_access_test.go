package sqlite_test

import (
	"context"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentconform/agentconform/adapters/sqlite"
	"github.com/agentconform/agentconform/driver"
)

func (f fixture) withOtherBinding() fixture {
	return newFixture(f.TB, map[string]string{"modernc": "cgo", "cgo": "modernc"}[f.bindingName]).withPath(f.path)
}

func TestOtherBindingIsRejectedThroughAnyPath(t *testing.T) {
	forEachBinding(t, func(t *testing.T, f fixture) {
		other := f.withOtherBinding()
		t.Chdir(filepath.Dir(f.path))
		require.NoError(t, os.MkdirAll("a/b", 0o700))
		require.NoError(t, os.Symlink("a/b", "deep"))
		require.NoError(t, os.Symlink("store.db", "soft"))
		d := f.withPath("soft").open()
		require.NoError(t, d.Commit(t.Context(), newAppendChange("c", 0, 1)))
		require.NoError(t, os.Link("store.db", "hard"))
		for _, path := range []string{f.path, "store.db", "soft", "hard", "deep/../../store.db"} {
			other.withPath(path).requireOpenFails(sqlite.ErrOtherBinding)
			same := f.withPath(path).open()
			assert.EqualValues(t, 1, f.getVersion(same, "c"), path)
			require.NoError(t, same.Close())
		}
		require.NoError(t, d.Close())
		assert.EqualValues(t, 1, f.getVersion(other.open(), "c"))
	})
}

func TestOnlyOneBindingOpensANewFile(t *testing.T) {
	f := newFixture(t, "cgo")
	var wg sync.WaitGroup
	openErrors := make(chan error, len(bindings))
	for _, binding := range bindings {
		wg.Go(func() {
			if d, err := sqlite.Open(t.Context(), binding, f.path); err != nil {
				openErrors <- err
			} else {
				t.Cleanup(func() { assert.NoError(t, d.Close()) })
			}
		})
	}
	wg.Wait()
	require.Len(t, openErrors, 1)
	assert.ErrorIs(t, <-openErrors, sqlite.ErrOtherBinding)
}

func TestOpenDBAndHoldWriteLockClaimTheFile(t *testing.T) {
	forEachBinding(t, func(t *testing.T, f fixture) {
		other := f.withOtherBinding()
		db, err := sqlite.OpenDB(f.binding(), f.path)
		require.NoError(t, err)
		other.requireOpenFails(sqlite.ErrOtherBinding)
		require.NoError(t, db.Close())

		release, err := sqlite.HoldWriteLock(t.Context(), f.binding(), f.path)
		require.NoError(t, err)
		_, err = sqlite.OpenDB(other.binding(), f.path)
		require.ErrorIs(t, err, sqlite.ErrOtherBinding)
		require.NoError(t, release())

		f.exec("CREATE TABLE agent_runtime_runs (x)")
		f.requireOpenFails(sqlite.ErrPartialSchema)
		other.requireOpenFails(sqlite.ErrPartialSchema)
	})
}

func TestHeldWriteLockBlocksOnlyWrites(t *testing.T) {
	forEachJournalMode(t, func(t *testing.T, f fixture, _ string) {
		f.open()
		ctx, cancel := context.WithCancel(t.Context())
		release, err := sqlite.HoldWriteLock(ctx, f.binding(), f.path)
		cancel()
		require.NoError(t, err)
		_, err = sqlite.HoldWriteLock(t.Context(), f.binding(), f.path)
		require.ErrorIs(t, err, driver.ErrBusy)

		d := f.open()
		require.ErrorIs(t, d.Commit(t.Context(), newAppendChange("c", 0, 1)), driver.ErrBusy)
		assert.Zero(t, f.getVersion(d, "c"))
		require.NoError(t, release())
		require.NoError(t, release())
		require.NoError(t, d.Commit(t.Context(), newAppendChange("c", 0, 1)))
	})
}
