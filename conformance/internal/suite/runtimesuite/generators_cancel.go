package runtimesuite

import (
	"github.com/agentconform/agentconform/conformance/internal/engine"
	"github.com/agentconform/agentconform/conformance/internal/suite/runtimesuite/testcase"
)

// generateSweep returns a generator that injects action at every injection point of a short run.
func generateSweep(action testcase.Action) func(*builder) {
	return func(b *builder) {
		b.addFewMixedTurns()
		b.sweep(action)
	}
}

// generateAbortDuringOutage aborts when nothing can be stored, so Run must not report cancelled.
func generateAbortDuringOutage(b *builder) {
	b.addFewTurns()
	b.addInstance(testcase.Instance{Actions: []testcase.Action{testcase.Outage, testcase.Abort}, AtHandlerStart: true})
}

// generateAbortBeforeStart calls Run for a new run with a signal that has already fired.
func generateAbortBeforeStart(b *builder) {
	b.addFewMixedTurns()
	b.addInstance(testcase.Instance{AlreadyAborted: true})
}

// generateAbortBeforeResume does the same for a run that was interrupted at each injection point.
func generateAbortBeforeResume(b *builder) {
	b.addFewMixedTurns()
	b.sweep(engine.Cycle(b.draw, testcase.Crash, testcase.Suspend))
	b.addInstance(testcase.Instance{AlreadyAborted: true})
}

// generateCancelWithPendingWork cancels while each kind of effect is waiting to be dispatched.
func generateCancelWithPendingWork(b *builder) {
	switch b.draw.Index % 4 {
	case 0: // the next of several sequential calls
		b.addTurns(1, 4)
	case 1: // a retry, which is cancelled during its backoff
		b.addTurns(1, 1)
		b.pickCall().Name = "work"
		b.workTool.Retry, b.pickCall().Failures = b.drawRetry(2), b.drawFailures(1)
		b.addModelRetry()
	case 2: // a summary
		b.addTurns(2, 1)
		b.enableCompaction()
	default: // a call that is queued behind the concurrency limit
		b.addTurns(1, 5)
		b.agent.ToolConcurrency = 2
	}
	b.oneIn(2, b.ignoreContexts)
	action := engine.Pick(b.draw, testcase.Abort, testcase.Abort, testcase.Cancel)
	if b.draw.Index < 4 { // every seed tests each kind with Abort
		action = testcase.Abort
	}
	b.addInstance(testcase.Instance{Actions: []testcase.Action{action}, WhenIdle: b.draw.Index%4 == 1})
}

// generateLateResults stops a run while handlers are in flight. Most ignore their context, and so
// stream and return after Run has returned.
func generateLateResults(b *builder) {
	b.addTurns(1, 3)
	b.enableStreaming()
	b.oneIn(2, b.enableFanOut)
	b.oneIn(2, func() { b.addToolFailures(1) })
	if b.draw.Index%3 != 1 {
		b.ignoreContexts()
	}
	b.sweep(engine.Cycle(b.draw, testcase.Abort, testcase.Abort, testcase.Abort, testcase.Cancel, testcase.Abort, testcase.Suspend))
}

// generateCancelRacingCompletion cancels a very short run at every point, including just before
// and after the commit that ends it.
func generateCancelRacingCompletion(b *builder) {
	b.addTurns(b.draw.Index%2, 1)
	b.cycleTerminalState()
	remote, local, both := []testcase.Action{testcase.Cancel}, []testcase.Action{testcase.Abort}, []testcase.Action{testcase.Cancel, testcase.Abort}
	b.addInstance(testcase.Instance{Actions: engine.Cycle(b.draw, remote, remote, local, remote, both, local, both)})
}

// generateCancelAfterCompletion cancels and then aborts a run that has already ended.
func generateCancelAfterCompletion(b *builder) {
	b.addFewTurns()
	b.cycleTerminalState()
	b.scenario.Instances = []testcase.Instance{{}, {CancelFirst: true}, {AlreadyAborted: true}}
}

// generateRemoteCancelSweep cancels from another instance at every injection point. Odd cases have
// a long call, during which only a heartbeat can detect the cancel.
func generateRemoteCancelSweep(b *builder) {
	b.addFewMixedTurns()
	if b.draw.Index%2 == 1 {
		b.agent.Beat, b.pickCall().ExtraTicks = ticks(9), 25
	}
	b.sweep(testcase.Cancel)
}

// generateCancelWhileDown cancels just before or after the owner stops, so that only the next
// instance can detect the cancel.
func generateCancelWhileDown(b *builder) {
	b.addFewTurns()
	if b.draw.Index%2 == 0 {
		b.sweep(testcase.Cancel, engine.Cycle(b.draw, testcase.Crash, testcase.Crash, testcase.Suspend))
		return
	}
	b.sweep(b.drawInterruption())
	b.addInstance(testcase.Instance{CancelFirst: true})
}

// generateRepeatedSuspensions suspends five times in one handler. The run would fail if a
// suspension counted as a crash or as an attempt.
func generateRepeatedSuspensions(b *builder) {
	b.addFewTurns()
	b.agent.MaxCrashes, b.agent.Retry, b.workTool.Retry = 2, b.drawRetry(2), b.drawRetry(2)
	b.injectAtHandler(b.drawInt(1, 3), testcase.Suspend)
	for range 4 {
		b.injectAtHandler(1, testcase.Suspend)
	}
}

// generateAbortWithSuspend sends both signals together. The run must end as cancelled.
func generateAbortWithSuspend(b *builder) {
	b.addFewTurns()
	b.sweep(testcase.Abort, testcase.Suspend)
}
