package mutants

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"

	"github.com/agentconform/agentconform/conformance/internal/rules"
	"github.com/agentconform/agentconform/conformance/mutants/internal/testruntime"
	"github.com/agentconform/agentconform/conformance/subject"
	"github.com/agentconform/agentconform/driver"
)

// replays returns the mutants with a bug in the journal or in the ownership of a run.
func listReplayMutants() []Mutant {
	return []Mutant{
		newBugMutant(rules.ReplayDeterministic, "map-order", "emits commands in map iteration order", testruntime.MapOrder),
		newBugMutant(rules.ReplayDeterministic, "fold-reads-clock", "reads the clock during replay", testruntime.ReplayReadsClock),
		newBugMutant(rules.ReplayDeterministic, "fold-draws-jitter", "draws the jitter again during replay", testruntime.ReplayDrawsJitter),
		newBugMutant(rules.ReplayDeterministic, "fold-asks-stop-when", "calls StopWhen again during replay", testruntime.ReplayCallsStopWhen),
		newBugMutant(rules.ReplayDeterministic, "results-replay-reordered", "orders parallel results by arrival when live, and by call index during replay", testruntime.ArrivalOrderNotReplayed),

		newBugMutant(rules.ReplaySnapshot, "snapshot-drops-failures", "leaves the count of failures out of a snapshot", testruntime.SnapshotDropsFailures),
		newBugMutant(rules.ReplaySnapshot, "snapshot-drops-provider", "omits the turns' Provider bytes from a snapshot", testruntime.SnapshotDropsProvider),

		newBugMutant(rules.ReplayCommitFirst, "effect-before-commit", "starts a handler while its intent is being committed", testruntime.EffectBeforeCommit),
		newBugMutant(rules.ReplayCommitFirst, "event-before-commit", "sends a transition's events before its commit", testruntime.EventBeforeCommit),
		newRuntimeMutant(rules.ReplayCommitFirst, "unknown-is-committed", "treats a commit with an unknown outcome as applied", withCommitError(ignoreInDoubtErrors)),

		newBugMutant(rules.ReplayResume, "resume-reruns-calls", "runs all of a turn's calls again on a resume, the finished ones too", testruntime.ResumeRerunsCalls),
		newBugMutant(rules.ReplayResume, "key-without-conversation", "builds the idempotency key on the run's key, which other conversations share", testruntime.KeyWithoutConversation),
		newBugMutant(rules.ReplayResume, "key-without-turn", "leaves the turn out of the idempotency key", testruntime.KeyWithoutTurn),
		newBugMutant(rules.ReplayResume, "key-without-index", "leaves the call's index out of the idempotency key", testruntime.KeyWithoutIndex),
		newBugMutant(rules.ReplayResume, "key-per-lease", "puts the fencing token in the idempotency key", testruntime.KeyPerLease),
		newRuntimeMutant(rules.ReplayResume, "run-id-per-call", "generates a new run ID in every call of Run", withOutcome(func(o *subject.Outcome, err error) error { o.RunID = rand.Text(); return err })),

		newRuntimeMutant(rules.ReplayAtMostOnce, "at-most-once-ignored", "runs an at-most-once call again after a crash", withSpec(clearAtMostOnce)),
		newBugMutant(rules.ReplayAtMostOnce, "at-most-once-from-config", "reads the declaration from the new process's config", testruntime.AtMostOnceFromConfig),
		newBugMutant(rules.ReplayAtMostOnce, "at-most-once-suspended", "runs an at-most-once call again after a suspension", testruntime.AtMostOnceOnlyAfterCrash),
		newBugMutant(rules.ReplayAtMostOnce, "unlaunched-interrupted", "interrupts at-most-once calls that were never launched", testruntime.UnlaunchedInterrupted),

		newRuntimeMutant(rules.ReplayCrashLoop, "max-crashes-ignored", "allows ten crashes regardless of MaxCrashes", withSpec(func(a *subject.Spec) { a.MaxCrashes = 0 })),
		newRuntimeMutant(rules.ReplayCrashLoop, "crash-loop-late", "allows two crashes more than MaxCrashes", withSpec(func(a *subject.Spec) { a.MaxCrashes = cmp.Or(a.MaxCrashes, 10) + 2 })),
		newBugMutant(rules.ReplayCrashLoop, "crashes-never-cleared", "keeps the count of crashes after progress", testruntime.CrashesNeverCleared),
		newBugMutant(rules.ReplayCrashLoop, "suspension-is-crash", "counts every resume as a crash", testruntime.SuspensionIsCrash),
		newBugMutant(rules.ReplayCrashLoop, "large-snapshot-blames-step", "fails the step when only its snapshot is too large", testruntime.LargeSnapshotStopsRun),
		newBugMutant(rules.ReplayCrashLoop, "large-turn-resumable", "leaves the run resumable when a turn is too large", testruntime.LargeTurnStopsRun),

		newBugMutant(rules.ReplayEnded, "journal-overrides-record", "takes an ended run's status from its journal", testruntime.JournalOverridesRecord),
		newRuntimeMutant(rules.ReplayEnded, "failed-runs-again", "restarts a run that has failed", withRun(restartEndedRun(subject.Failed))),

		newBugMutant(rules.ReplayConfig, "resume-takes-instructions", "gives a resumed run the new process's instructions", testruntime.ResumeTakesInstructions),
		newBugMutant(rules.ReplayConfig, "resume-keeps-guards", "keeps the first process's guards after a resume", testruntime.ResumeKeepsGuards),
		newBugMutant(rules.ReplayConfig, "fold-uses-config", "replays the journal under the new process's config", testruntime.ReplayUsesConfig),

		newBugMutant(rules.ReplayDivergence, "damage-starts-fresh", "overwrites a corrupt journal and restarts the run", testruntime.CorruptionResetsJournal),
		newBugMutant(rules.ReplayDivergence, "gap-ignored", "treats a gap as the end of the journal", testruntime.GapIgnored),
		newBugMutant(rules.ReplayDivergence, "digest-unchecked", "never compares the digests", testruntime.DigestUnchecked),
		newBugMutant(rules.ReplayDivergence, "damage-blocks-cancel", "replays the journal before it cancels, so corruption prevents a cancel", testruntime.CorruptionBlocksCancel),

		newBugMutant(rules.ReplayOneOwner, "no-beats", "sends no heartbeats, so a slow owner's lease expires", testruntime.NoHeartbeats),
		newBugMutant(rules.ReplayOneOwner, "watcher-trusts-owners-clock", "measures the lease timeout from the last heartbeat on the owner's clock", testruntime.WatcherTrustsOwnersClock),
		newRuntimeMutant(rules.ReplayOneOwner, "always-takes-over", "takes a run over without waiting for the lease timeout", withRun(forceTakeOver(true))),
		newRuntimeMutant(rules.ReplayOneOwner, "never-takes-word", "waits for the lease timeout even when TakeOver is set", withRun(forceTakeOver(false))),
		newRuntimeMutant(rules.ReplayOneOwner, "fenced-takes-back", "reacquires the run after it is fenced", withRun(reacquireWhenFenced)),
		newRuntimeMutant(rules.ReplayOneOwner, "release-unfenced", "releases the run on suspension, even if another instance has taken it over", withRun(requeueWithoutLease)),
		newRuntimeMutant(rules.ReplayOneOwner, "queued-is-dropped", "cancels a run that has to wait behind another", withRun(cancelQueuedRun)),

		newBugMutant(rules.ReplayContention, "busy-not-retried", "returns the first ErrBusy without a retry", testruntime.BusyNotRetried),
		newBugMutant(rules.ReplayContention, "busy-reruns-step", "retries ErrBusy from the stored state, and so repeats the step", testruntime.BusyRerunsStep),
		newRuntimeMutant(rules.ReplayContention, "busy-is-failure", "reports the run as failed when the store returns ErrBusy", withOutcome(reportBusyAsFailed)),
		newRuntimeMutant(rules.ReplayContention, "conflict-is-fatal", "returns an error when a concurrent writer has moved the head", withCommitError(makeConflictFatal)),

		newBugMutant(rules.ReplayGrowth, "entry-holds-state", "stores the whole conversation at every step", testruntime.EntryHoldsState),
		newBugMutant(rules.ReplayGrowth, "history-copied", "copies the earlier history into each run's journal", testruntime.HistoryCopied),
	}
}

