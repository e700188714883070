package model

import (
	"slices"
	"time"

	"github.com/agentconform/agentconform/conformance/internal/rules"
	"github.com/agentconform/agentconform/conformance/internal/suite/runtimesuite/eventlog"
	"github.com/agentconform/agentconform/conformance/subject"
)

// maxConflictBackoff is how long an instance may back off after a conflict before it
// reloads the run.
const maxConflictBackoff = 10 * time.Second

// fenceCurrent ends the current instance, which successor takes over while it still runs.
// The fenced instance must return by its next heartbeat.
func (v *validator) fenceCurrent(successor *eventlog.Record) {
	previous := v.current
	// Unless both instances have exact timing, the time of the takeover is unknown.
	v.unspecified = !v.hasExactTiming() || successor.HasStoreFaults || previous.aborted || previous.suspended
	v.endInstance()
	previous.fenced, v.leaseMayBeHeld = true, true
	previous.returnBy = v.now + previous.config.Agent.Beat
	v.fenced = append(v.fenced, previous)
}

// checkFencedDeadlines checks that no fenced instance has to return before until.
func (v *validator) checkFencedDeadlines(until time.Duration) Violation {
	for _, fenced := range v.fenced {
		if inst := v.current; fenced.endedAt == v.now && !inst.handlerStarted && (inst.crashed || inst.suspended) {
			v.unspecified = true // the takeover may not have been stored
		}
		if until > fenced.returnBy {
			return Violation{Rule: rules.ReplayOneOwner, Got: "an owner that was taken over is still running", Want: "it returns fenced by its next commit or heartbeat"}
		}
	}
	return Violation{}
}

// validateEarlierInstance checks a record of an instance other than the current one. One
// that has returned must do nothing more; one that was taken over must stop and return
// Fenced.
func (v *validator) validateEarlierInstance(record *eventlog.Record) Violation {
	i := slices.IndexFunc(v.fenced, func(fenced *instance) bool { return fenced.config.Instance == record.Instance })
	if i < 0 {
		switch record.Kind {
		case eventlog.HandlerStarted:
			return newViolation(rules.CancelNoDispatch, "nothing starts once Run has returned")
		case eventlog.EventReceived, eventlog.ToolErrorHooked, eventlog.ChunkReceived:
			return newViolation(rules.CancelLateResults, "no listener is called once Run has returned")
		}
		return Violation{}
	}
	fenced := v.fenced[i]
	switch record.Kind {
	case eventlog.HandlerStarted, eventlog.EventReceived, eventlog.ToolErrorHooked:
		if v.now > fenced.endedAt {
			return newViolation(rules.ReplayOneOwner, "no handler or listener call from an owner that was taken over")
		}
	case eventlog.CommitSent:
		if v.now > fenced.endedAt {
			fenced.returnBy = v.now
		}
	case eventlog.CommitConflicted:
		fenced.returnBy = v.now + maxConflictBackoff
	case eventlog.Aborted, eventlog.Suspended:
		fenced.suspended, v.unspecified = true, record.Kind == eventlog.Aborted || v.now == fenced.endedAt
	case eventlog.Crashed:
		v.fenced = slices.Delete(v.fenced, i, i+1)
		v.forgetHandlers(record.Instance)
	case eventlog.RunReturned, eventlog.RunHung:
		v.fenced = slices.Delete(v.fenced, i, i+1)
		switch status := record.Outcome.Status; {
		case status == subject.Fenced, status == "" && fenced.suspended:
		case status == subject.Cancelled && (v.cancellation.requested || v.current.aborted):
			return v.filterStates((*state).checkCancelled)
		default:
			return newViolation(rules.ReplayOneOwner, "an owner that was taken over returns fenced")
		}
	}
	return Violation{}
}
