package langgraph

import (
	"github.com/agentconform/agentconform/conformance/internal/engine"
	"github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite/value"
)

var specialChannels = []value.Text{errorChannel, scheduledChannel, interruptChannel, resumeChannel}

// addOrderedReads reads a checkpoint's writes with getTuple and list, and checks their order.
func (g *generator) addOrderedReads(a address) {
	g.Add(op{Kind: opGetTuple, Address: a, ChecksOrder: true}, op{Kind: opList, Address: a.withID(""), ChecksOrder: true})
}

// addWriteKeys has tasks write one channel several times and with equal values, and one task write to two checkpoints.
func addWriteKeys(g *generator) {
	first, second := g.newPut(mainRoot, listChannel), g.newPut(mainRoot, listChannel)
	task := g.newWrites(first.Address, listChannel, listChannel, "summary")
	task.Writes = append(task.Writes, task.Writes[0])
	twin, later := g.newWrites(first.Address), task
	twin.Writes, twin.TaskPath, later.Address = task.Writes, task.TaskPath, second.Address
	g.Add(first, task, twin, newGetTuple(mainRoot), second, newGetTuple(mainRoot), g.newWritesOfTask(later, listChannel))
}

// addSpecialWrites has one task write each special channel twice, before or after its ordinary writes.
func addSpecialWrites(g *generator) {
	put := g.newPut(mainRoot, listChannel)
	task := g.newWrites(put.Address, listChannel, "summary")
	g.Add(put, g.newWrites(put.Address, interruptChannel))
	if g.Draw.Index%2 == 0 {
		g.Add(task)
	}
	for range 2 {
		for _, channel := range engine.Shuffle(g.Draw, specialChannels) {
			g.Add(g.newWritesOfTask(task, channel))
		}
		g.Add(newGetTuple(put.Address))
	}
	g.Add(g.newWritesOfTask(task, interruptChannel, resumeChannel), task, newGetTuple(put.Address), g.newWritesOfTask(task, resumeChannel, listChannel))
}

// addResentWrites sends batches again: unchanged, with other values, and longer, as the null task's are.
func addResentWrites(g *generator) {
	put := g.newPut(mainRoot, listChannel)
	task, input := g.newWrites(put.Address, listChannel, "summary"), g.newWrites(put.Address, listChannel, "summary", resumeChannel)
	input.Task, input.TaskPath = nullTask, ""
	shorter := input
	shorter.Writes = input.Writes[:1]
	g.Add(put, task, task, shorter, input, newGetTuple(put.Address), g.newWritesOfTask(task, listChannel, "summary"))
}

// addEarlyWrites sends writes before their checkpoint, which stays absent until its put.
func addEarlyWrites(g *generator) {
	g.addSupersteps(mainRoot, g.Draw.Index/2%2)
	put := g.newPut(mainRoot, listChannel)
	g.Add(g.newWrites(put.Address, listChannel, "summary"), g.newWrites(put.Address, interruptChannel))
	g.Add(newGetTuple(put.Address), newGetTuple(mainRoot), op{Kind: opList, Address: mainRoot})
	if g.Draw.Index%2 == 1 {
		g.AddReopen()
	}
	g.Add(put, g.newWrites(put.Address, listChannel))
}

// addUnorderedTasks has tasks write in one order, with IDs in a second and paths in a third. Later
// cases have paths that a locale, or UTF-16, sorts in another way than code points do.
func addUnorderedTasks(g *generator) {
	paths := engine.Cycle(g.Draw,
		[]value.Text{"", formatTaskPath("a"), formatTaskPath("b"), "~__pregel_push, 0000000002", "~__pregel_push, 0000000010"},
		[]value.Text{"", "", "", formatTaskPath("a"), formatTaskPath("a")},
		[]value.Text{formatTaskPath("B"), formatTaskPath("a"), formatTaskPath("a b"), formatTaskPath("a_c"), formatTaskPath("ab")},
		[]value.Text{formatTaskPath("z"), formatTaskPath("\u00e9"), formatTaskPath("\uff5e"), formatTaskPath("\U0001f600"), "~~0000000001" + formatTaskPath("a")})
	put := g.newPut(mainRoot)
	g.Add(put)
	for _, i := range []int{3, 1, 4, 0, 2} {
		task := g.newWrites(put.Address, "summary", "log", "log")
		task.Task, task.TaskPath = formatTaskID([]int{0xb, 0x9, 0x10, 0x2, 0x1}[i]), paths[i]
		g.Add(task)
		if i == 1 {
			g.Add(g.newWritesOfTask(task, interruptChannel), g.newWritesOfTask(task, resumeChannel))
		}
	}
	g.addOrderedReads(put.Address)
	g.Add(g.newPut(mainRoot), newGetHistory(mainRoot, "log"))
}

// addLargeBatch sends one batch whose indexes have several digits, and that fills more than a page.
func addLargeBatch(g *generator) {
	put := g.newPut(mainRoot)
	task := g.newWrites(put.Address)
	task.ExtraCount = engine.Cycle(g.Draw, 12, 130, 1100)
	task.Unusual = task.ExtraCount > 1000
	g.Add(put, task)
	g.addOrderedReads(put.Address)
	g.Add(g.newPut(mainRoot), newGetHistory(mainRoot, listChannel))
}

// addManyTasks has more tasks write to one checkpoint than fit one page.
func addManyTasks(g *generator) {
	put := g.newPut(mainRoot)
	g.Add(put)
	for range 110 {
		g.Add(g.newWrites(put.Address, listChannel))
	}
}
