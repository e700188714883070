package store

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/agentconform/agentconform/driver"
)

// The state transitions in this file are pure. Each takes the queue at one head version,
// and returns the updated run with the plan that stores it, or the reason to reject it.

// MaxQueue is how many active runs a conversation may have.
const MaxQueue = 100

// Queue is a conversation's active runs at one version, in execution order: the run that
// has started, then urgent runs, then the others. Ties are in order of admission.
type Queue struct {
	Version int64
	Runs    []Run
}

// newQueue sorts runs into execution order.
func newQueue(version int64, runs []Run) Queue {
	getRank := func(run Run) int {
		switch {
		case run.Started():
			return 0
		case run.Urgent:
			return 1
		}
		return 2
	}
	slices.SortFunc(runs, func(a, b Run) int { return cmp.Or(getRank(a)-getRank(b), cmp.Compare(a.Admitted, b.Admitted)) })
	return Queue{version, runs}
}

// planRunUpdate returns a plan that writes only the run's record.
func planRunUpdate(run Run) *writePlan { return &writePlan{Runs: encodeRun(run)} }

// admit creates a queued run with that id, its input and the receipt for its key.
func (q Queue) admit(a Admission, id string) (Run, *writePlan, error) {
	if len(q.Runs) >= MaxQueue {
		return Run{}, nil, fmt.Errorf("%w: %d active runs", ErrQueueFull, len(q.Runs))
	}
	run := Run{
		Conversation: a.Conversation, ID: id, Key: a.Key, Kind: a.Kind, Urgent: a.Urgent,
		Admitted: q.Version + 1, State: Queued,
	}
	return run, &writePlan{
		// The input is encoded as a history item now, so that Acquire cannot exceed a size limit.
		Entries:    []driver.Entry{{Log: inputLogName(id), Position: 1, Data: encodeRecord(Item{Kind: Input, Run: id, Data: a.Input})}},
		Runs:       encodeRun(run),
		Admissions: []driver.Admission{{Key: a.Key, Data: encodeRecord(receipt{id, a.computeDigest()})}},
	}, nil
}

// acquire makes owner the owner of the run at the front of the queue. If the run has not
// started, input is its encoded history item, which moves from its input log to the history.
func (q Queue) acquire(run Run, owner string, input []byte) (Run, *writePlan, error) {
	switch {
	case !run.State.Active():
		return run, nil, &RunError{ErrEnded, run}
	case run.State.Owned():
		return run, nil, &RunError{ErrOwned, run}
	case q.Runs[0].ID != run.ID:
		return run, nil, &RunError{ErrQueued, q.Runs[0]}
	}
	change := new(writePlan)
	if !run.Started() {
		run.Position = q.Version + 1
		change.Trims = []driver.Trim{trimWholeLog(inputLogName(run.ID))}
		change.Entries = []driver.Entry{{Log: historyLog, Position: run.Position, Data: input}}
	}
	run.State, run.Owner, run.Token = Running, owner, q.Version+1
	change.Runs = encodeRun(run)
	return run, change, nil
}

// checkOwnerUnchanged returns a [*RunError] unless r has the same owner as in observed, an
// earlier copy of its record, and that owner has sent no heartbeat since.
func (r Run) checkOwnerUnchanged(observed Run) error {
	switch {
	case !r.State.Active():
		return &RunError{ErrEnded, r}
	case !r.State.Owned() || r.Token != observed.Token:
		return &RunError{ErrFenced, r}
	case r.HeartbeatCount != observed.HeartbeatCount:
		return &RunError{ErrOwned, r}
	}
	return nil
}

// takeOver gives the run a new owner and a higher token, which fences the old owner.
func (q Queue) takeOver(run, observed Run, owner string) (Run, *writePlan, error) {
	if err := run.checkOwnerUnchanged(observed); err != nil {
		return run, nil, err
	}
	run.Owner, run.Token, run.Crashed = owner, q.Version+1, true
	return run, planRunUpdate(run), nil
}

// requeue removes the run's ownership and makes it queued. If a cancel has been requested
// it ends the run instead, as a cancel of any unowned run does.
func (q Queue) requeue(run Run, crashed bool) (Run, *writePlan, error) {
	if run.State == CancelRequested {
		return q.end(run, Ending{State: Cancelled})
	}
	run.State, run.Crashed = Queued, crashed
	return run, planRunUpdate(run), nil
}

