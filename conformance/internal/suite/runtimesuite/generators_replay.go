package runtimesuite

import (
	"cmp"
	"slices"

	"github.com/agentconform/agentconform/conformance/internal/engine"
	"github.com/agentconform/agentconform/conformance/internal/suite/runtimesuite/testcase"
	"github.com/agentconform/agentconform/conformance/subject"
)

// generateJournal includes everything that a reducer could wrongly take from outside its
// messages: the order of concurrent results, jitter, the time, guards and the config.
func generateJournal(b *builder) {
	b.addTurns(b.drawInt(2, 3), 4)
	b.mixAllFeatures()
	b.agent.ToolConcurrency = engine.Cycle(b.draw, 4, 0, 2)
	b.addModelRetry()
	b.oneIn(3, func() { b.scenario.StopAfterTurns = b.drawInt(2, 4) })
	b.oneIn(4, func() { b.agent.MaxTurns = b.drawInt(2, 4) })
	b.oneIn(2, func() { b.injectAtHandler(b.drawInt(2, 6), b.drawInterruption()) })
}

// generateCrashesWithSnapshots snapshots so often that nearly every resume starts from a snapshot.
func generateCrashesWithSnapshots(b *builder) {
	b.addFewTurns()
	b.mixAllFeatures()
	b.addModelRetry()
	b.agent.SnapshotEvery = engine.Cycle(b.draw, 2, 1, 3)
	b.sweep(testcase.Crash)
}

// generateStoreFaults returns a generator that injects one of faults at every point of a short
// run. No effect may start after a commit that has failed or is in doubt, and during
// an outage Run must eventually return.
func generateStoreFaults(faults ...testcase.Action) func(*builder) {
	return func(b *builder) {
		b.addFewTurns()
		b.oneIn(2, b.mixSequentialFeatures)
		b.addInstance(testcase.Instance{Actions: []testcase.Action{engine.Cycle(b.draw, faults...)}})
	}
}

// generateCrashSweep crashes at every injection point, sometimes of an instance that has itself
// resumed from a crash.
func generateCrashSweep(b *builder) {
	b.addTurns(2, 2)
	if b.draw.Index > 0 { // the first case stays plain
		b.mixAllFeatures()
	}
	b.oneIn(3, func() { b.injectAtHandler(b.drawInt(1, 3), testcase.Crash) })
	b.sweep(testcase.Crash)
}

// generateRepeatedCrashes interrupts one run 2 to 5 times, at random points.
func generateRepeatedCrashes(b *builder) {
	generateMixedRun(b)
	for range b.drawInt(2, 5) {
		b.injectAtRandomPoint(b.drawInterruption())
	}
}

// generateAtMostOnce interrupts two calls of an at-most-once tool, so that one can be in flight
// while the other is not yet dispatched. Some cases invert the declaration on resume: the one in
// force at dispatch must apply.
func generateAtMostOnce(b *builder) {
	b.addTurns(1, 3)
	b.scenario.Turns[0].Calls[0].Name, b.scenario.Turns[0].Calls[1].Name = "other", "other"
	b.agent.Tools[1].AtMostOnce = b.draw.Index%6 != 4
	b.oneIn(3, b.reverseCompletionOrder)
	b.oneIn(3, func() { b.addToolFailures(2) })
	b.sweep(engine.Cycle(b.draw, testcase.Crash, testcase.Crash, testcase.Suspend))
	if b.draw.Index%3 == 1 {
		config := b.cloneConfig()
		config.Agent.Tools[1].AtMostOnce = !b.agent.Tools[1].AtMostOnce
		b.addInstance(testcase.Instance{NewConfig: config})
	}
}

// generateCrashLoops crashes two more times than MaxCrashes allows. Crashing in each instance's
// first handler must fail the run; crashing in its second is progress, and must not.
func generateCrashLoops(b *builder) {
	const defaultMaxCrashes = 10
	b.addTurns(3, 2)
	b.agent.MaxCrashes = engine.Cycle(b.draw, 2, 3, 0, 3, 4)
	b.injectAtHandler(b.drawInt(1, 3), testcase.Crash)
	for range cmp.Or(b.agent.MaxCrashes, defaultMaxCrashes) + 1 {
		b.injectAtHandler(engine.Cycle(b.draw, 1, 2, 1), testcase.Crash)
	}
}

