package testruntime

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/agentconform/agentconform/conformance/subject"
	"github.com/agentconform/agentconform/driver"
	"github.com/agentconform/agentconform/reference/store"
)

// runner executes one call of Run. Only that call's goroutine modifies it.
type runner struct {
	*Runtime
	cursor
	request  subject.Request
	ctx      context.Context
	storeCtx context.Context // never cancelled, so that a suspension leaves no commit in doubt

	run         store.Run
	lease       *store.Lease
	history     []subject.Message
	booted      bool
	unsaved     [][]byte // journal entries that ResultsSavedTogether holds back
	listenerErr error    // set only by ListenerPanicStopsRun

	finished chan *effect
	effects  []*effect // the running handlers whose results are still needed
	handlers sync.WaitGroup
	stopped  chan struct{} // closed once results are no longer received
}

var errAborted = errors.New("the run was aborted")

// isClosed reports whether signal is closed, without blocking.
func isClosed(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}

// getAbortSignal returns the request's abort signal, or nil while an injected bug ignores
// it.
func (r *runner) getAbortSignal() <-chan struct{} {
	switch {
	case r.bugs.has(FirstStepIgnoresAbort) && !r.booted,
		r.bugs.has(ResumeIgnoresAbort) && !r.booted && r.run.Steps > 0,
		r.bugs.has(BatchOutlivesAbort) && r.state.Phase == phaseTools,
		r.bugs.has(RetryOutlivesAbort) && r.state.Phase == phaseBackoff:
		return nil
	}
	return r.request.Abort
}

// checkInterrupted returns an error if abort is closed or Run's context has ended.
func (r *runner) checkInterrupted(abort <-chan struct{}) error {
	if isClosed(abort) {
		return errAborted
	}
	return r.ctx.Err()
}

// listInstructions returns the configured instructions of each stage.
func (r *runner) listInstructions() []string {
	return slices.Concat([]string{r.env.Agent.Instructions}, r.env.Agent.Stages)
}

// execute takes steps until the run ends, or returns the error that stopped it.
func (r *runner) execute() error {
	r.finished, r.stopped = make(chan *effect), make(chan struct{})
	defer r.cancelEffects()
	heartbeats := r.env.Clock.Ticker(r.env.Agent.Beat)
	defer heartbeats.Stop()
	err := r.resume()
	r.booted = true
	for err == nil && !r.state.Status.Ended() {
		err = r.handleNextEvent(heartbeats.C)
	}
	return err
}

// resume replays the journal, loads the history, and commits a boot entry, which starts or
// restarts the pending handlers.
func (r *runner) resume() (err error) {
	r.cursor, err = r.loadState(r.storeCtx, r.run, func(_ *cursor, commands []command) {
		if r.bugs.has(ResumeRepeatsEvents) {
			r.notifyListeners(commands...)
		}
	})
	if errors.Is(err, errCorrupt) && r.bugs.has(CorruptionResetsJournal) {
		err = r.resetJournal()
	}
	if err == nil && (r.position == 0 || !r.bugs.has(HistoryLostOnResume)) {
		err = r.loadHistory()
	}
	if err != nil {
		return err
	}
	if r.bugs.has(BootIgnoresCancel) && r.run.State == store.CancelRequested && r.state.Phase == phaseModel {
		r.startHandlers(r.state, nil, command{Kind: kindModel})
	}
	e := entry{Kind: kindBoot, Agent: r.env.Agent, Crashed: r.run.Crashed}
	if r.position == 0 || r.bugs.has(ResumeTakesInstructions) {
		e.Instructions, e.Input = r.listInstructions(), r.request.Input
	}
	if r.bugs.has(HistoryCopied) {
		e.Extra = r.history
	}
	return r.advance(e)
}

// loadHistory reads the inputs and outputs that precede this run in its conversation.
func (r *runner) loadHistory() error {
	for after := int64(0); ; {
		page, err := r.Store.History(r.storeCtx, r.run.Conversation, after, driver.MaxPage)
		if err != nil || len(page) == 0 {
			return err
		}
		for _, item := range page {
			after = item.Position
			if after >= r.run.Position && (r.position == 0 || !r.bugs.has(HistoryUnpinned)) {
				return nil
			}
			role := subject.User
			if item.Kind == store.Answer {
				role = subject.Assistant
			}
			r.history = append(r.history, newMessages(role, string(item.Data))...)
		}
	}
}

