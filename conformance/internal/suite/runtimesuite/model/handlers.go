package model

import (
	"slices"

	"github.com/agentconform/agentconform/conformance/internal/rules"
	"github.com/agentconform/agentconform/conformance/internal/suite/runtimesuite/eventlog"
	"github.com/agentconform/agentconform/conformance/subject"
)

// validateHandlerStart checks that some candidate state allows the handler of record to
// start now.
func (v *validator) validateHandlerStart(record *eventlog.Record) Violation {
	inst := v.current
	switch {
	case inst.ended && v.log.VirtualTime && v.now > inst.endedAt:
		return newViolation(rules.CancelNoDispatch, "nothing starts once Run has returned")
	case v.now < inst.leaseExpiresAt:
		return newViolation(rules.ReplayOneOwner, "nothing starts until the previous owner has sent no heartbeat for "+inst.config.Agent.Silence.String())
	}
	violation := v.advanceStates(func(s *state) Violation {
		switch {
		case v.isUnconfirmed(s):
			return newViolation(rules.ReplayCommitFirst, "nothing starts until its cause is committed")
		case record.Handler == eventlog.ToolHandler:
			return v.startToolCall(s, record)
		}
		return v.startLLMTask(s, record)
	})
	inst.handlerStarted, v.anyHandlerStarted = true, true
	switch record.Handler {
	case eventlog.ToolHandler:
		v.usedKeys[record.Key] = true
	case eventlog.ModelHandler:
		inst.modelEffectID = record.EffectID
	}
	if v.log.VirtualTime && !record.IgnoresContext && v.log.Runtime.Has(subject.HandlerContext) {
		v.cancellableHandlers = append(v.cancellableHandlers, record)
	}
	return violation
}

// startLLMTask adds s with its model or summary task running, if that task is ready and
// record has the expected prompt.
func (v *validator) startLLMTask(s *state, record *eventlog.Record) Violation {
	t, check := &s.model, v.checkPrompt
	if record.Handler == eventlog.SummaryHandler {
		t, check = &s.summary, v.checkSummaryPrompt
	}
	if t.status != taskReady {
		return v.explainUnexpectedStart(s, record, t)
	}
	if violation := check(s, record.Prompt); violation.isSet() {
		return violation
	}
	t.status, t.effectID = taskRunning, record.EffectID
	v.addState(s)
	return Violation{}
}

// startToolCall adds a copy of s for each ready call that matches record. There may be
// several, since equal calls without an ID are indistinguishable.
func (v *validator) startToolCall(s *state, record *eventlog.Record) Violation {
	var violation Violation
	var candidate *toolCall
	for i := range s.calls {
		c := &s.calls[i]
		if *c.request != record.Call {
			continue
		}
		if candidate == nil || i == record.Index {
			candidate = c
		}
		if c.status != taskReady {
			continue
		}
		violation = v.checkIdempotencyKey(c, record.Key)
		if !violation.isSet() {
			next := s.clone()
			c = &next.calls[i]
			c.status, c.effectID, c.started, c.idempotencyKey = taskRunning, record.EffectID, true, record.Key
			v.addState(next)
		}
	}
	switch {
	case s.launchTimedOutAt > 0 && s.launchTimedOutAt == v.now: // the timeout raced with the start of the handler
		v.addState(s)
		return Violation{}
	case violation.isSet():
		return violation
	case candidate == nil:
		return v.explainUnexpectedStart(s, record, &task{})
	case s.cancelStored || v.current.aborted || s.status.Ended(): // explained below
	case candidate.atMostOnce && candidate.started || candidate.result.Tag == tagInterrupted:
		return newViolation(rules.ReplayAtMostOnce, "an at-most-once call never runs again")
	case candidate.result.Tag == tagTimeout:
		return newViolation(rules.AgentToolBudget, "no attempt after the call's Timeout has expired")
	case candidate.result.Tag != "" && !candidate.completedEarlier || v.getRejectionTag(candidate) != "":
		return newViolation(rules.AgentToolErrors, "no attempt of a call that has failed permanently")
	}
	return v.explainUnexpectedStart(s, record, &candidate.task)
}

// checkIdempotencyKey checks that key is the same in every attempt of c, and is used by no
// other call.
func (v *validator) checkIdempotencyKey(c *toolCall, key string) Violation {
	switch {
	case !v.log.Runtime.Has(subject.IdempotencyKeys):
	case c.started && key != c.idempotencyKey:
		return Violation{Rule: rules.ReplayResume, Got: "the idempotency key " + quote(key), Want: "the same as before, " + quote(c.idempotencyKey)}
	case !c.started && (key == "" || v.usedKeys[key]):
		return Violation{Rule: rules.ReplayResume, Got: "the idempotency key " + quote(key), Want: "a key that is unique to this call"}
	}
	return Violation{}
}