// oversizedBytes is an output size that a store with SmallRecordLimit rejects.
const oversizedBytes = 2 * testcase.RecordLimitBytes

// generateOversizedRecords makes a snapshot, a turn, the final turn or a summary too large to
// store. The runtime must not retry it forever.
func generateOversizedRecords(b *builder) {
	b.addTurns(engine.Cycle(b.draw, 8, 2, 2, 2), 1)
	b.scenario.SmallRecordLimit = true
	switch b.draw.Index % 4 {
	case 0: // Each result fits, but a snapshot of all eight does not.
		b.agent.SnapshotEvery = 1
		for _, call := range b.listCalls() {
			call.PaddingBytes = testcase.SafeOutputBytes
		}
		b.injectAtHandler(16, testcase.Crash)
	case 1:
		b.scenario.Turns[b.drawInt(0, 1)].PaddingBytes = oversizedBytes
	case 2:
		b.scenario.FinalTurn.PaddingBytes = oversizedBytes
	default:
		b.enableCompaction()
		b.scenario.Summarizer.PaddingBytes = oversizedBytes
	}
}

// generateTerminalStates ends a run in each possible way, and then calls Run again with a config
// that has no guards. The run must not continue.
func generateTerminalStates(b *builder) {
	b.addFewTurns()
	b.varyOutputs()
	b.cycleTerminalState()
	isCancelled := b.draw.Index%5 == 4
	if isCancelled {
		b.injectAtHandler(b.drawInt(1, 3), engine.Pick(b.draw, testcase.Cancel, testcase.Abort, testcase.Crash))
	}
	b.addInstance(testcase.Instance{CancelFirst: isCancelled})
	withoutGuards := &testcase.Config{Agent: subject.Spec{Tools: b.agent.Tools}}
	b.addInstance(testcase.Instance{NewConfig: withoutGuards, AlreadyAborted: b.draw.OneIn(3), DowntimeTicks: b.drawDowntime()})
}

// generateConfigChanges resumes a run under a config that differs in one setting. The setting is
// usually added on resume, and sometimes removed.
func generateConfigChanges(b *builder) {
	b.addTurns(4, 2)
	b.oneIn(4, b.addStage)
	b.oneIn(3, func() { b.addToolFailures(2) })
	b.oneIn(3, b.addModelRetry)
	newConfig := b.cloneConfig()
	base, changed := &b.scenario.Config, newConfig
	b.oneIn(3, func() { base, changed = changed, base })
	switch b.draw.Index % 6 {
	case 0:
		changed.Agent.MaxTurns = b.drawInt(1, 4)
	case 1:
		changed.StopAfterTurns = b.drawInt(1, 4)
	case 2:
		changed.Agent.MaxElapsed = b.sumDurations(b.drawInt(1, 4))
	case 3:
		changed.Agent.AfterTurns, changed.Agent.KeepTurns = b.drawInt(2, 3), b.drawInt(0, 1)
	case 4:
		changed.Agent.ToolConcurrency = 3
	default:
		base.Agent.MaxTurns, changed.Agent.MaxTurns = b.drawInt(3, 4), 9
	}
	b.injectAtHandler(b.drawInt(2, 9), b.drawInterruption())
	b.addInstance(testcase.Instance{NewConfig: newConfig})
}

// generateUnfinishedRun leaves a journal to corrupt, usually with no snapshot that could cover it.
func generateUnfinishedRun(b *builder) {
	b.addTurns(2, 1)
	b.agent.SnapshotEvery = engine.Cycle(b.draw, 1000, 1000, 2)
	b.injectAtHandler(4, engine.Cycle(b.draw, testcase.Crash, testcase.Suspend, testcase.Crash))
}

// generateConcurrentRuns starts a second Run, on a skewed clock, during a call that is longer than
// the lease timeout. The owner keeps the run only if it sends heartbeats during that call.
func generateConcurrentRuns(b *builder) {
	b.addTurns(1, 1)
	b.agent.Beat, b.pickCall().ExtraTicks = ticks(8), 100
	b.oneIn(3, b.addModelRetry)
	b.addInstance(testcase.Instance{Actions: []testcase.Action{testcase.ConcurrentRun}, AtHandlerStart: true, ClockSkewHours: engine.Cycle(b.draw, 1, 0, -1)})
}

