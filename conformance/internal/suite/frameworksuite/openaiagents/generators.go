package openaiagents

import (
	"fmt"
	"slices"

	"github.com/agentconform/agentconform/conformance/internal/engine"
	fs "github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite"
	"github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite/inputs"
	"github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite/testcase"
	"github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite/value"
)

type program = testcase.Program[op]

// generator builds a program whose items are all different.
type generator struct {
	*fs.Builder[op]
	itemCount int
	isRacing  bool // items are then short messages, since a race shrinks slowly
}

// generate adapts a function that adds steps to the suite's signature.
func generate(addSteps func(*generator)) func(fs.Draw) program {
	return func(d fs.Draw) program {
		g := &generator{Builder: fs.NewBuilder[op](d)}
		addSteps(g)
		return g.Program
	}
}

// newAdd returns an add of count new items, of any type.
func (g *generator) newAdd(session value.Text, count int) op {
	o := op{Kind: opAdd, Session: session}
	if count > 8 {
		o.MoreItems, o.FirstNumber = count, g.itemCount+1
		g.itemCount += count
		return o
	}
	for range count {
		g.itemCount++
		choices := listItemTypes(g.Draw.Target, fmt.Sprint("m", g.itemCount))
		if g.isRacing {
			choices = choices[:1]
		}
		o.Items = append(o.Items, engine.Pick(g.Draw, choices...))
	}
	return o
}

// addRandomOps appends count calls on two sessions.
func (g *generator) addRandomOps(count int) {
	for range count {
		session := engine.Pick[*fs.Target, value.Text](g.Draw, "a", "a", "b")
		switch roll := g.Draw.Percentile(); {
		case roll < 40:
			add := g.newAdd(session, engine.Pick(g.Draw, 0, 1, 1, 2, 3, 12))
			g.Add(add)
			if g.Draw.OneIn(5) { // a retry, or a user who says the same thing twice
				add.Items = append(add.Items, add.Items...)
				g.Add(add)
			}
		case roll < 55:
			g.Add(op{Kind: opGet, Session: session})
		case roll < 72:
			g.Add(op{Kind: opGet, Session: session, Limit: new(g.Draw.Int(1, 15))})
		case roll < 92:
			g.Add(op{Kind: opPop, Session: session})
		default:
			g.Add(op{Kind: opClear, Session: session})
		}
	}
}

func addAnything(g *generator) { g.addRandomOps(30) }

// addLongHistory passes the page sizes and parameter limits of common databases.
func addLongHistory(g *generator) {
	size := engine.Cycle(g.Draw, 130, 1100, 10_100)
	g.Add(g.newAdd("a", size), g.newAdd("a", 2), op{Kind: opGet, Session: "a", Limit: new(size - 1)}, op{Kind: opPop, Session: "a"})
	g.Add(op{Kind: opGet, Session: "a"}, op{Kind: opClear, Session: "a"})
}

// addTimestampTies adds single items faster than a coarse clock advances, with texts in descending order.
func addTimestampTies(g *generator) {
	for number := 40; number > 0; number-- {
		g.Add(op{Kind: opAdd, Session: "a", FirstNumber: number, MoreItems: 1})
	}
	g.Add(op{Kind: opGet, Session: "a", Limit: new(7)}, op{Kind: opPop, Session: "a"}, op{Kind: opPop, Session: "a"})
}

// addEveryItemType stores a turn whose items share a call ID and a placeholder item ID, as one batch or one by one.
func addEveryItemType(g *generator) {
	items := listItemTypes(g.Draw.Target, "m")
	for batch := range slices.Chunk(items, engine.Cycle(g.Draw, len(items), 1)) {
		g.Add(op{Kind: opAdd, Session: "a", Items: batch})
	}
	g.AddReopen()
	for i := range items {
		g.Add(op{Kind: opGet, Session: "a", Limit: new(i + 1)})
	}
	for range items {
		g.Add(op{Kind: opPop, Session: "a"})
	}
}

// addLimitedReads reads with every limit around the history's length, with gaps left by pops.
func addLimitedReads(g *generator) {
	size := engine.Cycle(g.Draw, 1, 3, 11)
	g.Add(op{Kind: opGet, Session: "a", Limit: new(1)}, g.newAdd("a", size), g.newAdd("b", 2), op{Kind: opPop, Session: "a"}, g.newAdd("a", 2))
	for _, limit := range []int{1, 2, size, size + 1, size + 2, 1000} {
		g.Add(op{Kind: opGet, Session: "a", Limit: new(limit)})
	}
}

// addPops pops past the start of a history with equal items, and then adds to it again.
func addPops(g *generator) {
	batch := g.newAdd("a", g.Draw.Int(1, 3))
	g.Add(op{Kind: opPop, Session: "a"}, batch, batch, g.newAdd("b", 1))
	for range 2*len(batch.Items) + 1 {
		g.Add(op{Kind: opPop, Session: "a"})
	}
	g.Add(g.newAdd("a", 2), op{Kind: opPop, Session: "a"})
}

