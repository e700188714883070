package model

import (
	"cmp"
	"slices"
	"time"

	"github.com/agentconform/agentconform/conformance/internal/rules"
	"github.com/agentconform/agentconform/conformance/internal/suite/runtimesuite/eventlog"
	"github.com/agentconform/agentconform/conformance/subject"
)

// hasExactTiming reports whether each step of the current instance must happen at the same
// virtual time as its cause. Only then are upper bounds on time checked.
func (v *validator) hasExactTiming() bool {
	inst := v.current
	return v.log.VirtualTime && !inst.config.HasStoreFaults && !inst.wasBlocked && (!inst.mayAwaitLease || inst.handlerStarted)
}

// getStepTime returns the time to store in a state. It is 0 unless timing is exact, so that
// states do not multiply by differing only in their timestamps.
func (v *validator) getStepTime() time.Duration {
	if v.hasExactTiming() {
		return v.now
	}
	return 0
}

// getTolerance returns the allowance for a runtime that rounds its delays, and for real
// clocks.
func (v *validator) getTolerance() time.Duration {
	if v.log.VirtualTime {
		return time.Millisecond
	}
	return 2 * time.Millisecond
}

// advanceTime moves the clock to until, and removes the states that required an action
// before then.
func (v *validator) advanceTime(until time.Duration) Violation {
	if until <= v.now {
		return Violation{}
	}
	inst := v.current
	if !inst.ended && (inst.mayBeBackingOff || v.cancellation.inFlightCount > 0) {
		inst.wasBlocked, v.unspecified = true, v.unspecified || hasTimeLimits(&inst.config.Agent)
	}
	inst.resultCount, inst.hasSelfConflict = 0, false
	violation := v.checkFencedDeadlines(until)
	if !violation.isSet() && slices.ContainsFunc(v.cancellableHandlers, v.outlivesRun) {
		violation = Violation{Rule: rules.CancelLateResults, Got: "a handler's context outlives Run", Want: "it ends when Run returns"}
	}
	if !violation.isSet() && !inst.ended && v.hasExactTiming() {
		violation = v.filterStates(func(s *state) Violation { return v.checkIdleUntil(s, until) })
	}
	v.now = until
	return violation
}

// outlivesRun reports whether the instance that started handler has returned.
func (v *validator) outlivesRun(handler *eventlog.Record) bool {
	if handler.Instance == v.current.config.Instance {
		return v.current.ended
	}
	return !slices.ContainsFunc(v.fenced, func(fenced *instance) bool { return fenced.config.Instance == handler.Instance })
}

// explainHang returns the violation for a call of Run that never returned, naming the
// action that was overdue.
func (v *validator) explainHang() Violation {
	violation := v.filterStates(func(s *state) Violation {
		return cmp.Or(v.checkIdleUntil(s, never), newViolation(rules.AgentLoop, "Run returns"))
	})
	violation.Got = "Run never returns"
	return violation
}

// newOverdueViolation blames rule because time advanced before the expected action.
func newOverdueViolation(rule, expected string) Violation {
	return Violation{Rule: rule, Got: "time passes", Want: expected}
}

