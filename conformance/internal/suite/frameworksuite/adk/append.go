package adk

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	fs "github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite"
	"github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite/value"
)

func (m *model) applyAppend(e step, key sessionKey) *fs.Mismatch {
	name, s := getObjectName(e.Client, e.Op), m.sessions[key]
	held, wasLoaded := e.Call.Plan.(object)
	if !wasLoaded {
		held = m.objects[name]
	}
	delete(m.objects, name) // only an append that succeeds on a current object leaves that in a known state
	events, isOutdated := e.Op.listStoredEvents(), held.updatedAt != s.updatedAt
	switch {
	case !s.exists: // A15: an error is optional, and so is the effect on shared state if there is none
		for _, spec := range events {
			m.excluded[spec.getID(m.target)] = deletesSession
			if e.Outcome.Error == nil {
				m.state.allowDelta(key, spec.Delta)
			}
		}
		delete(m.state, getScope(key, ""))
		return nil
	case isOutdated && len(events) > 0 && m.mustReject(held, s):
		m.excludeEvents(events, rejectsStale)
		if m.target.Has(hasStaleError) {
			return expectErrorType(rejectsStale, e.Outcome, "StaleSessionError")
		}
		return fs.ExpectError(rejectsStale, e.Outcome)
	case e.Outcome.Error != nil && isOutdated:
		m.excludeEvents(events, rejectsStale)
		return nil
	case e.Outcome.Error != nil && e.Op.Unusual:
		m.applyRejection(e, key)
		return nil
	}
	m.storeEvents(key, e.Op.Events)
	if !isOutdated {
		updated := m.sessions[key].newObject()
		updated.appended = slices.Concat(held.appended, events)
		m.objects[name] = updated
	}
	return m.checkReturnedEvents(e)
}

// mustReject reports whether the service has to detect that held is outdated. The official services
// compare timestamps, so they miss an append whose event is no newer than those that held has seen.
func (m *model) mustReject(held object, s session) bool {
	if !m.target.IsDurable() || m.target.Has(reloadsStale) || held.updatedAt < s.createdAt || len(s.history) == 0 {
		return false
	}
	return m.isStrict || s.history[len(s.history)-1].Time > max(held.newestTime, 0)
}

func (m *model) excludeEvents(events []eventSpec, reason clause) {
	for _, spec := range events {
		m.excluded[spec.getID(m.target)] = reason
	}
}

// applyRejection records an append that raised an error for an unusual input.
func (m *model) applyRejection(e step, key sessionKey) {
	switch events := e.Op.listStoredEvents(); {
	case len(events) == 1:
		m.excludeEvents(events, rejectsWhole)
	case m.target.Has(overridesBatch):
		m.excludeEvents(events, atomicBatch)
	default: // the base class appends one event at a time
		m.addOverlappingEvents(e, key)
		for _, spec := range events {
			m.state.allowDelta(key, spec.Delta)
		}
	}
}

func (m *model) storeEvents(key sessionKey, events []eventSpec) {
	stored := slices.Clone(m.sessions[key].history)
	for _, spec := range events {
		if spec.Partial {
			m.excluded[spec.getID(m.target)] = skipsPartial
			continue
		}
		if index := stored.findEvent(spec.Number); index >= 0 {
			stored[index] = &storedEvent{eventSpec: spec, isReplacement: true}
		} else {
			stored = append(stored, &storedEvent{eventSpec: spec})
		}
		m.state.applyDelta(key, spec.Delta)
		m.recordWrite(key)
	}
	m.updateSession(key, func(s *session) { s.history = stored })
}

func (m *model) checkReturnedEvents(e step) *fs.Mismatch {
	ids := value.List{}
	for _, spec := range e.Op.Events {
		ids = append(ids, spec.getID(m.target))
	}
	if e.Op.Kind == opAppend {
		return fs.ExpectEqual(storesEvent, e.Outcome, value.Path{"id"}, ids[0])
	}
	return fs.ExpectEqual(storesEvent, e.Outcome, value.Path{value.Each{}, "id"}, ids)
}

// checkObject checks that a caller's object has the events that were appended through it, with their deltas.
func (m *model) checkObject(e step) (mismatch *fs.Mismatch) {
	appended := m.objects[getObjectName(e.Client, e.Op)].appended
	if e.Outcome.Unseen || len(appended) == 0 {
		return nil
	}
	appliesTempKeys := m.target.Has(fs.Choose(m.target, "_apply_temp_state", "applyTempState"))
	var ids value.List
	expected := value.Dict{}
	for i, spec := range appended {
		ids = append(ids, spec.getID(m.target))
		for stateKey, v := range spec.Delta {
			// A service may refresh a shared key that an earlier event set.
			isKept := i == len(appended)-1 || getScope(e.Op.Key, stateKey).prefix == ""
			if isKept && (appliesTempKeys || !strings.HasPrefix(stateKey, tempPrefix)) {
				expected[stateKey] = v
			}
		}
	}
	got := value.GetItems(value.Get(e.Outcome.Value, eventIDsPath...))
	if earlier := slices.DeleteFunc(slices.Clone(got), func(id any) bool { return slices.Contains(ids, id) }); !value.Equal(got, slices.Concat(earlier, ids)) {
		return fs.ExpectEqual(updatesObject, e.Outcome, eventIDsPath, slices.Concat(earlier, ids))
	}
	for _, stateKey := range slices.Sorted(maps.Keys(expected)) {
		mismatch = cmp.Or(mismatch, fs.ExpectEqual(updatesObject, e.Outcome, value.Path{"state", stateKey}, expected[stateKey]))
	}
	return mismatch
}
