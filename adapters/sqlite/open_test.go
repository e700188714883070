package sqlite_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentconform/agentconform/adapters/sqlite"
	"github.com/agentconform/agentconform/driver"
)

func TestNewFileUsesWALFullSyncAndNoBusyTimeout(t *testing.T) {
	forEachBinding(t, func(t *testing.T, f fixture) {
		d := f.open()
		f.getVersion(d, "c") // opens a read connection
		assert.Equal(t, "wal", f.queryString("PRAGMA journal_mode"))
		for pragma, want := range map[string]int{"busy_timeout": 0, "synchronous": 2} {
			got, err := d.ReadPragma(pragma)
			require.NoError(t, err)
			assert.Equal(t, []int{want, want}, got, pragma)
		}
	})
}

func TestExistingFileKeepsItsSettings(t *testing.T) {
	forEachJournalMode(t, func(t *testing.T, f fixture, mode string) {
		f.exec("PRAGMA user_version = 7; PRAGMA application_id = 8")
		require.NoError(t, f.open().Commit(t.Context(), newAppendChange("c", 0, 1)))
		assert.Equal(t, mode, f.queryString("PRAGMA journal_mode"))
		assert.Equal(t, "7", f.queryString("PRAGMA user_version"))
		assert.Equal(t, "8", f.queryString("PRAGMA application_id"))
		assert.Equal(t, "app", f.queryString("SELECT group_concat(name) FROM sqlite_master WHERE name NOT GLOB 'agent_runtime_*'"))
	})
}

// SQLite converts these three characters to the same one if they are stored as UTF-16
// text.
func TestNamesStayDistinctInAUTF16File(t *testing.T) {
	forEachBinding(t, func(t *testing.T, f fixture) {
		f.exec("PRAGMA encoding = 'UTF-16'; CREATE TABLE app (x)")
		for _, name := range []string{"\ufffd", "\ufffe", "\uffff"} {
			require.NoError(t, f.open().Commit(t.Context(), newAppendChange(name, 0, 1)))
		}
	})
}

func TestInvalidPathsAreRejected(t *testing.T) {
	forEachBinding(t, func(t *testing.T, f fixture) {
		dir := filepath.Dir(f.path)
		f.withPath(filepath.Join(dir, "missing", "store.db")).requireOpenFails(sqlite.ErrMissingDirectory)
		f.withPath(dir).requireOpenFails(sqlite.ErrNotDatabase)
		f.withPath("").requireOpenFails(driver.ErrInvalid)
		f.withPath(f.path + "\x00x").requireOpenFails(driver.ErrInvalid)
		for _, size := range []int{1, 100, 10_000} {
			require.NoError(t, os.WriteFile(f.path, []byte(strings.Repeat("x", size)), 0o600))
			f.requireOpenFailsUnmodified(sqlite.ErrNotDatabase)
		}
		f.withPath(filepath.Join(f.path, "store.db")).requireOpenFails(sqlite.ErrMissingDirectory)
	})
}

func TestPathIsNotParsedAsURI(t *testing.T) {
	for _, name := range []string{"a?mode=memory", "a#b", "a%41", "a%", "a b&c", ":memory:", "file:a", "é"} {
		forEachBinding(t, func(t *testing.T, f fixture) {
			t.Chdir(filepath.Dir(f.path))
			require.NoError(t, f.withPath(name).open().Close())
			files, err := filepath.Glob("*")
			require.NoError(t, err)
			assert.Equal(t, []string{name}, files)
		})
	}
}

func TestInvalidPrefixOrBindingIsRejected(t *testing.T) {
	f := newFixture(t, "modernc")
	for _, prefix := range []string{"", "1a", "a b", "a;", "a%", `a"`, "a\n", "é", "SQLite_x", strings.Repeat("a", 65)} {
		f.requireOpenFails(sqlite.ErrBadPrefix, sqlite.WithPrefix(prefix))
	}
	_, err := sqlite.Open(t.Context(), sqlite.Binding{}, f.path)
	assert.ErrorIs(t, err, driver.ErrInvalid)
	assert.NoFileExists(t, f.path)
}

