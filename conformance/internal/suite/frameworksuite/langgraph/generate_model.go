package langgraph

import (
	"github.com/agentconform/agentconform/conformance/internal/engine"
	"github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite/value"
)

var ordinaryChannels = []string{listChannel, "summary", "__start__", "branch:to:agent"}

// newRandomPut returns a put that changes, empties or keeps each ordinary channel.
func (g *generator) newRandomPut(namespace address) op {
	o := g.newPut(namespace)
	for _, channel := range ordinaryChannels {
		switch percentile := g.Draw.Percentile(); {
		case percentile < 35:
			o.Values[channel] = g.newValue()
		case percentile < 47:
			o.Emptied = append(o.Emptied, value.Text(channel))
		}
	}
	if g.Draw.OneIn(3) {
		o.Metadata["user"] = engine.Pick(g.Draw, "ann", "bob")
	}
	return o
}

// addRandomOps adds count calls of every kind that a graph makes, mostly on recent checkpoints.
func (g *generator) addRandomOps(count int, hasForks bool) {
	d := g.Draw
	for range count {
		namespace := engine.Pick(d, mainRoot, mainRoot, mainRoot, otherRoot, subgraph)
		chain, a := g.chains[namespace], g.getHead(namespace)
		if len(chain) > 0 && d.OneIn(3) {
			a.ID = engine.Pick(d, chain...)
		}
		switch percentile := d.Percentile(); {
		case percentile < 35 || len(chain) == 0:
			put := g.newRandomPut(namespace)
			if hasForks {
				put.Parent = a.ID
			}
			g.Add(put)
		case percentile < 58:
			channels := []value.Text{listChannel, "summary", listChannel, tasksChannel, interruptChannel, errorChannel}
			g.Add(g.newWrites(a, engine.Shuffle(d, channels)[:d.Int(1, 3)]...))
		case percentile < 80:
			g.Add(op{Kind: engine.Pick(d, opGetTuple, opGetTuple, opGet), Address: engine.Pick(d, a, namespace)})
		case percentile < 90:
			g.Add(op{Kind: opList, Address: namespace, Before: engine.Pick(d, "", a.ID), Limit: engine.Pick(d, nil, new(1), new(3))})
		case percentile < 96:
			g.Add(newGetHistory(a, listChannel, "summary"))
		default:
			g.Add(g.newDelete(namespace.Thread))
		}
	}
}

func addRandomRun(g *generator) { g.addRandomOps(30, false) }

// addForks gives one checkpoint two children that change the same channels, and continues both branches.
func addForks(g *generator) {
	g.addSupersteps(mainRoot, 2)
	base := g.getHead(mainRoot)
	for range 2 {
		fork := g.newPut(mainRoot, listChannel, "summary", "plan")
		fork.Parent, fork.Metadata["source"] = base.ID, "fork"
		g.Add(fork, g.newWrites(fork.Address, "log"), g.newPut(mainRoot, "count"), newGetHistory(mainRoot, listChannel, "log"))
	}
	g.Add(op{Kind: opList, Address: mainRoot})
	g.addRandomOps(12, true)
}

// addChannelChanges takes one channel through each change: set, kept, emptied, set again and removed.
// Its thirteen versions pass from one digit to two.
func addChannelChanges(g *generator) {
	g.Add(g.newPut(mainRoot))
	for step := range 13 {
		put := g.newPut(mainRoot, "count")
		switch step % 6 {
		case 0, 3:
			put.Values[listChannel] = []any{value.List{g.newValue()}, "text"}[(step/6+g.Draw.Index)%2]
		case 2:
			put.Emptied = []value.Text{listChannel}
		case 5:
			put.Removed = []value.Text{listChannel}
		}
		g.Add(put, newGetTuple(mainRoot))
	}
}

// addManyChannels puts more channels than fit one page or one statement.
func addManyChannels(g *generator) {
	put := g.newPut(mainRoot)
	put.ExtraCount = engine.Cycle(g.Draw, 130, 1100)
	put.Unusual = put.ExtraCount > 1000
	child := g.newPut(mainRoot, listChannel)
	child.Unusual = put.Unusual
	g.Add(put, child)
}

