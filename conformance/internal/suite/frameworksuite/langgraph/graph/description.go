package graph

import (
	"fmt"
	"slices"

	"github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite/value"
)

// node is a [nodeShape] with a name, and with only the fields that apply at its position.
type node struct {
	name        string
	sends       int
	interrupts  int
	fails       bool
	writesLast  bool
	writesDelta bool
	subgraph    []stage
}

// stage is the nodes of one superstep.
type stage []node

// task is one execution of a node in a superstep.
type task struct {
	node
	label string
}

// resolveStages names the nodes of s with prefix. mayFail is false if a task of an enclosing graph
// runs at the same time, since a failure would cancel that task at an unpredictable point.
func resolveStages(s shape, prefix string, mayFail bool) (stages []stage) {
	for i, shapes := range s.Stages {
		mayFailHere := mayFail && !slices.ContainsFunc(shapes, func(n nodeShape) bool { return n.Interrupts > 0 || len(n.Subgraph) > 0 })
		var nodes stage
		for j, ns := range shapes {
			n := node{name: fmt.Sprintf("%s%c%d", prefix, 'a'+i, j)}
			if len(ns.Subgraph) > 0 {
				n.subgraph = resolveStages(shape{Stages: ns.Subgraph}, n.name, mayFail && len(shapes) == 1)
				nodes = append(nodes, n)
				continue
			}
			if i == 0 || stages[i-1][0].sends == 0 { // the previous stage's first node sends, once for each of its tasks
				n.sends = ns.Sends
			}
			n.interrupts, n.fails = ns.Interrupts, ns.Fails && mayFailHere && n.sends == 0
			mayFailHere = mayFailHere && !n.fails
			isFirstTask := j == 0 && n.sends == 0
			n.writesLast = isFirstTask && i%2 == 0 // so that some checkpoints leave the channel unchanged
			n.writesDelta = s.SnapshotFrequency > 0 && (isFirstTask || s.ParallelDelta)
			nodes = append(nodes, n)
		}
		stages = append(stages, nodes)
	}
	return stages
}

// listTasks returns the stage's tasks in the order in which the runtime applies their writes.
func (s stage) listTasks() []task {
	var triggered, sent []task
	for _, n := range s {
		if n.sends == 0 {
			triggered = append(triggered, task{n, n.name})
		}
		for i := range n.sends {
			sent = append(sent, task{n, fmt.Sprint(n.name, "-", i)})
		}
	}
	return append(triggered, sent...)
}

// hasParallelInterrupts reports whether several tasks of the stage can be interrupted at the same time.
func (s stage) hasParallelInterrupts() bool {
	tasks := slices.DeleteFunc(s.listTasks(), func(t task) bool { return !t.canInterrupt() })
	return len(tasks) > 1 || len(tasks) == 1 && slices.ContainsFunc(tasks[0].subgraph, stage.hasParallelInterrupts)
}

func (n node) canInterrupt() bool {
	return n.interrupts > 0 || slices.ContainsFunc(slices.Concat(n.subgraph...), node.canInterrupt)
}

func (n node) canFail() bool {
	return n.fails || slices.ContainsFunc(slices.Concat(n.subgraph...), node.canFail)
}

// describeStages returns stages in the form that the shim's helpers take.
func describeStages(stages []stage) (description value.List) {
	for _, s := range stages {
		var nodes value.List
		for _, n := range s {
			nodes = append(nodes, n.describe())
		}
		description = append(description, nodes)
	}
	return description
}

func (n node) describe() value.Dict {
	description := value.Dict{"name": n.name}
	if n.sends > 0 {
		description["sends"] = n.sends
	}
	if n.interrupts > 0 {
		description["interrupts"] = n.interrupts
	}
	if n.subgraph != nil {
		description["stages"] = describeStages(n.subgraph)
	}
	var channels value.List
	if n.writesLast {
		channels = append(channels, "last")
	}
	if n.writesDelta {
		channels = append(channels, "delta")
	}
	if channels != nil {
		description["writes"] = channels
	}
	return description
}
