package openaiagents

import (
	"cmp"
	"slices"

	fs "github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite"
	"github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite/script"
	"github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite/value"
)

func (m *model) ApplyOverlapping(events []event) *fs.Mismatch {
	for _, e := range events {
		h := m.sessions[e.Op.Session]
		h.overlapping = append(slices.Clip(h.overlapping), e)
		m.sessions[e.Op.Session] = h
	}
	return nil
}

// selectEvents returns the events of that kind.
func selectEvents(events []event, kind opKind) []event {
	return slices.DeleteFunc(slices.Clone(events), func(e event) bool { return e.Op.Kind != kind })
}

func isAcknowledged(e event) bool { return e.Outcome.IsAcknowledged() }

// resolveOverlap checks the full read that follows h's overlapping calls, and returns the history that it shows.
func resolveOverlap(h history, read fs.Outcome) (history, *fs.Mismatch) {
	events := h.overlapping
	h.overlapping, h.lastChange = nil, ""
	if len(selectEvents(events, opTransaction)) > 0 {
		return resolveTransactions(h, events, read)
	}
	mismatch := checkItemsAfterOverlap(h.items, events, read)
	h.items = value.GetItems(read.Value)
	return h, mismatch
}

// checkItemsAfterOverlap checks events, which started on the items initial, and the full read after them.
func checkItemsAfterOverlap(initial value.List, events []event, read fs.Outcome) *fs.Mismatch {
	var added value.List
	required, batches := initial, []value.List{initial}
	for _, add := range selectEvents(events, opAdd) {
		batch := add.Op.listItems()
		added, batches = slices.Concat(added, batch), append(batches, batch)
		if isAcknowledged(add) {
			required = slices.Concat(required, batch)
		}
	}
	allowed, pops, clears := slices.Concat(initial, added), selectEvents(events, opPop), selectEvents(events, opClear)
	var untouched value.List // the items that no call can have removed
	if len(clears) == 0 {
		untouched = initial[:max(0, len(initial)-len(pops))]
	}
	var mismatch *fs.Mismatch
	holders, unseenPopCount := []fs.Selection{{Outcome: read}}, 0 // each item ends up in one of holders
	for _, pop := range pops {
		if !isAcknowledged(pop) {
			unseenPopCount++
			continue
		}
		holders = append(holders, fs.Selection{Outcome: pop.Outcome})
		if len(untouched) > 0 {
			mismatch = cmp.Or(mismatch, fs.ExpectOneOf(popNewest, pop.Outcome, nil, allowed[len(untouched):]...))
		}
	}
	mismatch = cmp.Or(fs.ExpectItems(keptOnce, script.HasOnlyItems, allowed, holders...), mismatch)
	if lost := fs.ExpectItems(keptOnce, script.HasAllItems, required, holders...); lost != nil && len(clears) == 0 &&
		len(value.Subtract(required, value.GetItems(lost.Got))) > unseenPopCount {
		mismatch = cmp.Or(mismatch, lost)
	}
	if slices.ContainsFunc(clears, isAcknowledged) {
		mismatch = cmp.Or(mismatch, fs.ExpectItems(clearAll, script.HasOnlyItems, added, fs.Selection{Outcome: read}))
	}
	for _, get := range selectEvents(events, opGet) {
		if racingRead := (fs.Selection{Outcome: get.Outcome}); isAcknowledged(get) && get.Op.Limit == nil {
			mismatch = cmp.Or(mismatch, fs.ExpectItems(keptOnce, script.HasOnlyItems, allowed, racingRead),
				fs.ExpectItems(wholeHistory, script.HasAllItems, untouched, racingRead))
		}
	}
	for _, batch := range batches {
		mismatch = cmp.Or(mismatch, checkOrder(batch, read))
	}
	return mismatch
}

// checkOrder requires the items of batch that read returned to be in the batch's order.
func checkOrder(batch value.List, read fs.Outcome) *fs.Mismatch {
	got := value.GetItems(read.Value)
	stored := value.Subtract(got, value.Subtract(got, batch))
	if value.Equal(stored, value.Subtract(batch, value.Subtract(batch, got))) {
		return nil
	}
	return &fs.Mismatch{Clause: batchOrder, Got: got, Note: "the items of each batch in their order",
		Expectation: script.Expectation{Selections: []script.Selection{{CallID: read.ID}}}}
}
