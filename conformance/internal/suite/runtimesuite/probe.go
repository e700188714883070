package runtimesuite

import (
	"context"
	"fmt"

	"pgregory.net/rapid"

	"github.com/agentconform/agentconform/conformance/internal/engine"
	"github.com/agentconform/agentconform/conformance/internal/harness"
	"github.com/agentconform/agentconform/conformance/internal/suite/runtimesuite/childprocess"
	"github.com/agentconform/agentconform/conformance/internal/suite/runtimesuite/testcase"
)

// probeGenerators together use every kind of handler, timer and signal.
var probeGenerators = []func(*builder){
	generateStreamingRun, generateModelFailures, generateToolFailures, generateToolTimeouts, generateFanOut, generateCompactions,
	generateDeadlines, generateGuardsAcrossRestart, generateActionAtHandler(testcase.Crash), generateActionAtHandler(testcase.Abort),
	generateActionAtHandler(testcase.Cancel), generateActionAtHandler(testcase.Suspend), generateActionAtHandler(testcase.ConcurrentRun),
}

// generateActionAtHandler returns a generator that performs action as the second handler starts.
func generateActionAtHandler(action testcase.Action) func(*builder) {
	return func(b *builder) {
		b.addTurns(1, 2)
		b.addPriorRuns()
		b.injectAtHandler(2, action)
	}
}

// ProbeSharedState returns an error if the runtime shares a channel, timer or WaitGroup between
// synctest bubbles. That is a fatal error in Go, so it runs a few scenarios in a child process.
func ProbeSharedState(ctx context.Context, h *harness.Harness, target *Target) error {
	if !target.Runtime.Has(testcase.VirtualTime) {
		return nil
	}
	var scenarios []testcase.Scenario
	for _, generate := range probeGenerators {
		scenarios = append(scenarios, rapid.Custom(func(t *rapid.T) testcase.Scenario {
			return buildScenario(engine.Draw[*Target]{Rapid: t, Target: target}, generate)
		}).Example(1))
	}
	var fatalError string
	_ = h.RunCase(ctx, harness.CaseOptions{}, func(ctx context.Context, run *harness.CaseRun) error { // the checks report any other problem
		ctx, cancel := context.WithTimeout(ctx, run.CallTimeout())
		defer cancel()
		fatalError = childprocess.FindBubbleError(ctx, run, target.Runtime.ChildEnv, scenarios)
		return nil
	})
	if fatalError == "" {
		return nil
	}
	return fmt.Errorf("the runtime shares a channel, timer, WaitGroup or goroutine between boots, such as one in a package-level variable, "+
		"which virtual time does not allow (%s): create it in Boot, or set Standalone", h.Sanitize(fatalError))
}