// addSharedIDs uses the same checkpoint IDs and task ID in several namespaces and threads.
func addSharedIDs(g *generator) {
	namespaces := engine.Shuffle(g.Draw, []address{mainRoot, subgraph, nested, otherRoot})
	task := g.newWrites(address{})
	for step := 1; step <= 2; step++ {
		for _, namespace := range namespaces {
			put := g.newPutAt(namespace.withID(formatCheckpointID(step)), []string{listChannel, "summary"}[step-1], "count")
			if step > 1 {
				put.Parent = formatCheckpointID(1)
			}
			if namespace.Namespace != "" {
				put.Metadata["parents"] = value.Dict{"": string(formatCheckpointID(1))}
			}
			task.Address = put.Address
			g.Add(put, g.newWritesOfTask(task, listChannel, interruptChannel))
		}
	}
	for _, namespace := range namespaces {
		g.Add(newGetHistory(namespace, listChannel))
	}
	g.Add(op{Kind: opList, Address: mainRoot, OmitsNamespace: true})
}

// addMissingReads reads addresses with nothing at them, and then writes there.
func addMissingReads(g *generator) {
	put := g.newPut(mainRoot, listChannel)
	reads := []op{newGetTuple(mainRoot), newGetTuple(put.Address), {Kind: opGet, Address: mainRoot}, {Kind: opList, Address: mainRoot}}
	g.Add(reads...)
	g.Add(put)
	g.Add(reads...)
	g.Add(newGetTuple(mainRoot.withID(formatCheckpointID(9))), newGetTuple(subgraph), newGetTuple(subgraph.withID(put.Address.ID)), newGetTuple(otherRoot.withID(put.Address.ID)))
}

// addStaleReads has two clients take turns to write, each having read what the other is about to change.
func addStaleReads(g *generator) {
	g.Program.Processes = g.Draw.Index%2 == 1
	for turn := range 3 {
		put := g.newPut(mainRoot, listChannel)
		changes := []op{put, g.newWrites(put.Address, listChannel)}
		if turn == 1 {
			changes = append(changes, g.newDelete(mainRoot.Thread))
		}
		for _, change := range changes {
			g.Program.Steps = append(g.Program.Steps, g.NewCall(turn%2, change))
			for client := range 2 {
				for _, read := range []op{newGetTuple(mainRoot), newGetTuple(put.Address), {Kind: opList, Address: mainRoot}} {
					g.Program.Steps = append(g.Program.Steps, g.NewCall(client, read))
				}
			}
		}
	}
}

// addDefaultNamespace leaves the namespace out of configs, while a subgraph has the newest checkpoint.
// Python's official savers need it in a put.
func addDefaultNamespace(g *generator) {
	first, second := g.newPut(mainRoot, listChannel), g.newPut(mainRoot, "summary")
	second.OmitsNamespace = !g.isPython()
	g.Add(first, second, g.newWrites(second.Address, listChannel), g.newPut(subgraph, listChannel))
	for _, a := range []address{mainRoot, first.Address, second.Address, mainRoot.withID(g.getHead(subgraph).ID)} {
		g.Add(op{Kind: opGetTuple, Address: a, OmitsNamespace: true})
	}
}

// addIncompleteConfigs makes the calls that the official suites expect to fail.
func addIncompleteConfigs(g *generator) {
	g.addSupersteps(mainRoot, 1)
	put, writes := g.newPut(otherRoot), g.newWrites(g.getHead(mainRoot), listChannel)
	put.OmitsThread, writes.OmitsThread = true, true
	g.Add(put)
	if !g.isPython() {
		g.Add(writes, g.newWrites(mainRoot, listChannel), op{Kind: opGetTuple, OmitsThread: true})
	}
}

// addRetriedPuts sends a put again after its writes, and after its child.
func addRetriedPuts(g *generator) {
	put := g.newPut(mainRoot, listChannel, "summary")
	g.Add(put, g.newWrites(put.Address, listChannel), put, newGetTuple(mainRoot), g.newPut(mainRoot, listChannel), put)
}

