package adk

import (
	"maps"
	"slices"

	fs "github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite"
	"github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite/value"
)

func containsKind(steps []step, kind opKind) bool {
	return slices.ContainsFunc(steps, func(e step) bool { return e.Op.Kind == kind })
}

// classifyOverlap tells apart the races in which a service needs separate locks.
func classifyOverlap(steps []step) string {
	if containsKind(steps, opCreate) {
		return " after a create"
	}
	for _, e := range steps {
		for _, spec := range e.Op.Events {
			for stateKey := range spec.Delta {
				if getScope(e.Op.Key, stateKey).prefix == appPrefix {
					return " after a write of app state"
				}
			}
		}
	}
	return ""
}

func (m *model) ApplyOverlapping(steps []step) *fs.Mismatch {
	m.hasOverlapped, m.overlapTag = true, classifyOverlap(steps)
	var writes, reads []step
	for _, e := range steps {
		delete(m.objects, getObjectName(e.Client, e.Op))
		switch {
		case e.Op.MustSucceed && e.Outcome.Error != nil:
			return fs.ExpectSuccess(readsSession, e.Outcome)
		case e.Op.Kind == opAppend && e.Outcome.Error.HasType("StaleSessionError"):
			m.excludeEvents(e.Op.Events, rejectsStale)
		case e.Op.Kind == opCreate || e.Op.Kind == opDelete || e.Op.isAppend():
			writes = append(writes, e)
		case e.Op.Kind == opGet && e.Outcome.IsAcknowledged():
			reads = append(reads, e)
		}
	}
	before := m.clone()
	if mismatch := m.applyOverlappingWrites(writes); mismatch != nil {
		return mismatch
	}
	for _, e := range writes { // a caller that had a session to itself still holds a current object
		isConcurrentOnSameSession := func(other step) bool { return other.Op.Key == e.Op.Key && other.Outcome.ID != e.Outcome.ID }
		if e.Op.isAppend() && e.Outcome.IsAcknowledged() && !slices.ContainsFunc(steps, isConcurrentOnSameSession) {
			m.objects[getObjectName(e.Client, e.Op)] = m.sessions[m.resolveKey(e.Op.Key)].newObject()
		}
	}
	for _, read := range reads {
		if mismatch := before.clone().checkRacingRead(read, writes); mismatch != nil {
			return mismatch
		}
	}
	return nil
}

// checkRacingRead checks a read that may have seen any part of each write that had not ended before it started.
func (m *model) checkRacingRead(read step, writes []step) *fs.Mismatch {
	visible := slices.Clone(writes)
	for i, write := range visible {
		if !write.Outcome.End.Before(read.Outcome.Start) {
			visible[i].Outcome.Unseen = true
		}
	}
	if mismatch := m.applyOverlappingWrites(visible); mismatch != nil {
		return mismatch
	}
	return m.Apply(read)
}

func (m *model) applyOverlappingWrites(writes []step) *fs.Mismatch {
	writesByKey := map[sessionKey][]step{}
	var stateWrites []stateWrite
	for _, e := range writes {
		key := m.resolveKey(e.Op.Key)
		if e.Op.GeneratesID && e.Outcome.IsAcknowledged() {
			var mismatch *fs.Mismatch
			if key, mismatch = m.adoptID(e, key); mismatch != nil {
				return mismatch
			}
		}
		m.hasUnknownSessions = m.hasUnknownSessions || e.Op.GeneratesID && !e.Outcome.IsAcknowledged()
		writesByKey[key] = append(writesByKey[key], e)
	}
	var deletedKeys []sessionKey
	for _, key := range slices.SortedFunc(maps.Keys(writesByKey), compareKeys) {
		own := writesByKey[key]
		hasDelete := containsKind(own, opDelete)
		if mismatch := m.applyOverlappingCreates(key, own, hasDelete); mismatch != nil {
			return mismatch
		}
		for _, e := range own {
			if e.Op.isAppend() {
				m.addOverlappingEvents(e, key)
			}
			// A15 lets an append to a deleted session return without an error and without an effect.
			stateWrites = append(stateWrites, m.listStateWrites(e, key, e.Outcome.IsAcknowledged() && (e.Op.Kind == opCreate || !hasDelete && m.sessions[key].exists))...)
		}
		if hasDelete || !m.sessions[key].exists {
			deletedKeys = append(deletedKeys, key)
		}
	}
	m.applyStateWrites(stateWrites)
	for _, key := range deletedKeys {
		m.applyOverlappingDeletes(key, writesByKey[key])
	}
	return nil
}

