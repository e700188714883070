package graph

import (
	"slices"

	"github.com/agentconform/agentconform/conformance/internal/engine"
	fs "github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite"
)

type generator struct{ *fs.Builder[op] }

var plainNode nodeShape

// drawStage returns a stage of nodes, with or without a sibling that neither pauses nor fails.
func (g generator) drawStage(nodes ...nodeShape) []nodeShape {
	siblings := engine.Pick(g.Draw, nil, []nodeShape{plainNode}, []nodeShape{{Sends: g.Draw.Int(1, 3)}})
	return engine.Shuffle(g.Draw, slices.Concat(nodes, siblings))
}

// drawStages returns count stages of any kind, with subgraphs nested at most depth deep.
func (g generator) drawStages(count, depth int) (stages [][]nodeShape) {
	for range count {
		n := engine.Pick(g.Draw, plainNode, plainNode, nodeShape{Interrupts: g.Draw.Int(1, 2)}, nodeShape{Fails: true}, nodeShape{Sends: 2, Interrupts: 1})
		if depth > 0 && g.Draw.OneIn(4) {
			n = nodeShape{Subgraph: g.drawStages(2, depth-1)}
		}
		stages = append(stages, g.drawStage(n))
	}
	return stages
}

func (g generator) addBuild(s shape) { g.Add(op{Kind: opBuild, Graph: s}) }

// addRuns runs thread 0 count times in the case's durability mode, and reads its state after each run.
func (g generator) addRuns(count int) {
	for range count {
		g.Add(op{Kind: opRun, Durability: g.Draw.Index % len(durabilityModes)})
		if g.Draw.OneIn(3) {
			g.AddReopen()
		}
		g.Add(op{Kind: opGetState})
	}
}

// addInterrupts pauses one task twice, or several tasks at once, beside tasks that complete.
func addInterrupts(g generator) {
	paused := engine.Cycle(g.Draw,
		[]nodeShape{plainNode, {Interrupts: 2}}, []nodeShape{{Interrupts: 1}, {Interrupts: 2}, plainNode},
		[]nodeShape{{Interrupts: 2}, {Sends: 12}}, []nodeShape{{Sends: 3, Interrupts: 1}, plainNode})
	g.addBuild(shape{Stages: [][]nodeShape{g.drawStage(plainNode), paused, g.drawStage(plainNode)}})
	g.addRuns(4)
}

// addFailures fails a task after its siblings have completed, one of which has sent tasks to the next stage.
func addFailures(g generator) {
	g.addBuild(shape{Stages: [][]nodeShape{{plainNode, {Fails: true}, {Sends: g.Draw.Int(0, 3)}}, {{Sends: 2}, {Fails: true}}, {plainNode}}})
	g.addRuns(3)
}

// addSubgraphs pauses inside parallel subgraphs, or fails and pauses inside a nested one.
func addSubgraphs(g generator) {
	pausing := nodeShape{Subgraph: [][]nodeShape{{plainNode}, {plainNode, {Interrupts: 1}}}}
	nested := nodeShape{Subgraph: [][]nodeShape{{plainNode, {Fails: true}}, {pausing}}}
	g.addBuild(shape{Stages: [][]nodeShape{{plainNode}, engine.Cycle(g.Draw, []nodeShape{nested}, []nodeShape{pausing, pausing}, g.drawStage(pausing))}})
	g.addRuns(3)
}

// addForkedRuns forks a finished thread in both ways, so that the branches write the same channels in the same supersteps.
func (g generator) addForkedRuns(snapshotFrequency int) {
	g.addBuild(shape{Stages: [][]nodeShape{{plainNode}, {plainNode}, g.drawStage(plainNode)}, SnapshotFrequency: snapshotFrequency})
	g.Add(op{Kind: opRun, Durability: g.Draw.Int(0, 1)})
	for _, kind := range engine.Shuffle(g.Draw, []opKind{opUpdate, opReplay}) {
		g.Add(op{Kind: kind, Checkpoint: g.Draw.Int(1, 2), Durability: g.Draw.Int(0, 2), InfersNode: g.Draw.Index%2 == 0}, op{Kind: opGetState})
		if kind == opUpdate {
			g.addRuns(1)
		}
	}
}

func addForks(g generator) { g.addForkedRuns(0) }

func addDeltaForks(g generator) { g.addForkedRuns(engine.Cycle(g.Draw, 100, 2)) }

// addDeltaRuns rebuilds a delta channel from its writes alone, and from a snapshot and the writes after it.
func addDeltaRuns(g generator) {
	stages := [][]nodeShape{{plainNode}, {{Interrupts: g.Draw.Int(0, 1)}}, g.drawStage(plainNode)}
	g.addBuild(shape{Stages: stages, SnapshotFrequency: engine.Cycle(g.Draw, 100, 3, 5, 2)})
	g.addRuns(3)
}

// addParallelDelta writes a delta channel from many tasks, whose IDs are in another order than their paths.
func addParallelDelta(g generator) {
	stages := [][]nodeShape{{plainNode, plainNode, plainNode}, {plainNode, {Sends: engine.Cycle(g.Draw, 3, 12)}}}
	g.addBuild(shape{Stages: stages, SnapshotFrequency: 100, ParallelDelta: true})
	g.addRuns(1)
}

// addRacingThreads runs one graph on several threads at the same time, as a server does.
func addRacingThreads(g generator) {
	g.addBuild(shape{Stages: [][]nodeShape{{plainNode, {Sends: 2}}, {plainNode, {Interrupts: 1}}}})
	var racers [][]op
	for number := range 3 {
		run := op{Kind: opRun, Thread: number, Durability: g.Draw.Int(0, 2)}
		racers = append(racers, []op{run, run})
	}
	g.AddRace(engine.Pick(g.Draw, fs.OneClient, fs.ClientEach), racers...)
}

func addAnything(g generator) {
	g.addBuild(shape{Stages: g.drawStages(g.Draw.Int(2, 4), maxSubgraphDepth), SnapshotFrequency: engine.Cycle(g.Draw, 0, 100, 0, 3)})
	for range 8 {
		g.Add(op{
			Kind:   engine.Pick(g.Draw, opRun, opRun, opRun, opRun, opRun, opUpdate, opReplay, opGetState),
			Thread: engine.Pick(g.Draw, 0, 0, 0, 1), Durability: g.Draw.Percentile() % len(durabilityModes), Checkpoint: g.Draw.Int(0, 5),
		})
		if g.Draw.OneIn(6) {
			g.AddReopen()
		}
	}
}
