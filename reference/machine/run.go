package machine

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/benbjohnson/clock"

	"github.com/agentconform/agentconform/driver"
	"github.com/agentconform/agentconform/reference/internal/panics"
	"github.com/agentconform/agentconform/reference/store"
)

// Options say where a run is stored and how it can be stopped. With the zero value the
// run is kept in memory only.
type Options struct {
	// Store makes the run durable. It requires Conversation and Key.
	Store *store.Store
	// Conversation and Key identify the run: a call with the same pair resumes it.
	Conversation, Key string
	// Urgent queues the run before those of its conversation that have not started.
	Urgent bool
	// Abort, once closed, permanently ends the run as cancelled.
	Abort <-chan struct{}
	// TakeOver asserts that the run's current owner, if any, is dead. When it is not set,
	// that owner must first send no heartbeat for [Cadence.LeaseTimeout].
	TakeOver bool

	Clock  clock.Clock  // the system clock by default
	Logger *slog.Logger // receives recovered panics; slog.Default() by default
}

// stopGracePeriod is how long store calls may continue after an abort or a suspension,
// so that it can be recorded.
const stopGracePeriod = 5 * time.Second

var errAborted = errors.New("aborted")

// Run admits a run, or finds it by its key, and executes it until it ends. The error is
// nil for every terminal state. If another process owns the run, Run waits until the run
// ends or that owner's lease times out.
//
// If ctx ends, Run releases the run and returns ctx's error; the same call resumes it.
// Every other error also leaves it resumable, including [store.ErrQueued],
// [store.ErrFenced], [*JournalError] and [driver.ErrBusy]. Run never waits for a handler.
func (m Machine[S, M, C]) Run(ctx context.Context, input []byte, options Options) (Result[S], error) {
	if options.Store != nil && (options.Conversation == "" || options.Key == "") {
		return Result[S]{}, fmt.Errorf("a run with a Store needs a Conversation and a Key, got %q and %q", options.Conversation, options.Key)
	}
	return m.withRunner(ctx, options, func(r *runner[S, M, C]) (err error) {
		r.readInput = func() ([]byte, error) { return input, nil }
		if options.Store == nil {
			r.run = store.Run{Conversation: options.Conversation, ID: rand.Text(), Key: options.Key, Kind: m.Name, State: store.Running}
			return r.endIfRequired(r.execute())
		}
		admission := store.Admission{Conversation: options.Conversation, Key: options.Key, Input: input, Kind: m.Name, Urgent: options.Urgent}
		if r.run, err = options.Store.Admit(r.storeCtx, admission); err != nil {
			return err
		}
		return r.acquireAndExecute()
	})
}

// Continue is [Machine.Run] for a run that is already admitted, such as one that
// [Recover] finds. It reads the run's input from the store.
func (m Machine[S, M, C]) Continue(ctx context.Context, run store.Run, options Options) (Result[S], error) {
	if options.Store == nil || run.Kind != m.Name {
		return Result[S]{Run: run}, fmt.Errorf("continue run %s: Options.Store must be set, and Machine.Name, %q, must be the run's Kind, %q", run.ID, m.Name, run.Kind)
	}
	return m.withRunner(ctx, options, func(r *runner[S, M, C]) error {
		r.run, r.readInput = run, r.readStoredInput
		return r.acquireAndExecute()
	})
}

// runner is the state of one call of Run or Continue.
type runner[S, M, C any] struct {
	machine *Machine[S, M, C]
	options Options

	callerCtx      context.Context
	handlerCtx     context.Context // cancelled as soon as execution stops, for any reason
	storeCtx       context.Context // cancelled stopGracePeriod after an abort or a suspension
	cancelHandlers context.CancelFunc
	heartbeatErr   atomic.Pointer[error] // set once a heartbeat finds the run fenced or cancelled

	// While the event loop runs, its lock guards the fields below.
	readInput   func() ([]byte, error)
	run         store.Run
	lease       *store.Lease // nil in memory, and until the run is acquired
	core        core[S, M, C]
	hasEndedRun bool // this call ended the run, so it must call Machine.OnEnd
}

// withRunner validates m, calls fn with a new runner, and returns the run as fn left it.
func (m Machine[S, M, C]) withRunner(ctx context.Context, options Options, fn func(*runner[S, M, C]) error) (Result[S], error) {
	if err := m.validate(); err != nil {
		return Result[S]{}, err
	}
	options.Clock = cmp.Or(options.Clock, clock.New())
	options.Logger = cmp.Or(options.Logger, slog.Default())
	r := &runner[S, M, C]{machine: &m, options: options, callerCtx: ctx}
	if err := r.getStopCause(); err != nil && !errors.Is(err, errAborted) {
		return Result[S]{}, err
	}
	cleanup := r.createContexts()
	defer cleanup()
	err := fn(r)
	result := Result[S]{r.run, r.core.replay.State}
	if r.hasEndedRun && m.OnEnd != nil {
		_ = panics.Recover(options.Logger, "OnEnd", func() { m.OnEnd(result) }) // a panic is only logged
	}
	return result, err
}