// handleNextEvent blocks until an interruption, a timer, a handler's result or a heartbeat
// is due, and handles it.
func (r *runner) handleNextEvent(heartbeats <-chan time.Time) error {
	var timerFired <-chan time.Time
	if at := r.state.getNextTimer(r.bugs); at != 0 {
		timerFired = r.env.Clock.After(at - r.now())
	}
	var finished *effect
	select {
	case <-r.getAbortSignal():
	case <-r.ctx.Done():
	case <-timerFired:
	case finished = <-r.finished:
	case <-heartbeats:
		return r.sendHeartbeat()
	}
	if r.bugs.has(SuspensionUsesAttempt) && r.ctx.Err() != nil && r.state.Phase == phaseModel {
		_, _ = r.commit(entry{Kind: kindModel, Failed: true}, nil) // execution stops below, whatever the error
	}
	if err := r.checkInterrupted(r.getAbortSignal()); err != nil {
		return err
	}
	// A deadline or timeout takes precedence over a result that arrives at the same time.
	if at := r.state.getNextTimer(r.bugs); at != 0 && at <= r.now() {
		if err := r.advance(entry{Kind: kindTimer}); err != nil || r.state.Status.Ended() {
			return err
		}
	}
	if !r.removeEffect(finished) {
		return nil
	}
	if finished.result.Failed {
		finished.result.Random = r.env.Random()
	}
	return r.advance(finished.result)
}

// sendHeartbeat renews the lease. Its error also reports a cancel request or a takeover.
func (r *runner) sendHeartbeat() error {
	if r.bugs.has(NoHeartbeats) {
		return nil
	}
	err := r.lease.Beat(r.storeCtx)
	if r.bugs.has(HeartbeatIgnoresCancel) && errors.Is(err, store.ErrCancelRequested) {
		return nil
	}
	return err
}

// advance commits the transition for e, and then executes its commands. A result that is
// too large to store is replaced by a TooLarge entry.
func (r *runner) advance(e entry) error {
	abort := r.getAbortSignal()
	if err := r.checkInterrupted(abort); err != nil {
		return err
	}
	commands, err := r.commit(e, abort)
	if errors.Is(err, driver.ErrTooLarge) && e.Kind != kindBoot && (e.Kind != kindModel || !r.bugs.has(LargeTurnStopsRun)) {
		commands, err = r.commit(entry{Kind: e.Kind, Index: e.Index, TooLarge: true}, abort)
	}
	if err != nil {
		return err
	}
	if !r.bugs.has(EventBeforeCommit) {
		r.notifyListeners(commands...)
	}
	if !r.bugs.has(EffectBeforeCommit) {
		r.startHandlers(r.state, abort, commands...)
	}
	return r.listenerErr
}

// commit reduces e, appends it to the journal, and returns the commands to execute.
func (r *runner) commit(e entry, abort <-chan struct{}) ([]command, error) {
	e.At = r.now()
	next, commands := r.bugs.reduce(r.state, &e, r.env.StopWhen)
	e.Digest = hashCommands(commands)
	if r.bugs.has(EntryHoldsState) {
		e.Extra = next
	}
	if r.bugs.has(EventBeforeCommit) {
		r.notifyListeners(commands...)
	}
	if r.bugs.has(EffectBeforeCommit) {
		r.startHandlers(next, abort, commands...)
		r.env.Clock.Sleep(time.Nanosecond) // let the handlers start before the commit is sent
	}
	entries := append(slices.Clone(r.unsaved), encodeJSON(e))
	if r.bugs.has(ResultsSavedTogether) && e.Kind == kindTool && next.Phase == phaseTools && !slices.ContainsFunc(commands, command.startsHandler) {
		r.unsaved = entries
	} else if err := r.saveCheckpoint(next, entries); err == nil {
		r.unsaved = nil
	} else if r.bugs.has(DoneOverridesCancel) && next.Status == subject.Done && errors.Is(err, store.ErrCancelRequested) {
		r.run.Ending = toEnding(next)
	} else if r.bugs.has(StopHidesCancel) && next.Status == subject.Cancelled && errors.Is(err, store.ErrCancelRequested) {
		_ = r.saveCheckpoint(next, nil) // an error leaves the run active, which finish reports
	} else {
		return nil, err
	}
	r.cursor = cursor{next, r.position + 1}
	r.env.OnStep(r.toStep(commands))
	return commands, nil
}

// saveCheckpoint stores entries, with a snapshot of next if one is due and fits, and with
// its terminal state if it has one.
func (r *runner) saveCheckpoint(next state, entries [][]byte) error {
	checkpoint := store.Checkpoint{After: r.position - int64(len(r.unsaved)), Entries: entries}
	if every := int64(r.env.Agent.SnapshotEvery); every > 0 && (r.position+1)%every == 0 {
		checkpoint.Snapshot = r.bugs.encodeSnapshot(next)
	}
	if next.Status.Ended() {
		checkpoint.Ending = new(toEnding(next))
	}
	err := r.lease.Save(r.storeCtx, checkpoint)
	if errors.Is(err, driver.ErrTooLarge) && checkpoint.Snapshot != nil && !r.bugs.has(LargeSnapshotStopsRun) {
		checkpoint.Snapshot = nil
		err = r.lease.Save(r.storeCtx, checkpoint)
	}
	r.run = r.lease.Run()
	return err
}

func toEnding(s state) store.Ending {
	return store.Ending{State: store.State(s.Status), Reason: s.Reason, Answer: []byte(s.Output)}
}
