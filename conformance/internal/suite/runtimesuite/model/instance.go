package model

import (
	"slices"
	"time"

	"github.com/agentconform/agentconform/conformance/internal/suite/runtimesuite/eventlog"
	"github.com/agentconform/agentconform/conformance/subject"
)

// instance is what is known about one call of Run.
type instance struct {
	config *eventlog.Record // its RunCalled record

	handlerStarted bool          // it has started at least one handler
	mayAwaitLease  bool          // it may have to wait for the previous owner's lease to expire
	leaseExpiresAt time.Duration // it must start no handler before this time

	// The indexes of its latest CommitSent record, of the latest one whose commit may have
	// been applied, and of the latest record that may have acknowledged one. 0 means none.
	sentIndex, maybeAppliedIndex, confirmedIndex int
	hadCommitInDoubt, inOutage                   bool

	mayBeBackingOff bool // a commit conflicted, and its sender may not have retried yet
	resultCount     int  // handlers that finished at this instant; each may send its own commit
	hasSelfConflict bool // its own commits conflicted with each other at this instant
	wasBlocked      bool // it may have backed off after a conflict, or waited for a call of Cancel

	aborted, abortedFirst, suspended bool // abortedFirst means before any suspension
	abortIndex                       int  // of the record at which the abort signal fired

	ended, crashed, fenced bool // ended means that it returned, crashed or was fenced
	endedAt                time.Duration
	returnBy               time.Duration // if fenced, the latest time at which Run may return

	modelEffectID int      // of the running model handler, or 0
	pendingChunks []string // streamed by the model, and not yet passed to OnChunk
}

// startInstance makes the instance of a RunCalled record the current one, and resumes every
// candidate state in it.
func (v *validator) startInstance(record *eventlog.Record) {
	previous := v.current
	if !previous.ended {
		v.fenceCurrent(record)
	}
	inst := &instance{config: record, aborted: record.Aborted, abortedFirst: record.Aborted, abortIndex: v.index}
	inst.mayAwaitLease = v.leaseMayBeHeld && !record.TakeOver && v.log.Runtime.Has(subject.Ownership)
	if inst.mayAwaitLease && previous.crashed && previous.handlerStarted && !previous.suspended {
		inst.leaseExpiresAt = record.At + record.Agent.Silence - v.getTolerance()
	}
	v.current = inst
	if previous.config.Instance > 0 {
		v.guardsChanged = v.guardsChanged || record.StopAfterTurns != previous.config.StopAfterTurns ||
			record.Agent.MaxTurns != previous.config.Agent.MaxTurns || record.Agent.MaxElapsed != previous.config.Agent.MaxElapsed
		v.unspecified = v.unspecified || len(record.Agent.Stages) != len(previous.config.Agent.Stages)
	}
	v.unspecified = v.unspecified || !v.hasExactTiming() && hasTimeLimits(&record.Agent)

	before := v.states
	v.states = nil
	for _, s := range before {
		v.resumeState(s, previous)
	}
}

// hasTimeLimits reports whether spec sets MaxElapsed, Deadline or a tool's Timeout.
func hasTimeLimits(spec *subject.Spec) bool {
	return spec.MaxElapsed > 0 || spec.Deadline > 0 ||
		slices.ContainsFunc(spec.Tools, func(t subject.ToolSpec) bool { return t.Timeout > 0 })
}

// endInstance ends the current instance, after adding the states that it could still have
// reached.
func (v *validator) endInstance() {
	v.exploreStates()
	v.current.ended, v.current.endedAt = true, v.now
}

// recordCrash ends the current instance without releasing its lease.
func (v *validator) recordCrash() {
	if v.current.ended {
		return
	}
	v.endInstance()
	v.current.crashed, v.leaseMayBeHeld = true, true
	v.forgetHandlers(v.current.config.Instance)
}

// resumeState adds the states in which the current instance may find the run, given that
// previous left it in s. Handlers in flight are lost, and so are most undelivered events.
func (v *validator) resumeState(s *state, previous *instance) {
	s.lastSavedIndex, s.launchTimedOutAt = 0, 0
	if s.status.Ended() || s.phase != phaseTools {
		s.pendingEvents, s.pendingHooks = nil, nil
	}
	// Of the undelivered notifications, the new instance may send only those of tool calls.
	s.pendingEvents = slices.DeleteFunc(markOptional(s.pendingEvents), func(pending notification) bool { return pending.kind != subject.ToolSettled })
	s.pendingHooks = markOptional(s.pendingHooks)
	for t := range s.allTasks {
		if t == &s.model && t.status != taskIdle {
			t.retryAt = interval{}
		}
		t.status, t.effectID, t.resultIndex = taskIdle, 0, 0
	}
	if s.status.Ended() {
		v.addState(s)
		return
	}
	updateCrashBounds(s, previous)
	for i := range s.calls {
		v.resumeCall(&s.calls[i], s.lastStepAt, previous)
	}
	now := v.getStepTime()
	s.lastProgress, s.lastStepAt = interval{now, now}, now
	s.mayUseOldConcurrency = s.countUsedSlots() > 0 && (s.mayUseOldConcurrency || v.current.getConcurrency() > previous.getConcurrency())
	v.addState(s)

	// The new instance may plan pending work again under its own settings.
	if s.phase == phaseModel || s.phase == phaseSummary {
		v.addState(v.planCompaction(s.clone()))
	}
	if s.countUsedSlots() > v.current.getConcurrency() {
		v.addState(v.requeueExcessCalls(s.clone()))
	}
}