// generateLeaseTimeouts resumes after a crash without TakeOver. The new instance must wait for one
// lease timeout, whatever its clock's skew.
func generateLeaseTimeouts(b *builder) {
	b.addFewTurns()
	b.agent.Beat = ticks(8)
	b.injectAtHandler(b.drawInt(1, 3), testcase.Crash)
	b.addInstance(testcase.Instance{WaitsForLease: true, ClockSkewHours: engine.Cycle(b.draw, 0, 1, -1)})
}

// generateQueuedRuns starts another run of the conversation during each handler in turn.
func generateQueuedRuns(b *builder) {
	b.addFewTurns()
	b.addInstance(testcase.Instance{Actions: []testcase.Action{testcase.QueueRun}, AtHandlerStart: true})
}

// generateQueueWithoutOwner tests that an interrupted run still blocks later runs of its conversation.
func generateQueueWithoutOwner(b *builder) {
	b.addFewTurns()
	b.injectAtHandler(b.drawInt(1, 3), engine.Cycle(b.draw, testcase.Suspend, testcase.Crash))
	b.addInstance(testcase.Instance{QueueFirst: true})
}

// generateSignalsToWaitingRun suspends or aborts a second Run while it waits for the owner.
func generateSignalsToWaitingRun(b *builder) {
	b.addTurns(1, 1)
	b.ignoreContexts()
	b.injectAtHandler(b.drawInt(1, 3), engine.Cycle(b.draw, testcase.SuspendConcurrentRun, testcase.AbortConcurrentRun))
}

// generateFailureAfterTakeover has a model call fail in an instance that was taken over. That
// instance must neither fail nor release a run that it no longer owns.
func generateFailureAfterTakeover(b *builder) {
	b.scenario.FinalTurn.ExtraTicks, b.scenario.FinalTurn.Failures = 5, b.drawFailures(1)
	takeOver := []testcase.Action{testcase.TakeOver}
	b.sweepWaits(engine.Cycle(b.draw, takeOver, takeOver, []testcase.Action{testcase.TakeOver, testcase.Suspend})...)
}

// generateTakeovers takes over from a live owner in each of its waits. Its later commits must be fenced.
func generateTakeovers(b *builder) {
	b.addTurns(1, 3)
	b.oneIn(2, b.reverseCompletionOrder)
	b.oneIn(2, b.ignoreContexts)
	b.oneIn(3, func() { b.addToolFailures(2) })
	b.oneIn(3, func() { b.agent.Beat = ticks(3) })
	b.sweepWaits(testcase.TakeOver)
}

// generateFaultOnEveryCommit fails the first attempt of every commit. No effect may run twice.
func generateFaultOnEveryCommit(b *builder) {
	b.addTurns(b.drawInt(1, 3), 2)
	b.mixSequentialFeatures()
	fault := engine.Cycle(b.draw, testcase.Busy, testcase.LoseResponse, testcase.MoveHead, testcase.LoseRequest)
	if fault == testcase.MoveHead { // the only fault that can be combined with fan-out
		b.enableFanOut()
	}
	b.addInstance(testcase.Instance{EveryCommitFault: fault})
}

// generateContendedCommit has each commit in turn fail once, with a conflict or with ErrBusy.
func generateContendedCommit(b *builder) {
	b.addFewTurns()
	b.addInstance(testcase.Instance{Actions: []testcase.Action{engine.Cycle(b.draw, testcase.MoveHead, testcase.Busy)}})
}

// generateManyTurns has results large enough to dominate the stored size of a long run.
func generateManyTurns(b *builder) {
	b.addTurns(40, 1)
	for _, call := range b.listCalls() {
		call.PaddingBytes = 600
	}
}

// generateManyRuns has a long history. The executor pads the prior runs like the final turn.
func generateManyRuns(b *builder) {
	b.scenario.FinalTurn.PaddingBytes = 3000
	b.scenario.PriorRuns = slices.Repeat([]testcase.PriorRun{testcase.PriorDone}, 12)
}
