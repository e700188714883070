package langgraph

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/agentconform/agentconform/conformance/internal/engine"
	"github.com/agentconform/agentconform/conformance/internal/shrink"
	"github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite/value"
)

type opKind string

const (
	opPut           opKind = "put"
	opPutWrites     opKind = "put-writes"
	opGetTuple      opKind = "get-tuple"
	opGet           opKind = "get"
	opList          opKind = "list"
	opGetHistory    opKind = "get-history"
	opDeleteThread  opKind = "delete-thread"
	opPruneToLatest opKind = "prune-to-latest"
	opPruneAll      opKind = "prune-all"
	opCopyThread    opKind = "copy-thread"
	opDeleteForRuns opKind = "delete-for-runs"
	// opMutateArgument appends to the list that the last call with KeepsReference passed to the store.
	opMutateArgument opKind = "mutate-argument"
	// opMutateResult reads a checkpoint, and appends to the list in its channel Names[0].
	opMutateResult opKind = "mutate-result"
	// opRoundTrip passes Values[sampleKey] through the store's serializer.
	opRoundTrip opKind = "round-trip"
)

var opKinds = []opKind{
	opPut, opPutWrites, opGetTuple, opGet, opList, opGetHistory, opDeleteThread, opPruneToLatest, opPruneAll,
	opCopyThread, opDeleteForRuns, opMutateArgument, opMutateResult, opRoundTrip,
}

// address identifies a checkpoint. With no ID it identifies a namespace of a thread.
type address struct {
	Thread    value.Text `json:"thread,omitempty"`
	Namespace value.Text `json:"namespace,omitempty"`
	ID        value.Text `json:"id,omitempty"`
}

func (a address) withID(id value.Text) address { return address{a.Thread, a.Namespace, id} }

// write is one item of a putWrites batch.
type write struct {
	Channel value.Text `json:"channel"`
	Value   value.Any  `json:"value"`
}

// op is one call on a saver. Which fields count depends on its Kind.
type op struct {
	Kind    opKind  `json:"kind"`
	Address address `json:"address,omitzero"`
	// OmitsThread and OmitsNamespace leave that part of Address out of the config.
	OmitsThread    bool `json:"omitsThread,omitempty"`
	OmitsNamespace bool `json:"omitsNamespace,omitempty"`

	// Parent is the checkpoint whose channels a put inherits. If it is not stored, as happens after
	// shrinking, the greatest stored ID below it is used.
	Parent value.Text `json:"parent,omitempty"`
	Values value.Dict `json:"values,omitempty"` // of the channels that changed
	// Emptied channels get a new version and no value. Removed channels lose their version too.
	Emptied  []value.Text `json:"emptied,omitempty"`
	Removed  []value.Text `json:"removed,omitempty"`
	Metadata value.Dict   `json:"metadata,omitempty"` // overrides the defaults for source, step and parents
	// Configurable holds further entries of a put's config.
	Configurable value.Dict `json:"configurable,omitempty"`
	Seconds      int        `json:"seconds,omitempty"`  // from baseTime to the checkpoint's ts
	IsLegacy     bool       `json:"isLegacy,omitempty"` // the checkpoint's format is below 4

	Task     value.Text `json:"task,omitempty"`
	TaskPath value.Text `json:"taskPath,omitempty"`
	Writes   []write    `json:"writes,omitempty"`
	// ExtraCount adds that many numbered channels to a put, or writes to a putWrites.
	ExtraCount int `json:"extraCount,omitempty"`
	// KeepsReference passes the list in the channel listChannel as a variable, for opMutateArgument.
	KeepsReference bool `json:"keepsReference,omitempty"`

	Before value.Text `json:"before,omitempty"`
	Limit  *int       `json:"limit,omitempty"`
	Filter value.Dict `json:"filter,omitempty"`
	// ChecksOrder has a read also check the order of pending writes. Few reads set it, so that a
	// wrong order does not hide other failures.
	ChecksOrder bool `json:"checksOrder,omitempty"`

	// Names are the channels of a history, the threads to prune, the run IDs, or the target of a copy.
	Names []value.Text `json:"names,omitempty"`
	// RequiresMethod makes it a failure if the store does not implement deleteThread.
	RequiresMethod bool `json:"requiresMethod,omitempty"`
	// Unusual is set if the call has a name or a value that a store may reject.
	Unusual bool `json:"unusual,omitempty"`
}