// createContexts sets handlerCtx and storeCtx, and cancels them after the caller stops
// the run. Neither inherits the caller's deadline: a handler that failed on it could
// have its failure committed before the runner saw the suspension.
func (r *runner[S, M, C]) createContexts() (cleanup func()) {
	var cancelStore context.CancelFunc
	r.storeCtx, cancelStore = context.WithCancel(context.WithoutCancel(r.callerCtx))
	r.handlerCtx, r.cancelHandlers = context.WithCancel(r.storeCtx)
	var watcher sync.WaitGroup
	watcher.Go(func() {
		select {
		case <-r.callerCtx.Done():
		case <-r.options.Abort:
		case <-r.storeCtx.Done():
			return
		}
		r.cancelHandlers()
		r.sleep(r.storeCtx, stopGracePeriod)
		cancelStore()
	})
	return func() {
		cancelStore()
		watcher.Wait()
	}
}

// sleep waits for duration on the run's clock. It returns false if ctx ends first.
func (r *runner[S, M, C]) sleep(ctx context.Context, duration time.Duration) bool {
	timer := r.options.Clock.Timer(duration)
	defer timer.Stop()
	select {
	case <-timer.C:
		return true
	case <-ctx.Done():
		return false
	}
}

// getStopCause returns errAborted if the caller has closed Options.Abort, and otherwise
// the error of the caller's context, which is nil unless the run is being suspended.
func (r *runner[S, M, C]) getStopCause() error {
	select {
	case <-r.options.Abort:
		return errAborted
	default:
		return r.callerCtx.Err()
	}
}

func (r *runner[S, M, C]) isAborted() bool { return errors.Is(r.getStopCause(), errAborted) }

// getInterruptCause returns why no further step may be committed, or nil: a heartbeat
// was rejected, or the caller has stopped the run.
func (r *runner[S, M, C]) getInterruptCause() error {
	if err := r.heartbeatErr.Load(); err != nil {
		return *err
	}
	return r.getStopCause()
}

// execute replays the journal, calls Machine.Enter and runs the event loop. It returns
// nil once the run has ended, or the reason why it stopped earlier.
func (r *runner[S, M, C]) execute() (err error) {
	defer r.cancelHandlers()
	r.core = core[S, M, C]{machine: r.machine, snapshots: snapshotSchedule{isDisabled: true}}
	if r.lease != nil {
		if r.core.replay, r.core.snapshots, err = r.machine.loadState(r.storeCtx, r.options.Store, r.run); err != nil {
			return err
		}
	}
	if r.run.State == store.CancelRequested {
		return store.ErrCancelRequested
	}
	if err := r.getInterruptCause(); err != nil {
		return err
	}
	ctx := r.handlerCtx
	if r.machine.Enter != nil {
		var exit func()
		if ctx, exit, err = r.machine.Enter(ctx, RunInfo[S]{r.run, r.core.replay.State, r.options.Store}); err != nil {
			return cmp.Or(r.getInterruptCause(), err)
		}
		defer exit()
		defer r.cancelHandlers() // before exit releases the resources that handlers use
	}
	if r.machine.PerformInline != nil {
		r.core.performInline = func(state S, command C) (response M, handled bool, err error) {
			err = panics.Recover(r.options.Logger, "PerformInline", func() { response, handled = r.machine.PerformInline(ctx, state, command) })
			return response, handled, err
		}
	}

	first := event[M]{kind: eventIdle}
	switch ending := r.machine.Ending(r.core.replay.State); {
	case r.core.replay.Position == 0:
		input, err := r.readInput()
		if err != nil {
			return err
		}
		first = event[M]{kind: eventBoot, message: r.machine.Start(input), at: r.options.Clock.Now()}
	case ending.State != "": // this version of the machine ends earlier than the one that wrote the journal
		return r.endRun(ending)
	case r.machine.Resume != nil:
		first = event[M]{kind: eventBoot, message: r.machine.Resume(r.run.Crashed), at: r.options.Clock.Now()}
	}
	return r.runEventLoop(ctx, first)
}

// commitCheckpoint saves checkpoint under the lease, without its snapshot if that is too
// large. It does nothing for an empty checkpoint. A run in memory only records its end.
func (r *runner[S, M, C]) commitCheckpoint(checkpoint store.Checkpoint) (err error) {
	if r.lease != nil && (len(checkpoint.Entries) > 0 || checkpoint.Ending != nil) {
		err = r.lease.Save(r.storeCtx, checkpoint)
	}
	if errors.Is(err, driver.ErrTooLarge) && checkpoint.Snapshot != nil {
		checkpoint.Snapshot = nil
		err = r.lease.Save(r.storeCtx, checkpoint)
	}
	if err == nil && checkpoint.Ending != nil {
		r.run.Ending, r.hasEndedRun = *checkpoint.Ending, true
		if r.lease != nil {
			r.run = r.lease.Run()
		}
	}
	return err
}

// readStoredInput returns the input of an acquired run from the conversation's history.
func (r *runner[S, M, C]) readStoredInput() ([]byte, error) {
	items, err := r.options.Store.History(r.storeCtx, r.run.Conversation, r.run.Position-1, 1)
	if err != nil {
		return nil, err
	}
	if len(items) == 0 || items[0].Run != r.run.ID {
		return nil, fmt.Errorf("%w: history position %d is not the input of run %s", store.ErrCorrupt, r.run.Position, r.run.ID)
	}
	return items[0].Data, nil
}
