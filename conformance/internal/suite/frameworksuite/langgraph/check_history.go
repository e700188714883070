package langgraph

import (
	"cmp"
	"slices"

	fs "github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite"
	"github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite/value"
)

// listAncestors returns the records above the checkpoint that a read of a returns, nearest first.
// isKnown is false if a store has a choice about any of them.
func (m *model) listAncestors(a address) (ancestors []record, isKnown bool) {
	allowed := m.listAllowedIDs(a)
	id, exists := allowed[0].(string)
	if !exists || len(allowed) > 1 {
		return nil, !exists
	}
	for r := m.records[a.withID(value.Text(id))]; r.checkpoint.parent != ""; {
		parent := m.records[a.withID(r.checkpoint.parent)]
		if r.isParentRemoved || !parent.hasCheckpoint() || slices.ContainsFunc(parent.writes, func(w pendingWrite) bool { return !w.isCertain() }) {
			return nil, false
		}
		r, ancestors = parent, append(ancestors, parent)
	}
	return ancestors, true
}

// buildHistory returns the entry of getDeltaChannelHistory for channel, with each ancestor's writes sorted by compare.
func buildHistory(ancestors []record, channel string, compare func(a, b pendingWrite) int) value.Dict {
	history, writes := value.Dict{}, value.List{}
	for _, r := range ancestors {
		for _, triple := range slices.Backward(listTriples(slices.SortedFunc(slices.Values(r.writes), compare))) {
			if value.Get(triple, 1) == channel {
				writes = append(writes, triple)
			}
		}
		if seed, ok := r.checkpoint.values[channel]; ok {
			history["seed"] = seed
			break
		}
	}
	slices.Reverse(writes)
	history["writes"] = writes
	return history
}

// checkHistory checks the result of getDeltaChannelHistory.
func (m *model) checkHistory(o op, outcome fs.Outcome) (mismatch *fs.Mismatch) {
	ancestors, isKnown := m.listAncestors(o.Address)
	if !isKnown || outcome.Error.HasType("NotImplementedError") {
		return nil
	}
	for _, channel := range o.Names {
		var allowed value.List
		for _, compare := range m.listWriteOrders() {
			allowed = appendDistinct(allowed, buildHistory(ancestors, string(channel), compare))
		}
		if isEmpty := value.Equal(allowed[0], value.Dict{"writes": value.List{}}); !isEmpty || !o.Unusual || outcome.Error == nil {
			mismatch = cmp.Or(mismatch, fs.ExpectOneOf(parentHistory, outcome, value.Path{string(channel)}, allowed...))
		}
	}
	return mismatch
}
