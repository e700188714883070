package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/agentconform/agentconform/reference/agent"
)

const orderCount = 5

// fakeServices simulates the model and the services behind the tools.
type fakeServices struct {
	dir     string
	latency time.Duration
}

// callModel looks up and then refunds each order in turn. Like a real model, it
// keeps no state: it derives the next call from the tool results in the request.
func (s fakeServices) callModel(_ context.Context, request agent.Request) (agent.Turn, error) {
	time.Sleep(s.latency)
	var results []string
	total := 0
	for _, message := range request.Messages {
		if message.Role != agent.ToolRole {
			continue
		}
		cents, err := strconv.Atoi(message.Outcome.Result)
		if err != nil {
			return agent.Turn{Content: "I could not finish: " + message.Outcome.Reason}, nil
		}
		results = append(results, message.Outcome.Result)
		if message.Call.Name == "refund" {
			total += cents
		}
	}
	order := len(results)/2 + 1
	call := agent.Call{Name: "look_up", Args: fmt.Sprintf(`{"order":%d}`, order)}
	switch {
	case order > orderCount:
		return agent.Turn{Content: fmt.Sprintf("Refunded %d cents for %d orders.", total, orderCount)}, nil
	case len(results)%2 == 1:
		call = agent.Call{Name: "refund", Args: fmt.Sprintf(`{"order":%d,"cents":%s}`, order, results[len(results)-1])}
	}
	return agent.Turn{Calls: []agent.Call{call}}, nil
}

type lookUpArgs struct {
	Order int `json:"order"`
}

func (s fakeServices) lookUpOrder(ctx context.Context, args lookUpArgs) (int, error) {
	return 1000 + 111*args.Order, s.logEffect(ctx, "look_up", args.Order)
}

type refundArgs struct {
	Order int `json:"order"`
	Cents int `json:"cents" jsonschema:"the amount to pay back"`
}

func (s fakeServices) refundOrder(ctx context.Context, args refundArgs) (int, error) {
	return args.Cents, s.logEffect(ctx, "refund", args.Order)
}

// logEffect appends a side effect to ledger.txt. A call that a kill interrupted appears
// again with the same idempotency key, which a real service would use to deduplicate it.
func (s fakeServices) logEffect(ctx context.Context, tool string, order int) error {
	file, err := os.OpenFile(filepath.Join(s.dir, "ledger.txt"), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o666)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(file, tool, order, agent.IdempotencyKey(ctx))
	time.Sleep(s.latency)
	return errors.Join(err, file.Close())
}
