package openaiagents

import (
	"slices"

	fs "github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite"
	"github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite/value"
)

// describeTransaction returns o as a SessionHistoryTransaction.
func (o op) describeTransaction() value.Dict {
	if len(o.Suffix) == 0 {
		return value.Dict{"type": "append_items", "items": o.listItems()}
	}
	return value.Dict{"type": "replace_suffix", "expectedSuffix": o.Suffix, "replacement": o.listItems()}
}

// wasCleared reports whether a transaction with operationID was stored before a clear.
func (h history) wasCleared(operationID value.Text) bool {
	return slices.ContainsFunc(h.clearedOperations, func(o op) bool { return o.OperationID == operationID })
}

// applyTransaction returns h after o, and whether o must succeed. An add is an append with no operation ID.
func (h history) applyTransaction(o op) (_ history, succeeds bool) {
	h.lastChange = opTransaction
	if i := slices.IndexFunc(h.operations, func(stored op) bool { return stored.OperationID == o.OperationID }); i >= 0 {
		return h, value.Equal(h.operations[i].describeTransaction(), o.describeTransaction())
	}
	keptCount := len(h.items) - len(o.Suffix)
	if keptCount < 0 || !value.Equal(h.items[keptCount:], o.Suffix) {
		return h, false
	}
	h.items = slices.Concat(h.items[:keptCount], o.listItems())
	if o.Kind == opTransaction {
		h.operations = append(slices.Clip(h.operations), o)
	}
	return h, true
}

func checkTransaction(h history, e event) (history, *fs.Mismatch) {
	after, succeeds := h.applyTransaction(e.Op)
	if succeeds {
		return after, fs.ExpectSuccess(appliedOnce, e.Outcome)
	}
	return after, fs.ExpectError(appliedOnce, e.Outcome)
}

// listSerialResults returns the history after each order of events in which every acknowledged one
// succeeds. Any other has its whole effect, or none.
func listSerialResults(h history, events []event) (results []history) {
	if !slices.ContainsFunc(events, isAcknowledged) {
		results = append(results, h)
	}
	for i, e := range events {
		if after, succeeds := h.applyTransaction(e.Op); succeeds {
			results = append(results, listSerialResults(after, slices.Delete(slices.Clone(events), i, i+1))...)
		}
	}
	return results
}

// resolveTransactions is [resolveOverlap] for transactions, which are atomic, and adds of one item.
func resolveTransactions(h history, events []event, read fs.Outcome) (history, *fs.Mismatch) {
	var allowed value.List
	for _, result := range listSerialResults(h, slices.Concat(selectEvents(events, opTransaction), selectEvents(events, opAdd))) {
		items := append(value.List{}, result.items...)
		if value.Equal(read.Value, items) {
			return result, nil
		}
		if !slices.ContainsFunc(allowed, func(other any) bool { return value.Equal(other, items) }) {
			allowed = append(allowed, items)
		}
	}
	mismatch := fs.ExpectOneOf(appliedOnce, read, nil, allowed...)
	if allowed == nil {
		mismatch.Note = "an error from one of the transactions, which cannot all succeed in any order"
	}
	return h, mismatch
}
