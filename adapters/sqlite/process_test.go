//go:build linux

package sqlite_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentconform/agentconform/adapters/sqlite"
	"github.com/agentconform/agentconform/driver"
)

const childPathEnvVar = "SQLITE_TEST_CHILD_PATH"

// newChildCommand returns a command that runs the current test again in a child process.
func (f fixture) newChildCommand() *exec.Cmd {
	pattern := "^" + strings.ReplaceAll(f.Name(), "/", "$/^") + "$"
	cmd := exec.CommandContext(f.Context(), os.Args[0], "-test.run="+pattern)
	cmd.Env = append(os.Environ(), childPathEnvVar+"="+f.path, "TMPDIR="+f.TempDir())
	return cmd
}

func (f fixture) runChildProcess() {
	output, err := f.newChildCommand().CombinedOutput()
	require.NoError(f, err, "%s", output)
}

// detectChildProcess reports whether this process was started by newChildCommand. If so,
// it sets f.path to the parent's file.
func (f *fixture) detectChildProcess() bool {
	path, ok := os.LookupEnv(childPathEnvVar)
	if ok {
		f.path = path
	}
	return ok
}

// A file size limit simulates a full disk. It applies to the whole process, so the writes
// run in a child, and the parent checks the file afterwards.
func TestFullDisk(t *testing.T) {
	forEachJournalMode(t, func(t *testing.T, f fixture, _ string) {
		if !f.detectChildProcess() {
			f.runChildProcess()
			d := f.open()
			assert.EqualValues(t, 2, f.getVersion(d, "small"))
			assert.EqualValues(t, 1, f.getVersion(d, "large"))
			assert.Equal(t, "ok", f.queryString("PRAGMA integrity_check"))
			return
		}
		var original syscall.Rlimit
		require.NoError(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &original))
		setFileSizeLimit := func(bytes uint64) {
			require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: bytes, Max: original.Max}))
		}
		newFile := f.withPath(f.path + ".new")
		for _, bytes := range []uint64{0, 5000, 40_000} {
			setFileSizeLimit(bytes)
			newFile.requireOpenFails(sqlite.ErrDiskFull)
		}
		setFileSizeLimit(512 << 10)
		newFile.open()
		d := f.open()
		// The first size fails at COMMIT, the second when the page cache spills.
		for version, size := range []int{1 << 20, 8 << 20} {
			results := d.CommitBatch(newAppendChange("small", int64(version), 1), newAppendChange("large", 0, size))
			assert.NoError(t, results[0])
			assert.ErrorIs(t, results[1], sqlite.ErrDiskFull)
			assert.Zero(t, f.getVersion(d, "large"))
		}
		setFileSizeLimit(original.Cur)
		require.NoError(t, d.Commit(t.Context(), newAppendChange("large", 0, 1<<20)))
	})
}

// The test runs in a child process because it may have to change its user ID.
func TestReadOnly(t *testing.T) {
	forEachJournalMode(t, func(t *testing.T, f fixture, _ string) {
		if !f.detectChildProcess() {
			f.runChildProcess()
			return
		}
		if os.Getuid() == 0 { // root may write anything
			const nobody = 65534
			require.NoError(t, os.Chmod(filepath.Dir(f.path), 0o777))
			t.Chdir(filepath.Dir(f.path))
			for _, dir := range []string{"..", os.TempDir()} {
				require.NoError(t, os.Chmod(dir, 0o755))
			}
			require.NoError(t, syscall.Setresuid(nobody, nobody, 0))
			defer func() { require.NoError(t, syscall.Setresuid(0, 0, 0)) }()
		}
		dir := filepath.Join(filepath.Dir(f.path), "own")
		require.NoError(t, os.Mkdir(dir, 0o700))
		data := f.readFile()
		f = f.withPath(filepath.Join(dir, "store.db"))
		require.NoError(t, os.WriteFile(f.path, []byte(data), 0o600))
		require.NoError(t, f.open().Close())

		require.NoError(t, os.Chmod(f.path, 0o400))
		f.requireOpenFailsUnmodified(sqlite.ErrReadOnly)
		assert.NoFileExists(t, f.path+"-shm")
		require.NoError(t, os.Chmod(f.path, 0o600))

		require.NoError(t, os.Chmod(dir, 0o500))
		f.requireOpenFailsUnmodified(sqlite.ErrReadOnly)
		f.withPath(f.path + ".new").requireOpenFails(sqlite.ErrReadOnly)
		require.NoError(t, os.Chmod(dir, 0o700))
		require.NoError(t, f.open().Close())
	})
}

// Closing any descriptor of a file releases the process's POSIX locks on it. Only another
// process can observe that, so a child checks that the lock is still held.
func TestOpeningAndClosingKeepsAnotherHandlesLock(t *testing.T) {
	forEachJournalMode(t, func(t *testing.T, f fixture, _ string) {
		if f.detectChildProcess() {
			require.ErrorIs(t, f.open().Commit(t.Context(), newAppendChange("c", 0, 1)), driver.ErrBusy)
			return
		}
		require.NoError(t, f.open().Close())
		release, err := sqlite.HoldWriteLock(t.Context(), f.binding(), f.path)
		require.NoError(t, err)
		require.NoError(t, f.open().Close())
		f.runChildProcess()
		require.NoError(t, release())
	})
}

// A child creates stores in a loop and is killed after a delay that grows with each round.
// Every file that it leaves must open and accept a commit.
func TestKilledDuringCreation(t *testing.T) {
	forEachBinding(t, func(t *testing.T, f fixture) {
		if f.detectChildProcess() {
			for i := range 1000 {
				require.NoError(t, f.withPath(fmt.Sprintf("%s.%d.db", f.path, i)).open().Close())
			}
			return
		}
		for round := range 15 {
			f := newFixture(t, f.bindingName)
			cmd := f.newChildCommand()
			require.NoError(t, cmd.Start())
			// Wait for the first file, so that the kill cannot precede all creation.
			require.Eventually(t, func() bool {
				_, err := os.Stat(f.path + ".0.db")
				return err == nil
			}, 30*time.Second, 100*time.Microsecond)
			time.Sleep(time.Duration(round) * 300 * time.Microsecond) // varies the kill point; every point must pass
			require.NoError(t, cmd.Process.Kill())
			require.EqualError(t, cmd.Wait(), "signal: killed")
			paths, err := filepath.Glob(f.path + ".*.db")
			require.NoError(t, err)
			require.NotEmpty(t, paths)
			for _, path := range paths {
				require.NoError(t, f.withPath(path).open().Commit(t.Context(), newAppendChange("c", 0, 1)))
				assert.Equal(t, "wal", f.withPath(path).queryString("PRAGMA journal_mode"))
			}
		}
	})
}
