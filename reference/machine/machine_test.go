package machine_test

import (
	"context"
	"log/slog"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentconform/agentconform/adapters/memory"
	"github.com/agentconform/agentconform/driver"
	"github.com/agentconform/agentconform/reference/machine"
	"github.com/agentconform/agentconform/reference/store"
)

// counter is a machine that counts to 5, with one command per step. The handler of
// command suspendAt suspends the run.
type counter struct {
	machine.Machine[int, int, int]
	driver    driver.Driver
	options   machine.Options
	performed []int
	suspendAt int
	suspend   context.CancelFunc
}

func newCounter() *counter {
	c := &counter{driver: memory.Open()}
	c.options = machine.Options{Store: store.New(c.driver), Conversation: "c", Key: "k", Logger: slog.New(slog.DiscardHandler)}
	c.Start = func([]byte) int { return 1 }
	c.Reduce = func(_, n int, _ time.Time) (int, []int) { return n, []int{n} }
	c.Ending = func(n int) store.Ending {
		if n == 5 {
			return store.Ending{State: store.Done}
		}
		return store.Ending{}
	}
	c.Perform = func(ctx context.Context, _, n int) int {
		c.performed = append(c.performed, n)
		if n == c.suspendAt {
			c.suspend()
			<-ctx.Done()
		}
		return n + 1
	}
	return c
}

// run starts or resumes the run, and suspends it in command suspendAt, or never for 0.
func (c *counter) run(t *testing.T, suspendAt int) (machine.Result[int], error) {
	ctx, suspend := context.WithCancel(t.Context())
	defer suspend()
	c.suspendAt, c.suspend = suspendAt, suspend
	return c.Run(ctx, nil, c.options)
}

func (c *counter) runUntilSuspended(t *testing.T, at int) store.Run {
	result, err := c.run(t, at)
	require.ErrorIs(t, err, context.Canceled)
	return result.Run
}

// commitChange writes directly to the driver, bypassing the store.
func (c *counter) commitChange(t *testing.T, change driver.Change) {
	head, err := c.driver.Head(t.Context(), "c")
	require.NoError(t, err)
	change.Conversation, change.Expected = "c", head.Version
	require.NoError(t, c.driver.Commit(t.Context(), change))
}

func TestResumeRepeatsOnlyWhatWasInFlight(t *testing.T) {
	for _, snapshotEvery := range []int{0, 1, 2} {
		c := newCounter()
		c.Cadence.SnapshotEvery = snapshotEvery
		first := c.runUntilSuspended(t, 3)
		result, err := c.run(t, 0)
		require.NoError(t, err)
		assert.Equal(t, []int{1, 2, 3, 3, 4}, c.performed)
		assert.Equal(t, first.ID, result.Run.ID)
		assert.Equal(t, 5, result.State)
	}
}

func TestStepIsOneCommit(t *testing.T) {
	c := newCounter()
	_, err := c.run(t, 0)
	require.NoError(t, err)
	head, err := c.driver.Head(t.Context(), "c")
	require.NoError(t, err)
	assert.EqualValues(t, 2+5, head.Version, "admission, acquisition and five steps")
}

func TestReplayYieldsTheLiveSteps(t *testing.T) {
	c := newCounter()
	var live, replayed []machine.Step[int, int, int]
	c.Observe = func(_ context.Context, step machine.Step[int, int, int]) { live = append(live, step) }
	result, err := c.run(t, 0)
	require.NoError(t, err)
	journal, err := machine.ReadJournal(t.Context(), c.options.Store, result.Run)
	require.NoError(t, err)
	for step, err := range c.Replay(journal) {
		require.NoError(t, err)
		replayed = append(replayed, step)
	}
	assert.Len(t, live, 5)
	assert.Equal(t, live, replayed)
}

