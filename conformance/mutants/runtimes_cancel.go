package mutants

import (
	"context"
	"slices"

	"github.com/agentconform/agentconform/conformance/internal/rules"
	"github.com/agentconform/agentconform/conformance/mutants/internal/testruntime"
	"github.com/agentconform/agentconform/conformance/subject"
)

// cancels returns the mutants with a bug in cancellation or suspension.
func listCancelMutants() []Mutant {
	return []Mutant{
		newBugMutant(rules.CancelAbort, "abort-not-stored", "reports an aborted run as cancelled, and leaves it resumable", testruntime.AbortNotStored),
		newBugMutant(rules.CancelAbort, "cancel-on-run-context", "stores the cancel on Run's context, which may have ended", testruntime.CancelOnRunContext),
		newBugMutant(rules.CancelAbort, "cancel-error-ignored", "reports cancelled though the cancel could not be stored", testruntime.CancelErrorIgnored),
		newRuntimeMutant(rules.CancelAbort, "cancel-is-an-error", "returns an error with a cancelled run", withOutcome(returnErrorIfCancelled)),
		newRuntimeMutant(rules.CancelAbort, "cancel-drops-turns", "drops the conversation of a cancelled run", withOutcome(dropTurnsIfCancelled)),

		newBugMutant(rules.CancelBeforeStart, "first-step-ignores-abort", "checks the abort signal only after its first step", testruntime.FirstStepIgnoresAbort),
		newBugMutant(rules.CancelBeforeStart, "resume-ignores-abort", "restarts in-flight handlers before it checks the abort signal", testruntime.ResumeIgnoresAbort),

		newBugMutant(rules.CancelNoDispatch, "batch-outlives-abort", "checks the abort signal only after all of a turn's calls have run", testruntime.BatchOutlivesAbort),
		newBugMutant(rules.CancelNoDispatch, "retry-outlives-abort", "ignores an abort during a retry delay, and then retries", testruntime.RetryOutlivesAbort),

		newBugMutant(rules.CancelLateResults, "waits-for-handlers", "waits for the handlers in flight before it returns", testruntime.WaitsForHandlers),
		newBugMutant(rules.CancelLateResults, "late-chunks", "delivers chunks after a cancel", testruntime.LateChunks),
		newBugMutant(rules.CancelLateResults, "late-result-saved", "stores a result that comes after a cancel", testruntime.LateResultSaved),
		newBugMutant(rules.CancelLateResults, "late-result-announced", "sends ToolSettled for a result that comes after a cancel", testruntime.LateResultNotified),
		newRuntimeMutant(rules.CancelLateResults, "tool-context-never-ends", "gives tools a context that never ends", withEnv(detachToolContexts)),

		newBugMutant(rules.CancelFinal, "done-overrides-cancel", "reports done when the final turn's commit loses to a cancel", testruntime.DoneOverridesCancel),
		newBugMutant(rules.CancelFinal, "stop-hides-cancel", "keeps a late result if StopWhen cancels the run too", testruntime.StopHidesCancel),
		newRuntimeMutant(rules.CancelFinal, "cancelled-runs-again", "restarts a run that was cancelled", withRun(restartEndedRun(subject.Cancelled))),
		newRuntimeMutant(rules.CancelFinal, "cancel-always-wins", "reports that Cancel won although the run had already ended", withInstance(reportCancelAsWon)),

		newBugMutant(rules.CancelRemote, "beat-ignores-cancel", "detects a cancel request only at its next step, not at a heartbeat", testruntime.HeartbeatIgnoresCancel),
		newBugMutant(rules.CancelRemote, "boot-ignores-cancel", "restarts a model call before it notices a cancel request", testruntime.BootIgnoresCancel),
		newRuntimeMutant(rules.CancelRemote, "cancel-stays-local", "acknowledges a cancel without writing it to the store", withInstance(skipCancelRequest)),

		newRuntimeMutant(rules.CancelSuspend, "suspension-cancels", "treats the end of Run's context as a cancel", withRun(cancelWhenSuspended)),
		newBugMutant(rules.CancelSuspend, "suspension-keeps-lease", "returns from a suspension without releasing the lease", testruntime.SuspensionKeepsLease),
		newBugMutant(rules.CancelSuspend, "suspension-uses-attempt", "counts a model call that a suspension stopped as a failure", testruntime.SuspensionUsesAttempt),
		newBugMutant(rules.CancelSuspend, "suspension-beats-abort", "suspends a run whose abort signal has fired too", testruntime.SuspensionOverridesAbort),
	}
}

func returnErrorIfCancelled(outcome *subject.Outcome, err error) error {
	if outcome.Status == subject.Cancelled {
		return context.Canceled
	}
	return err
}

func dropTurnsIfCancelled(outcome *subject.Outcome, err error) error {
	if outcome.Status == subject.Cancelled {
		outcome.Kept = slices.DeleteFunc(outcome.Kept, func(m subject.Message) bool { return m.Role == subject.Assistant || m.Role == subject.Tool })
	}
	return err
}

func detachToolContexts(env *subject.Env) {
	tool := env.Tool
	env.Tool = func(ctx context.Context, call subject.Call, key string) (string, error) {
		return tool(context.WithoutCancel(ctx), call, key)
	}
}

func reportCancelAsWon(w *wrappedInstance) {
	w.cancel = func(ctx context.Context, conversation, key string) (bool, error) {
		_, err := w.Runtime.Cancel(ctx, conversation, key)
		return err == nil, err
	}
}

func skipCancelRequest(w *wrappedInstance) {
	w.cancel = func(context.Context, string, string) (bool, error) { return true, nil }
}

// cancelWhenSuspended runs a suspended run again with its abort signal fired, which cancels it.
func cancelWhenSuspended(ctx context.Context, inner *testruntime.Runtime, request subject.Request) (subject.Outcome, error) {
	outcome, err := inner.Run(ctx, request)
	if outcome.Status == "" && ctx.Err() != nil {
		request.Abort = ctx.Done()
		return inner.Run(ctx, request)
	}
	return outcome, err
}
