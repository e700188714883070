package main

import (
	"context"
	"fmt"
	"log"

	"github.com/agentconform/agentconform/adapters/modernc"
	"github.com/agentconform/agentconform/reference/agent"
	"github.com/agentconform/agentconform/reference/store"
)

func weather(_ context.Context, args struct{ City string }) (string, error) {
	fmt.Println("looking up", args.City) // only once, however often the program is run
	return "4 °C", nil
}

// model stands for a call to your provider.
func model(_ context.Context, request agent.Request) (agent.Turn, error) {
	if last := request.Messages[len(request.Messages)-1]; last.Role == agent.ToolRole {
		return agent.Turn{Content: "It is " + last.Outcome.Result + "."}, nil
	}
	return agent.Turn{Calls: []agent.Call{{Name: "weather", Args: `{"City": "Oslo"}`}}}, nil
}

func main() {
	ctx := context.Background()
	db, err := modernc.Open(ctx, "agent.db")
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = db.Close() }()
	a, err := agent.Define(agent.Config{Model: model, Tools: []agent.Tool{agent.NewTool("weather", "A city's temperature.", weather)}})
	if err != nil {
		log.Fatal(err)
	}
	result, err := a.Run(ctx, "How warm is Oslo?", agent.Options{Store: store.New(db), Conversation: "chat-1", Key: "message-1"})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Output.Content)
}
