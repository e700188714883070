package machine

// This file is the pure core of a run: state + event -> state + actions. It uses no
// goroutine, channel, context or clock. The event loop in loop.go does all of the I/O.

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/agentconform/agentconform/reference/store"
)

// maxImmediateSteps limits the consecutive steps that wait for neither a handler nor a
// timer. Without it, a reducer that loops would fill the store.
const maxImmediateSteps = 10_000

// errTooLarge means that the store rejected a message for its size, and that
// [Machine.TooLarge] gave no replacement that fits.
var errTooLarge = errors.New("the message exceeds the store's size limit")

type eventKind int

const (
	eventIdle     eventKind = iota // the run has waited, or is resumed without a message; reduces nothing
	eventBoot                      // carries the message from Machine.Start or Machine.Resume
	eventResponse                  // a handler has returned or panicked
	eventTick                      // the clock has advanced; reduces a timer if one is due
)

// event is one input to the core.
type event[M any] struct {
	kind      eventKind
	at        time.Time
	message   M
	commandID int64 // the command that message responds to, or 0
	err       error // set instead of message if the handler panicked

	tooLargeCount int // how often the store has rejected this event's message for its size
}

// actions is the work that one event causes. The loop does it in field order, and after
// the commit also cancels the handlers of commands that are no longer pending.
type actions[S, M, C any] struct {
	checkpoint  store.Checkpoint // to commit, if it has entries
	snapshotErr error            // to log: why snapshots are disabled from now on
	start       []Pending[C]     // commands to pass to Machine.Perform
	observe     []Step[S, M, C]  // steps to pass to Machine.Observe
	redeliver   bool             // a due timer was reduced instead of the event, so handle it again
}

// core is the state of a run between two events. It is a value: handleEvent returns a
// new one, which the loop adopts only after the checkpoint is committed.
type core[S, M, C any] struct {
	machine *Machine[S, M, C]
	// performInline is Machine.PerformInline with a panic returned as an error, or nil.
	performInline func(S, C) (response M, handled bool, err error)

	replay         ReplayState[S, C]
	snapshots      snapshotSchedule
	hasEnded       bool
	lastStartedID  int64 // pending commands with a higher ID have no handler yet
	timerStepCount int   // consecutive timer steps with no wait and no response between them
}

// handleEvent returns the state after e and the actions that make it durable and
// visible. An error stops the run.
func (c core[S, M, C]) handleEvent(e event[M]) (_ core[S, M, C], out actions[S, M, C], err error) {
	// A response is ordered by the time at which its handler returned, however late it is processed.
	timer, hasTimer := c.findNextTimer()
	isTimerDue := hasTimer && e.kind != eventBoot && !timer.Due.After(laterOf(e.at, c.replay.At))
	switch {
	case e.kind == eventIdle, e.kind == eventTick && !isTimerDue, e.kind == eventResponse && !c.isAwaited(e.commandID):
		c.timerStepCount = 0 // there is nothing to reduce
	case isTimerDue && c.timerStepCount == maxImmediateSteps:
		err = fmt.Errorf("%w: a timer was already due after each of %d consecutive timer steps", ErrStuck, maxImmediateSteps)
	case isTimerDue:
		c.timerStepCount++
		out.redeliver = e.kind == eventResponse
		e.message, e.commandID = timer.Message, 0
		err = c.reduceMessage(e, &out)
	case e.err != nil:
		err = e.err
	default:
		c.timerStepCount = 0
		err = c.reduceMessage(e, &out)
	}
	if !c.hasEnded {
		out.start = c.replay.getPendingAfter(c.lastStartedID)
		c.lastStartedID = c.replay.CommandCount
	}
	return c, out, err
}

// reduceMessage reduces e.message and any inline responses that follow, and builds
// out.checkpoint. If the store has rejected the message once for its size, it reduces the
// replacement from Machine.TooLarge instead.
func (c *core[S, M, C]) reduceMessage(e event[M], out *actions[S, M, C]) error {
	isUsable := e.tooLargeCount == 0
	if e.tooLargeCount == 1 && c.machine.TooLarge != nil {
		e.message, isUsable = c.machine.TooLarge(e.message)
	}
	if !isUsable {
		return errTooLarge
	}
	before := c.replay
	out.checkpoint.After = before.Position
	// A journal stores nanoseconds in UTC, and its timestamps never decrease.
	at := laterOf(time.Unix(0, e.at.UnixNano()).UTC(), before.At)
	if err := c.appendEntry(e.message, e.commandID, at, out); err != nil {
		return err
	}
	if err := c.appendInlineResponses(before.CommandCount, at, out); err != nil {
		return err
	}
	out.checkpoint.Snapshot, out.snapshotErr = c.takeSnapshotIfDue()
	return nil
}

// appendEntry reduces message and adds its journal entry to out.checkpoint, with the
// run's terminal state if the reducer has reached one.
func (c *core[S, M, C]) appendEntry(message M, commandID int64, at time.Time, out *actions[S, M, C]) error {
	entry := Entry{Position: c.replay.Position + 1, At: at, CommandID: commandID}
	var err error
	if entry.Message, err = json.Marshal(message); err != nil {
		return fmt.Errorf("encode the message for journal position %d: %w", entry.Position, err)
	}
	var step Step[S, M, C]
	if c.replay, step, entry.Digest, err = c.machine.reduceEntry(c.replay, entry); err != nil {
		return err
	}
	c.snapshots.addEntry(entry)
	out.checkpoint.Entries = append(out.checkpoint.Entries, entry.Encode())
	if c.machine.Observe != nil {
		out.observe = append(out.observe, step)
	}
	if ending := c.machine.Ending(c.replay.State); ending.State != "" {
		out.checkpoint.Ending, c.hasEnded = new(ending), true
	}
	return nil
}

// appendInlineResponses offers each pending command with an ID above lastOfferedID to
// performInline, once. Each response joins the checkpoint, and may emit more commands.
func (c *core[S, M, C]) appendInlineResponses(lastOfferedID int64, at time.Time, out *actions[S, M, C]) error {
	for c.performInline != nil && !c.hasEnded {
		remaining := c.replay.getPendingAfter(lastOfferedID)
		if len(remaining) == 0 {
			break
		}
		lastOfferedID = remaining[0].ID
		response, handled, err := c.performInline(c.replay.State, remaining[0].Command)
		if handled && len(out.checkpoint.Entries) == maxImmediateSteps {
			return fmt.Errorf("%w: PerformInline handled %d consecutive commands", ErrStuck, maxImmediateSteps)
		}
		if handled {
			err = c.appendEntry(response, lastOfferedID, at, out)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// isAwaited reports whether the run still needs a response to the command.
func (c *core[S, M, C]) isAwaited(commandID int64) bool {
	return !c.hasEnded && c.replay.isPending(commandID)
}

// findNextTimer returns the timer with the earliest due time.
func (c *core[S, M, C]) findNextTimer() (_ Timer[M], found bool) {
	var timers []Timer[M]
	// Before the first step the state is the zero S, for which Timers need not work.
	if c.machine.Timers != nil && c.replay.Position > 0 {
		timers = c.machine.Timers(c.replay.State)
	}
	if len(timers) == 0 {
		return Timer[M]{}, false
	}
	return slices.MinFunc(timers, func(a, b Timer[M]) int { return a.Due.Compare(b.Due) }), true
}

func laterOf(a, b time.Time) time.Time {
	return slices.MaxFunc([]time.Time{a, b}, time.Time.Compare)
}
