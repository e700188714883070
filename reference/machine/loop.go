package machine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/agentconform/agentconform/driver"
	"github.com/agentconform/agentconform/reference/internal/panics"
)

var errGoexit = errors.New("a handler or listener called runtime.Goexit")

// eventLoop passes events to the core, one at a time, and executes the actions that the
// core returns. All events go through processEvent, under lock.
//
// The goroutine of Run handles the first event and the timers. A handler's goroutine
// processes its own response and then performs the next command itself. Sending responses
// to the goroutine of Run instead takes two goroutine switches per step, which is
// measurably slower; docs/durability.md has the figures.
type eventLoop[S, M, C any] struct {
	runner *runner[S, M, C]
	ctx    context.Context // the parent of each handler's context, from Machine.Enter
	wakeUp chan struct{}   // tells the goroutine of Run to check the state again

	// lock is a mutex, held while the channel is full. Unlike a sync.Mutex it is granted in
	// order of arrival, and waiting for it is cancellable and lets synctest advance time.
	// It guards the fields below and the runner's state.
	lock        chan struct{}
	cancelFuncs map[int64]context.CancelFunc // of the handlers in flight, by command ID
	timer       Timer[M]                     // the timer that the goroutine of Run waits for, if hasTimer
	hasTimer    bool
	err         error // why the run must stop
}

// task holds the arguments of one call of Machine.Perform.
type task[S, C any] struct {
	ctx     context.Context
	state   S
	pending Pending[C]
}

// notifierKey is the context key of the function that implements Notify for one task.
type notifierKey struct{}

// Notify calls notice between two steps: after the steps observed so far, and before the
// step for the command's response. ctx must be the context of a [Machine.Perform] call.
// If the run no longer awaits that command, Notify returns without calling notice.
func Notify(ctx context.Context, notice func()) {
	if notify, ok := ctx.Value(notifierKey{}).(func(func())); ok {
		notify(notice)
	}
}

// runEventLoop processes first, and then each timer as it becomes due. It returns nil once
// the run has ended, or the reason why it had to stop. It keeps the lock when it returns,
// so that no handler can process an event afterwards.
func (r *runner[S, M, C]) runEventLoop(ctx context.Context, first event[M]) error {
	l := &eventLoop[S, M, C]{runner: r, ctx: ctx, wakeUp: make(chan struct{}, 1), lock: make(chan struct{}, 1), cancelFuncs: map[int64]context.CancelFunc{}}
	l.lock <- struct{}{}
	for e := first; l.err == nil && !r.core.hasEnded; e = l.waitForEvent() {
		if _, err := l.processEvent(e); err != nil || r.core.hasEnded {
			return err
		}
		if _, hasTimer := r.core.findNextTimer(); !hasTimer && len(r.core.replay.Pending) == 0 {
			return cmp.Or(r.getInterruptCause(), fmt.Errorf("%w: after step %d it has not ended, and awaits no command and no timer", ErrStuck, r.core.replay.Position))
		}
	}
	return l.err
}

// waitForEvent releases the lock until the next timer is due, a handler sends a wake-up or
// the run is stopped. It returns a tick only if the timer was due before it released the
// lock and no step intervened, so a response that arrived during a slow commit goes first.
func (l *eventLoop[S, M, C]) waitForEvent() event[M] {
	r := l.runner
	position := r.core.replay.Position
	l.timer, l.hasTimer = r.core.findNextTimer()
	delay := r.options.Clock.Until(l.timer.Due)
	isDue := l.hasTimer && delay <= 0
	var timeout <-chan time.Time
	if l.hasTimer && !isDue {
		clockTimer := r.options.Clock.Timer(delay)
		defer clockTimer.Stop()
		timeout = clockTimer.C
	}
	<-l.lock
	if !isDue {
		select {
		case <-l.wakeUp:
		case <-timeout:
		case <-r.handlerCtx.Done():
		}
	}
	l.lock <- struct{}{}
	if !isDue || r.core.replay.Position != position {
		return event[M]{kind: eventIdle}
	}
	return event[M]{kind: eventTick, at: laterOf(l.timer.Due, r.options.Clock.Now())}
}

