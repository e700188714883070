package model

import (
	"slices"

	tc "github.com/agentconform/agentconform/conformance/internal/suite/conversationsuite/testcase"
)

// applyInPlace changes c as op requires, and returns the expected response.
func (c *Conversation) applyInPlace(op tc.Op) string {
	caller := &c.actors[op.Actor]
	switch op.Kind {
	case tc.Admit:
		return c.admitRun(tc.FormatKey(op.Key), op.Text, op.Flag)
	case tc.AdmitMany:
		admitted := 0
		for admitted < op.Count && c.admitRun(tc.FormatKey(tc.KeyCount+admitted), "", false) != QueueFull {
			admitted++
		}
		return FormatAdmitted(admitted)
	case tc.ReadHistory:
		caller.history, caller.purgeCount = c.history, c.purgeCount
		return OK
	case tc.Compact:
		return c.compactHistory(caller, op)
	case tc.Purge:
		if caller.purgeCount == c.purgeCount { // otherwise it repeats a purge, and does nothing
			*c = Conversation{purgeCount: c.purgeCount + 1, actors: c.actors}
		}
		return OK
	case tc.Save, tc.Heartbeat, tc.Release, tc.Finish:
		return c.applyLeaseOp(caller.leased, op)
	case tc.TakeOver, tc.Requeue, tc.Abandon:
		return c.applyRecoveryOp(caller, op)
	default:
		return c.applyKeyedOp(caller, op)
	}
}

// admitRun queues a new run, or returns the existing one if key and input are repeated.
func (c *Conversation) admitRun(key, input string, isUrgent bool) string {
	switch existing := c.findRun(key); {
	case existing != nil && existing.input == input:
		return WithRun(OK, existing)
	case existing != nil:
		return KeyReused
	case len(c.Queue()) == tc.QueueLimit:
		return QueueFull
	}
	c.runs = append(c.runs, Run{Key: key, State: tc.Queued, Urgent: isUrgent, input: input, purgeCount: c.purgeCount})
	return WithRun(OK, c.findRun(key))
}

// applyKeyedOp applies an op that names its run by key: GetRun, RequestCancel, FinishCancel or Acquire.
func (c *Conversation) applyKeyedOp(caller *actor, op tc.Op) string {
	run := c.findRun(tc.FormatKey(op.Key))
	switch {
	case run == nil || !run.isPublished:
		return NotFound
	case op.Kind == tc.GetRun:
		caller.observed = new(*run)
		return WithRun(OK, run)
	case op.Kind == tc.RequestCancel:
		switch run.State {
		case tc.Queued:
			run.State = tc.Cancelled
		case tc.Running:
			run.State = tc.CancelRequested
		case tc.Done, tc.Failed, tc.Abandoned:
			return WithRun(CancelLost, run)
		}
		return WithRun(CancelWon, run)
	case !run.isActive():
		return WithRun(Ended, run)
	case op.Kind == tc.FinishCancel && run.State != tc.CancelRequested:
		return WithRun(CancelNotRequested, run)
	case op.Kind == tc.FinishCancel:
		run.State, run.Usage = tc.Cancelled, op.Usage()
		return WithRun(OK, run)
	case run.isOwned(): // only Acquire gets this far
		return WithRun(Owned, run)
	case c.Queue()[0].Key != run.Key:
		return WithRun(NotFirstInQueue, &c.Queue()[0])
	}
	if run.leaseCount == 0 {
		c.history = append(c.history, c.newItem("input", run.input))
	}
	run.State = tc.Running
	return grantLease(caller, run, op.Text)
}

// grantLease makes caller the owner of run, which fences every earlier lease.
func grantLease(caller *actor, run *Run, ownerName string) string {
	run.Owner = ownerName
	run.leaseCount++
	caller.leased = new(*run)
	return WithRun(OK, run)
}

