package adk

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/agentconform/agentconform/conformance/internal/engine"
	"github.com/agentconform/agentconform/conformance/internal/shrink"
	"github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite/value"
)

type opKind string

const (
	opCreate      opKind = "create"
	opGet         opKind = "get"
	opList        opKind = "list"
	opDelete      opKind = "delete"
	opAppend      opKind = "append"
	opAppendBatch opKind = "append-batch" // Python only
	opUserState   opKind = "user-state"   // Python only
	opInspect     opKind = "inspect"      // reads a session object, with no call on the service
)

// sessionKey identifies a session.
type sessionKey struct {
	App  value.Text `json:"app"`
	User value.Text `json:"user"`
	ID   value.Text `json:"id"`
}

func compareKeys(a, b sessionKey) int {
	return cmp.Or(cmp.Compare(a.App, b.App), cmp.Compare(a.User, b.User), cmp.Compare(a.ID, b.ID))
}

// op is one call on a session service.
type op struct {
	Kind opKind     `json:"kind"`
	Key  sessionKey `json:"key"`
	// Object tells apart the session objects that one client holds for Key. A create assigns its result to that object.
	Object int `json:"object,omitempty"`
	// Unusual is set if a name, a value or a timestamp is one that a service may reject.
	Unusual bool `json:"unusual,omitempty"`
	// MustSucceed is set if an error is a failure even in a race.
	MustSucceed bool `json:"mustSucceed,omitempty"`

	State value.Dict `json:"state,omitempty"` // of a create
	// GeneratesID has a create pass no ID. Later operations use Key.ID as an alias of the generated one.
	GeneratesID bool `json:"generatesId,omitempty"`

	Events []eventSpec `json:"events,omitempty"`
	// SkipsReload has an append use its object even if that is outdated.
	SkipsReload bool `json:"skipsReload,omitempty"`

	// AssignsObject has a get assign its result to Object.
	AssignsObject bool           `json:"assignsObject,omitempty"`
	Recent        *int           `json:"recent,omitempty"`
	After         *time.Duration `json:"after,omitempty"` // from baseTime

	AllUsers bool `json:"allUsers,omitempty"` // of a list
	// IsReadBack leaves a list's order and totals unchecked, so that a bug in them does not fail every rule.
	IsReadBack bool `json:"isReadBack,omitempty"`
	// The remaining options of a list exist only in JavaScript. Zero leaves one out.
	Order  string `json:"order,omitempty"`
	Limit  int    `json:"limit,omitempty"`
	Offset int    `json:"offset,omitempty"`
	Page   int    `json:"page,omitempty"`
}

func (o op) isAppend() bool { return o.Kind == opAppend || o.Kind == opAppendBatch }

func (o op) isFiltered() bool { return o.Recent != nil || o.After != nil }

// listStoredEvents returns the events of o that are not partial.
func (o op) listStoredEvents() []eventSpec {
	return slices.DeleteFunc(slices.Clone(o.Events), func(spec eventSpec) bool { return spec.Partial })
}

const maxCount = 1 << 20

func (o op) Validate() error {
	if kinds := []opKind{opCreate, opGet, opList, opDelete, opAppend, opAppendBatch, opUserState, opInspect}; !slices.Contains(kinds, o.Kind) {
		return fmt.Errorf("kind is %q, want one of %q", o.Kind, kinds)
	}
	if o.Kind == opAppend && len(o.Events) != 1 {
		return fmt.Errorf("an append has %d events, want 1", len(o.Events))
	}
	if orders := []string{"", "asc", "desc"}; !slices.Contains(orders, o.Order) {
		return fmt.Errorf("order is %q, want one of %q", o.Order, orders)
	}
	err := cmp.Or(value.ValidateSize(o.State, 1), engine.CheckRange("object", o.Object, 0, maxCount),
		engine.CheckRange("recent", *cmp.Or(o.Recent, new(0)), 0, maxCount), engine.CheckRange("limit", o.Limit, 0, maxCount),
		engine.CheckRange("offset", o.Offset, 0, maxCount), engine.CheckRange("page", o.Page, 0, maxCount))
	for _, spec := range o.Events {
		err = cmp.Or(err, spec.validate(len(o.Events)))
	}
	return err
}

func (o op) Shrink() iter.Seq[op] {
	return shrink.Build(o, func(b *shrink.Builder[op]) {
		events := func(o *op) *[]eventSpec { return &o.Events }
		if o.Kind == opAppendBatch {
			shrink.ReplaceField(b, events, shrink.RemoveChunks)
		}
		if o.Kind == opAppendBatch && len(o.Events) == 1 {
			b.Add(func(o *op) { o.Kind = opAppend })
		}
		shrink.ReplaceField(b, func(o *op) *value.Dict { return &o.State }, value.ShrinkDict)
		shrink.ReplaceField(b, events, shrink.EachItem(eventSpec.shrink))
		shrink.ClearField(b, func(o *op) **int { return &o.Recent })
		shrink.ClearField(b, func(o *op) **time.Duration { return &o.After })
		shrink.ClearField(b, func(o *op) *string { return &o.Order })
		shrink.ClearField(b, func(o *op) *int { return &o.Offset })
		shrink.ClearField(b, func(o *op) *int { return &o.Page })
	})
}
