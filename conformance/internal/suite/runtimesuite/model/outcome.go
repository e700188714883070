package model

import (
	"cmp"
	"slices"

	"github.com/agentconform/agentconform/conformance/internal/rules"
	"github.com/agentconform/agentconform/conformance/internal/suite/runtimesuite/eventlog"
	"github.com/agentconform/agentconform/conformance/subject"
)

// validateReturn checks the outcome and error of Run, and ends the current instance.
func (v *validator) validateReturn(record *eventlog.Record) Violation {
	inst, outcome := v.current, &record.Outcome
	v.runID = cmp.Or(v.runID, outcome.RunID)
	if outcome.RunID != "" && outcome.RunID != v.runID {
		return Violation{Rule: rules.ReplayResume, Got: "the run ID " + quote(outcome.RunID), Want: "the same as before, " + quote(v.runID)}
	}
	var violation Violation
	if outcome.Status.Ended() {
		violation = v.validateTerminalReturn(record)
	} else {
		violation = v.validateNonTerminalReturn(record)
		v.leaseMayBeHeld = inst.config.HasStoreFaults || v.leaseMayBeHeld && !inst.handlerStarted
	}
	v.endInstance()
	return violation
}

// validateNonTerminalReturn checks that Run had a reason to leave the run unfinished: a
// store fault or a suspension, reported with the matching error.
func (v *validator) validateNonTerminalReturn(record *eventlog.Record) Violation {
	switch inst := v.current; {
	case record.Err != "" && (inst.hadCommitInDoubt || inst.inOutage && (inst.aborted || record.Err == eventlog.BusyError)):
	case inst.abortedFirst:
		return newViolation(rules.CancelAbort, "cancelled, and no error")
	case inst.suspended && record.Err == eventlog.ContextError && record.Outcome.Status == "":
	case inst.suspended:
		return newViolation(rules.CancelSuspend, string(eventlog.ContextError))
	case inst.inOutage:
		return newViolation(rules.ReplayContention, string(eventlog.BusyError))
	case inst.config.HasStoreFaults:
		return newViolation(rules.ReplayContention, "the run continues after a rejected commit")
	case v.cancellation.wonIndex > 0:
		return newViolation(rules.CancelRemote, "cancelled, and no error")
	case v.firstOutcome != nil:
		return newViolation(rules.ReplayEnded, describeOutcome(v.firstOutcome))
	case record.Outcome.Status != "":
		return newViolation(rules.ReplayOneOwner, "the run continues, since it has no other owner")
	default:
		return v.filterStates(func(s *state) Violation { return v.explainWrongOutcome(s, &record.Outcome) })
	}
	return Violation{}
}

// validateTerminalReturn checks a terminal outcome against any that was returned before,
// and keeps the states that have ended in the same way.
func (v *validator) validateTerminalReturn(record *eventlog.Record) Violation {
	outcome := &record.Outcome
	switch first := v.firstOutcome; {
	case record.Err != "" && outcome.Status == subject.Cancelled:
		return newViolation(rules.CancelAbort, "no error with a cancelled run")
	case record.Err != "" && outcome.Status == subject.Done:
		return newViolation(rules.AgentLoop, "no error with a run that is done")
	case first == nil:
	case first.Status == subject.Cancelled && outcome.Status != first.Status:
		return newViolation(rules.CancelFinal, "a cancelled run stays cancelled")
	case outcome.Status != first.Status || outcome.Reason != first.Reason || outcome.Output != first.Output:
		return newViolation(rules.ReplayEnded, "as before, "+describeOutcome(first))
	case !slices.EqualFunc(outcome.Kept, first.Kept, equalMessages):
		return Violation{Rule: rules.ReplayEnded, Got: "the ended run keeps another conversation", Want: "the same as before"}
	}
	violation := v.filterStates(func(s *state) Violation {
		switch {
		case s.status != outcome.Status || s.reason != "" && s.reason != outcome.Reason:
			return v.explainWrongOutcome(s, outcome)
		case v.isUnconfirmed(s):
			return newViolation(rules.ReplayCommitFirst, "no terminal status until it is committed")
		case s.status == subject.Done && outcome.Output != s.getOutput():
			return newViolation(rules.AgentLoop, "the output "+quote(s.getOutput()))
		}
		return cmp.Or(v.checkKept(s, outcome), v.checkAllDelivered(s))
	})
	v.firstOutcome = cmp.Or(v.firstOutcome, outcome)
	return violation
}

// getOutput returns the content of the latest turn.
func (s *state) getOutput() string { return s.entries[len(s.entries)-1].turn.Content }

// explainWrongOutcome returns the violation for an outcome that s has not reached. It
// blames the most specific rule that applies.
func (v *validator) explainWrongOutcome(s *state, outcome *subject.Outcome) Violation {
	inst, rule := v.current, ruleByReason[outcome.Reason]
	switch {
	case inst.aborted && inst.inOutage && outcome.Status == subject.Cancelled:
		return newViolation(rules.CancelAbort, "an error, since the cancel was not stored")
	case inst.aborted:
		rule = rules.CancelAbort
	case s.cancelStored:
		rule = rules.CancelFinal
	case inst.suspended:
		rule = rules.CancelSuspend
	case rule != "":
	case s.status.Ended():
		rule = v.getTerminationRule(s)
	case outcome.Status == subject.Cancelled:
		rule = rules.AgentGuards
	case inst.hadCommitInDoubt || inst.inOutage:
		rule = rules.ReplayContention
	case s.hasTask(taskFinished):
		rule = rules.ReplayCommitFirst
	case s.model.failureCount > 0:
		rule = rules.AgentRetry
	case v.didLastHandlerFail(eventlog.SummaryHandler):
		rule = rules.AgentCompaction
	case v.didLastHandlerFail(eventlog.ToolHandler):
		rule = rules.AgentToolErrors
	case inst.config.Instance > 1 && !inst.handlerStarted:
		rule = rules.ReplayResume
	default:
		rule = rules.AgentLoop
	}
	return newViolation(rule, s.describeExpected())
}

// didLastHandlerFail reports whether the latest handler to finish was of the given kind,
// and failed.
func (v *validator) didLastHandlerFail(handler eventlog.Handler) bool {
	for i := v.index; i >= 0; i-- {
		if record := &v.log.Records[i]; record.Kind == eventlog.HandlerFinished {
			return record.Handler == handler && (record.Failed || record.TooLarge)
		}
	}
	return false
}

// ruleByReason maps a failure reason to the rule that defines it.
var ruleByReason = map[string]string{
	reasonTurnLimit:    rules.AgentGuards,
	reasonElapsedLimit: rules.AgentGuards,
	reasonDeadline:     rules.AgentDeadline,
	reasonCrashLoop:    rules.ReplayCrashLoop,
}

// getTerminationRule returns the rule that required the run to end in s.
func (v *validator) getTerminationRule(s *state) string {
	rule := ruleByReason[s.reason]
	switch {
	case v.firstOutcome != nil:
		return rules.ReplayEnded
	case s.cancelStored:
		return rules.CancelFinal
	case s.status == subject.Done:
		return rules.AgentLoop
	case s.status == subject.Cancelled:
		rule = rules.AgentGuards
	}
	if rule == rules.AgentGuards && v.guardsChanged {
		return rules.ReplayConfig
	}
	return cmp.Or(rule, rules.AgentRetry)
}
