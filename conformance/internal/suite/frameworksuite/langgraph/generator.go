package langgraph

import (
	"fmt"

	fs "github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite"
	"github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite/testcase"
	"github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite/value"
)

type program = testcase.Program[op]

// The namespaces that most programs use. A graph names a subgraph's by its node and task ID.
var (
	mainRoot  = address{Thread: "thread-1"}
	otherRoot = address{Thread: "thread-2"}
	subgraph  = address{Thread: "thread-1", Namespace: "tools:" + formatTaskID(0xa1)}
	nested    = address{Thread: "thread-1", Namespace: subgraph.Namespace + "|agent:" + formatTaskID(0xa2)}
)

// nullTask is the task ID of a graph's input and of a resume value.
const nullTask = "00000000-0000-0000-0000-000000000000"

// formatCheckpointID returns a version 6 UUID that rises with number, as a graph's do with time.
func formatCheckpointID(number int) value.Text {
	return value.Text(fmt.Sprintf("1f0e%04x-0000-6000-8000-000000000000", number))
}

func formatTaskID(number int) value.Text {
	return value.Text(fmt.Sprintf("%08x-0000-5000-8000-000000000000", number))
}

func formatTaskPath(node string) value.Text { return value.Text("~__pregel_pull, " + node) }

// generator builds a program whose checkpoint IDs and task IDs rise, and whose values all differ.
type generator struct {
	*fs.Builder[op]
	checkpointCount, taskCount, valueCount int
	// chains holds the IDs that newPut has returned, by namespace.
	chains map[address][]value.Text
}

// generate adapts a function that adds steps to the suite's signature.
func generate(addSteps func(*generator)) func(fs.Draw) program {
	return func(d fs.Draw) program {
		g := &generator{Builder: fs.NewBuilder[op](d), chains: map[address][]value.Text{}}
		addSteps(g)
		return g.Program
	}
}

func (g *generator) isPython() bool { return fs.Choose(g.Draw.Target, true, false) }

// newValue returns a string, a list or a dict, since stores keep scalars and containers in different ways.
func (g *generator) newValue() any {
	g.valueCount++
	text := fmt.Sprint("v", g.valueCount)
	return []any{text, value.List{text}, value.Dict{"text": text}}[(g.valueCount+g.Draw.Index)%3]
}

// getHead returns the address of the last put in namespace, which has no ID if there was none.
func (g *generator) getHead(namespace address) address {
	if chain := g.chains[namespace]; len(chain) > 0 {
		return namespace.withID(chain[len(chain)-1])
	}
	return namespace
}

// newPutAt returns a put of a root checkpoint at a that changes channels.
func (g *generator) newPutAt(a address, channels ...string) op {
	o := op{Kind: opPut, Address: a, Values: value.Dict{}, Metadata: value.Dict{}, Seconds: g.checkpointCount}
	for _, channel := range channels {
		o.Values[channel] = g.newValue()
	}
	return o
}

// newPut returns a put that changes channels, as the child of the last put in namespace.
func (g *generator) newPut(namespace address, channels ...string) op {
	g.checkpointCount++
	o := g.newPutAt(namespace.withID(formatCheckpointID(g.checkpointCount)), channels...)
	o.Parent, o.Metadata["step"] = g.getHead(namespace).ID, len(g.chains[namespace])-1
	if o.Parent == "" {
		o.Metadata["source"] = "input"
	}
	g.chains[namespace] = append(g.chains[namespace], o.Address.ID)
	return o
}

// newWrites returns a new task's writes to channels. Its ID and its path are greater than those of earlier tasks.
func (g *generator) newWrites(a address, channels ...value.Text) op {
	g.taskCount++
	task := op{Kind: opPutWrites, Address: a, Task: formatTaskID(g.taskCount), TaskPath: formatTaskPath(fmt.Sprintf("node%04d", g.taskCount))}
	return g.newWritesOfTask(task, channels...)
}

// newWritesOfTask returns another batch of the same task, with new values.
func (g *generator) newWritesOfTask(task op, channels ...value.Text) op {
	task.Writes = nil
	for _, channel := range channels {
		task.Writes = append(task.Writes, write{channel, value.Any{Value: g.newValue()}})
	}
	return task
}

// addSupersteps adds count checkpoints to namespace, each with one task's writes. The first sets a
// channel that the others leave unchanged.
func (g *generator) addSupersteps(namespace address, count int) {
	for range count {
		put := g.newPut(namespace, listChannel)
		if put.Parent == "" {
			put.Values["settings"] = value.List{g.newValue()}
		}
		g.Add(put, g.newWrites(put.Address, listChannel))
	}
}

// newDelete returns a deleteThread, after which newPut starts the thread anew.
func (g *generator) newDelete(thread value.Text) op {
	for namespace := range g.chains {
		if namespace.Thread == thread {
			delete(g.chains, namespace)
		}
	}
	return op{Kind: opDeleteThread, Address: address{Thread: thread}}
}

func newGetTuple(a address) op { return op{Kind: opGetTuple, Address: a} }

func newGetHistory(a address, channels ...value.Text) op {
	return op{Kind: opGetHistory, Address: a, Names: channels}
}

// newListAll returns a list of every thread and namespace.
func newListAll() op { return op{Kind: opList, OmitsThread: true, OmitsNamespace: true} }

// addUnusual adds calls that a store may reject.
func (g *generator) addUnusual(ops ...op) {
	for _, o := range ops {
		o.Unusual = true
		g.Add(o)
	}
}
