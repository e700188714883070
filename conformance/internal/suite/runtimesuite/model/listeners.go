package model

import (
	"slices"

	"github.com/agentconform/agentconform/conformance/internal/rules"
	"github.com/agentconform/agentconform/conformance/internal/suite/runtimesuite/eventlog"
	"github.com/agentconform/agentconform/conformance/subject"
)

// notification is a call of OnEvent, or of OnToolError if kind is empty, whose cause is
// committed.
type notification struct {
	kind     subject.EventKind
	turn     *subject.Turn
	call     *subject.Call
	result   subject.Result
	status   subject.Status
	optional bool // the runtime may omit it
}

// enqueue appends a notification to queue, if the runtime has the Events feature.
func (v *validator) enqueue(queue *[]notification, pending notification) {
	if v.log.Runtime.Has(subject.Events) {
		*queue = appendCopy(*queue, pending)
	}
}

// enqueueToolSettled queues the ToolSettled event of call i, if it completed without an
// error.
func (v *validator) enqueueToolSettled(s *state, i int, optional bool) {
	if c := &s.calls[i]; c.completed && c.result.Tag == "" {
		v.enqueue(&s.pendingEvents, notification{kind: subject.ToolSettled, call: c.request, result: c.result, optional: optional})
	}
}

// markOptional returns a copy of queue in which every notification is optional.
func markOptional(queue []notification) []notification {
	queue = slices.Clone(queue)
	for i := range queue {
		queue[i].optional = true
	}
	return queue
}

// isRequired reports whether the current instance must deliver pending. A store fault or a
// suspension excuses any notification, and a cancellation excuses all but RunDone.
func (v *validator) isRequired(pending notification) bool {
	inst := v.current
	if pending.optional || inst.hadCommitInDoubt || inst.inOutage || inst.suspended {
		return false
	}
	return pending.kind == subject.RunDone || !inst.aborted && !v.cancellation.requested
}

// matches reports whether e is the event that pending describes.
func (pending notification) matches(e *subject.Event) bool {
	switch {
	case pending.kind != e.Kind:
		return false
	case pending.kind == subject.TurnSettled:
		return equalTurns(pending.turn, &e.Turn)
	case pending.kind == subject.RunDone:
		return pending.status == e.Status
	}
	return *pending.call == e.Call && equalResults(pending.result, e.Result)
}

// validateNotification checks that a call of OnEvent or OnToolError reports something that
// is committed and not yet delivered.
func (v *validator) validateNotification(record *eventlog.Record) Violation {
	if v.current.ended {
		return newViolation(rules.CancelLateResults, "no listener is called once Run has returned")
	}
	return v.advanceStates(func(s *state) Violation {
		switch {
		case v.isUnconfirmed(s):
			return newViolation(rules.ReplayCommitFirst, "no listener is called until its cause is committed")
		case record.Kind == eventlog.ToolErrorHooked:
			return v.consumeHook(s, record)
		}
		return v.consumeEvent(s, record)
	})
}

// consumeEvent adds a copy of s for each pending event that matches record and has only
// optional events before it. The returned violation counts only if no state is added.
func (v *validator) consumeEvent(s *state, record *eventlog.Record) Violation {
	for i, pending := range s.pendingEvents {
		if pending.matches(&record.Event) {
			next := s.clone()
			next.pendingEvents = s.pendingEvents[i+1:]
			v.addState(next)
		}
		if v.isRequired(pending) {
			return v.explainUnexpectedNotification(s, record, rules.AgentObservers, pending.describe())
		}
	}
	return v.explainUnexpectedNotification(s, record, rules.AgentObservers, "no such event now")
}

