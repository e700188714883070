// Command refund is a durable agent that you can kill. It looks up five orders and
// refunds each, with a scripted model, so it needs no network.
//
//	go build -o refund ./examples/refund
//	./refund    # kill -9 it, or press Ctrl-C, and run it again
//
// Its tools append each side effect to ledger.txt.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"time"

	"github.com/agentconform/agentconform/adapters/modernc"
	"github.com/agentconform/agentconform/reference/agent"
	"github.com/agentconform/agentconform/reference/store"
)

func main() {
	dir := flag.String("dir", "refund-data", "keep the database and ledger.txt in this `directory`; remove it to start again")
	latency := flag.Duration("pace", 500*time.Millisecond, "how long each model and tool call takes")
	flag.Parse()
	if err := runAgent(fakeServices{*dir, *latency}); err != nil {
		log.Fatal(err)
	}
}

// runAgent starts the run, or resumes it if the database already has it.
func runAgent(services fakeServices) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	if err := os.MkdirAll(services.dir, 0o777); err != nil {
		return err
	}
	db, err := modernc.Open(ctx, filepath.Join(services.dir, "agent.db"))
	if err != nil {
		return err
	}
	defer func() { _ = db.Close() }() // every acknowledged commit is already on disk

	refundAgent, err := agent.Define(agent.Config{
		Instructions: "Refund what the customer paid.",
		Model:        services.callModel,
		Tools: []agent.Tool{
			agent.NewTool("look_up", "Returns what was paid for an order.", services.lookUpOrder),
			agent.NewTool("refund", "Pays an amount back.", services.refundOrder),
		},
	})
	if err != nil {
		return err
	}
	result, err := refundAgent.Run(ctx, "Please refund orders 1 to 5.", agent.Options{
		Store: store.New(db), Conversation: "customer-7", Key: "message-1",
		TakeOver: true, // only one copy of this program runs at a time
		OnEvent: func(event agent.Event) {
			if event.Kind == agent.ToolSettled {
				fmt.Println("saved:", event.Call.Name, event.Call.Args)
			}
		},
	})
	if err != nil {
		return err
	}
	fmt.Println(result.Output.Content)
	return nil
}
