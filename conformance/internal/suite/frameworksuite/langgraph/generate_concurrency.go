package langgraph

import (
	"fmt"

	"github.com/agentconform/agentconform/conformance/internal/engine"
	"github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite/value"
)

// addWriteRaces has parallel tasks write to one checkpoint: while it is put, while its child is
// put, and under one key.
func addWriteRaces(g *generator) {
	topology := g.CycleTopology()
	g.addSupersteps(mainRoot, 1)
	for round := range 9 {
		head, put := g.getHead(mainRoot), g.newPut(mainRoot, listChannel)
		newTask := func(a address) op { return g.newWrites(a, listChannel, "summary") }
		switch round % 3 {
		case 0:
			g.AddRace(topology, []op{put}, []op{newTask(put.Address)}, []op{newTask(put.Address)}, []op{newTask(put.Address)})
		case 1:
			g.AddRace(topology, []op{newTask(head), put}, []op{newTask(head), newTask(head)}, []op{newTask(head), newTask(head)}, []op{newGetTuple(head), newGetTuple(mainRoot)})
		default:
			task := newTask(head)
			g.AddRace(topology, []op{task, put}, []op{task, g.newWritesOfTask(task, errorChannel)}, []op{g.newWritesOfTask(task, interruptChannel), task})
		}
	}
}

// addPutRaces has racers put checkpoints: forks of one parent, the first of a new thread and its
// subgraphs, and next to a delete of another thread.
func addPutRaces(g *generator) {
	topology := g.CycleTopology()
	g.addSupersteps(mainRoot, 1)
	for round := range 9 {
		var sequences [][]op
		parent := g.getHead(mainRoot).ID
		switch round % 3 {
		case 0:
			for racer := range 4 {
				fork := g.newPut(mainRoot, fmt.Sprint("branch", racer))
				fork.Parent = parent
				sequences = append([][]op{{fork}}, sequences...) // the greatest ID starts first
			}
		case 1:
			for _, namespace := range []value.Text{"", subgraph.Namespace, nested.Namespace} {
				put := g.newPut(address{Thread: otherRoot.Thread, Namespace: namespace}, listChannel)
				sequences = append(sequences, []op{put, g.newWrites(put.Address, listChannel)})
			}
		default:
			put := g.newPut(mainRoot, listChannel)
			sequences = [][]op{
				{g.newDelete(otherRoot.Thread)}, {put, g.newWrites(put.Address, listChannel)},
				{g.newPut(address{Thread: "thread-3"}, listChannel)}, {{Kind: opList, Address: mainRoot}},
			}
		}
		g.AddRace(topology, sequences...)
	}
}

// addAtomicRaces reads a checkpoint while it is put, gets a batch of writes, and is deleted.
// Then a put races with a delete of its thread.
func addAtomicRaces(g *generator) {
	topology := g.CycleTopology()
	g.Program.Atomic = true
	g.Add(g.newPut(otherRoot))
	for range 3 {
		put := g.newPut(mainRoot)
		task := g.newWrites(put.Address)
		put.ExtraCount, task.ExtraCount = 20, 20
		read := newGetTuple(mainRoot)
		for _, change := range []op{put, task, g.newDelete(mainRoot.Thread)} {
			g.AddRace(topology, []op{change}, []op{read, read, read}, []op{read, read})
		}
	}
	put := g.newPut(subgraph)
	put.ExtraCount = 20
	g.AddRace(topology, []op{put}, []op{g.newDelete(subgraph.Thread)})
}

// addKill kills a process during or just after a large put or a large batch of writes, and then writes again.
func addKill(g *generator) {
	g.addSupersteps(otherRoot, 1)
	g.addSupersteps(mainRoot, 1)
	head := g.getHead(mainRoot)
	puts, tasks := []op{g.newPut(mainRoot), g.newPut(mainRoot)}, []op{g.newWrites(head), g.newWrites(head)}
	for i := range 2 {
		puts[i].ExtraCount, tasks[i].ExtraCount = 100, 100
	}
	remove := g.newDelete(otherRoot.Thread)
	g.AddKill(engine.Cycle(g.Draw, []op{remove, puts[0], tasks[0], tasks[1]}, []op{remove, tasks[0], puts[0], puts[1]})...)
	g.addSupersteps(mainRoot, 1)
	g.AddReopen()
}

// addAtomicKill is addKill with only the cases that interrupt a call.
func addAtomicKill(g *generator) {
	g.Program.Atomic, g.Draw.Index = true, 1+g.Draw.Index%2
	addKill(g)
}

func addFirstOpens(g *generator) {
	g.AddOpenAtOnce(g.newPut(mainRoot, listChannel), g.newPut(otherRoot, listChannel), g.newPut(subgraph, listChannel))
}
