// Package graph checks a LangGraph checkpointer through the framework's own runtime. It generates
// graphs, runs them on the store, and compares the results and the stored state with a simulation.
package graph

import (
	"github.com/agentconform/agentconform/conformance/internal/rules"
	fs "github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite"
	"github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite/testcase"
	"github.com/agentconform/agentconform/conformance/report"
)

// Check returns the check of the rule langgraph/graph.
func Check() fs.Check {
	s := fs.Suite[op]{Name: rules.LangGraph, NewModel: newModel}
	programs := func(kind string, cases int, addSteps func(generator)) fs.Property {
		return s.Programs(kind, cases, func(d fs.Draw) testcase.Program[op] {
			g := generator{fs.NewBuilder[op](d)}
			g.Program.Processes = false // importing the runtime takes each process about a second
			addSteps(g)
			return g.Program
		})
	}
	return fs.NewCheck(report.Rule{
		ID: rules.LangGraphGraph,
		Statement: "Real graphs run, pause, resume and fork on the store: the stored state equals what the run computed, " +
			"a completed task does not run again, and a fork changes no other branch.",
		Cause: "Pending writes that are lost, reordered or not replaced; namespaces that share data; or channel values kept by a version " +
			"number that two branches both use.",
	},
		programs("interrupts", 4, addInterrupts),
		programs("failures", 3, addFailures),
		programs("subgraphs", 3, addSubgraphs),
		programs("forks", 3, addForks),
		programs("delta-channels", 4, addDeltaRuns),
		programs("delta-forks", 2, addDeltaForks),
		programs("parallel-delta", 2, addParallelDelta),
		programs("racing-threads", 1, addRacingThreads),
		programs("random", 4, addAnything))
}