// applyOverlappingCreates applies the creates among the writes to one key. With no delete, at most one can succeed.
func (m *model) applyOverlappingCreates(key sessionKey, writes []step, hasDelete bool) *fs.Mismatch {
	for _, e := range writes {
		if e.Op.Kind == opCreate && e.Outcome.IsAcknowledged() {
			if m.sessions[key].exists && !hasDelete {
				return describeMismatch(uniqueKey, e.Outcome, "an error, since another create of this key succeeded")
			}
			m.createSession(key, e.Op.Unusual)
		}
	}
	if !m.sessions[key].exists && containsKind(writes, opCreate) {
		m.createSession(key, false)
		m.updateSession(key, func(s *session) { s.isUncertain, s.isTorn = true, true })
	}
	return nil
}

// applyOverlappingDeletes removes the session with that key, or makes all of its data optional if writes leave its existence open.
func (m *model) applyOverlappingDeletes(key sessionKey, writes []step) {
	isDeleted := slices.ContainsFunc(writes, func(e step) bool { return e.Op.Kind == opDelete && e.Outcome.IsAcknowledged() })
	if isDeleted && !containsKind(writes, opCreate) || !m.sessions[key].exists {
		m.deleteSession(key)
		return
	}
	for stateKey := range m.state[getScope(key, "")] {
		m.state.allow(key, stateKey, absent)
	}
	var optional history
	for _, stored := range m.sessions[key].history {
		optional = append(optional, &storedEvent{eventSpec: stored.eventSpec, overlapping: stored.overlapping, isOptional: true})
	}
	m.updateSession(key, func(s *session) { s.isUncertain, s.isTorn, s.history = true, true, optional })
}

// addOverlappingEvents adds the events of an append whose position in the history, or whose success, is unknown.
func (m *model) addOverlappingEvents(e step, key sessionKey) {
	stored := slices.Clip(m.sessions[key].history)
	for _, spec := range e.Op.listStoredEvents() {
		stored = append(stored, &storedEvent{
			eventSpec: spec, overlapping: &e.Outcome, isOptional: !e.Outcome.IsAcknowledged(), isInAtomicBatch: m.target.Has(overridesBatch),
		})
	}
	m.recordWrite(key)
	m.updateSession(key, func(s *session) { s.history = stored })
}

// stateWrite is the write of one state key by an overlapping call.
type stateWrite struct {
	key       sessionKey
	stateKey  string
	value     any
	outcome   fs.Outcome
	isCertain bool
}

// listStateWrites returns the writes of e in their order.
func (m *model) listStateWrites(e step, key sessionKey, isCertain bool) (writes []stateWrite) {
	deltas := []value.Dict{e.Op.State}
	for _, spec := range e.Op.listStoredEvents() {
		deltas = append(deltas, spec.Delta)
	}
	// A create that lost to another must not change the winner's own state.
	isLosingCreate := e.Op.Kind == opCreate && e.Outcome.Error != nil && !m.sessions[key].isUncertain
	for _, delta := range deltas {
		for stateKey, v := range removeTempKeys(delta) {
			if !isLosingCreate || getScope(key, stateKey).prefix != "" {
				writes = append(writes, stateWrite{key, stateKey, v, e.Outcome, isCertain})
			}
		}
	}
	return writes
}

// applyStateWrites lets each key have the value of any write that no certain write followed.
func (m *model) applyStateWrites(writes []stateWrite) {
	for _, write := range writes {
		if write.isCertain {
			m.state.set(write.key, write.stateKey)
		}
	}
	for _, write := range writes {
		isOverwritten := write.isCertain && slices.ContainsFunc(writes, func(later stateWrite) bool {
			return later.isCertain && later.stateKey == write.stateKey && getScope(later.key, later.stateKey) == getScope(write.key, write.stateKey) &&
				write.outcome.End.Before(later.outcome.Start)
		})
		if !isOverwritten {
			m.state.allow(write.key, write.stateKey, write.value)
		}
	}
}