// addClears clears a session whose ID is a prefix of another's, and goes on using it.
func addClears(g *generator) {
	g.Add(g.newAdd("a", engine.Cycle(g.Draw, 1, 3, 1100)), g.newAdd("ab", 2), op{Kind: opGet, Session: "a"}, op{Kind: opClear, Session: "a"})
	g.Add(op{Kind: opGet, Session: "a"}, op{Kind: opPop, Session: "a"}, g.newAdd("a", 2))
}

// addNearMissSessions writes to two sessions with similar IDs, and pops and clears one.
func addNearMissSessions(family inputs.NameFamily) func(*generator) {
	return func(g *generator) {
		pair := family.Pairs[g.Draw.Index/2%len(family.Pairs)]
		first, second := value.Text(pair[g.Draw.Index%2]), value.Text(pair[1-g.Draw.Index%2])
		for _, o := range []op{
			g.newAdd(first, 2), g.newAdd(second, 1), {Kind: opGet, Session: first}, {Kind: opPop, Session: first}, {Kind: opClear, Session: first},
		} {
			o.Unusual = true
			g.Add(o)
		}
	}
}

// addUnusualValue stores one value of family between ordinary items, and reads it in every way.
func addUnusualValue(family inputs.ValueFamily) func(*generator) {
	return func(g *generator) {
		v := engine.Cycle(g.Draw, family.Values...)
		item := newMessage(v)
		switch v.(type) {
		case string, value.Repeat:
		default:
			item = newMessage("m")
			item[fs.Choose(g.Draw.Target, "provider_data", "providerData")] = value.Dict{"value": v}
		}
		g.Add(g.newAdd("a", 1), op{Kind: opAdd, Session: "a", Items: value.List{item}, Unusual: !family.IsOrdinary})
		g.AddReopen()
		g.Add(op{Kind: opGet, Session: "a", Limit: new(1)}, op{Kind: opPop, Session: "a"})
	}
}

func addReopens(g *generator) {
	for range 3 {
		g.addRandomOps(5)
		g.AddReopen()
	}
}

// startRaces returns the topology of the case's races.
func (g *generator) startRaces() fs.Topology {
	g.isRacing = true
	return g.CycleTopology()
}

// addRaces has racers add batches to one session, pop from it, or do both. The first round of adds is on a new session.
func addRaces(isAtomic bool) func(*generator) {
	return func(g *generator) {
		topology := g.startRaces()
		g.Program.Atomic = isAtomic
		g.Add(g.newAdd("set-up", 1))
		pop := op{Kind: opPop}
		for round := range 12 {
			pop.Session = value.Text(fmt.Sprint("s", round/4))
			add := func() op { return g.newAdd(pop.Session, 3) }
			switch round % 4 {
			case 0, 1:
				g.AddRace(topology, []op{add()}, []op{add()}, []op{add()}, []op{{Kind: opGet, Session: pop.Session}})
			case 2:
				g.AddRace(topology, []op{pop, pop}, []op{pop, pop}, []op{pop, pop})
			default:
				g.AddRace(topology, []op{add(), pop}, []op{pop, add()}, []op{add()})
			}
		}
	}
}

// addClearRaces clears a session while others add to it and read it. The add after each race shows
// a counter or an index that the race left inconsistent.
func addClearRaces(g *generator) {
	topology := g.startRaces()
	for range 8 {
		g.Add(g.newAdd("a", 2))
		g.AddRace(topology, []op{g.newAdd("a", 2), g.newAdd("a", 1)}, []op{{Kind: opClear, Session: "a"}}, []op{g.newAdd("a", 2), {Kind: opGet, Session: "a"}})
		g.Add(g.newAdd("a", 3), op{Kind: opGet, Session: "a"})
	}
}

// addKill kills a process that is adding large batches, and then writes again.
func addKill(isAtomic bool) func(*generator) {
	return func(g *generator) {
		g.Program.Atomic = isAtomic
		g.Add(g.newAdd("a", 2), g.newAdd("b", 1))
		g.AddKill(g.newAdd("a", 1), op{Kind: opPop, Session: "b"}, g.newAdd("a", 150), g.newAdd("a", 150))
		g.Add(g.newAdd("a", 1))
		g.AddReopen()
	}
}

func addFirstOpens(g *generator) {
	g.AddOpenAtOnce(g.newAdd("a", 1), g.newAdd("a", 1), g.newAdd("b", 1))
}

var growth = fs.Growth[op]{
	Items: 10_000,
	MoveToHistory: func(o op, index int) op {
		o.Session += value.Text(fmt.Sprint(index))
		return o
	},
	Fill: func(_ *fs.Target, itemCount int) (ops []op) {
		for first := 0; first < itemCount; first += 500 {
			ops = append(ops, op{Kind: opAdd, Session: "a", FirstNumber: first, MoreItems: min(500, itemCount-first)})
		}
		return ops
	},
	Probes: func(_ *fs.Target, itemCount, round int) []op {
		return []op{{Kind: opAdd, Session: "a", FirstNumber: itemCount + round, MoreItems: 1}, {Kind: opGet, Session: "a", Limit: new(2)}, {Kind: opPop, Session: "a"}}
	},
}
