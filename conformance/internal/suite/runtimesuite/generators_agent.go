package runtimesuite

import (
	"slices"

	"github.com/agentconform/agentconform/conformance/internal/engine"
	"github.com/agentconform/agentconform/conformance/internal/suite/runtimesuite/testcase"
	"github.com/agentconform/agentconform/conformance/subject"
)

// generatePlainRun tests the basic loop, with 0 to 4 turns of tool calls and no faults.
func generatePlainRun(b *builder) {
	b.addTurns(engine.Cycle(b.draw, 2, 3, 4, 0, 1), 4)
	b.varyOutputs()
	b.oneIn(4, b.addStage)
}

// generateLongRun has over 10 calls in a turn and over 100 turns, to expose an undeclared limit
// and numbers that are sorted or concatenated as text.
func generateLongRun(b *builder) {
	b.addTurns(2, 24)
	b.addTurns(108, 1)
}

// generateMixedRun tests how features interact in a run with no injected action.
func generateMixedRun(b *builder) {
	b.addTurns(b.drawInt(2, 4), 3)
	b.mixAllFeatures()
	b.oneIn(2, b.addPriorRuns)
}

// generateInterruptedRun tests the prompt of a run that is resumed or cancelled at a random point.
func generateInterruptedRun(b *builder) {
	generateMixedRun(b)
	b.injectAtRandomPoint(engine.Cycle(b.draw, testcase.Crash, testcase.Abort, testcase.Suspend, testcase.Cancel))
}

// generateGuards sets each subset of the three guards to trigger exactly at, or just after, the
// same turn. That exposes off-by-one errors and the order in which they are checked.
func generateGuards(b *builder) {
	b.addTurns(b.drawInt(1, 4), 2)
	b.oneIn(3, b.addStage)
	turnCount, guardBits := b.drawInt(1, len(b.scenario.Turns)+1), b.draw.Index%7+1
	drawOffset := func() int { return engine.Pick(b.draw, 0, 0, 0, 1) }
	if guardBits&1 != 0 {
		b.agent.MaxTurns = turnCount + drawOffset()
	}
	if guardBits&2 != 0 {
		b.agent.MaxElapsed = b.sumDurations(turnCount) + ticks(drawOffset())
	}
	if guardBits&4 != 0 {
		b.scenario.StopAfterTurns = turnCount + drawOffset()
	}
	b.oneIn(3, b.enableCompaction)
}

// generateGuardsAfterCompaction sets a turn limit that is reached only if compacted turns count.
func generateGuardsAfterCompaction(b *builder) {
	b.addTurns(5, 1)
	b.enableCompaction()
	limit := engine.Cycle(b.draw, &b.agent.MaxTurns, &b.scenario.StopAfterTurns)
	*limit = b.drawInt(3, 5)
}

// generateGuardsAcrossRestart tests that the turn count and the start time survive a restart.
func generateGuardsAcrossRestart(b *builder) {
	generateGuards(b)
	b.injectAtHandler(b.drawInt(1, 5), b.drawInterruption())
	b.addInstance(testcase.Instance{DowntimeTicks: b.drawDowntime()})
}

// generateDeadlines tests what does and does not reset a progress deadline of 12.5 ticks.
func generateDeadlines(b *builder) {
	b.addTurns(b.drawInt(1, 3), 3)
	b.agent.Deadline = timeLimit(12)
	b.oneIn(2, b.enableCompaction)
	b.oneIn(3, b.enableFanOut)
	b.oneIn(3, func() { b.agent.Beat = ticks(7) })
	switch b.draw.Index % 5 {
	case 0, 1: // One handler exceeds the deadline, slightly or by far.
		slow := engine.Pick(b.draw, b.scenario.Behaviors()...)
		slow.ExtraTicks, slow.IgnoresContext = engine.Pick(b.draw, 12, 500), b.draw.OneIn(2)
	case 2: // Failed attempts are not progress.
		b.agent.Retry = subject.Retry{MaxAttempts: 9, Base: ticks(3), Cap: ticks(3), Factor: 1}
		b.workTool.Retry = b.agent.Retry
		engine.Pick(b.draw, &b.pickCall().Behavior, &b.scenario.FinalTurn.Behavior).Failures = b.drawFailures(8)
	case 3: // Every handler finishes just in time, and the whole run takes far longer.
		for _, behavior := range b.scenario.Behaviors() {
			behavior.ExtraTicks = 11
		}
	default: // A resume restarts the deadline, which must then still be enforced.
		b.injectAtHandler(b.drawInt(1, 4), b.drawInterruption())
		b.addInstance(testcase.Instance{DowntimeTicks: hourTicks})
		b.oneIn(2, func() { b.scenario.FinalTurn.ExtraTicks = 500 })
	}
}

