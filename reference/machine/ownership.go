package machine

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"

	"github.com/agentconform/agentconform/driver"
	"github.com/agentconform/agentconform/reference/store"
)

// getOwnerName returns "host:pid". It is for diagnostics only: fencing compares tokens.
var getOwnerName = sync.OnceValue(func() string {
	host, _ := os.Hostname() // on an error, the process ID alone is enough
	return fmt.Sprintf("%.200s:%d", host, os.Getpid())
})

// acquireAndExecute acquires the run's lease, executes the run and records why it
// stopped. If the run ends without this call holding the lease, it loads the final state.
func (r *runner[S, M, C]) acquireAndExecute() error {
	for {
		if err := r.acquireLease(); err != nil {
			return err
		}
		if r.lease == nil {
			result, err := r.machine.loadResult(r.storeCtx, r.options.Store, r.run)
			r.core.replay.State = result.State
			return err
		}
		r.run = r.lease.Run()
		stopHeartbeats := r.startHeartbeats()
		cause := r.execute()
		stopHeartbeats()
		if mustRetry, err := r.releaseLease(r.endIfRequired(cause)); !mustRetry {
			return err
		}
	}
}

// acquireLease loops until r.lease is set or r.run has ended. After an abort it cancels
// the run instead, except that it acquires a suspended run, to record that run's usage.
func (r *runner[S, M, C]) acquireLease() error {
	firstToken := r.run.Token // Options.TakeOver applies only to the owner with this token
	for r.lease == nil && r.run.State.Active() {
		var err error
		stopCause := r.getStopCause()
		switch isAborted := errors.Is(stopCause, errAborted); {
		case r.run.State == store.CancelRequested:
			err = r.finishCancel()
		case isAborted && (r.run.State.Owned() || !r.run.Started()):
			err = r.requestCancel()
		case stopCause != nil && !isAborted:
			return stopCause
		case r.run.State == store.Queued:
			r.lease, err = r.options.Store.Acquire(r.storeCtx, r.run.Conversation, r.run.ID, getOwnerName())
		default:
			isOwnerDead := r.options.TakeOver && r.run.Token == firstToken
			if !isOwnerDead {
				isOwnerDead, err = r.waitForLeaseTimeout()
			}
			if isOwnerDead {
				r.lease, err = r.options.Store.TakeOver(r.storeCtx, r.run, getOwnerName())
			}
		}
		switch rejection, isRejected := errors.AsType[*store.RunError](err); {
		case isRejected && rejection.Run.ID == r.run.ID: // the run has changed: decide again
			r.run = rejection.Run
		case errors.Is(err, driver.ErrNotFound):
			return store.ErrPurged
		case errors.Is(err, store.ErrQueued) && r.isAborted(): // the next iteration cancels it
		case err != nil:
			return err
		}
	}
	return nil
}

// waitForLeaseTimeout polls the run's record into r.run. It returns true if the owner
// sends no heartbeat for Cadence.LeaseTimeout, and false as soon as the record changes
// or the caller stops the run.
func (r *runner[S, M, C]) waitForLeaseTimeout() (timedOut bool, err error) {
	first, start := r.run, r.options.Clock.Now()
	for r.sleep(r.handlerCtx, r.machine.Cadence.getHeartbeatInterval()/4) {
		elapsed := r.options.Clock.Since(start) // measured before the read, which may be slow
		run, err := r.options.Store.Run(r.storeCtx, first.Conversation, first.ID)
		if err != nil {
			return false, err
		}
		r.run = run
		isUnchanged := run.State == first.State && run.Token == first.Token && run.HeartbeatCount == first.HeartbeatCount
		if !isUnchanged || elapsed >= r.machine.Cadence.getLeaseTimeout() {
			return isUnchanged, nil
		}
	}
	return false, nil
}