// updateCrashBounds widens or raises the bounds on the stored crash count, according to how
// previous ended.
func updateCrashBounds(s *state, previous *instance) {
	if previous.crashed || previous.fenced || previous.hadCommitInDoubt || previous.inOutage {
		s.maxCrashCount++
	}
	switch {
	case previous.crashed && previous.handlerStarted && !previous.suspended:
		s.minCrashCount++
	case !previous.crashed && !previous.handlerStarted: // it may have released the run before it counted an earlier crash
		s.minCrashCount = max(s.minCrashCount-1, 0)
	}
}

// resumeCall shifts the retry time and the expiry of c, since downtime does not count
// against them.
func (v *validator) resumeCall(c *toolCall, lastStepAt time.Duration, previous *instance) {
	c.completedEarlier = c.completed
	// A runtime may launch a call before it validates the arguments, and then crash.
	if tool := previous.findTool(c.request.Name); c.hasInvalidArgs && !c.completed && tool != nil && tool.AtMostOnce {
		c.mayBeInterrupted = true
	}
	if c.completed || !c.launched {
		return
	}
	if c.failureCount > 0 {
		c.retryAt.latest = min(c.retryAt.latest+v.now-lastStepAt, never)
		if !v.hasExactTiming() {
			c.retryAt.latest = never
		}
	}
	switch tool := v.current.findTool(c.request.Name); {
	case tool == nil:
	case tool.Timeout != c.timeout:
		c.expiresAt = interval{0, never} // the rules do not say which Timeout applies, or from when
	case c.timeout > 0 && c.expiresAt.latest < never:
		c.expiresAt = interval{c.expiresAt.earliest + v.now - previous.endedAt, c.expiresAt.latest + v.now - lastStepAt}
	}
}

// requeueExcessCalls takes the slots from the launched calls that exceed a lowered
// ToolConcurrency.
func (v *validator) requeueExcessCalls(s *state) *state {
	capacity := v.current.getConcurrency()
	for i := range s.calls {
		c := &s.calls[i]
		if !c.launched || c.atMostOnce && c.started {
			continue
		}
		capacity--
		if capacity < 0 {
			c.launched, c.expiresAt.latest = false, never
		}
	}
	return s
}

// recordStoreCall tracks which of the current instance's commits were sent, applied or
// rejected.
func (v *validator) recordStoreCall(record *eventlog.Record) {
	inst := v.current
	switch record.Kind {
	case eventlog.CommitSent:
		inst.sentIndex, inst.mayBeBackingOff = v.index, inst.mayBeBackingOff && inst.hasConcurrentSenders()
		if !inst.inOutage && !v.isCommitRejected() {
			inst.maybeAppliedIndex = v.index
		}
	case eventlog.CommitApplied, eventlog.CommitInDoubt:
		inst.maybeAppliedIndex, inst.confirmedIndex = inst.sentIndex, v.index
		inst.hadCommitInDoubt = inst.hadCommitInDoubt || record.Kind == eventlog.CommitInDoubt
	case eventlog.CommitConflicted:
		inst.mayBeBackingOff, inst.hasSelfConflict = true, inst.hasSelfConflict || record.SelfConflict
	case eventlog.HeadReloaded:
		// A sole sender that reloads the head sees a stored cancel request, and has no reason to wait.
		inst.mayBeBackingOff = inst.mayBeBackingOff && (v.cancellation.wonIndex == 0 || inst.hasConcurrentSenders())
	case eventlog.OutageStarted:
		inst.inOutage = true
	}
}

// hasConcurrentSenders reports whether a store call may come from a goroutine other than
// the one whose commit conflicted.
func (inst *instance) hasConcurrentSenders() bool {
	return inst.hasSelfConflict || inst.resultCount > 1
}

// isCommitRejected reports whether the next record rejects the commit that the current one
// sends.
func (v *validator) isCommitRejected() bool {
	if v.index+1 == len(v.log.Records) {
		return false
	}
	record := &v.log.Records[v.index+1]
	return record.Instance == v.current.config.Instance && (record.Kind == eventlog.CommitRejected || record.Kind == eventlog.OutageStarted)
}

// isUnconfirmed reports whether s has saved a result whose commit has not been acknowledged
// to the instance.
func (v *validator) isUnconfirmed(s *state) bool {
	return v.log.VirtualTime && s.lastSavedIndex > v.current.confirmedIndex
}