// processEvent passes e to the core, commits the checkpoint and executes the other actions.
// If the commit fails, the core keeps its previous state. For a response it may return one
// task that it has not started, which the calling goroutine must perform.
func (l *eventLoop[S, M, C]) processEvent(e event[M]) (*task[S, C], error) {
	r := l.runner
	for {
		if err := r.getInterruptCause(); err != nil {
			return nil, err
		}
		next, out, err := r.core.handleEvent(e)
		if err != nil {
			return nil, err
		}
		err = r.commitCheckpoint(out.checkpoint)
		if errors.Is(err, driver.ErrTooLarge) {
			e.tooLargeCount++
			continue
		}
		if err != nil {
			return nil, err
		}
		r.core = next
		// If an observer or a redelivery delays this goroutine, the task must not wait for it.
		canReuseGoroutine := e.kind == eventResponse && !out.redeliver && len(out.observe) == 0
		if reserved := l.executeActions(out, canReuseGoroutine); !out.redeliver || next.hasEnded {
			return reserved, nil
		}
		e.tooLargeCount = 0
	}
}

// executeActions does the actions that follow a commit. It starts a goroutine for each new
// command, except that with reserveLast it returns the last one instead.
func (l *eventLoop[S, M, C]) executeActions(out actions[S, M, C], reserveLast bool) *task[S, C] {
	r := l.runner
	if out.snapshotErr != nil {
		r.options.Logger.Warn("the run continues without snapshots", "run", r.run.ID, "error", out.snapshotErr)
	}
	for id, cancel := range l.cancelFuncs {
		if !r.core.replay.isPending(id) {
			cancel()
			delete(l.cancelFuncs, id)
		}
	}
	for i, pending := range out.start {
		t := &task[S, C]{state: r.core.replay.State, pending: pending}
		t.ctx, l.cancelFuncs[pending.ID] = context.WithCancel(l.ctx)
		if reserveLast && i == len(out.start)-1 {
			return t
		}
		go l.performTasks(t)
	}
	for _, step := range out.observe {
		_ = panics.Recover(r.options.Logger, "Observe", func() { r.machine.Observe(l.ctx, step) }) // a panic is only logged
	}
	return nil
}

// performTasks performs t, and then each task that the previous response left for it.
func (l *eventLoop[S, M, C]) performTasks(t *task[S, C]) {
	for t != nil && l.runner.getStopCause() == nil && t.ctx.Err() == nil {
		t = l.performTask(t)
	}
}

// performTask calls Machine.Perform and processes its response, or its panic or Goexit.
func (l *eventLoop[S, M, C]) performTask(t *task[S, C]) (next *task[S, C]) {
	r := l.runner
	response := event[M]{kind: eventResponse, commandID: t.pending.ID, err: errGoexit}
	defer func() {
		response.at = r.options.Clock.Now()
		l.withLock(t, func() (err error) {
			next, err = l.processEvent(response)
			return err
		})
	}()
	ctx := context.WithValue(t.ctx, notifierKey{}, func(notice func()) {
		l.withLock(t, func() error {
			_ = panics.Recover(r.options.Logger, "a notice", notice) // a panic is only logged
			return nil
		})
	})
	response.err = panics.Recover(r.options.Logger, "Perform", func() { response.message = r.machine.Perform(ctx, t.state, t.pending.Command) })
	return nil
}

// withLock calls fn under the lock, unless the run has stopped or no longer awaits t. An
// error, panic or Goexit in fn stops the run. Afterwards it wakes the goroutine of Run,
// unless the run still awaits a handler and has no earlier timer than before.
func (l *eventLoop[S, M, C]) withLock(t *task[S, C], fn func() error) {
	select {
	case l.lock <- struct{}{}:
	case <-t.ctx.Done():
		return
	}
	r, needsWakeUp := l.runner, true
	defer func() {
		if needsWakeUp && len(l.wakeUp) == 0 { // only the lock's holder sends, so this cannot block
			l.wakeUp <- struct{}{}
		}
		<-l.lock
	}()
	if l.err != nil || r.getInterruptCause() != nil || !r.core.isAwaited(t.pending.ID) {
		return
	}
	l.err = errGoexit
	panicErr := panics.Recover(r.options.Logger, "a step", func() {
		l.err = fn()
		timer, hasTimer := r.core.findNextTimer()
		hasEarlierTimer := hasTimer && (!l.hasTimer || timer.Due.Before(l.timer.Due))
		needsWakeUp = l.err != nil || r.core.hasEnded || len(r.core.replay.Pending) == 0 || hasEarlierTimer
	})
	l.err = cmp.Or(panicErr, l.err)
}
