package openaiagents

import (
	"maps"
	"slices"

	fs "github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite"
	"github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite/value"
)

type event = fs.Event[op]

// model is the expected history of every session that a case has named.
type model struct {
	target      *fs.Target
	differences bool
	sessions    map[value.Text]history
}

// history is one session. Its slices are never changed in place.
type history struct {
	items      value.List
	isUnusual  bool // the store may reject every call on it, until it has accepted an item
	lastChange opKind
	// operations holds the stored transactions, and clearedOperations those from before a clear.
	operations, clearedOperations []op
	// overlapping holds the calls of a race or a kill, until a read shows what they did to items.
	overlapping []event
}

func newModel(target *fs.Target, differences bool) fs.Model[op] {
	return &model{target, differences, map[value.Text]history{}}
}

func (m *model) Clone() fs.Model[op] { return &model{m.target, m.differences, maps.Clone(m.sessions)} }

func (m *model) Plan(client *fs.Client, o op) (*fs.Call, error) {
	call := &fs.Call{StoreKey: string(o.Session), MayRejectKey: o.Unusual, Method: getMethod(m.target, o.Kind)}
	switch {
	case o.Kind == opAdd:
		call.Args = value.List{o.listItems()}
	case o.Kind == opTransaction:
		if !m.target.Has(call.Method) || m.sessions[o.Session].wasCleared(o.OperationID) && !m.differences {
			return nil, nil
		}
		call.Args = value.List{value.Dict{"operationId": string(o.OperationID), "transaction": o.describeTransaction()}}
	case o.Kind == opGet && o.UsesDefaultLimit:
		limit, err := readDefaultLimit(client)
		if limit == nil {
			return nil, err
		}
		call.Plan = limit
	case o.Kind == opGet && o.Limit != nil:
		call.Args = value.List{*o.Limit}
	case o.Kind == opGet && m.target.Has(hasDefaultLimit):
		call.Args = value.List{1 << 30}
	}
	return call, nil
}

func getMethod(target *fs.Target, kind opKind) string {
	return fs.Choose(target,
		map[opKind]string{opAdd: "add_items", opGet: "get_items", opPop: "pop_item", opClear: "clear_session", opGetID: "session_id"},
		map[opKind]string{
			opAdd: "addItems", opGet: "getItems", opPop: "popItem", opClear: "clearSession", opGetID: "getSessionId", opTransaction: "applyHistoryTransaction",
		})[kind]
}

// readDefaultLimit returns the limit in a Python session's settings, or nil if there is none.
func readDefaultLimit(client *fs.Client) (*int, error) {
	settings, err := client.Call(fs.Call{Method: "session_settings"})
	if limit, ok := value.Get(settings.Value, "limit").(int); ok && limit >= 0 {
		return &limit, err
	}
	return nil, err
}

func (m *model) Apply(e event) (mismatch *fs.Mismatch) {
	h := m.sessions[e.Op.Session]
	defer func() { m.sessions[e.Op.Session] = h }()
	h.isUnusual = h.isUnusual || e.Op.Unusual
	if e.Outcome.Error != nil && e.Op.Unusual && (e.Op.Kind == opAdd || len(h.items) == 0) {
		return nil
	}
	switch e.Op.Kind {
	case opGetID:
		return fs.ExpectEqual(reportsID, e.Outcome, nil, string(e.Op.Session))
	case opTransaction:
		h, mismatch = checkTransaction(h, e)
		return mismatch
	case opAdd:
		h.items, h.lastChange = slices.Concat(h.items, e.Op.listItems()), opAdd
		return fs.ExpectSuccess(addAppends, e.Outcome)
	case opPop:
		var newest any
		if n := len(h.items); n > 0 {
			newest, h.items = h.items[n-1], h.items[:n-1]
		}
		return fs.ExpectEqual(popNewest, e.Outcome, nil, newest)
	case opClear:
		mayFail := len(h.items) == 0 && !m.differences // only the official sessions promise no error here
		h.items, h.lastChange = nil, opClear
		h.operations, h.clearedOperations = nil, slices.Concat(h.clearedOperations, h.operations)
		if mayFail {
			return nil
		}
		return fs.ExpectSuccess(clearAll, e.Outcome)
	}
	if h.overlapping != nil && e.Op.Limit == nil {
		h, mismatch = resolveOverlap(h, e.Outcome)
		return mismatch
	}
	return m.checkRead(h, e)
}

// checkRead compares a read with h, and names the clause that best explains a difference.
func (m *model) checkRead(h history, e event) *fs.Mismatch {
	want, broken := append(value.List{}, h.items...), wholeHistory
	if limit := e.Op.Limit; limit != nil {
		if *limit == 0 && !m.differences {
			return nil
		}
		want, broken = want[max(0, len(want)-*limit):], map[bool]clause{true: zeroLimit, false: newestItems}[*limit == 0]
	}
	if limit, ok := e.Call.Plan.(*int); ok {
		want, broken = want[max(0, len(want)-*limit):], defaultLimit
	}
	mismatch := fs.ExpectEqual(broken, e.Outcome, nil, want)
	if mismatch == nil || e.Outcome.Error != nil {
		return mismatch
	}
	got := value.GetItems(e.Outcome.Value)
	switch foreign := value.Subtract(got, h.items); {
	case m.isInAnotherSession(e.Op.Session, foreign):
		mismatch.Clause = separateIDs
	case h.lastChange == opTransaction && len(h.clearedOperations) > 0 && m.differences:
		mismatch.Clause = forgetsOperations
	case h.lastChange == opTransaction && e.Op.Limit == nil:
		mismatch.Clause = appliedOnce
	case len(foreign) > 0 && h.lastChange == opClear:
		mismatch.Clause = clearAll
	case len(foreign) > 0 && len(got) == len(want):
		mismatch.Clause = sameItems
	}
	return mismatch
}

func (m *model) isInAnotherSession(session value.Text, items value.List) bool {
	for id, other := range m.sessions {
		if id != session && len(value.Subtract(items, other.items)) < len(items) {
			return true
		}
	}
	return false
}

func (m *model) ListReadBacks() (reads []op) {
	for _, id := range slices.Sorted(maps.Keys(m.sessions)) {
		reads = append(reads, op{Kind: opGet, Session: id, Unusual: m.sessions[id].isUnusual})
	}
	return reads
}
