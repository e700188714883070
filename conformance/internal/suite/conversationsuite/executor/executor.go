// Package executor runs a program through reference/store on the subject's driver, and compares
// every response and the stored state with the model.
package executor

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/agentconform/agentconform/conformance/internal/drivertarget"
	"github.com/agentconform/agentconform/conformance/internal/fault/driverfault"
	"github.com/agentconform/agentconform/conformance/internal/harness"
	"github.com/agentconform/agentconform/conformance/internal/suite/conversationsuite/model"
	tc "github.com/agentconform/agentconform/conformance/internal/suite/conversationsuite/testcase"
	"github.com/agentconform/agentconform/conformance/subject"
	"github.com/agentconform/agentconform/reference/store"
)

// executor is the state of one run of a program.
type executor struct {
	env      *drivertarget.Env
	location string
	// Actor i uses handle i modulo the length. Each element forwards to the currently open
	// handle, so that stores and their leases remain usable after a reopen.
	handles       []driverfault.Interceptor
	injectors     [tc.ActorCount]injector
	stores        [tc.ActorCount]*store.Store
	observer      *store.Store // reads the stored state between steps
	conversations [tc.ConversationCount]conversation
	trace         []string
}

// Run runs program in a new location. It returns a [*harness.Violation] at the first difference
// between the store and the model.
func Run(ctx context.Context, env *drivertarget.Env, program tc.Program) error {
	e := &executor{env: env, location: env.NewLocation(), handles: make([]driverfault.Interceptor, 2)}
	if env.Target.Traits.Has(subject.Exclusive) {
		e.handles = e.handles[:1]
	}
	for i := range e.stores {
		e.stores[i] = e.newStore(i, &e.injectors[i])
	}
	e.observer = e.newStore(1, new(injector))
	for i := range e.conversations {
		e.conversations[i].name = fmt.Sprintf("c%d", i)
	}
	err := e.runProgram(ctx, program)
	violation, ok := errors.AsType[*harness.Violation](err)
	if !ok {
		return err
	}
	violation = violation.After(e.trace...)
	violation.Tags = slices.Concat(violation.Tags, program.ListFeatures())
	return violation
}

// newStore returns a store on the handle of actorIndex, whose driver calls pass through j.
// The store does not retry ErrBusy, since j does.
func (e *executor) newStore(actorIndex int, j *injector) *store.Store {
	j.env = e.env
	handle := driverfault.Around(&e.handles[actorIndex%len(e.handles)], j.intercept)
	return store.New(handle, store.WithBusyPolicy(store.BusyPolicy{Timeout: -1}))
}

// runProgram runs the steps, and then checks the whole state of each conversation that they used.
func (e *executor) runProgram(ctx context.Context, program tc.Program) error {
	if err := e.openHandles(ctx); err != nil {
		return err
	}
	var isUsed [tc.ConversationCount]bool
	for _, step := range program.Steps {
		isUsed[step.Conversation] = true
		if err := e.runStep(ctx, step); err != nil {
			return err
		}
	}
	for i := range e.conversations {
		if c := &e.conversations[i]; isUsed[i] {
			if err := readState(ctx, e.observer, c.name, allKeys).compareWith(c.model); err != nil {
				return err
			}
		}
	}
	return nil
}

func (e *executor) openHandles(ctx context.Context) error {
	for i := range e.handles {
		handle, err := e.env.PrimaryHost().Open(ctx, e.location)
		if err != nil {
			return harness.Mismatch(err, "a handle").After("Open")
		}
		e.handles[i] = *driverfault.Wrap(handle)
	}
	return nil
}

// runStep runs and checks the parts of step in order: reopen, ops, scan.
func (e *executor) runStep(ctx context.Context, step tc.Step) error {
	if step.Reopen {
		e.trace = append(e.trace, "close and reopen the store")
		for _, handle := range e.handles {
			if err := e.env.RetryBusy(handle.Close); err != nil {
				return harness.Mismatch(err, "Close to succeed")
			}
		}
		if err := e.openHandles(ctx); err != nil {
			return err
		}
	}
	if len(step.Ops) > 0 {
		e.env.Run.Counters.Operations.Add(int64(len(step.Ops)))
		results, err := e.runOps(ctx, step)
		if err == nil {
			err = e.conversations[step.Conversation].checkStep(ctx, e.observer, step, results)
		}
		if err != nil {
			return err
		}
	}
	if step.ScanPageSize > 0 {
		return e.checkRecoveryScan(ctx, step.ScanPageSize)
	}
	return nil
}

var faultDescriptions = map[tc.CommitFault]string{
	tc.ResponseLost: "the response was lost", tc.RequestLost: "the request was lost", tc.RequestDelayed: "the request was delayed",
}

// runOps calls the store for each op of step, adds the calls to the trace, and returns their results.
func (e *executor) runOps(ctx context.Context, step tc.Step) (results []result, err error) {
	c, results := &e.conversations[step.Conversation], make([]result, len(step.Ops))
	runOp := func(i int) { results[i] = c.callStore(ctx, e.stores[step.Ops[i].Actor], step.Ops[i]) }
	runOtherOps := func() {
		for i := 1; i < len(step.Ops); i++ {
			runOp(i)
		}
	}

	j := &e.injectors[step.Ops[0].Actor]
	*j = injector{env: e.env, step: step, runOps: runOtherOps}
	defer func() { *j = injector{env: e.env} }()
	timing := "inside that call, " + string(step.InjectAt)
	if step.IsRace() {
		timing = "concurrently"
		err = e.env.Run.RunParallel(len(step.Ops), func(_ context.Context, i int) error { runOp(i); return nil })
	} else {
		runOp(0)
		if j.runOps != nil { // it never reached the injection point
			timing = "then"
			runOtherOps()
		}
	}
	j.flushDelayedCommit(ctx)

	for i, op := range step.Ops {
		line := fmt.Sprintf("%s: %s", c.name, op)
		if i > 0 {
			line = fmt.Sprintf("  %s: %s", timing, op)
		} else if j.wasFaultInjected {
			line += fmt.Sprintf(" (its commit got a network error: %s)", faultDescriptions[step.Fault])
		}
		if results[i].response != model.Skipped || len(step.Ops) > 1 {
			e.trace = append(e.trace, line+" → "+results[i].response)
		}
	}
	return results, err
}