// startHeartbeats renews the lease from a separate goroutine, so that a listener that
// blocks the event loop does not cause a takeover. stop waits for a heartbeat in flight.
func (r *runner[S, M, C]) startHeartbeats() (stop func()) {
	ctx, cancel := context.WithCancel(r.storeCtx)
	var sender sync.WaitGroup
	sender.Go(func() {
		for r.sleep(ctx, r.machine.Cadence.getHeartbeatInterval()) && ctx.Err() == nil {
			// Other errors are ignored: if they persist, the next commit reports them.
			if err := r.lease.Beat(ctx); errors.Is(err, store.ErrFenced) || errors.Is(err, store.ErrCancelRequested) {
				r.heartbeatErr.Store(&err)
				r.cancelHandlers()
				return
			}
		}
	})
	return func() {
		cancel()
		sender.Wait()
	}
}

// endIfRequired ends the run if cause, the error from execute, is final: an oversized
// message fails the run, and an abort or a cancel request cancels it. It returns nil if
// the run has ended, and otherwise the error to report.
func (r *runner[S, M, C]) endIfRequired(cause error) error {
	if errors.Is(cause, errTooLarge) {
		cause = r.endRun(store.Ending{State: store.Failed, Reason: ReasonTooLarge})
	}
	if cause == nil || !errors.Is(cause, store.ErrCancelRequested) && !r.isAborted() {
		return cause
	}
	err := r.endRun(store.Ending{State: store.Cancelled})
	if err != nil && !errors.Is(err, store.ErrFenced) {
		return fmt.Errorf("%w: %w", errStoreCancel, err)
	}
	return err
}

// errStoreCancel wraps the error of a commit that should have cancelled the run.
var errStoreCancel = errors.New("store the cancel")

// releaseLease requeues a run that stopped with cause, and returns the error to report.
// mustRetry is true if the lease was already lost, and acquireLease has work left: to
// find that the run has ended, or to cancel it after an abort.
func (r *runner[S, M, C]) releaseLease(cause error) (mustRetry bool, err error) {
	// A release after a failed cancel would make an aborted run resumable at once.
	if cause == nil || errors.Is(cause, errStoreCancel) {
		return false, cause
	}
	err = cause
	if !errors.Is(cause, store.ErrFenced) {
		err = r.lease.Release(r.storeCtx)
	}
	if err == nil {
		r.run = r.lease.Run()
		if r.run.State.Active() {
			return false, cause
		}
		r.hasEndedRun = true // Release found a cancel request, and completed it
		return false, nil
	}
	rejection, isFenced := errors.AsType[*store.RunError](err)
	if !isFenced {
		return false, cause
	}
	// If the run ended under this lease's token, then either this call's own commit was
	// applied while in doubt, or another process completed a cancel. Neither is an error.
	endedUnderLease := rejection.Run.Token == r.run.Token && !rejection.Run.State.Active()
	r.run, r.lease = rejection.Run, nil
	return endedUnderLease || r.isAborted(), cause
}

// endRun commits a terminal state with no journal entry, and with the usage so far.
func (r *runner[S, M, C]) endRun(ending store.Ending) error {
	ending.Usage = r.machine.Ending(r.core.replay.State).Usage
	return r.commitCheckpoint(store.Checkpoint{Ending: &ending})
}

// requestCancel cancels a run whose lease this call does not hold. If the run has an
// owner, that only sets its state to CancelRequested.
func (r *runner[S, M, C]) requestCancel() error {
	run, won, err := r.options.Store.RequestCancel(r.storeCtx, r.run.Conversation, r.run.ID)
	if err != nil {
		return fmt.Errorf("%w: %w", errStoreCancel, err)
	}
	r.run, r.hasEndedRun = run, won && !run.State.Active()
	return nil
}

// finishCancel ends a run in state CancelRequested without waiting for its owner.
func (r *runner[S, M, C]) finishCancel() error {
	// The state only supplies the usage, so a corrupt journal does not prevent the cancel.
	replay, _, _ := r.machine.loadState(r.storeCtx, r.options.Store, r.run)
	run, err := r.options.Store.FinishCancel(r.storeCtx, r.run.Conversation, r.run.ID, r.machine.Ending(replay.State).Usage)
	if err == nil {
		r.run, r.hasEndedRun = run, true
	}
	return err
}
