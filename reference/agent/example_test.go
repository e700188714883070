package agent_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/agentconform/agentconform/adapters/modernc"
	"github.com/agentconform/agentconform/reference/agent"
	"github.com/agentconform/agentconform/reference/store"
)

func Example() {
	dir, _ := os.MkdirTemp("", "example")
	defer func() { _ = os.RemoveAll(dir) }()

	// The second call finds the run by its key, and repeats nothing.
	for range 2 {
		answer, err := ask(context.Background(), filepath.Join(dir, "agent.db"), scriptedForecaster)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(answer)
	}
	// Output:
	// looking up Oslo
	// It is 4 °C.
	// It is 4 °C.
}

func ask(ctx context.Context, path string, model agent.Model) (string, error) {
	db, err := modernc.Open(ctx, path)
	if err != nil {
		return "", err
	}
	defer func() { _ = db.Close() }()

	weather := agent.NewTool("weather", "Returns a city's temperature.",
		func(_ context.Context, args struct{ City string }) (string, error) {
			fmt.Println("looking up", args.City)
			return "4 °C", nil
		})
	forecaster, err := agent.Define(agent.Config{Model: model, Tools: []agent.Tool{weather}, Instructions: "Be brief."})
	if err != nil {
		return "", err
	}
	result, err := forecaster.Run(ctx, "How warm is Oslo?", agent.Options{Store: store.New(db), Conversation: "chat-1", Key: "message-1"})
	return result.Output.Content, err
}

// scriptedForecaster stands for a call to a model's provider.
func scriptedForecaster(_ context.Context, request agent.Request) (agent.Turn, error) {
	if last := request.Messages[len(request.Messages)-1]; last.Role == agent.ToolRole {
		return agent.Turn{Content: "It is " + last.Outcome.Result + "."}, nil
	}
	return agent.Turn{Calls: []agent.Call{{ID: "1", Name: "weather", Args: `{"City": "Oslo"}`}}}, nil
}
