package adk

import (
	"cmp"
	"slices"
	"time"

	"github.com/agentconform/agentconform/conformance/internal/shim"
	fs "github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite"
	"github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite/script"
	"github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite/value"
)

// storedEvent is an event of a session. It is never changed in place.
type storedEvent struct {
	eventSpec
	isReplacement bool
	// overlapping is the call that appended it in a race or a kill, until a read shows the result.
	overlapping *fs.Outcome
	// isOptional is set if it may be missing, and isInAtomicBatch if only together with the other events of its call.
	isOptional, isInAtomicBatch bool
}

// history is the events of a session, in the order of their appends.
type history []*storedEvent

var eventIDsPath = value.Path{"events", value.Each{}, "id"}

func compareTimes(a, b *storedEvent) int { return cmp.Compare(a.Time, b.Time) }

// findEvent returns the index of the event with that number, or -1.
func (h history) findEvent(number int) int {
	return slices.IndexFunc(h, func(e *storedEvent) bool { return e.Number == number })
}

func (h history) getNewestTime() time.Duration {
	if len(h) == 0 {
		return noTime
	}
	return slices.MaxFunc(h, compareTimes).Time
}

func (h history) isSettled() bool {
	return !slices.ContainsFunc(h, func(e *storedEvent) bool { return e.overlapping != nil || e.isOptional })
}

func (h history) remove(isRemoved func(*storedEvent) bool) history {
	return slices.DeleteFunc(slices.Clone(h), isRemoved)
}

func (h history) sortByTime() history { return slices.SortedStableFunc(slices.Values(h), compareTimes) }

func (h history) listIDs(target *fs.Target) value.List {
	ids := value.List{}
	for _, e := range h {
		ids = append(ids, e.getID(target))
	}
	return ids
}

// checkEvents checks the events of a read against h. A full read also settles what a race or a kill left open.
func (m *model) checkEvents(h *history, e step) *fs.Mismatch {
	if e.Op.isFiltered() && !h.isSettled() {
		return nil
	}
	got, mismatch := m.matchEvents(*h, e.Outcome)
	switch {
	case mismatch != nil:
	case h.isSettled():
		mismatch = m.checkSelection(*h, got, e)
	default:
		mismatch = m.checkOverlappingEvents(*h, got, e.Outcome)
		*h = nil
		for _, stored := range got {
			*h = append(*h, &storedEvent{eventSpec: stored.eventSpec})
		}
	}
	for i := 0; i < len(got) && mismatch == nil; i++ {
		if mismatch = got[i].checkStored(m.target, e.Outcome, i); mismatch != nil && got[i].isReplacement {
			mismatch.Clause = replacesEvent
		}
	}
	return mismatch
}

// matchEvents returns the events of h that a read returned, in its order. Each may occur only once.
func (m *model) matchEvents(h history, o fs.Outcome) (got history, _ *fs.Mismatch) {
	remaining := map[string]*storedEvent{}
	for _, stored := range h {
		remaining[stored.getID(m.target)] = stored
	}
	for _, item := range value.GetItems(value.Get(o.Value, eventIDsPath...)) {
		id, _ := item.(string)
		if remaining[id] == nil {
			broken := cmp.Or(m.excluded[id], storesEvent)
			if slices.ContainsFunc(h, func(e *storedEvent) bool { return e.isReplacement }) {
				broken = replacesEvent
			}
			if value.IsNothing(item) {
				return nil, describeMismatch(broken, o, "an ID in each event", eventIDsPath...)
			}
			return nil, fs.ExpectItems(broken, script.HasOnlyItems, h.listIDs(m.target), fs.Selection{Outcome: o, Path: eventIDsPath})
		}
		got = append(got, remaining[id])
		delete(remaining, id)
	}
	return got, nil
}

