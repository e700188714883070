package main

import (
	"bytes"
	"context"
	"fmt"
	"strconv"

	"github.com/agentconform/agentconform/adapters/modernc"
	"github.com/agentconform/agentconform/adapters/postgres"
	"github.com/agentconform/agentconform/driver"
	"github.com/agentconform/agentconform/reference/agent"
	"github.com/agentconform/agentconform/reference/store"
)

const runKey = "run"

// referenceRunner is reference/agent with its defaults. Each run has its own conversation.
type referenceRunner struct {
	driver.Driver
	store  *store.Store
	agent  *agent.Agent
	script script
}

func openReference(ctx context.Context, loc location, s script) (runner, error) {
	a, err := defineScriptedAgent(s)
	if err != nil {
		return nil, err
	}
	var db driver.Driver
	if loc.file != "" {
		db, err = modernc.Open(ctx, loc.file)
	} else {
		db, err = postgres.Open(ctx, loc.url, postgres.WithSchema(loc.schema))
	}
	if err != nil {
		return nil, err
	}
	return &referenceRunner{Driver: db, store: store.New(db), agent: a, script: s}, nil
}

// defineScriptedAgent returns an agent whose model and tool return the script's outputs in order.
func defineScriptedAgent(s script) (*agent.Agent, error) {
	// The tool has no schema, since a step of DBOS checks no arguments either.
	work := agent.Tool{Name: "work", Func: func(_ context.Context, call agent.Call) (string, error) {
		step, err := strconv.Atoi(call.Args)
		return s.steps[step], err
	}}
	return agent.Define(agent.Config{
		Tools: []agent.Tool{work},
		Model: func(_ context.Context, request agent.Request) (agent.Turn, error) {
			step := len(request.Messages) - 1 // the input, then one message per step
			if step == len(s.steps) {
				return agent.Turn{Content: s.finalOutput}, nil
			}
			call := agent.Call{Name: "work", Args: strconv.Itoa(step + 1)}
			return agent.Turn{Content: s.steps[step], Calls: []agent.Call{call}}, nil
		},
	})
}

func (r *referenceRunner) executeRun(ctx context.Context, id string) error {
	_, err := r.agent.Run(ctx, "go", agent.Options{Store: r.store, Conversation: id, Key: runKey})
	return err
}

func (r *referenceRunner) verifyRun(ctx context.Context, id string) error {
	result, err := r.agent.Load(ctx, r.store, id, runKey)
	if err != nil {
		return err
	}
	if result.Status != agent.Done || result.Output.Content != r.script.finalOutput {
		return fmt.Errorf("the final output of run %q is not stored: its status is %s", id, result.Status)
	}
	foundCount := 0
	for after := int64(0); foundCount < len(r.script.steps); {
		page, err := r.store.Journal(ctx, id, result.RunID, after, driver.MaxPage)
		if err != nil {
			return err
		}
		if len(page) == 0 {
			return fmt.Errorf("step %d of run %q is not stored", foundCount, id)
		}
		for _, entry := range page {
			if foundCount < len(r.script.steps) && bytes.Contains(entry.Data, []byte(r.script.steps[foundCount])) {
				foundCount++
			}
			after = entry.Position
		}
	}
	return nil
}