// commitErrorMapper is a driver that passes the result of every commit through mapError.
type commitErrorMapper struct {
	driver.Driver
	mapError func(error) error
}

func (m commitErrorMapper) Commit(ctx context.Context, change driver.Change) error {
	return m.mapError(m.Driver.Commit(ctx, change))
}

// withCommitError returns the correct test runtime, with mapError applied to the result of every commit.
func withCommitError(mapError func(error) error) subject.Runtime {
	return withEnv(func(env *subject.Env) { env.Store = commitErrorMapper{env.Store, mapError} })
}

// ignoreInDoubtErrors treats a commit with an unknown outcome as applied.
func ignoreInDoubtErrors(err error) error {
	if driver.Refused(err) {
		return err
	}
	return nil
}

func makeConflictFatal(err error) error {
	if errors.Is(err, driver.ErrConflict) {
		return driver.ErrInvalid
	}
	return err
}

func clearAtMostOnce(agent *subject.Spec) {
	for i := range agent.Tools {
		agent.Tools[i].AtMostOnce = false
	}
}

func reportBusyAsFailed(outcome *subject.Outcome, err error) error {
	if errors.Is(err, driver.ErrBusy) {
		outcome.Status, outcome.Reason = subject.Failed, "busy"
	}
	return err
}

// restartEndedRun starts a new run, under another key, if the requested one has ended with status.
func restartEndedRun(status subject.Status) runWrapper {
	return func(ctx context.Context, inner *testruntime.Runtime, request subject.Request) (subject.Outcome, error) {
		run, err := inner.Store.Find(ctx, request.Conversation, request.Key)
		if err == nil && subject.Status(run.State) == status {
			request.Key += "/again"
		}
		return inner.Run(ctx, request)
	}
}

