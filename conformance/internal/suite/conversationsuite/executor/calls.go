package executor

import (
	"cmp"
	"context"
	"errors"

	"github.com/agentconform/agentconform/conformance/internal/harness"
	"github.com/agentconform/agentconform/conformance/internal/suite/conversationsuite/model"
	tc "github.com/agentconform/agentconform/conformance/internal/suite/conversationsuite/testcase"
	"github.com/agentconform/agentconform/driver"
	"github.com/agentconform/agentconform/reference/store"
)

// conversation holds the model of one conversation, and the values from the store that ops need.
type conversation struct {
	name         string
	model        model.Conversation
	runIDs       [tc.KeyCount]string // by key; changed only between steps
	highestToken int64
	actors       [tc.ActorCount]actor
}

// actor holds what one actor last got from the store.
type actor struct {
	lease         *store.Lease // from Acquire or TakeOver
	journalLength int64        // of the leased run
	observed      *store.Run   // from GetRun

	// From ReadHistory.
	version int64
	history []store.Item
}

// result is the response to an op, and the values in it that the model cannot predict.
type result struct {
	response string
	runID    string // set by Admit
	token    int64  // the fencing token of a new lease
}

// callStore makes the store call that op describes.
func (c *conversation) callStore(ctx context.Context, s *store.Store, op tc.Op) (r result) {
	caller, runID := &c.actors[op.Actor], cmp.Or(c.runIDs[op.Key], "unknown")
	from, to := op.CompactionRange(len(caller.history))
	if op.NeedsLease() && caller.lease == nil || op.NeedsObservedRun() && caller.observed == nil || op.Kind == tc.Compact && from >= to {
		return result{response: model.Skipped}
	}
	switch op.Kind {
	case tc.Admit:
		run, err := s.Admit(ctx, store.Admission{Conversation: c.name, Key: tc.FormatKey(op.Key), Input: []byte(op.Text), Urgent: op.Flag})
		r = result{response: formatRunResponse(run, err), runID: run.ID}
	case tc.AdmitMany:
		r.response = c.admitMany(ctx, s, op.Count)
	case tc.Acquire:
		lease, err := s.Acquire(ctx, c.name, runID, op.Text)
		r = caller.adoptLease(ctx, s, lease, err)
	case tc.TakeOver:
		lease, err := s.TakeOver(ctx, *caller.observed, op.Text)
		r = caller.adoptLease(ctx, s, lease, err)
	case tc.Requeue:
		r.response = formatRunResponse(s.Requeue(ctx, *caller.observed, op.Flag))
	case tc.Abandon:
		r.response = formatRunResponse(s.Abandon(ctx, *caller.observed, op.Text))
	case tc.RequestCancel:
		run, won, err := s.RequestCancel(ctx, c.name, runID)
		r.response = formatResponse(model.WithRun(cmp.Or(tc.TextIf(won, model.CancelWon), model.CancelLost), toModelRun(run)), err)
	case tc.FinishCancel:
		r.response = formatRunResponse(s.FinishCancel(ctx, c.name, runID, store.Usage{OutputTokens: op.Usage()}))
	case tc.GetRun:
		run, err := s.Run(ctx, c.name, runID)
		if err == nil {
			caller.observed = &run
		}
		r.response = formatRunResponse(run, err)
	case tc.ReadHistory:
		queue, err := s.Queue(ctx, c.name)
		caller.version = queue.Version
		if err == nil {
			caller.history, err = readHistory(ctx, s, c.name)
		}
		r.response = formatResponse(model.OK, err)
	case tc.Compact:
		r.response = formatResponse(model.OK, s.Compact(ctx, store.Summary{
			Conversation: c.name, From: caller.history[from].Position, To: caller.history[to-1].Position, AsOf: caller.version, Data: []byte(op.Text),
		}))
	case tc.Purge:
		r.response = formatResponse(model.OK, s.Purge(ctx, c.name, caller.version))
	default:
		err := caller.callLease(ctx, op)
		r.response = formatResponse(model.OK, err)
		if errors.Is(err, store.ErrPurged) && !errors.Is(err, store.ErrFenced) {
			r.response += ", but the error does not match ErrFenced"
		}
	}
	return r
}