const (
	maxExtraCount = 20_000
	listChannel   = "messages"
	sampleKey     = "sample"
)

func (o op) isRead() bool {
	return slices.Contains([]opKind{opGetTuple, opGet, opList, opGetHistory}, o.Kind)
}

// listChangedValues returns the channel values that a put changes.
func (o op) listChangedValues() value.Dict {
	values := value.Dict{}
	maps.Copy(values, o.Values)
	for i := range o.ExtraCount {
		values[fmt.Sprint("channel", i)] = value.List{fmt.Sprint(o.Seconds, "-", i)}
	}
	return values
}

// listWrites returns the batch of a putWrites.
func (o op) listWrites() []write {
	writes := slices.Clone(o.Writes)
	for i := range o.ExtraCount {
		writes = append(writes, write{listChannel, value.Any{Value: fmt.Sprint("w", i)}})
	}
	return writes
}

func (o op) Validate() error {
	if !slices.Contains(opKinds, o.Kind) {
		return fmt.Errorf("kind is %q, want one of %q", o.Kind, opKinds)
	}
	if (o.Kind == opCopyThread || o.Kind == opMutateResult) && len(o.Names) != 1 {
		return fmt.Errorf("names has %d items, want 1 for the kind %q", len(o.Names), o.Kind)
	}
	values := value.List{o.Values, o.Metadata, o.Configurable, o.Filter}
	for _, w := range o.Writes {
		values = append(values, w.Value.Value)
	}
	return cmp.Or(engine.CheckRange("extraCount", o.ExtraCount, 0, maxExtraCount), value.ValidateSize(values, 1),
		engine.CheckRange("seconds", o.Seconds, 0, 1<<30), engine.CheckRange("limit", *cmp.Or(o.Limit, new(0)), 0, 1<<30))
}

func (o op) Shrink() iter.Seq[op] {
	return shrink.Build(o, func(b *shrink.Builder[op]) {
		shrink.LowerField(b, 0, func(o *op) *int { return &o.ExtraCount })
		for writes := range shrink.RemoveChunks(o.Writes) {
			if len(writes) > 0 {
				b.Add(func(o *op) { o.Writes = writes })
			}
		}
		shrink.ReplaceField(b, func(o *op) *value.Dict { return &o.Values }, value.ShrinkDict)
		shrink.ReplaceField(b, func(o *op) *value.Dict { return &o.Metadata }, removeKeys)
		shrink.ReplaceField(b, func(o *op) *value.Dict { return &o.Filter }, removeKeys)
		shrink.ReplaceField(b, func(o *op) *[]value.Text { return &o.Emptied }, shrink.RemoveChunks)
		shrink.ReplaceField(b, func(o *op) *[]value.Text { return &o.Removed }, shrink.RemoveChunks)
		shrink.ClearField(b, func(o *op) **int { return &o.Limit })
		shrink.ClearField(b, func(o *op) *value.Text { return &o.Before })
	})
}

// removeKeys yields copies of d without one key. The values stay, since a store may rely on the
// types of the framework's own metadata.
func removeKeys(d value.Dict) iter.Seq[value.Dict] {
	return shrink.Build(d, func(b *shrink.Builder[value.Dict]) {
		for _, key := range slices.Sorted(maps.Keys(d)) {
			b.Add(func(candidate *value.Dict) {
				*candidate = maps.Clone(d)
				delete(*candidate, key)
			})
		}
	})
}
