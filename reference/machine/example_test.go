package machine_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/agentconform/agentconform/adapters/memory"
	"github.com/agentconform/agentconform/reference/machine"
	"github.com/agentconform/agentconform/reference/store"
)

// A checkout that charges and then ships. Its state is the last message,
// and its messages and commands are plain strings.
func Example() {
	next := map[string][]string{"ordered": {"charge"}, "charge done": {"ship"}}
	checkout := machine.Machine[string, string, string]{
		Start:  func([]byte) string { return "ordered" },
		Reduce: func(_, message string, _ time.Time) (string, []string) { return message, next[message] },
		Perform: func(_ context.Context, _, command string) string {
			fmt.Println(command)
			return command + " done"
		},
		Ending: func(state string) store.Ending {
			if state == "ship done" {
				return store.Ending{State: store.Done}
			}
			return store.Ending{}
		},
	}

	options := machine.Options{Store: store.New(memory.Open()), Conversation: "customer-7", Key: "order-1"}
	for range 2 { // the second call repeats nothing
		result, err := checkout.Run(context.Background(), nil, options)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(result.Run.State)
	}
	// Output:
	// charge
	// ship
	// done
	// done
}
