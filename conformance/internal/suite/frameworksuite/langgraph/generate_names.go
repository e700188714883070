package langgraph

import (
	"fmt"
	"slices"

	"github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite/inputs"
	"github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite/value"
)

// listNames returns each name of family once.
func listNames(family inputs.NameFamily) (names []value.Text) {
	for _, pair := range family.Pairs {
		for _, name := range pair {
			if !slices.Contains(names, value.Text(name)) {
				names = append(names, value.Text(name))
			}
		}
	}
	return names
}

// listSerializableNames returns the names of family that the store's serializer keeps, in a random direction.
func (g *generator) listSerializableNames(family inputs.NameFamily) []value.Text {
	names := slices.DeleteFunc(listNames(family), func(name value.Text) bool { return !isSerializable(g.Draw.Target, newNameSample(name)) })
	if g.Draw.OneIn(2) {
		slices.Reverse(names)
	}
	return names
}

// namePositions use all names of a family in one position, and equal names in every other.
var namePositions = []struct {
	kind     string
	addSteps func(*generator, inputs.NameFamily)
}{
	{"thread", addNearMissThreads},
	{"channel", addNearMissChannels},
	{"namespace", func(g *generator, family inputs.NameFamily) {
		for _, name := range append(listNames(family), "") {
			g.addNamedCheckpoint(address{mainRoot.Thread, name, formatCheckpointID(1)}, formatTaskID(1))
		}
		g.addUnusual(op{Kind: opList, Address: mainRoot, OmitsNamespace: true})
	}},
	{"checkpoint", func(g *generator, family inputs.NameFamily) {
		var parent value.Text
		for _, name := range g.listSerializableNames(family) {
			put := g.newPutAt(mainRoot.withID(name), listChannel)
			put.Parent, parent = parent, name
			g.addUnusual(put, g.newWritesOfTask(op{Kind: opPutWrites, Address: put.Address, Task: formatTaskID(1)}, listChannel), newGetTuple(put.Address))
		}
	}},
	{"task", func(g *generator, family inputs.NameFamily) {
		put := g.newPut(mainRoot)
		g.Add(put)
		for _, name := range listNames(family) {
			g.addUnusual(g.newWritesOfTask(op{Kind: opPutWrites, Address: put.Address, Task: name, TaskPath: formatTaskPath(string(name))}, listChannel))
		}
	}},
}

// addNamedCheckpoint puts a root checkpoint at a, with one write by task.
func (g *generator) addNamedCheckpoint(a address, task value.Text) {
	put := g.newPutAt(a)
	put.Values[listChannel] = value.List{g.newValue()}
	g.addUnusual(put, g.newWritesOfTask(op{Kind: opPutWrites, Address: a, Task: task}, listChannel))
}

// addNearMissThreads fills a thread for each name, and deletes each one while its near miss has data.
func addNearMissThreads(g *generator, family inputs.NameFamily) {
	addThread := func(name value.Text) {
		g.addNamedCheckpoint(address{Thread: name, ID: formatCheckpointID(1)}, formatTaskID(1))
	}
	for _, name := range listNames(family) {
		addThread(name)
	}
	for _, pair := range family.Pairs {
		for i, name := range pair {
			other := address{Thread: value.Text(pair[1-i])}
			g.addUnusual(g.newDelete(value.Text(name)), op{Kind: opList, Address: other, OmitsNamespace: true}, newGetTuple(address{Thread: value.Text(name)}))
			addThread(value.Text(name))
		}
	}
}

// addNearMissChannels changes the two channels of each pair in one checkpoint, so that they have the
// same version, and has a task write twice to each.
func addNearMissChannels(g *generator, family inputs.NameFamily) {
	names := g.listSerializableNames(family)
	for i, pair := range family.Pairs {
		channels := slices.DeleteFunc([]value.Text{value.Text(pair[0]), value.Text(pair[1])}, func(name value.Text) bool { return !slices.Contains(names, name) })
		namespace := address{Thread: value.Text(fmt.Sprint("thread-", i))}
		put := g.newPut(namespace)
		for _, channel := range channels {
			put.Values[string(channel)] = value.List{g.newValue()}
		}
		g.addUnusual(put)
		for _, channel := range channels {
			g.addUnusual(g.newWrites(put.Address, channel, channel))
		}
		// JavaScript's base class keeps histories in a plain object, where reserved names are its own bug.
		if g.isPython() || family.Kind != "reserved" {
			g.addUnusual(g.newPut(namespace), newGetHistory(namespace, channels...))
		}
	}
}

// joinedPositions store data under two adjacent parts of a key, which are given.
var joinedPositions = []struct {
	kind     string
	addSteps func(g *generator, first, second value.Text)
}{
	{"thread-namespace", func(g *generator, first, second value.Text) {
		g.addNamedCheckpoint(address{first, second, formatCheckpointID(1)}, formatTaskID(1))
	}},
	{"namespace-checkpoint", func(g *generator, first, second value.Text) {
		g.addNamedCheckpoint(address{mainRoot.Thread, first, second}, formatTaskID(1))
	}},
	{"checkpoint-task", func(g *generator, first, second value.Text) {
		put := g.newPutAt(mainRoot.withID(first))
		g.addUnusual(put, g.newWritesOfTask(op{Kind: opPutWrites, Address: put.Address, Task: second}, listChannel))
	}},
	{"namespace-channel", func(g *generator, first, second value.Text) {
		put := g.newPut(address{Thread: mainRoot.Thread, Namespace: first})
		put.Values[string(second)] = value.List{g.newValue()}
		g.addUnusual(put)
	}},
}

// addJoinedKeys stores pairs of keys that are equal once their parts are joined with a separator.
// Each separator has parts of its own.
func addJoinedKeys(addParts func(g *generator, first, second value.Text)) func(*generator) {
	return func(g *generator) {
		for i, separator := range inputs.Separators {
			prefix, suffix := fmt.Sprintf("a%02d", i), fmt.Sprintf("c%02d", i)
			addParts(g, value.Text(prefix+separator+"b"), value.Text(suffix))
			addParts(g, value.Text(prefix), value.Text("b"+separator+suffix))
		}
	}
}
