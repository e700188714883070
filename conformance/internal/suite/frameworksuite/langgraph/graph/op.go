package graph

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/agentconform/agentconform/conformance/internal/engine"
	"github.com/agentconform/agentconform/conformance/internal/shrink"
)

type opKind string

const (
	// opBuild compiles Graph. Only a case's first one applies, and no other operation does before it.
	opBuild opKind = "build"
	// opRun gives a finished thread new input, resumes an interrupted one, and continues any other.
	opRun opKind = "run"
	// opUpdate forks the thread with update_state at a stored checkpoint.
	opUpdate opKind = "update"
	// opReplay forks the thread by running it again from a stored checkpoint.
	opReplay     opKind = "replay"
	opGetState   opKind = "state"
	opGetHistory opKind = "history"
)

var durabilityModes = []string{"sync", "async", "exit"}

// op is one call on a graph.
type op struct {
	Kind   opKind `json:"kind"`
	Graph  shape  `json:"graph,omitzero"`
	Thread int    `json:"thread,omitempty"`
	// Durability is an index into durabilityModes.
	Durability int `json:"durability,omitempty"`
	// Checkpoint selects the checkpoint of a fork among those that allow one, from the newest, wrapping around.
	Checkpoint int `json:"checkpoint,omitempty"`
	// InfersNode has an update omit as_node, which the runtime then finds in the versions that each node has seen.
	InfersNode bool `json:"infersNode,omitempty"`
}

// shape is a graph as a sequence of stages, whose nodes each run in one superstep.
type shape struct {
	Stages [][]nodeShape `json:"stages"`
	// SnapshotFrequency, if positive, adds a delta channel, to which one task of each stage writes.
	SnapshotFrequency int `json:"snapshotFrequency,omitempty"`
	// ParallelDelta has every task write to the delta channel, if the installed version defines the order of such writes.
	ParallelDelta bool `json:"parallelDelta,omitempty"`
}

// nodeShape is one node. [resolveStages] ignores a field that does not apply at the node's position.
type nodeShape struct {
	Sends      int           `json:"sends,omitempty"`      // the node runs as that many Send tasks
	Interrupts int           `json:"interrupts,omitempty"` // calls of interrupt in each task
	Fails      bool          `json:"fails,omitempty"`      // it raises an error on its first attempt in each pass through the graph
	Subgraph   [][]nodeShape `json:"subgraph,omitempty"`
}

// The limits of a saved case. Stages and nodes are named by one letter and one digit.
const (
	maxStages        = 12
	maxNodes         = 9
	maxSends         = 200
	maxSubgraphDepth = 2
)

func (o op) Validate() error {
	if kinds := []opKind{opBuild, opRun, opUpdate, opReplay, opGetState, opGetHistory}; !slices.Contains(kinds, o.Kind) {
		return fmt.Errorf("kind is %q, want one of %q", o.Kind, kinds)
	}
	err := cmp.Or(engine.CheckRange("durability", o.Durability, 0, len(durabilityModes)-1), engine.CheckRange("checkpoint", o.Checkpoint, 0, 1000),
		engine.CheckRange("snapshotFrequency", o.Graph.SnapshotFrequency, 0, 1000))
	if o.Kind == opBuild {
		err = cmp.Or(err, validateStages(o.Graph.Stages, 0))
	}
	return err
}

func validateStages(stages [][]nodeShape, depth int) error {
	if depth > maxSubgraphDepth {
		return errors.New("the subgraphs are nested too deeply")
	}
	err := engine.CheckRange("the number of stages", len(stages), 1, maxStages)
	for _, stage := range stages {
		err = cmp.Or(err, engine.CheckRange("the number of nodes in a stage", len(stage), 1, maxNodes))
		for _, n := range stage {
			err = cmp.Or(err, engine.CheckRange("sends", n.Sends, 0, maxSends), engine.CheckRange("interrupts", n.Interrupts, 0, 3))
			if len(n.Subgraph) > 0 {
				err = cmp.Or(err, validateStages(n.Subgraph, depth+1))
			}
		}
	}
	return err
}

func (o op) Shrink() iter.Seq[op] {
	return shrink.Build(o, func(b *shrink.Builder[op]) {
		shrink.ReplaceField(b, func(o *op) *[][]nodeShape { return &o.Graph.Stages }, shrinkStages)
		shrink.ClearField(b, func(o *op) *int { return &o.Graph.SnapshotFrequency })
		shrink.ClearField(b, func(o *op) *bool { return &o.Graph.ParallelDelta })
		shrink.ClearField(b, func(o *op) *int { return &o.Durability })
		shrink.LowerField(b, 0, func(o *op) *int { return &o.Checkpoint })
	})
}

func shrinkStages(stages [][]nodeShape) iter.Seq[[][]nodeShape] {
	return shrink.Build(stages, func(b *shrink.Builder[[][]nodeShape]) {
		whole := func(stages *[][]nodeShape) *[][]nodeShape { return stages }
		shrink.ReplaceField(b, whole, removeSome)
		shrink.ReplaceField(b, whole, shrink.EachItem(removeSome[nodeShape]))
		shrink.ReplaceField(b, whole, shrink.EachItem(shrink.EachItem(shrinkNode)))
	})
}

// removeSome yields the shorter copies of list that are not empty.
func removeSome[T any](list []T) iter.Seq[[]T] {
	return func(yield func([]T) bool) {
		for shorter := range shrink.RemoveChunks(list) {
			if len(shorter) > 0 && !yield(shorter) {
				return
			}
		}
	}
}

func shrinkNode(n nodeShape) iter.Seq[nodeShape] {
	return shrink.Build(n, func(b *shrink.Builder[nodeShape]) {
		if len(n.Subgraph) > 0 {
			b.Add(func(n *nodeShape) { n.Subgraph = nil })
		}
		shrink.LowerField(b, 0, func(n *nodeShape) *int { return &n.Sends })
		shrink.LowerField(b, 0, func(n *nodeShape) *int { return &n.Interrupts })
		shrink.ClearField(b, func(n *nodeShape) *bool { return &n.Fails })
		shrink.ReplaceField(b, func(n *nodeShape) *[][]nodeShape { return &n.Subgraph }, shrinkStages)
	})
}
