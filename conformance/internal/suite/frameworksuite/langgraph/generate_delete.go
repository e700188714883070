package langgraph

import (
	"slices"

	"github.com/agentconform/agentconform/conformance/internal/engine"
	"github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite/value"
)

// listPuts returns the puts that the program has so far.
func (g *generator) listPuts() (puts []op) {
	for _, step := range g.Program.Steps {
		if step.Op.Kind == opPut {
			puts = append(puts, step.Op)
		}
	}
	return puts
}

// addRestores reads each of puts, and puts it again with new values. That shows what a delete left behind.
func (g *generator) addRestores(puts []op) {
	for _, put := range puts {
		g.Add(newGetTuple(put.Address), newGetTuple(put.Address.withID("")), op{Kind: opList, Address: put.Address.withID("")})
	}
	for _, put := range puts {
		restored := g.newPutAt(put.Address)
		restored.Parent = put.Parent
		for channel := range put.Values {
			restored.Values[channel] = value.List{"restored " + channel}
		}
		g.Add(restored)
	}
}

// addThreadDelete deletes a thread with a subgraph, and with writes that await their checkpoint. In
// some cases that is the first call of a new client.
func addThreadDelete(g *generator) {
	g.addSupersteps(mainRoot, 2)
	g.addSupersteps(subgraph, 1)
	late := g.newPut(engine.Cycle(g.Draw, mainRoot, nested), listChannel)
	puts := append(g.listPuts(), late)
	batch := g.newWrites(puts[0].Address, interruptChannel)
	batch.ExtraCount = engine.Cycle(g.Draw, 0, 0, 0, 1100)
	batch.Unusual = batch.ExtraCount > 0
	g.Add(batch, g.newWrites(late.Address, listChannel))
	neighbor := g.newPutAt(otherRoot.withID(puts[0].Address.ID), listChannel)
	g.Add(neighbor, g.newWrites(neighbor.Address, listChannel), newGetTuple(mainRoot), newGetTuple(puts[0].Address))
	if g.Draw.Index%4 >= 2 {
		g.AddReopen()
	}
	remove := g.newDelete(mainRoot.Thread)
	remove.RequiresMethod = true
	g.Add(remove, op{Kind: opList, Address: mainRoot, OmitsNamespace: true})
	g.addRestores(puts)
}

// addEmptyDeletes deletes a thread as the very first call, twice in a row, and when it has only writes.
func addEmptyDeletes(g *generator) {
	put := g.newPut(mainRoot, listChannel)
	remove := g.newDelete(mainRoot.Thread)
	g.Add(remove, g.newPut(otherRoot, listChannel), g.newWrites(put.Address, listChannel), remove, remove, put, newListAll())
}

// addPrunes prunes one of two threads, and continues from a checkpoint with channels that only its ancestors changed.
func addPrunes(g *generator) {
	g.addSupersteps(mainRoot, 3)
	g.addSupersteps(subgraph, 2)
	puts := g.listPuts()
	g.addSupersteps(otherRoot, 2)
	kind := engine.Cycle(g.Draw, opPruneToLatest, opPruneAll)
	g.Add(op{Kind: kind}, op{Kind: kind, Names: []value.Text{"unknown", mainRoot.Thread}})
	if kind == opPruneAll {
		g.addRestores(puts)
		return
	}
	g.Add(op{Kind: opList, Address: mainRoot, OmitsNamespace: true}, g.newPut(mainRoot, "summary"), g.newPutAt(puts[1].Address))
}

// addRunDeletes deletes some of the runs that wrote two threads. Later runs have channels that only a deleted one changed.
func addRunDeletes(g *generator) {
	runs := []value.Text{formatTaskID(0xb1), formatTaskID(0xb2), formatTaskID(0xb3)}
	for _, run := range runs {
		for _, namespace := range []address{mainRoot, subgraph, otherRoot} {
			g.addSupersteps(namespace, 1)
			puts := g.listPuts()
			puts[len(puts)-1].Metadata["run_id"] = string(run)
		}
	}
	deleted := engine.Cycle(g.Draw, runs[:1], runs[1:])
	puts := g.listPuts()
	gone := puts[slices.IndexFunc(puts, func(put op) bool { return put.Metadata["run_id"] == string(deleted[0]) })]
	g.Add(op{Kind: opDeleteForRuns}, op{Kind: opDeleteForRuns, Names: append([]value.Text{formatTaskID(0xb4)}, deleted...)})
	g.Add(op{Kind: opList, Address: mainRoot}, g.newPutAt(gone.Address))
}
