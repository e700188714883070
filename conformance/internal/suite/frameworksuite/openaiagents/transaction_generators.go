package openaiagents

import (
	"fmt"
	"slices"

	"github.com/agentconform/agentconform/conformance/internal/engine"
	"github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite/value"
)

// newTransaction returns a transaction with a new operation ID that replaces suffix with count new items.
func (g *generator) newTransaction(session value.Text, suffix value.List, count int) op {
	o := g.newAdd(session, count)
	g.itemCount++
	o.Kind, o.OperationID, o.Suffix = opTransaction, value.Text(fmt.Sprint("operation:", g.itemCount)), suffix
	return o
}

// drawSuffix returns a suffix of items, or in one case of two a list that nearly is one.
func (g *generator) drawSuffix(items value.List) value.List {
	suffix := slices.Clone(items[len(items)-g.Draw.Int(1, min(3, len(items))):])
	if g.Draw.OneIn(2) {
		return suffix
	}
	reversed, other := slices.Clone(suffix), value.List{newMessage("other")}
	slices.Reverse(reversed)
	return engine.Pick(g.Draw, reversed, items[:len(items)-1], slices.Concat(other, items), slices.Concat(items, other),
		slices.Concat(other, suffix[1:]), slices.Concat(suffix[:len(suffix)-1], other))
}

// addTransactions mixes new transactions with repeats, conflicts, wrong suffixes and pops.
func addTransactions(g *generator) {
	var expected history // of session "a", from which suffixes are drawn
	var sent []op
	for range 16 {
		o := g.newTransaction("a", nil, g.Draw.Int(0, 3))
		switch roll := g.Draw.Percentile(); {
		case len(expected.items) == 0 || roll < 15:
		case roll < 50:
			o.Suffix = g.drawSuffix(expected.items)
		case roll < 68:
			o = engine.Pick(g.Draw, sent...)
		case roll < 78: // a conflict, unless the earlier transaction failed
			o.OperationID = engine.Pick(g.Draw, sent...).OperationID
		case roll < 84: // a conflict in the suffix alone
			o = engine.Pick(g.Draw, sent...)
			o.Suffix = g.drawSuffix(expected.items)
		case roll < 92:
			o.Session, o.OperationID = "b", engine.Pick(g.Draw, sent...).OperationID
			g.Add(o)
			continue
		default:
			expected.items = expected.items[:len(expected.items)-1]
			g.Add(op{Kind: opPop, Session: "a"})
			continue
		}
		expected, _ = expected.applyTransaction(o)
		sent = append(sent, o)
		g.Add(o, op{Kind: opGet, Session: "a"})
	}
}

// addReopenedTransactions repeats and contradicts transactions after a reopening, and after a clear of another session.
func addReopenedTransactions(g *generator) {
	appended, conflict := g.newTransaction("a", nil, 2), g.newTransaction("a", nil, 2)
	replaced := g.newTransaction("a", appended.Items[1:], 1)
	conflict.OperationID = appended.OperationID
	g.Add(appended, replaced, g.newAdd("b", 1), op{Kind: opClear, Session: "b"})
	g.AddReopen()
	g.Add(engine.Shuffle(g.Draw, []op{appended, replaced, conflict})...)
}

// addTransactionRaces races repeats, conflicts, replacements of one suffix, and a replacement against appends.
func addTransactionRaces(g *generator) {
	topology := g.startRaces()
	for round := range 12 {
		session := value.Text(fmt.Sprint("s", round/4))
		base := g.newAdd(session, 2)
		g.Add(base)
		newAppend := func() op { return g.newTransaction(session, nil, 2) }
		newReplacement := func() op { return g.newTransaction(session, base.Items, 1) }
		first, second, third := newAppend(), newAppend(), newAppend()
		switch round % 4 {
		case 0:
			second, third = first, first
		case 1:
			second.OperationID = first.OperationID
		case 2:
			first, second, third = newReplacement(), newReplacement(), newReplacement()
		default:
			first, second = newReplacement(), g.newAdd(session, 1)
		}
		g.AddRace(topology, []op{first}, []op{second}, []op{third})
	}
}

// addKilledTransaction kills a process during a large transaction, and then repeats it, as a runner that resumes does.
func addKilledTransaction(g *generator) {
	first := g.newTransaction("a", nil, 150)
	second := g.newTransaction("a", engine.Cycle(g.Draw, nil, first.listItems()[147:]), 150)
	g.AddKill(g.newAdd("a", 1), first, second)
	g.Add(second, first)
}
