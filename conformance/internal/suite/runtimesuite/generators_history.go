package runtimesuite

import (
	"slices"

	"github.com/agentconform/agentconform/conformance/internal/engine"
	"github.com/agentconform/agentconform/conformance/internal/suite/runtimesuite/testcase"
)

// generateHistories has a prior run of every kind, and each kind is the last in one case.
func generateHistories(b *builder) {
	b.addTurns(1, 1)
	kinds := testcase.PriorRunKinds
	first := b.draw.Index % len(kinds)
	b.scenario.PriorRuns = slices.Concat(kinds[first:], kinds[:first])
}

// generateNextRunAfter returns a generator that ends a run with action at every injection point,
// and checks the next run's prompt. Only the second model call streams in the first case, so that
// one case stops a model call both before and after a chunk.
func generateNextRunAfter(action testcase.Action) func(*builder) {
	return func(b *builder) {
		b.addTurns(1, 3)
		switch b.draw.Index % 4 {
		case 0:
			b.scenario.FinalTurn.Streams = true
		case 1:
			b.scenario.Turns[0].Streams = true
		case 2: // A heartbeat finds a remote cancel while a handler runs.
			b.agent.Beat = ticks(7)
			for _, behavior := range b.scenario.Behaviors() {
				behavior.ExtraTicks = 9
			}
		default:
			b.addTurns(1, 2)
			b.mixAllFeatures()
		}
		b.scenario.HasNextRun = true
		b.sweep(action)
	}
}

// generateNextRunAfterEarlyCancel cancels a run while no instance executes it.
func generateNextRunAfterEarlyCancel(b *builder) {
	b.addTurns(1, 3)
	b.scenario.HasNextRun = true
	if b.draw.Index%3 == 0 {
		b.addInstance(testcase.Instance{AlreadyAborted: true})
		return
	}
	b.addInstance(testcase.Instance{Actions: []testcase.Action{b.drawInterruption()}, InjectionPoint: 1 + b.draw.Index/3})
	b.addInstance(engine.Cycle(b.draw, testcase.Instance{}, testcase.Instance{CancelFirst: true}, testcase.Instance{AlreadyAborted: true}))
}

// generateNextRunAfterFailure ends a run with a model error, a guard or a deadline.
func generateNextRunAfterFailure(b *builder) {
	b.addTurns(2, 3)
	b.varyOutputs()
	b.scenario.HasNextRun = true
	switch b.draw.Index % 7 {
	case 0:
		b.pickTurn().Failures = b.drawFailures(1)
	case 1:
		b.agent.MaxTurns = b.drawInt(1, 2)
	case 2:
		b.scenario.StopAfterTurns = b.drawInt(1, 2)
	case 3:
		b.scenario.Turns[0].Failures, b.scenario.Turns[0].Streams = b.drawFailures(1), b.draw.Index%2 == 1
	case 4:
		b.agent.MaxElapsed = b.sumDurations(1)
	case 5:
		b.agent.Deadline, b.pickCall().ExtraTicks = timeLimit(12), 500
	default:
		b.agent.Deadline, b.pickTurn().ExtraTicks = timeLimit(12), 500
	}
}
