package fuzz_test

import (
	"context"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agentconform/agentconform/adapters/memory"
	"github.com/agentconform/agentconform/reference/store"
)

// FuzzStore decodes each byte as a call to the conversation store: 4 bits of operation, 2 of
// run key and 2 of argument. After each call it checks the store's invariants.
func FuzzStore(f *testing.F) {
	f.Add([]byte{0x00, 0x10, 0x01, 0x11, 0x02, 0x05, 0x02, 0x03, 0x11, 0x14, 0x11, 0x17, 0x13})
	f.Add([]byte{0x00, 0x01, 0x07, 0x42, 0x08, 0x01, 0x05, 0x06, 0x0b, 0x0a, 0x02, 0x00, 0x09})
	f.Fuzz(func(t *testing.T, calls []byte) {
		c := &conversation{t: t, ctx: t.Context(), store: store.New(memory.Open()), known: map[string]store.Run{}}
		for _, call := range calls[:min(len(calls), 200)] {
			c.applyOperation(call&0xf, strconv.Itoa(int(call>>4&3)), int(call>>6))
			c.checkInvariants()
		}
	})
}

// conversation is one conversation under test, with the runs and leases seen so far.
type conversation struct {
	t      *testing.T
	store  *store.Store
	ctx    context.Context
	known  map[string]store.Run // by key, as of the last checkInvariants
	leases []*store.Lease
	token  int64 // the highest fencing token so far
}

// applyOperation makes one store call on the run with key. It ignores rejections, since most
// random calls are invalid; checkInvariants detects any damage that they do.
func (c *conversation) applyOperation(kind byte, key string, n int) {
	ctx, run := c.ctx, c.known[key]
	var granted *store.Lease
	queue, _ := c.store.Queue(ctx, "c")
	switch kind {
	case 0:
		admitted, err := c.store.Admit(ctx, store.Admission{Conversation: "c", Key: key, Input: []byte(key), Urgent: n == 1})
		require.NoError(c.t, err)
		require.True(c.t, run.ID == "" || run.ID == admitted.ID, "one key was admitted as two runs")
	case 1:
		granted, _ = c.store.Acquire(ctx, "c", run.ID, "owner")
		if granted != nil {
			require.Equal(c.t, queue.Runs[0].ID, run.ID, "the acquired run is not first in the queue")
		}
	case 5:
		_, _, _ = c.store.RequestCancel(ctx, "c", run.ID)
	case 6:
		_, _ = c.store.FinishCancel(ctx, "c", run.ID, store.Usage{})
	case 7:
		granted, _ = c.store.TakeOver(ctx, run, "owner")
	case 8:
		_, _ = c.store.Requeue(ctx, run, n != 1)
	case 9:
		_, _ = c.store.Abandon(ctx, run, "lost")
	case 10:
		require.NoError(c.t, c.store.Purge(ctx, "c", queue.Version))
		clear(c.known)
	case 11:
		if history, _ := c.store.History(ctx, "c", 0, n+1); len(history) > 0 {
			_ = c.store.Compact(ctx, store.Summary{Conversation: "c", AsOf: queue.Version, From: history[0].Position, To: history[len(history)-1].Position, Data: []byte("summary")})
		}
	default:
		c.writeWithLease(kind, n, queue)
	}
	if granted != nil {
		require.Greater(c.t, granted.Run().Token, c.token)
		c.token, c.leases = granted.Run().Token, append(c.leases, granted)
	}
}

// writeWithLease writes through the lease that was granted age leases ago. Only the current
// owner's write may succeed, and it must succeed while the run is running.
func (c *conversation) writeWithLease(kind byte, age int, before store.Queue) {
	if len(c.leases) == 0 {
		return
	}
	lease := c.leases[max(0, len(c.leases)-1-age)]
	var err error
	switch kind {
	case 2:
		journal, _ := c.store.Journal(c.ctx, "c", lease.Run().ID, 0, 1000)
		err = lease.Save(c.ctx, store.Checkpoint{After: int64(len(journal)), Entries: [][]byte{{1}}})
	case 3:
		err = lease.End(c.ctx, store.Ending{State: store.Done, Answer: []byte("answer")})
	case 4:
		err = lease.Release(c.ctx)
	default:
		err = lease.Beat(c.ctx)
	}
	owns := len(before.Runs) > 0 && before.Runs[0].State.Owned() && before.Runs[0].Token == lease.Run().Token
	require.False(c.t, err == nil && !owns, "a fenced owner wrote")
	require.False(c.t, err != nil && owns && before.Runs[0].State == store.Running, "the current owner's write was rejected: %v", err)
}

// checkInvariants checks the queue's order, and that no run is lost, changes in a terminal state
// or escapes a requested cancellation.
func (c *conversation) checkInvariants() {
	queue, err := c.store.Queue(c.ctx, "c")
	require.NoError(c.t, err)
	for i, run := range queue.Runs {
		require.False(c.t, i > 0 && run.Started(), "a started run is not first in the queue")
	}
	active := 0
	for _, key := range []string{"0", "1", "2", "3"} {
		previous := c.known[key]
		run, err := c.store.Find(c.ctx, "c", key)
		c.known[key] = run
		if run.State.Active() {
			active++
		}
		switch {
		case previous.ID == "":
		case err != nil:
			require.NoError(c.t, err, "a run was lost")
		case !previous.State.Active():
			require.Equal(c.t, previous, run, "a run changed in a terminal state")
		case previous.State == store.CancelRequested:
			require.Contains(c.t, []store.State{store.CancelRequested, store.Cancelled}, run.State)
		}
	}
	require.Len(c.t, queue.Runs, active)
}