// addLegacySends puts checkpoints below format 4 whose parents have sends. The first case has one
// namespace; the others have the same IDs in a second namespace, or in a second thread.
func addLegacySends(g *generator) {
	namespaces := engine.Cycle(g.Draw, []address{mainRoot}, []address{mainRoot, subgraph}, []address{mainRoot, otherRoot})
	for _, namespace := range namespaces {
		parent, child := g.newPutAt(namespace.withID(formatCheckpointID(1))), g.newPutAt(namespace.withID(formatCheckpointID(2)))
		if g.Draw.OneIn(2) {
			child.Values[listChannel] = g.newValue()
		}
		parent.IsLegacy, child.IsLegacy, child.Parent = true, true, parent.Address.ID
		g.Add(parent, g.newWrites(parent.Address, tasksChannel, listChannel, tasksChannel), g.newWrites(parent.Address, tasksChannel), child)
	}
	if len(namespaces) > 1 {
		g.Add(newGetTuple(mainRoot), newListAll())
	}
}

// addDeltaHistory writes to channels that have a stored value only now and then, as delta channels do,
// and forks so that the order of IDs differs from that of parents.
func addDeltaHistory(g *generator) {
	channels := []value.Text{"log", "events"}
	for step := range 7 {
		put := g.newPut(mainRoot)
		if step == 4 && g.Draw.Index%2 == 1 {
			put.Parent = g.chains[mainRoot][1]
		}
		for _, channel := range channels {
			if g.Draw.OneIn(4) {
				put.Values[string(channel)] = g.newValue()
			} else {
				put.Emptied = append(put.Emptied, channel)
			}
		}
		g.Add(put, g.newWrites(put.Address, "log", "events", "log"), g.newWrites(put.Address, engine.Pick(g.Draw, channels...)))
		g.Add(newGetHistory(put.Address, "log", "events", "unused"))
	}
	g.Add(newGetHistory(mainRoot, "log"), newGetHistory(mainRoot.withID(g.chains[mainRoot][3]), channels...), newGetHistory(otherRoot, "log"))
}

// addCopies copies a thread, and then changes and deletes one of the two.
func addCopies(g *generator) {
	g.addSupersteps(mainRoot, 3)
	g.addSupersteps(subgraph, 1)
	g.Add(op{Kind: opCopyThread, Address: mainRoot, Names: []value.Text{otherRoot.Thread}}, op{Kind: opList, Address: otherRoot, OmitsNamespace: true})
	g.Add(g.newWrites(g.getHead(mainRoot), "summary"), g.newPut(mainRoot, listChannel), newGetHistory(otherRoot, listChannel))
	g.Add(g.newDelete(engine.Cycle(g.Draw, mainRoot, otherRoot).Thread))
}

// addReopens closes the clients after each kind of change, and then goes on at random.
func addReopens(g *generator) {
	g.addSupersteps(otherRoot, 1)
	put := g.newPut(mainRoot, listChannel, "summary")
	task := g.newWrites(put.Address, listChannel, resumeChannel)
	for _, change := range []op{put, task, g.newWritesOfTask(task, resumeChannel), g.newDelete(otherRoot.Thread)} {
		g.Add(change)
		g.AddReopen()
		g.Add(newGetTuple(change.Address))
	}
	g.addRandomOps(10, false)
	g.AddReopen()
}

// differences are programs for the behaviour that only the official savers are known to have.
var differences = []struct {
	kind     string
	addSteps func(*generator)
}{
	{"second-put", func(g *generator) {
		first := g.newPut(mainRoot, listChannel)
		second := g.newPutAt(first.Address, listChannel)
		second.Metadata["source"] = "update"
		g.Add(first, second)
	}},
	{"resent-write", func(g *generator) {
		put := g.newPut(mainRoot)
		task := g.newWrites(put.Address, listChannel)
		g.Add(put, task, g.newWritesOfTask(task, listChannel))
	}},
	{"delete-first", func(g *generator) { g.Add(g.newDelete(mainRoot.Thread)) }},
	{"delete-unknown", func(g *generator) { g.Add(g.newPut(otherRoot), g.newDelete(mainRoot.Thread)) }},
	{"before-unknown", func(g *generator) {
		first, unstored, last := g.newPut(mainRoot), g.newPut(mainRoot), g.newPut(mainRoot)
		g.Add(first, last, op{Kind: opList, Address: mainRoot, Before: unstored.Address.ID})
	}},
	{"config-entries", func(g *generator) {
		put := g.newPut(mainRoot)
		put.Configurable = value.Dict{"user": "ann"}
		g.Add(put)
	}},
}
