package adk

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/agentconform/agentconform/conformance/internal/shim"
	fs "github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite"
	"github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite/script"
	"github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite/value"
)

var listedIDsPath = value.Path{"sessions", value.Each{}, "id"}

// listMatchingKeys returns the keys that a list must cover, and those that it may.
func (m *model) listMatchingKeys(o op) (required, optional []sessionKey) {
	for _, key := range slices.SortedFunc(maps.Keys(m.sessions), compareKeys) {
		switch s := m.sessions[key]; {
		case key.App != o.Key.App || !o.AllUsers && key.User != o.Key.User:
		case s.isTorn || s.isUncertain:
			optional = append(optional, key)
		case s.exists:
			required = append(required, key)
		}
	}
	return required, optional
}

func listIDs(keys []sessionKey) value.List {
	ids := value.List{}
	for _, key := range keys {
		ids = append(ids, string(key.ID))
	}
	return ids
}

func (m *model) applyList(e step) *fs.Mismatch {
	required, optional := m.listMatchingKeys(e.Op)
	o := e.Outcome
	if o.Unseen || o.Error != nil && e.Op.Unusual && len(required) == 0 {
		return nil
	}
	selection, isPaged := fs.Selection{Outcome: o, Path: listedIDsPath}, e.Op.Limit+e.Op.Offset > 0
	if !isPaged {
		if mismatch := fs.ExpectItems(listsSessions, script.HasAllItems, listIDs(required), selection); mismatch != nil {
			return mismatch
		}
	}
	if m.hasUnknownSessions {
		return nil
	}
	allowed := slices.Concat(required, optional)
	if mismatch := fs.ExpectItems(listsSessions, script.HasOnlyItems, listIDs(allowed), selection); mismatch != nil {
		return mismatch
	}
	got, mismatch := m.matchListedSessions(allowed, o)
	if mismatch != nil || len(optional) > 0 || e.Op.IsReadBack {
		return mismatch
	}
	return cmp.Or(m.checkPage(e, len(required), len(got)), m.checkListOrder(e, required, got))
}

// matchListedSessions checks each listed session, and returns their keys, which must be distinct and among allowed.
func (m *model) matchListedSessions(allowed []sessionKey, o fs.Outcome) (got []sessionKey, _ *fs.Mismatch) {
	remaining := map[sessionKey]bool{}
	for _, key := range allowed {
		remaining[key] = true
	}
	for i, listed := range value.GetItems(value.Get(o.Value, "sessions")) {
		getText := func(name string) value.Text {
			text, _ := value.Get(listed, translateName(m.target, name)).(string)
			return value.Text(text)
		}
		key := sessionKey{getText("app_name"), getText("user_id"), getText("id")}
		if !remaining[key] {
			return nil, describeMismatch(listsSessions, o, "the app and the user that the session was created with, and no session twice", "sessions", i)
		}
		delete(remaining, key)
		got = append(got, key)
		// A16: the state is documented as unset, and the official services fill it. Any part of it is accepted.
		state, _ := value.Get(listed, "state").(value.Dict)
		expected := candidates{}
		for stateKey := range state {
			expected[stateKey] = m.state.get(key, stateKey)
		}
		mismatch := fs.ExpectOneOf(listsSessions, o, value.Path{"sessions", i, "events"}, value.List{}, nil)
		if len(state) > 0 && !m.sessions[key].isTorn {
			mismatch = cmp.Or(mismatch, expected.check(stateScopes, o, "sessions", i, "state"))
		}
		if mismatch != nil {
			return nil, mismatch
		}
	}
	return got, nil
}

// getPageRange returns the indexes, among total sessions, at which the result of o starts and ends.
func getPageRange(o op, total int) (start, end int) {
	start = o.Offset
	if o.Page > 0 {
		start = (o.Page - 1) * o.Limit
	}
	return min(start, total), min(start+cmp.Or(o.Limit, total), total)
}

// checkPage checks the size and the totals of a JavaScript list.
func (m *model) checkPage(e step, total, count int) *fs.Mismatch {
	if m.target.Language == shim.Python {
		return nil
	}
	if start, end := getPageRange(e.Op, total); count != end-start {
		return describeMismatch(listPages, e.Outcome, fmt.Sprintf("%d of the %d sessions", end-start, total), listedIDsPath...)
	}
	totals := record{"total_items": total}
	switch limit := e.Op.Limit; {
	case limit > 0:
		totals["limit"], totals["total_pages"] = limit, (total+limit-1)/limit
		if e.Op.Page > 0 || e.Op.Offset%limit == 0 {
			totals["page"] = cmp.Or(e.Op.Page, e.Op.Offset/limit+1)
		}
	case e.Op.Offset == 0:
		totals["page"], totals["limit"], totals["total_pages"] = 1, total, min(1, total)
	}
	return totals.check(m.target, listPages, e.Outcome)
}

// checkListOrder checks the order of got, which is all or one page of matching, and records its update times.
func (m *model) checkListOrder(e step, matching, got []sessionKey) *fs.Mismatch {
	if m.target.Language == shim.JavaScript && e.Op.Order == "" {
		return nil
	}
	compare := cmp.Compare[float64]
	if e.Op.Order == "desc" {
		compare = func(a, b float64) int { return cmp.Compare(b, a) }
	}
	timesPath := value.Path{"sessions", value.Each{}, translateName(m.target, "last_update_time")}
	var times, knownTimes []float64
	for _, v := range value.GetItems(value.Get(e.Outcome.Value, timesPath...)) {
		times = append(times, toFloat(v))
	}
	if !slices.IsSortedFunc(times, compare) {
		// The times differ between runs, so the script compares the order of the sessions.
		expectation := fmt.Sprintf("update times in the order %s, not %.6f", cmp.Or(e.Op.Order, "asc"), times)
		return describeMismatch(listOrder, e.Outcome, expectation, "sessions")
	}
	for _, key := range matching {
		knownTimes = append(knownTimes, m.sessions[key].listedTime)
	}
	slices.SortFunc(knownTimes, compare)
	if start, end := getPageRange(e.Op, len(matching)); len(got) < len(matching) && !slices.Contains(knownTimes, 0) && !slices.Equal(times, knownTimes[start:end]) {
		return describeMismatch(listPages, e.Outcome, fmt.Sprintf("the sessions from index %d of the whole list", start), listedIDsPath...)
	}
	for i, key := range got {
		m.updateSession(key, func(s *session) { s.listedTime = times[i] })
	}
	for i := 1; i < len(got) && !m.hasOverlapped; i++ {
		older, newer := m.sessions[got[i-1]], m.sessions[got[i]]
		if e.Op.Order == "desc" {
			older, newer = newer, older
		}
		if older.listedTime != newer.listedTime && older.wasAppendedAfter(newer) {
			return describeMismatch(listOrder, e.Outcome, fmt.Sprintf("%q before %q", got[i].ID, got[i-1].ID), listedIDsPath...)
		}
	}
	return nil
}

// wasAppendedAfter reports whether s has the later update, both by the service's clock and by the events' timestamps.
func (s session) wasAppendedAfter(other session) bool {
	return len(s.history) > 0 && s.updatedAt > other.updatedAt && s.history[len(s.history)-1].Time > max(0, other.history.getNewestTime())
}