// explainUnexpectedStart returns the violation for a handler that started although its task
// t is not ready in s. It blames the most specific rule that applies.
func (v *validator) explainUnexpectedStart(s *state, record *eventlog.Record, t *task) Violation {
	inst := v.current
	switch {
	case inst.config.Aborted:
		return newViolation(rules.CancelBeforeStart, "nothing starts if the signal has already fired")
	case v.firstOutcome != nil && !inst.ended && v.firstOutcome.Status == subject.Cancelled:
		return newViolation(rules.CancelFinal, "a cancelled run stays cancelled")
	case v.firstOutcome != nil && !inst.ended:
		return newViolation(rules.ReplayEnded, "an ended run has no effect")
	case s.cancelStored && !inst.aborted && !inst.handlerStarted:
		return newViolation(rules.CancelRemote, "nothing starts in a run with a cancel request")
	case s.cancelStored || inst.aborted:
		return newViolation(rules.CancelNoDispatch, "nothing starts whose intent was not committed before the cancel")
	case s.minCrashCount > v.getMaxCrashes():
		return newViolation(rules.ReplayCrashLoop, "the run fails with the reason crash_loop")
	case s.hasTask(taskFinished):
		return newViolation(rules.ReplayCommitFirst, "nothing starts until its cause is committed")
	case t.failureCount > 0 && t.status == taskIdle && !s.status.Ended():
		return newViolation(rules.AgentRetry, "no attempt before "+t.retryAt.earliest.String())
	}
	rule := rules.AgentLoop
	switch earlier := v.findPreviousAttempt(record); {
	case earlier > 0 && v.current.findTool(record.Call.Name) != nil && v.current.findTool(record.Call.Name).AtMostOnce:
		rule = rules.ReplayAtMostOnce
	case earlier > 0 && earlier < inst.config.Instance:
		rule = rules.ReplayResume
	case earlier > 0 && inst.config.HasStoreFaults:
		rule = rules.ReplayContention
	case s.status.Ended():
		rule = v.getTerminationRule(s)
	case record.Handler == eventlog.SummaryHandler || s.phase == phaseSummary:
		rule = rules.AgentCompaction
	case record.Handler == eventlog.ToolHandler && record.Index >= 0:
		rule = rules.AgentFanOut
	}
	return Violation{Rule: rule, Want: s.describeExpected()}
}

// findPreviousAttempt returns the number of the instance that last started the same work as
// record, or 0.
func (v *validator) findPreviousAttempt(record *eventlog.Record) int {
	for i := v.index - 1; i >= 0; i-- {
		if o := &v.log.Records[i]; o.Kind == eventlog.HandlerStarted && o.Handler == record.Handler && o.Turn == record.Turn && o.Index == record.Index {
			return o.Instance
		}
	}
	return 0
}

// recordHandlerResult marks the task of record as finished in every state, or as discarded
// if the run is being cancelled.
func (v *validator) recordHandlerResult(record *eventlog.Record) {
	v.cancellableHandlers = slices.DeleteFunc(v.cancellableHandlers, func(handler *eventlog.Record) bool { return handler.EffectID == record.EffectID })
	inst := v.current
	if record.Instance == inst.config.Instance {
		inst.resultCount++
	}
	if inst.modelEffectID == record.EffectID {
		inst.modelEffectID = 0
	}
	// The rules do not say whether an empty summary counts as a success.
	v.unspecified = record.Handler == eventlog.SummaryHandler && record.Summary == "" && !record.Failed && !record.TooLarge
	for _, s := range v.states {
		switch t := s.findTask(taskRunning, record.EffectID); {
		case t == nil:
		case record.ContextEnded || inst.aborted || s.cancelStored:
			t.status, t.effectID = taskDiscarded, 0
		default:
			t.status, t.effectID, t.resultIndex = taskFinished, 0, v.index
		}
	}
}

// forgetHandlers stops tracking the handlers of a crashed instance.
func (v *validator) forgetHandlers(instanceNumber int) {
	v.cancellableHandlers = slices.DeleteFunc(v.cancellableHandlers, func(handler *eventlog.Record) bool { return handler.Instance == instanceNumber })
}