func TestSimilarTableNamesDoNotCollide(t *testing.T) {
	forEachBinding(t, func(t *testing.T, f fixture) {
		f.exec("CREATE TABLE AGENT_RUNTIME_notes (x); CREATE TABLE agentXruntimeXmeta (x)")
		for _, prefix := range []string{sqlite.DefaultPrefix, "agent_", "agent_runtime_runs_", "Agent", "_"} {
			require.NoError(t, f.open(sqlite.WithPrefix(prefix)).Commit(t.Context(), newAppendChange("c", 0, 1)), prefix)
		}
		assert.EqualValues(t, 1, f.getVersion(f.open(sqlite.WithPrefix("AGENT_")), "c"))
	})
}

func TestDamagedSchemaIsRejectedUnmodified(t *testing.T) {
	for damage, want := range map[string]error{
		"UPDATE @meta SET value = 2":                   sqlite.ErrUnknownVersion,
		"UPDATE @meta SET value = '1x'":                sqlite.ErrUnknownVersion,
		"UPDATE @meta SET value = 2; DROP TABLE @runs": sqlite.ErrUnknownVersion,
		"UPDATE @meta SET value = NULL":                sqlite.ErrPartialSchema,
		"DELETE FROM @meta":                            sqlite.ErrPartialSchema,
		"DROP TABLE @meta":                             sqlite.ErrPartialSchema,
		"DROP TABLE @meta; CREATE TABLE @meta (x)":     sqlite.ErrPartialSchema,
		"DROP TABLE @heads":                            sqlite.ErrPartialSchema,
		"DROP INDEX @entries_by_position":              sqlite.ErrPartialSchema,
		"ALTER TABLE @runs ADD COLUMN x":               sqlite.ErrPartialSchema,
	} {
		t.Run(damage, func(t *testing.T) {
			forEachJournalMode(t, func(t *testing.T, f fixture, _ string) {
				require.NoError(t, f.open().Close())
				f.exec(strings.ReplaceAll(damage, "@", sqlite.DefaultPrefix))
				f.requireOpenFailsUnmodified(want)
			})
		})
	}
}

// Copying an open database and its WAL produces the files that a crashed program leaves.
func TestFailedOpenDoesNotCheckpointLeftoverWAL(t *testing.T) {
	forEachBinding(t, func(t *testing.T, f fixture) {
		f.open()
		f.exec("UPDATE agent_runtime_meta SET value = 2")
		crashed := newFixture(t, f.bindingName)
		wal := f.withPath(f.path + "-wal").readFile()
		require.NoError(t, os.WriteFile(crashed.path, []byte(f.readFile()), 0o600))
		require.NoError(t, os.WriteFile(crashed.path+"-wal", []byte(wal), 0o600))
		crashed.requireOpenFailsUnmodified(sqlite.ErrUnknownVersion)
		assert.True(t, wal == f.withPath(crashed.path+"-wal").readFile(), "the WAL changed")
	})
}

func TestSchemaCreationReturnsBusyWhileLockIsHeld(t *testing.T) {
	forEachBinding(t, func(t *testing.T, f fixture) {
		release, err := sqlite.HoldWriteLock(t.Context(), f.binding(), f.path)
		require.NoError(t, err)
		f.requireOpenFails(driver.ErrBusy)
		require.NoError(t, release())
		f.open()
		assert.Equal(t, "wal", f.queryString("PRAGMA journal_mode"))
	})
}

func TestConcurrentFirstOpens(t *testing.T) {
	forEachBinding(t, func(t *testing.T, f fixture) {
		var wg sync.WaitGroup
		for range 8 {
			wg.Go(func() {
				d, err := sqlite.Open(t.Context(), f.binding(), f.path)
				if !errors.Is(err, driver.ErrBusy) && assert.NoError(t, err) {
					assert.NoError(t, d.Close())
				}
			})
		}
		wg.Wait()
		f.open()
		assert.Equal(t, "wal", f.queryString("PRAGMA journal_mode"))
	})
}
