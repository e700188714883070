package graph

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/agentconform/agentconform/conformance/internal/harness"
	fs "github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite"
	"github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite/value"
)

type event = fs.Event[op]

const (
	helpers       value.Helpers  = "langgraph_helpers"
	graphVariable value.Variable = "graph"
)

// importTimeout covers the import of the runtime, which is not the store's work, on a loaded machine.
const importTimeout = 2 * time.Minute

// model is the expected state of the threads of one graph.
type model struct {
	target  *fs.Target
	graph   *graph
	threads map[int]thread
	// abandoned holds the threads on which a racing call raised an error, whose state is unknown.
	abandoned map[int]bool
	// storesWithGraph holds the names of the stores that have graphVariable.
	storesWithGraph map[string]bool
}

func newModel(target *fs.Target, _ bool) fs.Model[op] {
	return &model{target: target, threads: map[int]thread{}, abandoned: map[int]bool{}, storesWithGraph: map[string]bool{}}
}

func (m *model) Clone() fs.Model[op] {
	return &model{m.target, m.graph, maps.Clone(m.threads), maps.Clone(m.abandoned), maps.Clone(m.storesWithGraph)}
}

// methodNames holds each operation's method in Python and in JavaScript.
var methodNames = map[opKind][2]string{
	opRun: {"run", "run"}, opReplay: {"run", "run"}, opUpdate: {"update_state", "updateState"},
	opGetState: {"get_state", "getState"}, opGetHistory: {"get_state_history", "getStateHistory"},
}

func (m *model) Plan(client *fs.Client, o op) (*fs.Call, error) {
	if (o.Kind == opBuild) != (m.graph == nil) || m.abandoned[o.Thread] {
		return nil, nil
	}
	if o.Kind == opBuild {
		return m.planBuild(client, o.Graph)
	}
	names := methodNames[o.Kind]
	call := &fs.Call{
		Receiver: graphVariable, Method: fs.Choose(m.target, names[0], names[1]), AsyncMethod: "a" + names[0], Args: value.List{fmt.Sprint("thread", o.Thread)},
	}
	if o.Kind != opGetState && o.Kind != opGetHistory {
		planned := m.graph.planTransition(m.threads[o.Thread], o)
		if planned == nil {
			return nil, nil
		}
		call.Args, call.Plan = append(call.Args, planned.args...), planned
	}
	if !m.storesWithGraph[client.GetStoreName("")] {
		built, err := client.Call(*m.newBuildCall(m.graph))
		if err != nil {
			return nil, err
		}
		if mismatch := fs.ExpectSuccess(runsGraph, built); mismatch != nil {
			return nil, mismatch
		}
	}
	return call, nil
}

// planBuild returns the call that compiles s, without the features that the installed version lacks.
func (m *model) planBuild(client *fs.Client, s shape) (*fs.Call, error) {
	listed, err := client.Call(fs.Call{Receiver: helpers, Method: fs.Choose(m.target, "list_features", "listFeatures"), ExtraTimeout: importTimeout})
	if err != nil {
		return nil, err
	}
	hasFeature := func(name any) bool { return slices.Contains(value.GetItems(listed.Value), name) }
	if !hasFeature("graph") {
		return nil, harness.Skip(fs.Choose(m.target, "install langgraph 0.6 or later (pip install langgraph)",
			"install @langchain/langgraph 1.2 or later where the module can import it (npm install @langchain/langgraph)"))
	}
	if !hasFeature("delta") {
		s.SnapshotFrequency = 0
	}
	s.ParallelDelta = s.ParallelDelta && hasFeature("write order")
	return m.newBuildCall(&graph{resolveStages(s, "", true), s.SnapshotFrequency}), nil
}

func (m *model) newBuildCall(g *graph) *fs.Call {
	return &fs.Call{
		Receiver: helpers, Method: fs.Choose(m.target, "build_graph", "buildGraph"), Args: value.List{value.Store{}, g.describe()},
		Assign: string(graphVariable), Plan: g,
	}
}

func (m *model) Apply(e event) *fs.Mismatch {
	m.storesWithGraph[e.Client.GetStoreName("")] = true
	switch planned := e.Call.Plan.(type) {
	case *graph:
		m.graph = planned
		return fs.ExpectSuccess(runsGraph, e.Outcome)
	case *transition:
		m.threads[e.Op.Thread] = planned.after
		return m.graph.checkTransition(planned, e.Outcome)
	}
	if e.Op.Kind == opGetState {
		return m.graph.checkState(m.threads[e.Op.Thread], e.Outcome)
	}
	return checkHistory(m.threads[e.Op.Thread], e.Outcome)
}

// ApplyOverlapping checks racers that each have a thread of their own.
func (m *model) ApplyOverlapping(events []event) (mismatch *fs.Mismatch) {
	for _, e := range events {
		if e.Outcome.IsAcknowledged() {
			mismatch = cmp.Or(mismatch, m.Apply(e))
		} else {
			m.abandoned[e.Op.Thread] = true
		}
	}
	return mismatch
}

func (m *model) ListReadBacks() (reads []op) {
	for _, number := range slices.Sorted(maps.Keys(m.threads)) {
		reads = append(reads, op{Kind: opGetState, Thread: number}, op{Kind: opGetHistory, Thread: number})
	}
	return reads
}
