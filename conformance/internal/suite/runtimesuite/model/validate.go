// Package model decides whether a correct runtime could have produced an event log.
//
// The log does not show a runtime's internal steps, such as saving a result, so the model
// is nondeterministic: it tracks every state that a correct runtime could be in. Between
// records, a state may take any number of internal steps, each as small as any runtime
// could make it. A record then removes the states that could not have produced it, and
// an advance of virtual time removes those that still had something to do. When no state
// is left, the log violates a rule.
package model

import (
	"cmp"
	"slices"
	"time"

	"github.com/agentconform/agentconform/conformance/internal/suite/runtimesuite/eventlog"
	"github.com/agentconform/agentconform/conformance/subject"
)

// Violation describes the first record of a log that no correct runtime could produce.
type Violation struct {
	Rule        string // the ID of the rule that is most likely broken
	RecordIndex int    // the index in Log.Records
	Got, Want   string
}

// Validate returns the first violation in log, or nil if a correct runtime could have
// produced it. It stops checking, and returns nil, at the first situation that the rules
// leave unspecified.
func Validate(log eventlog.Log) *Violation {
	v := &validator{
		log:      log,
		states:   []*state{{}},
		current:  &instance{config: &eventlog.Record{}, ended: true},
		usedKeys: map[string]bool{},
	}
	for i := 0; i < len(log.Records) && !v.unspecified; i++ {
		v.index = i
		record := &log.Records[i]
		violation := v.advanceTime(record.At)
		if !violation.isSet() {
			violation = v.validateRecord(record)
		}
		if violation.isSet() && !v.unspecified {
			violation.RecordIndex, violation.Got = i, cmp.Or(violation.Got, describeRecord(record))
			return &violation
		}
	}
	return nil
}

// validator holds the candidate states, and the facts that are common to all of them.
type validator struct {
	log         eventlog.Log
	index       int // of the record being validated
	now         time.Duration
	states      []*state // every state that is consistent with the records so far
	unspecified bool     // the rules do not define the behaviour from here on

	current             *instance          // the latest instance to call Run
	fenced              []*instance        // earlier instances that were taken over and have not returned yet
	leaseMayBeHeld      bool               // an earlier instance may not have released the run's lease
	guardsChanged       bool               // MaxTurns, MaxElapsed or StopWhen differed between instances
	anyHandlerStarted   bool               // in any instance
	cancellableHandlers []*eventlog.Record // running handlers that return when their context ends
	usedKeys            map[string]bool    // the idempotency keys seen so far
	runID               string
	firstOutcome        *subject.Outcome // the first terminal outcome that Run returned
	cancellation        cancellation
}

// isSet distinguishes a violation from the zero value, which means that a check passed.
func (violation Violation) isSet() bool { return violation.Rule != "" }

// newViolation blames rule for the current record. Validate fills in Got from that record.
func newViolation(rule, expected string) Violation { return Violation{Rule: rule, Want: expected} }

// validateRecord dispatches record to the check or the state update for its kind.
func (v *validator) validateRecord(record *eventlog.Record) Violation {
	switch kind := record.Kind; {
	case kind == eventlog.RunCalled:
		v.startInstance(record)
	case kind == eventlog.CancelCalled:
		v.recordCancelCall()
	case kind == eventlog.CancelReturned:
		return v.validateCancelResult(record)
	case kind == eventlog.HandlerFinished:
		v.recordHandlerResult(record)
	case record.Instance != v.current.config.Instance: // the cases below concern only the current instance
		return v.validateEarlierInstance(record)
	case kind == eventlog.HandlerStarted:
		return v.validateHandlerStart(record)
	case kind == eventlog.EventReceived, kind == eventlog.ToolErrorHooked:
		return v.validateNotification(record)
	case kind == eventlog.ChunkSent:
		v.recordChunk(record)
	case kind == eventlog.ChunkReceived:
		return v.validateChunk(record)
	case kind == eventlog.RunReturned:
		return v.validateReturn(record)
	case kind == eventlog.RunHung:
		return v.explainHang()
	case kind == eventlog.Crashed:
		v.recordCrash()
	case kind == eventlog.Aborted:
		v.recordAbort()
	case kind == eventlog.Suspended:
		v.current.suspended = true
	default:
		v.recordStoreCall(record)
	}
	return Violation{}
}

// exploreStates adds every state that is reachable through internal steps.
func (v *validator) exploreStates() {
	for i := 0; i < len(v.states); i++ {
		v.addSuccessors(v.states[i])
	}
}

// addState adds s to the candidate states, unless an equal one is there.
func (v *validator) addState(s *state) {
	if !slices.ContainsFunc(v.states, s.equal) {
		v.states = append(v.states, s)
	}
}

// advanceStates replaces the candidate states with those that accept adds for each
// reachable state. If none is added, it returns the violation from the state with the
// greatest depth, which best explains what the runtime should have done.
func (v *validator) advanceStates(accept func(*state) Violation) Violation {
	v.exploreStates()
	before := v.states
	v.states = make([]*state, 0, len(before)+4)
	var best Violation
	maxDepth := -1
	for _, s := range before {
		if violation := accept(s); violation.isSet() && s.depth > maxDepth {
			best, maxDepth = violation, s.depth
		}
	}
	if len(v.states) > 0 {
		return Violation{}
	}
	return best
}

// filterStates keeps the reachable states that pass check, and returns a violation if there
// are none.
func (v *validator) filterStates(check func(*state) Violation) Violation {
	return v.advanceStates(func(s *state) Violation {
		violation := check(s)
		if !violation.isSet() {
			v.addState(s)
		}
		return violation
	})
}
