package mutants

import (
	"bytes"
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/agentconform/agentconform/conformance/internal/rules"
	"github.com/agentconform/agentconform/conformance/mutants/internal/testruntime"
	"github.com/agentconform/agentconform/conformance/subject"
)

// agents returns the mutants with a bug in the agent loop.
func listAgentMutants() []Mutant {
	return []Mutant{
		newBugMutant(rules.AgentLoop, "text-is-the-answer", "treats any turn with text as the final output, even if it requests tools", testruntime.TextEndsStage),
		newBugMutant(rules.AgentLoop, "done-keeps-turns", "keeps the conversation in the finished state", testruntime.DoneKeepsTurns),

		newBugMutant(rules.AgentPrompt, "stage-keeps-turns", "starts a stage with the turns of the one before", testruntime.StageKeepsTurns),
		newBugMutant(rules.AgentPrompt, "open-call-unanswered", "omits the result of a call that was incomplete when the run ended", testruntime.IncompleteCallOmitted),
		newBugMutant(rules.AgentPrompt, "history-unpinned", "reads the whole history on a resume, its own input included", testruntime.HistoryUnpinned),
		newBugMutant(rules.AgentPrompt, "history-lost-on-resume", "reads the earlier history only when a run first starts", testruntime.HistoryLostOnResume),
		newBugMutant(rules.AgentPrompt, "results-found-by-id", "pairs calls and results by ID, which need not be unique", testruntime.ResultsFoundByID),
		newRuntimeMutant(rules.AgentPrompt, "provider-as-text", "stores a turn's Provider bytes as UTF-8 text", withEnv(corruptProviderBytes)),

		newRuntimeMutant(rules.AgentGuards, "turn-limit-late", "fails only once the turns exceed MaxTurns", withSpec(func(a *subject.Spec) { incrementIfSet(&a.MaxTurns) })),
		newBugMutant(rules.AgentGuards, "stop-before-limits", "calls StopWhen before it checks MaxTurns and MaxElapsed", testruntime.StopBeforeLimits),
		newBugMutant(rules.AgentGuards, "elapsed-before-turns", "checks MaxElapsed before MaxTurns", testruntime.ElapsedBeforeTurns),
		newBugMutant(rules.AgentGuards, "elapsed-restarts", "counts MaxElapsed from the last resume", testruntime.ElapsedRestarts),
		newBugMutant(rules.AgentGuards, "guards-trip-answer", "applies the guards to the final turn", testruntime.GuardsApplyToOutput),
		newBugMutant(rules.AgentGuards, "stages-unguarded", "starts a later stage without the guards", testruntime.StagesUnguarded),
		newBugMutant(rules.AgentGuards, "turns-counted-in-prompt", "counts only the turns that are still in the prompt", testruntime.TurnsCountedInPrompt),

		newBugMutant(rules.AgentDeadline, "deadline-ignores-calls", "does not count a completed tool call as progress", testruntime.DeadlineIgnoresCalls),
		newBugMutant(rules.AgentDeadline, "deadline-counts-downtime", "does not count a resume as progress", testruntime.DeadlineCountsDowntime),
		newBugMutant(rules.AgentDeadline, "deadline-spares-tools", "enforces Deadline only during model calls", testruntime.DeadlineExcludesTools),
		newBugMutant(rules.AgentDeadline, "failure-is-progress", "counts a failed attempt as progress", testruntime.FailureIsProgress),

		newBugMutant(rules.AgentRetry, "failures-survive-success", "keeps the count of failures after a success", testruntime.FailuresSurviveSuccess),
		newBugMutant(rules.AgentRetry, "resume-clears-failures", "counts attempts from zero after a resume", testruntime.ResumeClearsFailures),
		newBugMutant(rules.AgentRetry, "resume-skips-wait", "retries at once after a resume", testruntime.ResumeSkipsWait),
		newRuntimeMutant(rules.AgentRetry, "cap-ignored", "lets the retry delay exceed Cap", withRetryPolicies(func(p *subject.Retry) { p.Cap = math.MaxInt64 / 4 })),
		newRuntimeMutant(rules.AgentRetry, "attempts-are-retries", "treats MaxAttempts as the number of retries", withRetryPolicies(func(p *subject.Retry) { p.MaxAttempts++ })),
		newRuntimeMutant(rules.AgentRetry, "backoff-one-ahead", "waits Base·Factor^n after failure n",
			withRetryPolicies(func(p *subject.Retry) { p.Base = time.Duration(float64(p.Base) * p.Factor) })),

		newBugMutant(rules.AgentToolErrors, "thrown-fails-run", "fails the run when a tool throws", testruntime.ThrownFailsRun),
		newBugMutant(rules.AgentToolErrors, "args-unchecked", "passes malformed arguments to the tool", testruntime.ArgsUnchecked),
		newBugMutant(rules.AgentToolErrors, "exhausted-keeps-tag", "reports the last attempt's tag in place of retry_exhausted", testruntime.ExhaustedKeepsTag),
		newBugMutant(rules.AgentToolErrors, "large-result-fails-run", "fails the run when a result is too large to store", testruntime.LargeResultFailsRun),
		newBugMutant(rules.AgentToolErrors, "hook-per-attempt", "calls OnToolError for every failed attempt", testruntime.HookPerAttempt),
		newRuntimeMutant(rules.AgentToolErrors, "tags-lost", "flattens a tool's error to text, and so loses its tag", withEnv(flattenToolErrors)),

		newBugMutant(rules.AgentToolBudget, "downtime-charged", "charges downtime to a tool's timeout", testruntime.DowntimeCharged),
		newBugMutant(rules.AgentToolBudget, "timeout-per-attempt", "gives each attempt the whole timeout", testruntime.TimeoutPerAttempt),
		newBugMutant(rules.AgentToolBudget, "timeout-restarts", "gives a call the whole timeout again after a resume", testruntime.TimeoutRestarts),
		newBugMutant(rules.AgentToolBudget, "result-after-timeout", "accepts a result that arrives after its timeout", testruntime.ResultAfterTimeout),

		newRuntimeMutant(rules.AgentFanOut, "one-call-at-a-time", "ignores ToolConcurrency", withSpec(func(a *subject.Spec) { a.ToolConcurrency = 1 })),
		newRuntimeMutant(rules.AgentFanOut, "one-call-too-many", "runs one call more than ToolConcurrency", withSpec(func(a *subject.Spec) { incrementIfSet(&a.ToolConcurrency) })),
		newBugMutant(rules.AgentFanOut, "merged-by-id", "merges calls that share only their ID", testruntime.MergedByID),
		newBugMutant(rules.AgentFanOut, "merged-without-id", "merges equal calls that have no ID", testruntime.MergedWithoutID),
		newBugMutant(rules.AgentFanOut, "never-merged", "runs a repeated call twice", testruntime.NeverMerged),
		newBugMutant(rules.AgentFanOut, "results-in-arrival-order", "puts results in the prompt as they arrived", testruntime.ResultsInArrivalOrder),
		newBugMutant(rules.AgentFanOut, "events-on-arrival", "sends ToolSettled as results arrive", testruntime.EventsOnArrival),
		newBugMutant(rules.AgentFanOut, "results-saved-together", "holds results in memory until it next starts a handler", testruntime.ResultsSavedTogether),

		newRuntimeMutant(rules.AgentCompaction, "compacts-late", "compacts only once the turns exceed AfterTurns", withSpec(func(a *subject.Spec) { incrementIfSet(&a.AfterTurns) })),
		newRuntimeMutant(rules.AgentCompaction, "keeps-one-too-few", "counts the summary among the KeepTurns", withSpec(func(a *subject.Spec) { a.KeepTurns = max(a.KeepTurns-1, 0) })),
		newBugMutant(rules.AgentCompaction, "folds-one-turn", "compacts a single turn", testruntime.CompactsOneTurn),
		newBugMutant(rules.AgentCompaction, "failed-summary-folds", "drops the old turns though summarising failed", testruntime.FailedSummaryCompacts),
		newBugMutant(rules.AgentCompaction, "outcomes-lose-turn", "looks up tool results by turn index, which compaction changes", testruntime.OutcomesLoseTurn),

		newBugMutant(rules.AgentObservers, "resume-repeats-events", "sends the journal's events again on a resume", testruntime.ResumeRepeatsEvents),
		newBugMutant(rules.AgentObservers, "chunks-stored", "stores a turn's chunks with it", testruntime.ChunksStored),
		newBugMutant(rules.AgentObservers, "listener-panic-stops-run", "returns a listener's panic as the run's error", testruntime.ListenerPanicStopsRun),
		newRuntimeMutant(rules.AgentObservers, "failures-as-events", "sends ToolSettled for failed calls too", withEnv(sendEventsForFailures)),
		newRuntimeMutant(rules.AgentObservers, "run-done-only-if-done", "sends no RunDone for a failed or cancelled run", withEnv(dropRunDoneUnlessDone)),
	}
}

