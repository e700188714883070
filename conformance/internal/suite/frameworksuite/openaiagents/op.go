package openaiagents

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/agentconform/agentconform/conformance/internal/engine"
	"github.com/agentconform/agentconform/conformance/internal/shrink"
	"github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite/value"
)

type opKind string

const (
	opAdd   opKind = "add"
	opGet   opKind = "get"
	opPop   opKind = "pop"
	opClear opKind = "clear"
	opGetID opKind = "id"
	// opTransaction is JavaScript's optional applyHistoryTransaction.
	opTransaction opKind = "transaction"
)

// op is one call on a session.
type op struct {
	Kind    opKind     `json:"kind"`
	Session value.Text `json:"session"`
	Items   value.List `json:"items,omitempty"` // to add
	// MoreItems adds that many further messages, numbered from FirstNumber, to keep a large batch small as data.
	MoreItems   int  `json:"moreItems,omitempty"`
	FirstNumber int  `json:"firstNumber,omitempty"`
	Limit       *int `json:"limit,omitempty"`
	// UsesDefaultLimit leaves a read's limit to the session's settings, which a read with no Limit otherwise overrides.
	UsesDefaultLimit bool `json:"usesDefaultLimit,omitempty"`
	// OperationID identifies a transaction, which replaces Suffix with the items, or appends them if Suffix is empty.
	OperationID value.Text `json:"operationId,omitempty"`
	Suffix      value.List `json:"suffix,omitempty"`
	// Unusual is set if the session ID or an item is one that a store may reject.
	Unusual bool `json:"unusual,omitempty"`
}

const maxBatchSize = 20_000

// listItems returns the batch that o adds.
func (o op) listItems() value.List {
	items := append(value.List{}, o.Items...)
	for i := range o.MoreItems {
		items = append(items, newMessage(fmt.Sprint("m", o.FirstNumber+i)))
	}
	return items
}

func (o op) Validate() error {
	if kinds := []opKind{opAdd, opGet, opPop, opClear, opGetID, opTransaction}; !slices.Contains(kinds, o.Kind) {
		return fmt.Errorf("kind is %q, want one of %q", o.Kind, kinds)
	}
	if o.Kind == opTransaction && o.OperationID == "" {
		return errors.New("a transaction has no operationId")
	}
	return cmp.Or(engine.CheckRange("moreItems", o.MoreItems, 0, maxBatchSize), value.ValidateSize(value.List{o.Items, o.Suffix}, 1),
		engine.CheckRange("limit", *cmp.Or(o.Limit, new(0)), 0, 1<<30))
}

func (o op) Shrink() iter.Seq[op] {
	return shrink.Build(o, func(b *shrink.Builder[op]) {
		shrink.LowerField(b, 0, func(o *op) *int { return &o.MoreItems })
		for items := range shrink.RemoveChunks(o.Items) {
			b.Add(func(o *op) { o.Items = items })
		}
		shrink.ClearField(b, func(o *op) **int { return &o.Limit })
	})
}
