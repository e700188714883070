package agent_test

import (
	"context"
	"fmt"
	"log"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/agentconform/agentconform/adapters/memory"
	"github.com/agentconform/agentconform/reference/agent"
	"github.com/agentconform/agentconform/reference/store"
)

func ExampleAssemble() {
	outline := func(context.Context, agent.Request) (agent.Turn, error) {
		return agent.Turn{Content: `["tides","moon"]`}, nil
	}
	write := func(_ context.Context, request agent.Request) (agent.Turn, error) {
		return agent.Turn{Content: "An essay on " + request.Earlier[0].Content}, nil
	}
	writer, err := agent.Assemble(agent.Config{},
		agent.Stage{Name: "outline", Model: outline, Schema: &jsonschema.Schema{Type: "array"}},
		agent.Stage{Name: "write", Model: write})
	if err != nil {
		log.Fatal(err)
	}
	result, err := writer.Run(context.Background(), "Explain tides.", agent.Options{})
	fmt.Println(result.Output.Content, err)
	// Output: An essay on ["tides","moon"] <nil>
}

func ExampleAgent_With() {
	plain, err := agent.Define(agent.Config{Model: greeter})
	if err != nil {
		log.Fatal(err)
	}
	traced, err := plain.With(agent.Wrap(agent.ModelHandler, func(next agent.Model) agent.Model {
		return func(ctx context.Context, request agent.Request) (agent.Turn, error) {
			fmt.Println("messages sent:", len(request.Messages))
			return next(ctx, request)
		}
	}))
	if err != nil {
		log.Fatal(err)
	}
	result, err := traced.Run(context.Background(), "Ada", agent.Options{})
	fmt.Println(result.Output.Content, err)
	// Output:
	// messages sent: 1
	// Hello, Ada. <nil>
}

func ExampleRecover() {
	ctx, st := context.Background(), store.New(memory.Open())
	// An earlier process admitted two runs, and stopped before it ran them.
	for _, name := range []string{"Ada", "Alan"} {
		if _, err := st.Admit(ctx, store.Admission{Conversation: "chat-1", Key: name, Kind: "greeter", Input: []byte(name)}); err != nil {
			log.Fatal(err)
		}
	}
	a, err := agent.Define(agent.Config{Name: "greeter", Model: greeter})
	if err != nil {
		log.Fatal(err)
	}
	results, err := agent.Recover(ctx, agent.Options{Store: st}, a)
	if err != nil {
		log.Fatal(err)
	}
	for _, result := range results {
		fmt.Println(result.Output.Content)
	}
	// Output:
	// Hello, Ada.
	// Hello, Alan.
}

func greeter(_ context.Context, request agent.Request) (agent.Turn, error) {
	return agent.Turn{Content: "Hello, " + request.Messages[len(request.Messages)-1].Content + "."}, nil
}
