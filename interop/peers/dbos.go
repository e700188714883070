package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/dbos-inc/dbos-transact-golang/dbos"

	"github.com/agentconform/agentconform/interop/peers/internal/dbosdb"
)

// dbosRunner runs the script as a workflow, started directly and not through a queue.
type dbosRunner struct {
	*dbosdb.Instance
	script script
	// getContextErr returns an error once the benchmark is interrupted.
	getContextErr func() error
}

func openDBOS(ctx context.Context, loc location, s script) (_ runner, err error) {
	r := &dbosRunner{script: s, getContextErr: ctx.Err}
	if loc.file != "" {
		r.Instance, err = dbosdb.OpenSQLite(ctx, loc.file)
	} else {
		r.Instance, err = dbosdb.OpenPostgres(ctx, loc.url, loc.schema)
	}
	if err != nil {
		return nil, err
	}
	dbos.RegisterWorkflow(r.Context, r.runWorkflow)
	if err := dbos.Launch(r.Context); err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

// stepNames saves DBOS from finding each step function's name by reflection.
var stepNames = [2]dbos.StepOption{dbos.WithStepName("model"), dbos.WithStepName("tool")}

func (r *dbosRunner) runWorkflow(ctx dbos.Context, _ string) (string, error) {
	for i, text := range r.script.steps {
		if err := r.getContextErr(); err != nil {
			return "", err
		}
		if _, err := dbos.RunAsStep(ctx, func(context.Context) (string, error) { return text, nil }, stepNames[i%2]); err != nil {
			return "", err
		}
	}
	return r.script.finalOutput, nil
}

func (r *dbosRunner) executeRun(_ context.Context, id string) error {
	handle, err := dbos.RunWorkflow(r.Context, r.runWorkflow, "go", dbos.WithWorkflowID(id))
	if err != nil {
		return err
	}
	_, err = handle.GetResult()
	return err
}

func (r *dbosRunner) verifyRun(_ context.Context, id string) error {
	runs, err := dbos.ListWorkflows(r.Context, dbos.WithFilterWorkflowIDs(id))
	if err != nil {
		return err
	}
	if len(runs) != 1 || runs[0].Status != dbos.WorkflowStatusSuccess || !containsText(runs[0].Output, r.script.finalOutput) {
		return fmt.Errorf("the final output of run %q is not stored", id)
	}
	steps, err := dbos.GetWorkflowSteps(r.Context, id)
	if err != nil {
		return err
	}
	for i, text := range r.script.steps {
		if i >= len(steps) || !containsText(steps[i].Output, text) {
			return fmt.Errorf("step %d of run %q is not stored", i, id)
		}
	}
	return nil
}

func containsText(output any, text string) bool { return strings.Contains(fmt.Sprint(output), text) }