// end sets the run's terminal state and appends its answer, if any, to the history. For a
// run that never started it deletes the input instead.
func (q Queue) end(run Run, ending Ending) (Run, *writePlan, error) {
	switch {
	case !slices.Contains([]State{Done, Failed, Cancelled, Abandoned}, ending.State):
		return run, nil, fmt.Errorf("%w: Ending.State is %q, must be a terminal state", driver.ErrInvalid, ending.State)
	case !run.State.Active():
		return run, nil, &RunError{ErrEnded, run}
	case run.State == CancelRequested && ending.State != Cancelled:
		return run, nil, &RunError{ErrCancelRequested, run}
	}
	run.Ending = ending
	change := planRunUpdate(run)
	if !run.Started() {
		change.Trims = []driver.Trim{trimWholeLog(inputLogName(run.ID))}
	} else if len(ending.Answer)+len(ending.Attachment) > 0 {
		answer := Item{Kind: Answer, Run: run.ID, Data: ending.Answer, Attachment: ending.Attachment}
		change.Entries = []driver.Entry{{Log: historyLog, Position: q.Version + 1, Data: encodeRecord(answer)}}
	}
	return run, change, nil
}

// save appends the checkpoint, after which the journal has journalLength entries. It writes
// the run's record only at the first and last step, so that any other step writes only entries.
func (q Queue) save(run Run, c Checkpoint, journalLength int64) (_ Run, change *writePlan, err error) {
	switch {
	case run.State == CancelRequested && (c.Ending == nil || len(c.Entries) > 0):
		// A step after a cancel request is rejected, even one that ends the run as cancelled.
		return run, nil, &RunError{ErrCancelRequested, run}
	case c.Ending != nil:
		run.Steps = journalLength
		if run, change, err = q.end(run, *c.Ending); err != nil {
			return run, nil, err
		}
	case run.Steps == 0:
		run.Steps = journalLength
		change = planRunUpdate(run)
	default:
		change = new(writePlan)
	}
	entries := make([]driver.Entry, 0, len(c.Entries)+len(change.Entries)+1)
	for i, data := range c.Entries {
		prefixed := append(make([]byte, nonceSize, nonceSize+len(data)), data...)
		entries = append(entries, driver.Entry{Log: journalLogName(run.ID), Position: c.After + int64(i+1), Data: prefixed})
	}
	if c.Snapshot != nil {
		change.Trims = append(change.Trims, trimWholeLog(snapshotLogName(run.ID)))
		entries = append(entries, driver.Entry{Log: snapshotLogName(run.ID), Position: journalLength, Data: c.Snapshot})
	}
	change.Entries = append(entries, change.Entries...)
	return run, change, nil
}

// planHeartbeat increments the run's heartbeat count, and records its journal's length.
func planHeartbeat(run Run, journalLength int64) (Run, *writePlan, error) {
	if run.State == CancelRequested {
		return run, nil, &RunError{ErrCancelRequested, run}
	}
	run.HeartbeatCount++
	run.Steps = journalLength
	return run, &writePlan{Runs: encodeRun(run), isIdempotent: true}, nil
}

// requestCancel ends a queued run, sets a running one to CancelRequested, and changes no other.
func (q Queue) requestCancel(run Run) (Run, *writePlan, error) {
	switch run.State {
	case Queued:
		return q.end(run, Ending{State: Cancelled})
	case Running:
		run.State = CancelRequested
		return run, planRunUpdate(run), nil
	}
	return run, nil, nil
}

// compact replaces the range with the summary, and logs the range for checkRangeUnchanged.
// The history up to the input of a started run is pinned, since a resume reads it again.
func (q Queue) compact(summary Summary) (*writePlan, error) {
	if len(q.Runs) > 0 && q.Runs[0].Position >= summary.From {
		return nil, &RunError{ErrPinned, q.Runs[0]}
	}
	return &writePlan{
		Trims: []driver.Trim{{Log: historyLog, From: summary.From, To: summary.To}},
		Entries: []driver.Entry{
			{Log: historyLog, Position: summary.To, Data: encodeRecord(Item{Kind: SummaryItem, Data: summary.Data})},
			{Log: compactionsLog, Position: q.Version + 1, Data: encodeRecord(positionRange{summary.From, summary.To})},
		},
	}, nil
}