// consumeHook adds s without the pending call of OnToolError that matches record,
// preferring a required one.
func (v *validator) consumeHook(s *state, record *eventlog.Record) Violation {
	found := -1
	for i, pending := range s.pendingHooks {
		if *pending.call == record.Call && equalResults(pending.result, record.Result) && (found < 0 || s.pendingHooks[found].optional) {
			found = i
		}
	}
	if found >= 0 {
		s.pendingHooks = slices.Concat(s.pendingHooks[:found], s.pendingHooks[found+1:])
		v.addState(s)
		return Violation{}
	}
	switch record.Result.Tag {
	case tagTimeout:
		return v.explainUnexpectedNotification(s, record, rules.AgentToolBudget, "no timeout now")
	case tagInterrupted:
		return v.explainUnexpectedNotification(s, record, rules.ReplayAtMostOnce, "no such failure now")
	}
	return v.explainUnexpectedNotification(s, record, rules.AgentToolErrors, "one call of OnToolError for each failed call, with its final result")
}

// explainUnexpectedNotification returns the violation for a notification that is not
// pending in s. It blames rule, unless a more specific one applies.
func (v *validator) explainUnexpectedNotification(s *state, record *eventlog.Record, rule, expected string) Violation {
	switch {
	case record.Event.Kind == subject.RunDone && record.Event.Status != s.status && !s.hasTask(taskFinished):
		return v.explainWrongOutcome(s, v.findAnnouncedOutcome(record))
	case v.current.aborted || s.cancelStored:
		return newViolation(rules.CancelLateResults, expected)
	case s.hasTask(taskFinished):
		return newViolation(rules.ReplayCommitFirst, "no listener is called until its cause is committed")
	}
	return newViolation(rule, expected)
}

// findAnnouncedOutcome looks ahead for the outcome that a RunDone event announces, since
// only the outcome has the reason.
func (v *validator) findAnnouncedOutcome(event *eventlog.Record) *subject.Outcome {
	for i := v.index; i < len(v.log.Records); i++ {
		if record := &v.log.Records[i]; record.Kind == eventlog.RunReturned && record.Outcome.Status == event.Event.Status {
			return &record.Outcome
		}
	}
	return &subject.Outcome{Status: event.Event.Status}
}

// checkAllDelivered checks that no required event, hook or chunk is still pending when Run
// returns a terminal status.
func (v *validator) checkAllDelivered(s *state) Violation {
	if i := slices.IndexFunc(s.pendingEvents, v.isRequired); i >= 0 {
		return newViolation(rules.AgentObservers, "first "+s.pendingEvents[i].describe())
	}
	if i := slices.IndexFunc(s.pendingHooks, v.isRequired); i >= 0 {
		return newViolation(rules.AgentToolErrors, "first "+s.pendingHooks[i].describe())
	}
	if s.status == subject.Done && len(v.current.pendingChunks) > 0 && !v.mayDropChunks() {
		return newViolation(rules.AgentObservers, "first the chunk "+quote(v.current.pendingChunks[0]))
	}
	return Violation{}
}

// recordChunk queues a chunk that the running model handler has streamed.
func (v *validator) recordChunk(record *eventlog.Record) {
	if inst := v.current; record.EffectID == inst.modelEffectID && !inst.ended && !inst.aborted && v.log.Runtime.Has(subject.Streaming) {
		inst.pendingChunks = append(inst.pendingChunks, record.Chunk)
	}
}

// mayDropChunks reports whether the instance is stopping, and so may omit chunks.
func (v *validator) mayDropChunks() bool {
	return v.current.aborted || v.current.suspended || v.cancellation.requested
}

// validateChunk checks that OnChunk receives the streamed chunks in order, once each, and
// only while the turn is still needed.
func (v *validator) validateChunk(record *eventlog.Record) Violation {
	inst := v.current
	i := slices.Index(inst.pendingChunks, record.Chunk)
	switch {
	case i < 0 && (inst.ended || inst.aborted), inst.ended && v.log.VirtualTime && v.now > inst.endedAt:
		return newViolation(rules.CancelLateResults, "no chunk of a turn that has been discarded")
	case i < 0:
		return newViolation(rules.AgentObservers, "only the chunks that the model streams in this instance, once each")
	case i > 0 && !v.mayDropChunks():
		return newViolation(rules.AgentObservers, "the chunk "+quote(inst.pendingChunks[0]))
	}
	inst.pendingChunks = inst.pendingChunks[i+1:]
	return Violation{}
}
