package dbosagent

import (
	"context"
	"errors"
	"fmt"

	"github.com/dbos-inc/dbos-transact-golang/dbos"

	"github.com/agentconform/agentconform/conformance/subject"
)

func formatWorkflowID(conversation, key string) string {
	return fmt.Sprintf("%q/%q", conversation, key)
}

// Run aborts with CancelWorkflow, and suspends with Shutdown.
func (i *instance) Run(ctx context.Context, r subject.Request) (subject.Outcome, error) {
	id, input := formatWorkflowID(r.Conversation, r.Key), workflowInput{i.env.Agent.Instructions, r.Input}
	if isClosed(r.Abort) {
		// Only a workflow that exists can be cancelled. No worker polls this queue, so it never starts.
		if _, err := dbos.Enqueue[string](i.db.Context, "aborted", workflowName, input, dbos.WithEnqueueWorkflowID(id)); err != nil {
			return subject.Outcome{}, err
		}
		return i.cancelWorkflow(id)
	}
	if err := ctx.Err(); err != nil {
		return subject.Outcome{}, err
	}
	i.stopForwarders.Store(id, func() {
		if isClosed(r.Abort) {
			_, _ = i.cancelWorkflow(id) // Run repeats the call and returns its error
		} else if ctx.Err() != nil {
			i.shutDown()
		}
	})
	if err := i.launch(); err != nil {
		return subject.Outcome{}, err
	}
	handle, err := dbos.RunWorkflow(i.db.Context, i.runWorkflow, input, dbos.WithWorkflowID(id))
	if err != nil {
		return i.loadOutcome(id, err)
	}
	ended := make(chan error, 1)
	go func() {
		_, err := handle.GetResult()
		ended <- err
	}()
	select {
	case err := <-ended:
		if ctx.Err() == nil {
			return i.loadOutcome(id, err)
		}
	case <-r.Abort:
	case <-ctx.Done():
	}
	if isClosed(r.Abort) {
		return i.cancelWorkflow(id)
	}
	i.shutDown()
	return subject.Outcome{}, ctx.Err()
}

func isClosed(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}

func (i *instance) cancelWorkflow(id string) (subject.Outcome, error) {
	if err := dbos.CancelWorkflow(i.db.Context, id); err != nil {
		return subject.Outcome{}, err
	}
	return i.loadOutcome(id, nil)
}

// Cancel reports whether the run is cancelled, rather than in another terminal state.
func (i *instance) Cancel(_ context.Context, conversation, key string) (cancelled bool, err error) {
	outcome, err := i.cancelWorkflow(formatWorkflowID(conversation, key))
	if outcome.Status.Ended() {
		return outcome.Status == subject.Cancelled, nil
	}
	return false, err
}

// loadOutcome converts the workflow's stored status. cause is the error that ended the
// caller's wait; it is returned only if no terminal state can be read.
func (i *instance) loadOutcome(id string, cause error) (subject.Outcome, error) {
	outcome := subject.Outcome{RunID: id}
	handle, err := dbos.RetrieveWorkflow[string](i.db.Context, id)
	if err != nil {
		return outcome, errors.Join(cause, err)
	}
	stored, err := handle.GetStatus()
	if err != nil {
		return outcome, errors.Join(cause, err)
	}
	switch stored.Status {
	case dbos.WorkflowStatusSuccess:
		outcome.Status = subject.Done
		outcome.Output, err = handle.GetResult()
	case dbos.WorkflowStatusCancelled:
		outcome.Status = subject.Cancelled
	case dbos.WorkflowStatusError:
		outcome.Status, outcome.Reason, err = subject.Failed, "model_error", stored.Error
	case dbos.WorkflowStatusMaxRecoveryAttemptsExceeded:
		outcome.Status, outcome.Reason, err = subject.Failed, "crash_loop", dbos.ErrDeadLetterQueue
	default:
		err = errors.Join(fmt.Errorf("the workflow is %s", stored.Status), cause)
	}
	return outcome, err
}