// checkIdleUntil checks that a runtime in state s may do nothing before until.
func (v *validator) checkIdleUntil(s *state, until time.Duration) Violation {
	inst := v.current
	switch {
	case inst.aborted:
		return newOverdueViolation(rules.CancelAbort, "Run returns immediately when it is aborted")
	case inst.suspended:
		return newOverdueViolation(rules.CancelSuspend, "Run returns immediately when its context ends")
	case s.cancelStored:
		return v.checkCancelIdleUntil(s, until)
	case s.status.Ended():
		return newOverdueViolation(v.getTerminationRule(s), "Run returns, since "+s.describeExpected())
	case s.minCrashCount > v.getMaxCrashes():
		return newOverdueViolation(rules.ReplayCrashLoop, "the run fails with the reason crash_loop")
	case s.storedSpec == nil || !s.hasStartTime || s.phase == phaseStageDone || s.phase == phaseTools && s.countCompletedPrefix() == len(s.calls):
		return newOverdueViolation(rules.AgentLoop, "the run continues")
	case inst.config.Agent.Deadline > 0 && until > s.lastProgress.latest+inst.config.Agent.Deadline:
		return newOverdueViolation(rules.AgentDeadline, "the run fails with the reason deadline")
	}
	for _, handler := range v.cancellableHandlers {
		if handler.Instance == inst.config.Instance && s.findTask(taskRunning, handler.EffectID) == nil {
			return newOverdueViolation(rules.AgentToolBudget, "the context of a call that timed out ends")
		}
	}
	switch s.phase {
	case phaseTools:
		return v.checkCallsIdleUntil(s, until)
	case phaseSummary:
		return v.checkTaskIdleUntil(&s.summary, until, rules.AgentCompaction, "a summary is requested")
	}
	return v.checkTaskIdleUntil(&s.model, until, rules.AgentLoop, "the model is called")
}

// checkCancelIdleUntil allows the owner of a cancelled run to stay idle only while it need
// not have seen the request: until its next commit or heartbeat.
func (v *validator) checkCancelIdleUntil(s *state, until time.Duration) Violation {
	inst, c := v.current, &v.cancellation
	heartbeatDue := v.log.Runtime.Has(subject.Ownership) && until > c.wonAt+inst.config.Agent.Beat
	if c.wonAt < inst.config.At || c.wonIndex < inst.sentIndex || heartbeatDue || s.status.Ended() || s.hasTask(taskReady) {
		return newOverdueViolation(rules.CancelRemote, "the owner returns cancelled by its next commit or heartbeat")
	}
	return Violation{}
}

// checkTaskIdleUntil checks that t is running or waiting for a retry. If it should simply
// have started, the violation has the given rule and start as its Want.
func (v *validator) checkTaskIdleUntil(t *task, until time.Duration, rule, start string) Violation {
	switch {
	case t.status == taskRunning, t.status == taskIdle && t.failureCount > 0 && until <= t.retryAt.latest:
		return Violation{}
	case t.status == taskFinished:
		return newOverdueViolation(rules.ReplayCommitFirst, "a result is saved when it arrives")
	case t.status == taskDiscarded:
		return Violation{Rule: rules.CancelLateResults, Got: "a handler's context has ended", Want: "it stays active while the result is needed"}
	case t.failureCount > 0:
		return newOverdueViolation(rules.AgentRetry, "the next attempt starts when it is due")
	case v.current.config.Instance > 1 && !v.current.handlerStarted:
		return newOverdueViolation(rules.ReplayResume, start)
	}
	return newOverdueViolation(rule, start)
}

// checkCallsIdleUntil checks that no tool call of s has to start, complete or time out
// before until.
func (v *validator) checkCallsIdleUntil(s *state, until time.Duration) Violation {
	hasFreeSlot := s.countUsedSlots() < v.current.getConcurrency() && !s.mayUseOldConcurrency
	rule := rules.AgentLoop
	if v.current.getConcurrency() > 1 {
		rule = rules.AgentFanOut
	}
	for i := range s.calls {
		c := &s.calls[i]
		switch {
		case c.completed || c.originalIndex != i || !c.launched && !hasFreeSlot:
		case c.status == taskIdle && c.atMostOnce && c.started:
			return newOverdueViolation(rules.ReplayAtMostOnce, "an at-most-once call that was in flight fails with the tag interrupted")
		case v.getRejectionTag(c) != "":
			return newOverdueViolation(rules.AgentToolErrors, "a call with an unknown tool or invalid arguments fails immediately")
		case !c.launched:
			return newOverdueViolation(rule, "the next tool call starts")
		case until > c.expiresAt.latest:
			return newOverdueViolation(rules.AgentToolBudget, "a call fails with the tag timeout when its Timeout expires")
		default:
			if violation := v.checkTaskIdleUntil(&c.task, until, rule, "the next tool call starts"); violation.isSet() {
				return violation
			}
		}
	}
	return Violation{}
}
