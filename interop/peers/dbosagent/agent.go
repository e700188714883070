// Package dbosagent is an agent loop on DBOS Transact, as a subject of the runtime suite.
//
// It is written as DBOS's documentation advises: a run is a workflow whose ID is its
// idempotency key, every call of the model or a tool is a step, and the loop between
// them is deterministic.
package dbosagent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync"

	"github.com/dbos-inc/dbos-transact-golang/dbos"

	"github.com/agentconform/agentconform/conformance/subject"
	"github.com/agentconform/agentconform/interop/peers/internal/dbosdb"
)

// Subject returns the runtime, on one SQLite file in each location.
func Subject() subject.Runtime {
	return subject.Runtime{
		Boot: startInstance, Standalone: true,
		Lacks: subject.AllBut(subject.IdempotencyKeys, subject.CrashLoop, subject.Abort, subject.RemoteCancel, subject.Suspend),
	}
}

const workflowName = "agent"

// instance is one process instance of the runtime.
type instance struct {
	env subject.Env
	db  *dbosdb.Instance
	// launch is deferred to the first Run, because dbos.Launch resumes every pending
	// workflow and the suite expects a run to resume only when Run is called.
	launch   func() error
	shutDown func()
	// stopForwarders maps a workflow ID to a func() that forwards the caller's abort or
	// suspension to DBOS. Each step calls it before returning, so that DBOS sees a stop
	// that was requested during the step before it sees the step's result.
	stopForwarders sync.Map
}

func startInstance(ctx context.Context, env subject.Env) (subject.Instance, error) {
	db, err := dbosdb.OpenSQLite(context.WithoutCancel(ctx), filepath.Join(env.Location, "dbos.db"))
	if err != nil {
		return nil, err
	}
	i := &instance{env: env, db: db, launch: sync.OnceValue(func() error { return dbos.Launch(db.Context) })}
	i.shutDown = sync.OnceFunc(func() { _ = dbos.Shutdown(db.Context, 0) }) // it fails only if a step is still running
	// MaxCrashes includes the resume that fails the run, and the DBOS limit does not.
	dbos.RegisterWorkflow(db.Context, i.runWorkflow, dbos.WithWorkflowName(workflowName), dbos.WithMaxRecoveryAttempts(cmp.Or(env.Agent.MaxCrashes, 10)-1))
	return i, nil
}

// workflowInput is stored by DBOS, and passed to runWorkflow again on recovery.
type workflowInput struct{ Instructions, Input string }

// runWorkflow alternates model steps and tool steps until the model calls no tool.
func (i *instance) runWorkflow(ctx dbos.Context, input workflowInput) (string, error) {
	id, err := dbos.GetWorkflowID(ctx)
	if err != nil {
		return "", err
	}
	forwardStop := func() {
		if stop, ok := i.stopForwarders.Load(id); ok {
			stop.(func())()
		}
	}
	prompt := []subject.Message{
		{Role: subject.System, Turn: subject.Turn{Content: input.Instructions}},
		{Role: subject.User, Turn: subject.Turn{Content: input.Input}},
	}
	for {
		turn, err := dbos.RunAsStep(ctx, func(ctx context.Context) (subject.Turn, error) {
			defer forwardStop()
			return i.env.Model(ctx, prompt, func(string) {})
		}, dbos.WithStepName("model"))
		if err != nil || len(turn.Calls) == 0 {
			return turn.Content, err
		}
		prompt = append(prompt, subject.Message{Role: subject.Assistant, Turn: turn})
		for _, call := range turn.Calls {
			result, err := dbos.RunAsStep(ctx, func(ctx context.Context) (subject.Result, error) {
				defer forwardStop()
				return i.callTool(ctx, call, fmt.Sprint(id, "/", len(prompt)))
			}, dbos.WithStepName("tool"))
			if err != nil {
				return "", err
			}
			prompt = append(prompt, subject.Message{Role: subject.Tool, Call: call, Result: result})
		}
	}
}

// callTool returns a tool's failure as a result rather than an error, unless the workflow is being stopped.
func (i *instance) callTool(ctx context.Context, call subject.Call, idempotencyKey string) (subject.Result, error) {
	value, err := i.env.Tool(ctx, call, idempotencyKey)
	if tagged, ok := errors.AsType[*subject.ToolError](err); ok {
		return subject.Result{Tag: tagged.Tag}, nil
	}
	if err != nil {
		return subject.Result{Tag: "thrown"}, ctx.Err()
	}
	return subject.Result{Value: value}, nil
}

func (i *instance) Close() error { return i.db.Close() }
