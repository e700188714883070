package testruntime

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/agentconform/agentconform/conformance/subject"
	"github.com/agentconform/agentconform/reference/store"
)

// acquireLease blocks until the runner holds the run's lease or the run has ended. It takes
// the run over if TakeOver is set or no heartbeat is seen for the lease timeout.
func (r *runner) acquireLease() error {
	for lastHeartbeat := r.now(); r.run.State.Active(); {
		if err := r.checkInterrupted(r.getAbortSignal()); err != nil {
			return err
		}
		if r.bugs.has(WatcherTrustsOwnersClock) && r.run.State.Owned() {
			since, _ := time.ParseDuration(r.run.Owner)
			lastHeartbeat = since + time.Duration(r.run.HeartbeatCount)*r.env.Agent.Beat
		}
		var err error
		untilExpiry := lastHeartbeat + r.env.Agent.Silence - r.now()
		owner := r.now().String() // a timestamp, so that WatcherTrustsOwnersClock can read it
		switch {
		case r.run.State == store.CancelRequested && !r.bugs.has(BootIgnoresCancel):
			return store.ErrCancelRequested
		case r.run.State == store.Queued:
			r.lease, err = r.Store.Acquire(r.storeCtx, r.run.Conversation, r.run.ID, owner)
		case r.request.TakeOver || untilExpiry <= 0:
			r.lease, err = r.Store.TakeOver(r.storeCtx, r.run, owner)
		default:
			select {
			case <-r.env.Clock.After(min(untilExpiry, r.env.Agent.Beat)):
			case <-r.getAbortSignal():
			case <-r.ctx.Done():
			}
		}
		if r.lease != nil {
			r.run = r.lease.Run()
			return nil
		}
		if _, lostRace := errors.AsType[*store.RunError](err); err != nil && !lostRace || errors.Is(err, store.ErrQueued) {
			return err
		}
		run, err := r.Store.Run(r.storeCtx, r.run.Conversation, r.run.ID)
		if err != nil {
			return err
		}
		if run.Token != r.run.Token || run.HeartbeatCount != r.run.HeartbeatCount {
			lastHeartbeat = r.now()
		}
		r.run = run
	}
	return nil
}

// finish cancels or releases the run, depending on the error cause that stopped execution,
// and returns the outcome of Run.
func (r *runner) finish(cause error) (subject.Outcome, error) {
	ctx, stop := r.env.Clock.WithTimeout(r.storeCtx, 30*time.Second)
	defer stop()
	outcome := subject.Outcome{RunID: r.run.ID}
	aborted := isClosed(r.request.Abort) && (r.ctx.Err() == nil || !r.bugs.has(SuspensionOverridesAbort))
	rejection, rejected := errors.AsType[*store.RunError](cause)
	switch {
	case cause == nil:
	case aborted && r.bugs.has(AbortNotStored):
		r.releaseLease(ctx)
		r.run.State = store.Cancelled
	case aborted || errors.Is(cause, store.ErrCancelRequested):
		if err := r.storeCancellation(ctx); err != nil {
			if !r.bugs.has(CancelErrorIgnored) {
				return outcome, err
			}
			r.run.State = store.Cancelled
		}
	case rejected && errors.Is(cause, store.ErrQueued):
		outcome.Status, outcome.Behind = subject.Queued, rejection.Run.Key
	case rejected && rejection.Run.Token == r.run.Token: // another process completed the cancellation
		r.run = rejection.Run
	case errors.Is(cause, store.ErrFenced):
		outcome.Status = subject.Fenced
	case r.ctx.Err() == nil || !r.bugs.has(SuspensionKeepsLease):
		r.releaseLease(ctx)
	}
	if r.run.State.Active() {
		return outcome, cause
	}
	return r.buildTerminalOutcome(ctx)
}

// releaseLease gives up the lease, if any. If that fails, the next owner waits for the
// lease timeout.
func (r *runner) releaseLease(ctx context.Context) {
	if r.lease != nil && r.lease.Release(ctx) == nil {
		r.updateRun(r.lease.Run())
	}
}

// storeCancellation ends the run as cancelled: through the lease if it is still valid, and
// otherwise through a cancel request.
func (r *runner) storeCancellation(ctx context.Context) error {
	if r.bugs.has(CancelOnRunContext) {
		ctx = r.ctx
	}
	if r.lease != nil {
		if err := r.lease.End(ctx, store.Ending{State: store.Cancelled}); !errors.Is(err, store.ErrFenced) {
			r.updateRun(r.lease.Run())
			return err
		}
	}
	run, err := r.Store.Run(ctx, r.run.Conversation, r.run.ID)
	if err != nil {
		return err
	}
	if !run.State.Active() {
		r.run = run
		return nil
	}
	run, _, err = r.Store.RequestCancel(ctx, r.run.Conversation, r.run.ID)
	if err == nil && run.State.Active() {
		run, err = r.Store.FinishCancel(ctx, run.Conversation, run.ID, store.Usage{})
	}
	if rejection, lostRace := errors.AsType[*store.RunError](err); lostRace {
		r.run = rejection.Run
		return nil
	}
	if err == nil {
		r.updateRun(run)
	}
	return err
}

// updateRun adopts a run record that this runner wrote outside the journal, and sends
// RunDone if it is cancelled.
func (r *runner) updateRun(run store.Run) {
	r.run = run
	if run.State == store.Cancelled {
		r.notifyListeners(command{Kind: kindEvent, Event: subject.Event{Kind: subject.RunDone, Status: subject.Cancelled}})
	}
}

// buildTerminalOutcome reports an ended run. The run record is authoritative, so an
// unreadable journal affects only Outcome.Kept.
func (r *runner) buildTerminalOutcome(ctx context.Context) (subject.Outcome, error) {
	outcome := subject.Outcome{RunID: r.run.ID, Status: subject.Status(r.run.State), Reason: r.run.Reason, Output: string(r.run.Answer)}
	if r.position == 0 || r.lease.Run().Token != r.run.Token {
		r.cursor, _ = r.loadState(ctx, r.run, func(*cursor, []command) {})
		if r.bugs.has(JournalOverridesRecord) && r.position > 0 && r.lease == nil {
			outcome.Status = r.state.Status
		}
	}
	if r.position == 0 {
		r.state = state{Instructions: r.listInstructions(), Input: r.request.Input}
	}
	outcome.Kept = r.state.renderPrompt(nil, r.bugs)
	if outcome.Status == subject.Failed || outcome.Status == "" {
		return outcome, fmt.Errorf("run %s failed: %s", r.run.ID, cmp.Or(outcome.Reason, "its journal has no terminal state"))
	}
	return outcome, nil
}
