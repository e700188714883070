package orders

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"os"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/agentconform/agentconform/adapters/memory"
	"github.com/agentconform/agentconform/fuzz"
	"github.com/agentconform/agentconform/reference/machine"
	"github.com/agentconform/agentconform/reference/store"
)

func newSpec() fuzz.Spec[Order, Event, Command] {
	spec := fuzz.Machine(Workflow(nil), func(t *rapid.T, _ Order, c Command) Event { return Event{c, rapid.Bool().Draw(t, "ok")} })
	spec.ExactlyOnce = false // also generate late and duplicate events
	spec.Invariant = func(o Order) error {
		if o.Closed && o.Charged && o.Shipped == o.Refunded {
			return errors.New("a paid order must be shipped or refunded, and not both")
		}
		return nil
	}
	spec.States = map[string]func(Order) bool{
		"shipped":  func(o Order) bool { return o.Shipped },
		"refunded": func(o Order) bool { return o.Refunded },
	}
	return spec
}

func TestOrders(t *testing.T) { fuzz.Reducer(t, newSpec()) }

func FuzzOrders(f *testing.F) { fuzz.Native(f, newSpec()) }

var record = flag.Bool("record", false, "record the fixture again")

// A journal that an earlier version recorded must replay under the current reducer.
func TestRunsInFlightStillResume(t *testing.T) {
	if *record {
		st := store.New(memory.Open())
		ctx, suspend := context.WithCancel(t.Context())
		defer suspend()
		_, err := Workflow(func(_ context.Context, c Command) bool {
			if c == Refund {
				suspend()
			}
			return c == Charge
		}).Run(ctx, nil, machine.Options{Store: st, Conversation: "customer", Key: "order"})
		require.ErrorIs(t, err, context.Canceled)

		recording, err := machine.Export(t.Context(), st, "customer", "order")
		require.NoError(t, err)
		text, err := json.MarshalIndent(recording, "", "  ")
		require.NoError(t, err)
		require.NoError(t, os.WriteFile("testdata/awaiting-refund.json", append(text, '\n'), 0o666))
	}
	fuzz.Journals(t, Workflow(nil), "testdata/*.json")
}