// generateModelFailures makes every model call use nearly all its attempts, which succeeds only if
// the count is reset for each turn. In half the cases one call uses them all.
func generateModelFailures(b *builder) {
	b.addTurns(b.drawInt(1, 3), 1)
	maxAttempts := engine.Cycle(b.draw, 3, 0, 2, 5, 1) // 0 means no policy
	if maxAttempts > 0 {
		b.agent.Retry = b.drawRetry(maxAttempts)
	}
	for _, turn := range b.listTurns() {
		turn.Failures = b.drawFailures(max(0, maxAttempts-b.drawInt(1, 2)))
	}
	b.oneIn(2, func() { b.pickTurn().Failures = b.drawFailures(max(1, maxAttempts)) })
}

// generateCrashesInBackoff interrupts each backoff of a failing model call. The attempt count and
// the time of the next attempt must survive.
func generateCrashesInBackoff(b *builder) {
	b.agent.Retry = subject.Retry{MaxAttempts: 3, Base: ticks(20), Cap: ticks(100), Factor: 3}
	b.scenario.FinalTurn.Failures = b.drawFailures(engine.Cycle(b.draw, 4, 2))
	b.sweepWaits(engine.Cycle(b.draw, testcase.Crash, testcase.Crash, testcase.Crash, testcase.Crash, testcase.Suspend, testcase.Suspend))
	if b.draw.Target.Runtime.Has(testcase.VirtualTime) {
		b.addInstance(testcase.Instance{DowntimeTicks: engine.Cycle(b.draw, 0, hourTicks, 5)})
	}
}

// generateToolFailures mixes tool errors, invalid calls, timeouts and results too large to store.
// None of them may end the run.
func generateToolFailures(b *builder) {
	b.addTurns(b.drawInt(1, 2), 3)
	b.addToolFailures(engine.Cycle(b.draw, 3, 1, 2, 4))
	b.oneIn(2, b.invalidateCall)
	b.oneIn(3, b.enableFanOut)
	b.oneIn(5, func() { b.agent.Tools[1].Timeout = timeLimit(4) })
	b.oneIn(6, func() { b.scenario.SmallRecordLimit, b.pickCall().PaddingBytes = true, oversizedBytes })
}

// generateEveryToolFailure has one call for each kind of failure except a panic, so that no seed
// misses one. The first call names a declared tool in the wrong case.
func generateEveryToolFailure(b *builder) {
	calls := []testcase.Call{{Name: "Work", Args: `{"n":1}`}}
	for _, args := range invalidArgs {
		calls = append(calls, testcase.Call{Name: "work", Args: args})
	}
	for _, failure := range []testcase.Failure{testcase.PlainError, testcase.CanceledError, testcase.DeadlineError, testcase.TaggedError} {
		calls = append(calls, testcase.Call{Failures: []testcase.Failure{failure}, ID: string(failure), Name: "work", Args: `{"n":1}`})
	}
	b.scenario.Turns = []testcase.Turn{{Calls: calls}}
	b.workTool.Timeout = engine.Cycle(b.draw, 0, timeLimit(20)) // a tool's own DeadlineExceeded is not this timeout
}

// generateCrashesAroundFailures tests that a resume does not report a stored failure again.
func generateCrashesAroundFailures(b *builder) {
	b.addTurns(1, 3)
	b.addToolFailures(engine.Cycle(b.draw, 2, 1))
	b.oneIn(2, b.invalidateCall)
	b.sweep(testcase.Crash)
}

// generateToolPanics has a tool panic, with and without fan-out, which may use other goroutines.
func generateToolPanics(b *builder) {
	b.addTurns(2, 2)
	b.addToolFailures(engine.Cycle(b.draw, 1, 2))
	b.pickCall().Failures = []testcase.Failure{testcase.Panic}
	b.agent.ToolConcurrency = engine.Cycle(b.draw, 0, 2)
}

// generateToolTimeouts sets a timeout near a call's duration, so that it expires in the first
// attempt, in a backoff, in a retry, or not at all.
func generateToolTimeouts(b *builder) {
	b.addTurns(b.drawInt(1, 2), 3)
	b.workTool.Timeout = timeLimit(b.drawInt(3, 14))
	b.oneIn(2, func() { b.addToolFailures(b.drawInt(2, 4)) })
	b.oneIn(2, b.ignoreContexts)
	b.oneIn(3, b.enableFanOut)
}

