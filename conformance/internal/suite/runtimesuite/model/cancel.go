package model

import (
	"time"

	"github.com/agentconform/agentconform/conformance/internal/rules"
	"github.com/agentconform/agentconform/conformance/internal/suite/runtimesuite/eventlog"
	"github.com/agentconform/agentconform/conformance/subject"
)

// cancellation is what is known about the calls of Cancel.
type cancellation struct {
	requested     bool // Cancel has been called at least once
	inFlightCount int  // calls that have not returned
	admitted      bool // the run certainly existed before the calls in flight
	wonIndex      int  // of the first CancelReturned record with Won, or 0
	wonAt         time.Duration
}

// recordCancelCall notes that a call of Cancel is in flight.
func (v *validator) recordCancelCall() {
	c := &v.cancellation
	if c.inFlightCount == 0 {
		c.admitted = v.anyHandlerStarted || v.firstOutcome != nil
	}
	c.requested = true
	c.inFlightCount++
}

// validateCancelResult keeps the states that agree with the result of Cancel: it wins if
// and only if the run is cancelled or can end in no other way.
func (v *validator) validateCancelResult(record *eventlog.Record) Violation {
	c := &v.cancellation
	violation := v.filterStates(func(s *state) Violation {
		switch {
		case record.Err != "" && c.admitted:
			return newViolation(rules.CancelRemote, "no error, since the run was admitted")
		case record.Err != "":
		case record.Won:
			return s.checkCancelled()
		case s.cancelStored || s.status == subject.Cancelled:
			return newViolation(rules.CancelFinal, "won=true, since the run is cancelled")
		case c.admitted && !s.status.Ended():
			return newViolation(rules.CancelRemote, "won=true, since the run has not ended")
		}
		return Violation{}
	})
	c.inFlightCount--
	if record.Won && c.wonIndex == 0 {
		c.wonIndex, c.wonAt = v.index, v.now
	}
	return violation
}

// checkCancelled checks that the run has ended as cancelled, or can end in no other way.
func (s *state) checkCancelled() Violation {
	if s.status == subject.Cancelled || s.cancelStored {
		return Violation{}
	}
	return newViolation(rules.CancelFinal, "the same terminal status for every caller, but "+s.describeExpected())
}

// recordAbort notes that the abort signal fired, and discards the tasks that may no longer
// start.
func (v *validator) recordAbort() {
	inst := v.current
	if inst.ended || inst.aborted {
		return
	}
	v.exploreStates()
	inst.aborted, inst.abortedFirst, inst.abortIndex = true, !inst.suspended, v.index
	// A task may start after the abort only if its intent was already committed.
	for _, s := range v.states {
		commitInFlight := v.isUnconfirmed(s) || inst.sentIndex > 0 && inst.confirmedIndex == 0
		for t := range s.allTasks {
			if commitInFlight && t.status == taskReady {
				t.status = taskDiscarded
			}
		}
	}
}