func TestCorruptJournalNeverRestartsTheRun(t *testing.T) {
	for name, test := range map[string]struct {
		corrupt  func(c *counter, log string)
		position int64
	}{
		"invalid entry": {func(c *counter, log string) {
			c.commitChange(t, driver.Change{Entries: []driver.Entry{{Log: log, Position: 2, Data: []byte("not an entry at all")}}})
		}, 2},
		"gap": {func(c *counter, log string) {
			c.commitChange(t, driver.Change{Trims: []driver.Trim{{Log: log, From: 2, To: 2}}})
		}, 2},
		"truncated": {func(c *counter, log string) {
			c.commitChange(t, driver.Change{Trims: []driver.Trim{{Log: log, From: 3, To: 3}}})
		}, 3},
		"deleted": {func(c *counter, log string) {
			c.commitChange(t, driver.Change{Trims: []driver.Trim{{Log: log, From: 1, To: 3}}})
		}, 1},
		"changed reducer": {func(c *counter, _ string) {
			c.Reduce = func(_, n int, _ time.Time) (int, []int) { return n, []int{n * n} }
		}, 2},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCounter()
			run := c.runUntilSuspended(t, 3)
			test.corrupt(c, "journal/"+run.ID)

			_, err := c.run(t, 0)
			var journalErr *machine.JournalError
			require.ErrorAs(t, err, &journalErr)
			assert.Equal(t, test.position, journalErr.Position)
			assert.Equal(t, []int{1, 2, 3}, c.performed)

			run, won, err := c.options.Store.RequestCancel(t.Context(), "c", run.ID)
			require.NoError(t, err)
			assert.True(t, won)
			assert.Equal(t, store.Cancelled, run.State)
		})
	}
}

func TestCorruptSnapshotFallsBackToTheJournal(t *testing.T) {
	c := newCounter()
	c.Cadence.SnapshotEvery = 1
	run := c.runUntilSuspended(t, 3)
	c.commitChange(t, driver.Change{Entries: []driver.Entry{{Log: "snapshot/" + run.ID, Position: 3, Data: []byte("junk")}}})
	_, err := c.run(t, 0)
	require.NoError(t, err)
	assert.Equal(t, []int{1, 2, 3, 3, 4}, c.performed)
}

func TestTimersComeFromTheState(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		c := newCounter()
		c.Reduce = func(_, n int, _ time.Time) (int, []int) { return n, nil }
		c.Timers = func(n int) []machine.Timer[int] {
			return []machine.Timer[int]{{Due: start.Add(time.Hour), Message: 99}, {Due: start.Add(time.Duration(n) * time.Minute), Message: n + 1}}
		}
		result, err := c.run(t, 0)
		require.NoError(t, err)
		assert.Equal(t, 5, result.State)
		assert.Equal(t, 4*time.Minute, time.Since(start))
	})
}

func TestMachineWithoutProgressReturnsErrStuck(t *testing.T) {
	c := newCounter()
	c.Reduce = func(int, int, time.Time) (int, []int) { return 1, nil }
	_, err := c.run(t, 0)
	require.ErrorIs(t, err, machine.ErrStuck, "it awaits nothing")

	c.Timers = func(int) []machine.Timer[int] { return []machine.Timer[int]{{}} }
	_, err = c.run(t, 0)
	require.ErrorIs(t, err, machine.ErrStuck, "its timer is always due")
}

func TestHandlerPanicLeavesTheRunResumable(t *testing.T) {
	c := newCounter()
	perform := c.Perform
	c.Perform = func(context.Context, int, int) int { panic("out of order") }
	_, err := c.run(t, 0)
	require.ErrorContains(t, err, "out of order")

	c.Perform = perform
	result, err := c.run(t, 0)
	require.NoError(t, err)
	assert.Equal(t, store.Done, result.Run.State)
}

func TestEntryEncodingRoundTripsAndDetectsCorruption(t *testing.T) {
	entry := machine.Entry{Position: 7, At: time.Unix(5, 6).UTC(), CommandID: 3, Digest: 1 << 63, Message: []byte(`"x"`)}
	data := entry.Encode()
	decoded, err := machine.DecodeEntry(store.Entry{Position: 7, Data: data})
	require.NoError(t, err)
	assert.Equal(t, entry, decoded)

	_, err = machine.DecodeEntry(store.Entry{Position: 8, Data: data})
	require.ErrorIs(t, err, store.ErrCorrupt, "at another position")
	for i := range data {
		flipped := slices.Clone(data)
		flipped[i] ^= 1
		_, err = machine.DecodeEntry(store.Entry{Position: 7, Data: flipped})
		require.ErrorIs(t, err, store.ErrCorrupt, "with byte %d changed", i)
	}
}