// listSelections returns each result that an official service gives for the filters of o, if it keeps its events in the order of h.
func (m *model) listSelections(h history, o op) []history {
	isJavaScript := m.target.Language == shim.JavaScript
	keepRecent := func(h history) history {
		if o.Recent == nil {
			return h
		}
		return h[max(0, len(h)-*o.Recent):]
	}
	limiters := []func(history) history{keepRecent}
	if isJavaScript && o.Recent != nil && *o.Recent == 0 {
		limiters = append(limiters, slices.Clone[history])
	}
	after := *cmp.Or(o.After, new(noTime))
	filters := []func(history) history{func(h history) history { return h.remove(func(e *storedEvent) bool { return e.Time < after }) }}
	if isJavaScript {
		filters = append(filters, func(h history) history { return h.remove(func(e *storedEvent) bool { return e.Time <= after }) })
	}
	if isJavaScript && !m.isStrict { // the memory service scans backwards, and stops at the first earlier event
		filters = append(filters, func(h history) history {
			start := len(h)
			for start > 0 && h[start-1].Time >= after {
				start--
			}
			return h[start:]
		})
	}
	var selections []history
	for _, limit := range limiters {
		for _, filter := range filters {
			selections = append(selections, limit(filter(h)), filter(limit(h)))
		}
	}
	return selections
}

// checkSelection checks that got is h after the read's filters, in the order of the appends or of the timestamps.
func (m *model) checkSelection(h, got history, e step) *fs.Mismatch {
	byTime := m.listSelections(h.sortByTime(), e.Op)
	differsInTiesOnly := slices.ContainsFunc(byTime, func(selection history) bool { return slices.CompareFunc(selection, got, compareTimes) == 0 })
	if differsInTiesOnly && !m.isStrict {
		return nil
	}
	var allowed value.List
	for _, selection := range slices.Concat(m.listSelections(h, e.Op), byTime) {
		if ids := selection.listIDs(m.target); !slices.ContainsFunc(allowed, func(other any) bool { return value.Equal(other, ids) }) {
			allowed = append(allowed, ids)
		}
	}
	broken := eventOrder
	switch {
	case differsInTiesOnly:
		broken = tieOrder
	case e.Op.After != nil:
		broken = eventsAfter
	case e.Op.Recent != nil:
		broken = recentEvents
	case len(got) < len(h):
		broken = m.chooseClause(storesEvent)
	}
	return fs.ExpectOneOf(broken, e.Outcome, eventIDsPath, allowed...)
}

// checkOverlappingEvents checks that got has every acknowledged event of h, in a possible order.
func (m *model) checkOverlappingEvents(h, got history, o fs.Outcome) *fs.Mismatch {
	selection := fs.Selection{Outcome: o, Path: eventIDsPath}
	required := h.remove(func(e *storedEvent) bool { return e.isOptional })
	if mismatch := fs.ExpectItems(keepsWrites, script.HasAllItems, required.listIDs(m.target), selection); mismatch != nil {
		return mismatch
	}
	for _, present := range got {
		isMissingSibling := func(e *storedEvent) bool { return e.overlapping == present.overlapping && !slices.Contains(got, e) }
		if present.isInAtomicBatch && slices.ContainsFunc(h, isMissingSibling) {
			return describeMismatch(atomicBatch, o, "all events of the interrupted batch, or none", eventIDsPath...)
		}
	}
	if slices.IsSortedFunc(got, compareTimes) || h.allowsAppendOrder(got) {
		return nil
	}
	return describeMismatch(eventOrder, o, "the order of the appends or of the timestamps", eventIDsPath...)
}

// allowsAppendOrder reports whether the events of got can have been appended in that order.
func (h history) allowsAppendOrder(got history) bool {
	indexes := map[*storedEvent]int{}
	for index, e := range h {
		indexes[e] = index
	}
	for i, first := range got {
		for _, second := range got[i+1:] {
			isInverted := indexes[second] < indexes[first]
			if a, b := first.overlapping, second.overlapping; a != nil && b != nil && a != b {
				isInverted = b.IsAcknowledged() && b.End.Before(a.Start)
			}
			if isInverted {
				return false
			}
		}
	}
	return true
}
