// Package orders is a workflow without a model: it charges for an order and ships it,
// and refunds the charge if shipping fails or takes too long.
package orders

import (
	"context"
	"time"

	"github.com/agentconform/agentconform/reference/machine"
	"github.com/agentconform/agentconform/reference/store"
)

// Command is work for another service.
type Command string

// The commands.
const (
	Charge Command = "charge"
	Ship   Command = "ship"
	Refund Command = "refund"
)

// Event is the result of the command Kind. The zero Event starts an order.
type Event struct {
	Kind Command
	OK   bool
}

// Order is the workflow's state.
type Order struct {
	Awaiting                   Command
	ShipBy                     time.Time
	Charged, Shipped, Refunded bool
	Closed                     bool
}

// Reduce returns the next state and its commands. It ignores a result that the
// order is not awaiting, so late and duplicate events are harmless.
func Reduce(o Order, e Event, now time.Time) (Order, []Command) {
	if o.Closed || e.Kind != o.Awaiting {
		return o, nil
	}
	o.Awaiting, o.ShipBy = "", time.Time{}
	switch {
	case e.Kind == "":
		o.Awaiting = Charge
	case e.Kind == Charge && e.OK:
		o.Charged, o.Awaiting, o.ShipBy = true, Ship, now.Add(24*time.Hour)
	case e.Kind != Charge && !e.OK:
		o.Awaiting = Refund
	default:
		o.Shipped, o.Refunded, o.Closed = e.Kind == Ship, e.Kind == Refund, true
		return o, nil
	}
	return o, []Command{o.Awaiting}
}

// Workflow returns a machine that runs orders durably. perform executes a command
// and reports whether it succeeded.
func Workflow(perform func(context.Context, Command) bool) machine.Machine[Order, Event, Command] {
	return machine.Machine[Order, Event, Command]{
		Name: "order", Reduce: Reduce,
		Start:   func([]byte) Event { return Event{} },
		Perform: func(ctx context.Context, _ Order, c Command) Event { return Event{c, perform(ctx, c)} },
		Awaits:  func(o Order, c Command) bool { return c == o.Awaiting },
		Timers: func(o Order) []machine.Timer[Event] {
			if o.Awaiting != Ship {
				return nil
			}
			return []machine.Timer[Event]{{Due: o.ShipBy, Message: Event{Kind: Ship}}}
		},
		Ending: func(o Order) (ending store.Ending) {
			if o.Closed {
				ending.State = store.Done
			}
			return ending
		},
	}
}
