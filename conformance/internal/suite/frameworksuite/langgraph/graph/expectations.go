package graph

import (
	"cmp"
	"slices"

	fs "github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite"
	"github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite/script"
	"github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite/value"
)

var (
	runsGraph = fs.Clause{ID: "G1", Source: "the runtime loads its state from the checkpointer",
		Text: "A run on the checkpointer raises no error of its own, and returns the values and interrupts that the graph computes."}
	completesOnce = fs.Clause{ID: "G2", Source: "the runtime restores a completed task from its pending writes",
		Text: "A run completes each task that is due, and no task that completed before an interrupt or a failure."}
	storesState = fs.Clause{ID: "G3", Source: "get_state reads the latest checkpoint and its pending writes",
		Text: "The stored state has the values, tasks and interrupts at which the run stopped, in subgraphs too."}
	storesHistory = fs.Clause{ID: "G4", Source: "get_state_history lists the thread's checkpoints",
		Text: "The history has the values of every stored superstep, the latest first, and no others."}
	isolatesForks = fs.Clause{ID: "G5", Source: "update_state and a run from an earlier checkpoint start a new branch",
		Text: "A fork has its own values, and never changes those of another branch."}
)

// chooseValuesClause returns the clause that best explains wrong values on t.
func chooseValuesClause(t thread, unforked fs.Clause) fs.Clause {
	if t.hasForked {
		return isolatesForks
	}
	return unforked
}

func (g *graph) checkTransition(planned *transition, o fs.Outcome) *fs.Mismatch {
	if mismatch := fs.ExpectSuccess(runsGraph, o); mismatch != nil || planned.run == nil {
		return mismatch
	}
	head := planned.after.head
	mismatch := cmp.Or(
		fs.ExpectEqual(completesOnce, o, value.Path{"completed"}, toList(slices.Sorted(slices.Values(planned.run.completed)))),
		fs.ExpectEqual(runsGraph, o, value.Path{"interrupts"}, toList(head.listInterrupts())))
	if mismatch != nil || head.stageIndex < len(g.stages) { // versions differ in the values that an interrupted run returns
		return mismatch
	}
	return fs.ExpectEqual(chooseValuesClause(planned.after, runsGraph), o, value.Path{"values"}, head.values.describe())
}

func (g *graph) checkState(t thread, o fs.Outcome) *fs.Mismatch {
	if t.stored == nil {
		return fs.ExpectEqual(storesState, o, value.Path{"values"}, value.Dict{})
	}
	return checkPosition(chooseValuesClause(t, storesState), g.stages, t.head, o, nil)
}

// checkPosition compares the state snapshot at path with p, and the snapshots of the interrupted subgraphs
// with theirs. JavaScript has no snapshot of a subgraph that has failed, even after a retry.
func checkPosition(valuesClause fs.Clause, stages []stage, p position, o fs.Outcome, path value.Path) *fs.Mismatch {
	extendPath := func(steps ...any) value.Path { return append(slices.Clip(path), steps...) }
	var next stage
	if p.stageIndex < len(stages) {
		next = stages[p.stageIndex]
	}
	var names []string
	for _, t := range next.listTasks() {
		names = append(names, t.name)
	}
	slices.Sort(names)
	mismatch := cmp.Or(
		fs.ExpectEqual(valuesClause, o, extendPath("values"), p.applyWrites(next).describe()),
		fs.ExpectEqual(storesState, o, extendPath("tasks"), toList(names)),
		// The runtime may also report the answered interrupt of a task that has completed.
		fs.ExpectItems(storesState, script.HasAllItems, toList(p.listInterrupts()), fs.Selection{Outcome: o, Path: extendPath("interrupts")}))
	for _, n := range next {
		if nested := p.tasks[n.name].subgraph; nested != nil && !n.canFail() {
			mismatch = cmp.Or(mismatch, checkPosition(valuesClause, n.subgraph, *nested, o, extendPath("subgraphs", n.name)))
		}
	}
	return mismatch
}

// checkHistory allows repeated values, since versions differ in the copies of a checkpoint that they
// store for an input or a fork.
func checkHistory(t thread, o fs.Outcome) *fs.Mismatch {
	if t.stored == nil {
		return fs.ExpectEqual(storesHistory, o, nil, value.List{})
	}
	describeAll := func(positions []position) (list value.List) {
		for _, p := range positions {
			list = append(list, p.values.describe())
		}
		return list
	}
	clause, required := chooseValuesClause(t, storesHistory), describeAll(t.stored)
	if mismatch := cmp.Or(fs.ExpectEqual(clause, o, value.Path{0}, t.head.values.describe()),
		fs.ExpectItems(clause, script.HasAllItems, required, fs.Selection{Outcome: o})); mismatch != nil {
		return mismatch
	}
	allowed := slices.Concat(required, describeAll(t.passed), value.List{value.Dict{}})
	for i := range value.GetItems(o.Value) {
		if mismatch := fs.ExpectOneOf(clause, o, value.Path{i}, allowed...); mismatch != nil {
			return mismatch
		}
	}
	return nil
}