// generateDowntimeInTimeout interrupts a call that takes about 38 ticks. A timeout of 80 must not
// expire during an hour of downtime, and one of 27 must expire although the run was resumed.
func generateDowntimeInTimeout(b *builder) {
	b.addTurns(1, 1)
	call := b.pickCall()
	call.Name, call.ExtraTicks, call.Failures = "work", 9, b.drawFailures(2)
	b.workTool.Retry = subject.Retry{MaxAttempts: 3, Base: ticks(4), Cap: ticks(4), Factor: 1}
	b.workTool.Timeout = timeLimit(engine.Cycle(b.draw, 80, 27))
	b.sweepWaits(b.drawInterruption())
	b.addInstance(testcase.Instance{DowntimeTicks: engine.Cycle(b.draw, hourTicks, hourTicks, 0, 0)})
}

// generateFanOut has calls finish in a random order, under limits below and above their number.
func generateFanOut(b *builder) {
	b.addTurns(b.drawInt(1, 2), 6)
	b.agent.ToolConcurrency = engine.Cycle(b.draw, 2, 3, 8, 0, 1)
	b.oneIn(3, func() { b.addToolFailures(b.drawInt(1, 3)) })
}

// generateDuplicateCalls adds a copy of a call to its turn. Only an exact copy with an ID may be
// deduplicated; in every other case both calls must run.
func generateDuplicateCalls(b *builder) {
	b.addTurns(2, 2)
	turn := &b.scenario.Turns[b.drawInt(0, 1)]
	original, duplicate := &turn.Calls[0], turn.Calls[0]
	switch b.draw.Index % 6 {
	case 0:
		original.ID, duplicate.ID = "", ""
	case 1: // the exact copy
		b.oneIn(2, b.enableFanOut)
	case 2:
		duplicate.ID = "z"
	case 3:
		duplicate.Args = `{"n":9}`
	case 4:
		original.Name, duplicate.Name = "work", "other"
	default:
		original.ID, duplicate.ID, duplicate.Args = "", "", `{"n":9}`
		b.enableFanOut()
	}
	turn.Calls = slices.Insert(turn.Calls, b.drawInt(1, len(turn.Calls)), duplicate)
	b.oneIn(4, func() { b.injectAtRandomPoint(testcase.Crash) })
}

// generateCrashesInFanOut tests that a result is stored while earlier calls are still running.
func generateCrashesInFanOut(b *builder) {
	b.addTurns(1, 4)
	b.reverseCompletionOrder()
	b.sweep(testcase.Crash)
}

// generateCompactions runs long enough to compact repeatedly. Its settings include some that would
// summarize fewer than two turns, and its summaries sometimes fail.
func generateCompactions(b *builder) {
	b.addTurns(b.drawInt(5, 7), 2)
	b.varyOutputs()
	b.agent.AfterTurns = engine.Cycle(b.draw, 4, 3, 2, 3, 1, 5, 2)
	b.agent.KeepTurns = engine.Cycle(b.draw, 1, 1, 0, 2, 0, 2, 3)
	b.oneIn(3, func() { b.scenario.Summarizer.Failures = b.drawFailures(b.drawInt(1, 2)) })
	b.oneIn(3, func() { b.addToolFailures(1) })
	b.oneIn(4, b.addPriorRuns)
}

// generateCrashesInCompaction tests that a crash around a summary loses no turn.
func generateCrashesInCompaction(b *builder) {
	b.addTurns(3, 1)
	b.agent.AfterTurns, b.agent.KeepTurns = engine.Cycle(b.draw, 3, 2), engine.Cycle(b.draw, 1, 0)
	b.sweep(testcase.Crash)
}

// generateStreamingRun tests the order of events and chunks under a mix of features.
func generateStreamingRun(b *builder) {
	generateMixedRun(b)
	b.enableStreaming()
}

// generateCrashesInStreams tests that a resume does not repeat the events of an earlier instance.
func generateCrashesInStreams(b *builder) {
	b.addFewTurns()
	b.oneIn(2, b.reverseCompletionOrder)
	b.enableStreaming()
	b.sweep(testcase.Crash)
}

// generateListenerPanics has OnEvent, OnChunk and OnToolError all called, and all panic.
func generateListenerPanics(b *builder) {
	b.addTurns(2, 2)
	b.addToolFailures(1)
	b.enableStreaming()
	b.scenario.ListenersPanic, b.agent.ToolConcurrency = true, engine.Cycle(b.draw, 0, 2)
}