// admitMany admits runCount runs, or as many as the queue accepts.
func (c *conversation) admitMany(ctx context.Context, s *store.Store, runCount int) string {
	for i := range runCount {
		_, err := s.Admit(ctx, store.Admission{Conversation: c.name, Key: tc.FormatKey(tc.KeyCount + i)})
		if errors.Is(err, store.ErrQueueFull) {
			return model.FormatAdmitted(i)
		} else if err != nil {
			return formatResponse("", err)
		}
	}
	return model.FormatAdmitted(runCount)
}

// adoptLease handles the results of Acquire or TakeOver. Like a real owner, it reads the journal
// to find the position at which to append.
func (a *actor) adoptLease(ctx context.Context, s *store.Store, lease *store.Lease, err error) result {
	if err != nil {
		return result{response: formatResponse("", err)}
	}
	run := lease.Run()
	entries, err := readJournal(ctx, s, run)
	a.lease, a.journalLength = lease, max(run.Steps, int64(len(entries))) // a concurrent purge may have emptied it
	return result{response: formatRunResponse(run, err), token: run.Token}
}

// callLease makes the call for a Heartbeat, Release, Save or Finish.
func (a *actor) callLease(ctx context.Context, op tc.Op) error {
	checkpoint, text := store.Checkpoint{After: a.journalLength}, []byte(op.Text)
	switch {
	case op.Kind == tc.Heartbeat:
		return a.lease.Beat(ctx)
	case op.Kind == tc.Release:
		return a.lease.Release(ctx)
	case op.Kind == tc.Finish:
		checkpoint.Ending = &store.Ending{State: store.State(op.State), Reason: op.Reason(), Answer: text, Usage: store.Usage{OutputTokens: op.Usage()}}
	case op.Flag:
		checkpoint.Snapshot = text
	}
	if op.Kind == tc.Save || op.Flag {
		checkpoint.Entries = [][]byte{text}
	}
	err := a.lease.Save(ctx, checkpoint)
	if err == nil {
		a.journalLength += int64(len(checkpoint.Entries))
	}
	return err
}

// rejections maps the store's errors to the model's responses. ErrPurged is first, since for a
// lease that error also matches ErrFenced.
var rejections = []struct {
	err      error
	response string
}{
	{store.ErrPurged, model.Purged}, {driver.ErrNotFound, model.NotFound}, {store.ErrKeyReused, model.KeyReused},
	{store.ErrQueueFull, model.QueueFull}, {store.ErrReplayUnsafe, model.ReplayUnsafe},
	{store.ErrHistoryChanged, model.HistoryChanged}, {store.ErrQueued, model.NotFirstInQueue}, {store.ErrOwned, model.Owned},
	{store.ErrEnded, model.Ended}, {store.ErrFenced, model.Fenced}, {store.ErrCancelRequested, model.CancelPending},
	{store.ErrNotRequested, model.CancelNotRequested}, {store.ErrPinned, model.Pinned},
}

// formatResponse returns onSuccess if err is nil, and otherwise err in the model's terms.
func formatResponse(onSuccess string, err error) string {
	if err == nil {
		return onSuccess
	}
	for _, rejection := range rejections {
		if !errors.Is(err, rejection.err) {
			continue
		}
		if runErr, ok := errors.AsType[*store.RunError](err); ok {
			return model.WithRun(rejection.response, toModelRun(runErr.Run))
		}
		return rejection.response
	}
	if errors.Is(err, errEndlessPages) || driver.Refused(err) {
		return err.Error()
	}
	return harness.ErrorPrefix + err.Error()
}

func formatRunResponse(run store.Run, err error) string {
	return formatResponse(model.WithRun(model.OK, toModelRun(run)), err)
}

func toModelRun(run store.Run) *model.Run {
	return &model.Run{
		Key: run.Key, State: string(run.State), Owner: run.Owner, Urgent: run.Urgent, Crashed: run.Crashed,
		Reason: run.Reason, Answer: string(run.Answer), Usage: run.Usage.OutputTokens,
	}
}
