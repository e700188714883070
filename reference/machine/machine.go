// Package machine runs any pure reducer durably.
//
// A step reduces one message, commits it to the run's journal, starts the commands that
// it emitted, and then notifies the observer. After a crash the journal is replayed, and
// the commands that had no response are performed again.
//
// The implementation is a pure core (core.go), which maps a state and an event to the
// next state and a list of actions, and an event loop (loop.go), which executes them.
// ownership.go acquires, renews and releases the run's lease around that loop.
package machine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/agentconform/agentconform/reference/store"
)

// Machine is a reducer over states S, messages M and commands C, with its handlers. All
// three types must round-trip through encoding/json. A run starts from the zero S. One
// Machine may execute many runs concurrently.
//
// Reduce, Ending, Timers, Awaits and TooLarge must be pure, and no function may mutate a
// state that it is given. Any value from configuration, a callback or a random source
// must reach Reduce in a message.
type Machine[S, M, C any] struct {
	// Name distinguishes this machine's runs from others in the same store.
	Name string

	// Reduce returns the next state and the commands to perform. now never decreases.
	Reduce func(state S, message M, now time.Time) (S, []C)
	// Ending returns the run's terminal state, or an empty State while the run continues.
	// Its Usage is read in both cases.
	Ending func(S) store.Ending
	// Timers, if set, returns the scheduled messages. Reducing one must remove or
	// postpone it.
	Timers func(S) []Timer[M]
	// Awaits, if set, reports whether a pending command still needs its response.
	// If not, the command's context is cancelled and its response is dropped.
	Awaits func(S, C) bool
	// TooLarge, if set, replaces a message that the store rejects for its size.
	// Without a replacement the run fails with [ReasonTooLarge].
	TooLarge func(M) (M, bool)

	// Start returns a run's first message.
	Start func(input []byte) M
	// Resume, if set, returns the first message after a crash or a suspension.
	Resume func(crashed bool) M
	// Perform executes a command, concurrently with the other commands, and returns its
	// response. It runs at least once for each command: again if a crash or a suspension
	// came before the response was committed.
	Perform func(ctx context.Context, state S, command C) M
	// PerformInline, if set, is offered each new command before Perform. It may return
	// the response and true, without blocking and without side effects. That response is
	// committed together with the message that emitted the command.
	PerformInline func(ctx context.Context, state S, command C) (M, bool)
	// Enter, if set, is called when this process acquires a run, before its first step.
	// Handlers get the returned context. exit is called when execution stops, for any reason.
	Enter func(ctx context.Context, info RunInfo[S]) (_ context.Context, exit func(), _ error)
	// Observe, if set, receives each step that this process has committed, in order and
	// one at a time, on any goroutine. The run waits for it to return.
	Observe func(ctx context.Context, step Step[S, M, C])
	// OnEnd, if set, is called if this process committed the run's terminal state.
	OnEnd func(Result[S])

	Cadence Cadence
}

// Timer is a message scheduled for the time Due. It is reduced before any response that
// arrives at or after Due.
type Timer[M any] struct {
	Due     time.Time
	Message M
}

// RunInfo describes a run at the time when this process acquires it.
type RunInfo[S any] struct {
	Run   store.Run
	State S
	Store *store.Store // nil for a run in memory
}

// Step is one transition.
type Step[S, M, C any] struct {
	Position      int64 // in the journal, from 1
	At            time.Time
	Message       M
	Before, After S
	Commands      []C
}

// Result is a run's record with the last committed state. The record is authoritative
// for how the run ended, since a cancel does not pass through the reducer. The State of
// an ended run is zero if its journal was dropped or cannot be replayed.
type Result[S any] struct {
	Run   store.Run
	State S
}

// Cadence sets the frequency of heartbeats and snapshots. Zero fields take the defaults.
type Cadence struct {
	// HeartbeatInterval is the time between an owner's heartbeats; 1 s by default.
	HeartbeatInterval time.Duration
	// LeaseTimeout is how long an owner must send no heartbeat before another process
	// takes the run over; 5 times HeartbeatInterval by default.
	LeaseTimeout time.Duration
	// SnapshotEvery is the number of journal entries between snapshots. By default
	// they are spaced by size, so that the cost of a step stays flat as the state grows.
	SnapshotEvery int
}

// Validate returns an error that names the first invalid field and its value.
func (c Cadence) Validate() error {
	switch {
	case c.HeartbeatInterval < 0:
		return fmt.Errorf("Cadence.HeartbeatInterval is %v, must be at least 0", c.HeartbeatInterval)
	case c.getLeaseTimeout() <= c.getHeartbeatInterval():
		return fmt.Errorf("Cadence.LeaseTimeout is %v, must be longer than Cadence.HeartbeatInterval, %v", c.getLeaseTimeout(), c.getHeartbeatInterval())
	case c.SnapshotEvery < 0:
		return fmt.Errorf("Cadence.SnapshotEvery is %d, must be at least 0", c.SnapshotEvery)
	}
	return nil
}

func (c Cadence) getHeartbeatInterval() time.Duration {
	return cmp.Or(c.HeartbeatInterval, time.Second)
}

func (c Cadence) getLeaseTimeout() time.Duration {
	return cmp.Or(c.LeaseTimeout, 5*c.getHeartbeatInterval())
}

// ReasonTooLarge is the Reason of a run that failed on a message too large to store.
const ReasonTooLarge = "too_large"

// ErrStuck means that an active run cannot make progress: it awaits no command and no
// timer, or it reduces messages in an endless loop without waiting. It stays resumable.
var ErrStuck = errors.New("the machine is stuck")

func (m Machine[S, M, C]) validate() error {
	if m.Reduce == nil || m.Ending == nil || m.Start == nil || m.Perform == nil {
		return fmt.Errorf("machine %q must set Reduce, Ending, Start and Perform", m.Name)
	}
	return m.Cadence.Validate()
}