// forceTakeOver overrides Request.TakeOver with takeOver.
func forceTakeOver(takeOver bool) runWrapper {
	return func(ctx context.Context, inner *testruntime.Runtime, request subject.Request) (subject.Outcome, error) {
		request.TakeOver = takeOver
		return inner.Run(ctx, request)
	}
}

func reacquireWhenFenced(ctx context.Context, inner *testruntime.Runtime, request subject.Request) (subject.Outcome, error) {
	outcome, err := inner.Run(ctx, request)
	if outcome.Status == subject.Fenced {
		return forceTakeOver(true)(ctx, inner, request)
	}
	return outcome, err
}

// requeueWithoutLease requeues a suspended run, even if another instance owns it by now.
func requeueWithoutLease(ctx context.Context, inner *testruntime.Runtime, request subject.Request) (subject.Outcome, error) {
	outcome, err := inner.Run(ctx, request)
	storeCtx := context.WithoutCancel(ctx)
	if run, findErr := inner.Store.Find(storeCtx, request.Conversation, request.Key); ctx.Err() != nil && findErr == nil {
		_, _ = inner.Store.Requeue(storeCtx, run, true) // rejected if the run has no owner
	}
	return outcome, err
}

func cancelQueuedRun(ctx context.Context, inner *testruntime.Runtime, request subject.Request) (subject.Outcome, error) {
	outcome, err := inner.Run(ctx, request)
	if outcome.Status == subject.Queued {
		_, cancelErr := inner.Cancel(ctx, request.Conversation, request.Key)
		err = errors.Join(err, cancelErr)
	}
	return outcome, err
}