// applyLeaseOp applies a Save, Heartbeat, Release or Finish. leased is the run as it was when
// the caller got its lease, or nil.
func (c *Conversation) applyLeaseOp(leased *Run, op tc.Op) string {
	if leased == nil {
		return Skipped
	}
	if leased.purgeCount != c.purgeCount {
		return Purged
	}
	run := c.findRun(leased.Key)
	switch isCancelPending := run.State == tc.CancelRequested; {
	case !run.isOwned() || run.leaseCount != leased.leaseCount:
		return WithRun(Fenced, run)
	case op.Kind == tc.Release && isCancelPending:
		run.State = tc.Cancelled
	case op.Kind == tc.Release:
		run.State, run.Crashed = tc.Queued, false
	case isCancelPending && (op.Kind != tc.Finish || op.State != tc.Cancelled || op.Flag):
		return WithRun(CancelPending, run) // it may only finish as cancelled, with no journal entry
	case op.Kind == tc.Heartbeat:
		run.heartbeatCount++
	case op.Kind == tc.Save:
		run.journal = append(slices.Clone(run.journal), op.Text)
		if op.Flag {
			run.snapshot = op.Text
		}
	default: // Finish
		run.State, run.Reason, run.Answer, run.Usage = op.State, op.Reason(), op.Text, op.Usage()
		if op.Flag {
			run.journal = append(slices.Clone(run.journal), op.Text)
		}
		if op.Text != "" {
			c.history = append(c.history, c.newItem("answer", op.Text))
		}
	}
	return OK
}

// applyRecoveryOp applies a TakeOver, Requeue or Abandon. Each succeeds only if the run has had
// no new lease and no heartbeat since the caller observed it.
func (c *Conversation) applyRecoveryOp(caller *actor, op tc.Op) string {
	observed := caller.observed
	switch {
	case observed == nil:
		return Skipped
	case op.Kind == tc.Requeue && !op.Flag:
		return ReplayUnsafe
	case observed.purgeCount != c.purgeCount:
		return NotFound
	}
	run := c.findRun(observed.Key)
	abandonsQueuedRun := op.Kind == tc.Abandon && run.State == tc.Queued && observed.State == tc.Queued
	switch {
	case !run.isActive():
		return WithRun(Ended, run)
	case run.leaseCount != observed.leaseCount, !run.isOwned() && !abandonsQueuedRun:
		return WithRun(Fenced, run)
	case run.heartbeatCount != observed.heartbeatCount:
		return WithRun(Owned, run)
	case op.Kind == tc.TakeOver:
		run.Crashed = true
		return grantLease(caller, run, op.Text)
	case op.Kind == tc.Abandon && run.State == tc.CancelRequested:
		run.State, run.Reason = tc.Cancelled, op.Text
	case op.Kind == tc.Abandon:
		run.State, run.Reason = tc.Abandoned, op.Text
	case run.State == tc.CancelRequested: // only Requeue gets this far
		run.State = tc.Cancelled
	default:
		run.State, run.Crashed = tc.Queued, true
	}
	return WithRun(OK, run)
}

// compactHistory replaces a range of the history that caller last read with a summary, if all
// its items still exist and no active run has started.
func (c *Conversation) compactHistory(caller *actor, op tc.Op) string {
	from, to := op.CompactionRange(len(caller.history))
	if from >= to {
		return Skipped
	}
	replaced := caller.history[from:to]
	switch queue := c.Queue(); {
	case caller.purgeCount != c.purgeCount:
		return Purged
	case slices.ContainsFunc(replaced, func(i item) bool { return !slices.Contains(c.history, i) }):
		return HistoryChanged
	case len(queue) > 0 && queue[0].leaseCount > 0:
		return WithRun(Pinned, &queue[0])
	}
	start := slices.Index(c.history, replaced[0])
	c.history = slices.Replace(c.history, start, start+len(replaced), c.newItem("summary", op.Text))
	return OK
}

func (c *Conversation) newItem(kind, data string) item {
	c.lastItemID++
	return item{c.lastItemID, FormatItem(kind, data)}
}