// corruptProviderBytes replaces invalid UTF-8 in each prompt's Provider bytes, as storing them in a string column would.
func corruptProviderBytes(env *subject.Env) {
	model := env.Model
	env.Model = func(ctx context.Context, prompt []subject.Message, stream func(string)) (subject.Turn, error) {
		prompt = slices.Clone(prompt)
		for i := range prompt {
			prompt[i].Provider = bytes.ToValidUTF8(prompt[i].Provider, []byte("\ufffd"))
		}
		return model(ctx, prompt, stream)
	}
}

// flattenToolErrors replaces a tool's error with its text, which loses the tag.
func flattenToolErrors(env *subject.Env) {
	tool := env.Tool
	env.Tool = func(ctx context.Context, call subject.Call, key string) (string, error) {
		result, err := tool(ctx, call, key)
		if err != nil {
			err = errors.New(err.Error())
		}
		return result, err
	}
}

// sendEventsForFailures sends ToolSettled after every call of OnToolError.
func sendEventsForFailures(env *subject.Env) {
	hook, notify := env.OnToolError, env.OnEvent
	env.OnToolError = func(call subject.Call, result subject.Result) {
		defer notify(subject.Event{Kind: subject.ToolSettled, Call: call, Result: result})
		hook(call, result)
	}
}

// dropRunDoneUnlessDone suppresses RunDone for a failed or cancelled run.
func dropRunDoneUnlessDone(env *subject.Env) {
	notify := env.OnEvent
	env.OnEvent = func(event subject.Event) {
		if event.Kind != subject.RunDone || event.Status == subject.Done {
			notify(event)
		}
	}
}
