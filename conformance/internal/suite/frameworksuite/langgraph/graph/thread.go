package graph

import (
	"fmt"
	"slices"

	"github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite/value"
)

// thread is the expected state of one thread. Its slices are never changed in place.
type thread struct {
	head        position
	changeCount int // of runs and updates
	// stored holds the checkpoints that the history must have, oldest first. passed holds those that it may
	// have, since durability "exit" need not store them.
	stored, passed []position
	hasForked      bool
}

// transition is a call that changes a thread, with its predicted effect.
type transition struct {
	args  value.List // after the thread ID
	after thread
	run   *simulation // nil for an update
}

// graph is a compiled graph, as the model knows it.
type graph struct {
	stages            []stage
	snapshotFrequency int
}

func (g *graph) describe() value.Dict {
	description := value.Dict{"stages": describeStages(g.stages)}
	if g.snapshotFrequency > 0 {
		description["snapshot_frequency"] = g.snapshotFrequency
	}
	return description
}

// planTransition returns the effect of o on t, or nil if no checkpoint allows the fork that o asks for.
func (g *graph) planTransition(t thread, o op) *transition {
	t.changeCount++
	if o.Kind == opRun {
		return g.planRun(t, o)
	}
	candidates := slices.DeleteFunc(slices.Clone(t.stored), func(p position) bool {
		// A runtime may take a replay of the latest checkpoint for a resume.
		isHead := slices.Equal(p.values.log, t.head.values.log)
		return !g.allowsFork(p, o.Kind) || o.Kind == opReplay && isHead
	})
	if len(candidates) == 0 {
		return nil
	}
	source := candidates[len(candidates)-1-o.Checkpoint%len(candidates)]
	at := source.values.log[len(source.values.log)-1]
	t.head, t.hasForked = position{values: source.values, stageIndex: source.stageIndex}, true
	if o.Kind == opReplay {
		return g.simulate(t, o, value.Dict{"at": at})
	}
	update := g.writeExternalValues(&t, "update")
	t.stored = append(slices.Clip(t.stored), t.head)
	args := value.List{at, update}
	if writer := g.stages[source.stageIndex-1][0]; !o.InfersNode || writer.sends > 0 { // a sent task sees no versions
		args = append(args, writer.name)
	}
	return &transition{args: args, after: t}
}

// allowsFork reports whether every version of the runtime gives a fork of that kind at p the same meaning.
func (g *graph) allowsFork(p position, kind opKind) bool {
	if kind == opUpdate { // it writes as one node, which must be all that the next stage waits for
		return p.stageIndex > 0 && len(g.stages[p.stageIndex-1].listTasks()) == 1
	}
	// Versions differ in whether a replay reuses the resume values and subgraph checkpoints of the first run,
	// and in whether one that stops in its first stage becomes the latest checkpoint.
	return p.stageIndex < len(g.stages) &&
		!slices.ContainsFunc(g.stages[p.stageIndex], func(n node) bool { return n.interrupts > 0 || n.fails || n.subgraph != nil })
}

// writeExternalValues applies an input or an update to t's head, and returns it.
func (g *graph) writeExternalValues(t *thread, source string) value.Dict {
	tag := fmt.Sprint(source, t.changeCount)
	written := channels{tag: tag, log: []string{tag}}
	if g.snapshotFrequency > 0 {
		written.delta = written.log
	}
	values := &t.head.values
	values.tag, values.log, values.delta = tag, slices.Concat(values.log, written.log), slices.Concat(values.delta, written.delta)
	return written.describe()
}

func (g *graph) planRun(t thread, o op) *transition {
	options, answer := value.Dict{}, (&simulation{runNumber: t.changeCount}).getAnswer()
	switch {
	case t.stored == nil || t.head.stageIndex == len(g.stages):
		t.head = position{values: t.head.values}
		options["input"] = g.writeExternalValues(&t, "input")
	case t.head.listInterrupts() == nil:
	case g.stages[t.head.stageIndex].hasParallelInterrupts():
		options["resume_each"] = answer
	default:
		options["resume"] = answer
	}
	return g.simulate(t, o, options)
}

// simulate runs t from its head, and completes the options of that call.
func (g *graph) simulate(t thread, o op, options value.Dict) *transition {
	run := &simulation{runNumber: t.changeCount}
	positions := run.runStages(g.stages, t.head)
	t.head = positions[len(positions)-1]
	if options["input"] == nil { // the first position is stored already
		positions = positions[1:]
	}
	durability := durabilityModes[o.Durability]
	if durability == "exit" && len(positions) > 0 {
		t.passed, positions = slices.Concat(t.passed, positions[:len(positions)-1]), positions[len(positions)-1:]
	}
	t.stored = slices.Concat(t.stored, positions)
	options["run"], options["durability"] = run.runNumber, durability
	if run.failingLabel != "" {
		options["fail"], options["fail_after"] = run.failingLabel, toList(run.siblingEntries)
	}
	return &transition{args: value.List{options}, after: t, run: run}
}
