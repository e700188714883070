package adk

import (
	"fmt"

	"github.com/agentconform/agentconform/conformance/internal/engine"
	fs "github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite"
	"github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite/value"
)

// addSharedStateRaces has two sessions append different keys of the scope with that prefix. The first rounds use
// the objects that the creates returned, so that one of them alone needs no other call. Each racer has its own
// client, since a shared one opens its second connection too late for a single round; addSharedStateCreates covers that.
func addSharedStateRaces(prefix string) func(*generator) {
	return func(g *generator) {
		topology := engine.Cycle(g.Draw, fs.ClientEach, fs.ClientEach, fs.ProcessEach)
		g.Program.Processes = topology == fs.ProcessEach
		keys := []sessionKey{newKey(1, 1), newKey(1, 2)}
		if prefix == appPrefix && g.Draw.Index%2 == 1 { // a lock for each user is not enough
			keys[1] = newKey(2, 1)
		}
		for racer, key := range keys {
			g.addOnClient(topology.GetClient(racer), g.newCreate(key))
		}
		for round := range 8 {
			sequences := make([][]op, len(keys))
			for racer, key := range keys {
				for i := range 1 + round/6*3 {
					o := g.newAppend(key, fmt.Sprintf("%s%c%d", prefix, 'a'+racer, 10*round+i))
					o.Events[0].Groups, o.SkipsReload = nil, round < 4
					sequences[racer] = append(sequences[racer], o)
				}
			}
			g.AddRace(topology, sequences...)
		}
	}
}

// newRacingAppend returns an append through the racer's own object, which sets one key that all racers set and one of its own.
func (g *generator) newRacingAppend(key sessionKey, racer int) op {
	o := g.newAppend(key, "last", fmt.Sprint("k", g.eventCount))
	o.Object = racer
	return o
}

// addSessionRaces has racers append to one session: through objects of their own, with a reload in between, or through one object.
func addSessionRaces(g *generator) {
	topology := g.CycleTopology()
	key := newKey(1, 1)
	g.Add(g.newCreate(key, "a"))
	for round := range 6 {
		sequences := [][]op{3: {{Kind: opGet, Key: key}}}
		for racer := range 3 {
			switch round % 3 {
			case 0:
				sequences[racer] = []op{g.newRacingAppend(key, racer)}
			case 1:
				reload := op{Kind: opGet, Key: key, Object: racer, AssignsObject: true}
				sequences[racer] = []op{reload, g.newRacingAppend(key, racer), reload, g.newRacingAppend(key, racer)}
			default:
				sequences[racer] = []op{g.newRacingAppend(key, 0)}
			}
		}
		g.AddRace(topology, sequences...)
	}
}

// addSameKeyCreates has racers create one session.
func addSameKeyCreates(g *generator) {
	topology := g.CycleTopology()
	g.openClients(topology)
	for round := range 5 {
		key := newKey(1, round)
		g.AddRace(topology, []op{g.newCreate(key, "a", "b")}, []op{g.newCreate(key, "a", "c")}, []op{g.newCreate(key, "a", "d")})
	}
}

// addSharedStateCreates has racers create different sessions with different shared keys, while other sessions append some.
// The first round is the first write of its app and its user.
func addSharedStateCreates(g *generator) {
	topology := g.CycleTopology()
	g.openClients(topology)
	for round := range 7 {
		sequences := make([][]op, 3)
		for racer := range sequences {
			name := fmt.Sprint("k", 3*round+racer)
			stateKeys := [][]string{{appPrefix + name, userPrefix + name}, {userPrefix + name}}[round%2]
			o := g.newCreate(newKey(1, 3*round+racer), stateKeys...)
			if o.GeneratesID = round == 3; round > 3 && racer < 2 {
				o = g.newAppend(newKey(1, 3+racer), stateKeys...)
			}
			sequences[racer] = []op{o}
		}
		g.AddRace(topology, sequences...)
	}
}

// openClients makes a read on each client, since a service may create its schema at its first call, which adk/open covers.
func (g *generator) openClients(topology fs.Topology) {
	for racer := range 3 {
		g.addOnClient(topology.GetClient(racer), op{Kind: opGet, Key: otherAppKey})
	}
}

// addDeleteRaces deletes a session during appends to it and a create of another, and then creates it again.
func addDeleteRaces(g *generator) {
	topology := g.CycleTopology()
	g.openClients(topology)
	key := newKey(1, 1)
	for round := range 4 {
		g.Add(g.newCreate(key, "a"), op{Kind: opGet, Key: key})
		g.AddRace(topology, []op{g.newAppend(key, "b"), g.newAppend(key, "c")}, []op{{Kind: opDelete, Key: key}}, []op{g.newCreate(newKey(1, 2+round))})
	}
	g.Add(g.newCreate(key))
}

// addAtomicRaces reads a session during appends that set a key of each scope.
func addAtomicRaces(g *generator) {
	topology := g.CycleTopology()
	g.Program.Atomic = true
	key := newKey(1, 1)
	g.Add(g.newCreate(key))
	for round := range 6 {
		get := op{Kind: opGet, Key: key}
		concurrentOps := []op{get, get}
		if round%2 == 1 {
			concurrentOps = []op{g.newRacingAppend(key, 1)}
		}
		g.AddRace(topology, []op{g.newAppend(key, inEachScope("a")...), g.newAppend(key, inEachScope("a")...)}, concurrentOps, []op{get, get})
	}
}

// addKill kills a process during or after large writes, and then writes again.
func addKill(isAtomic bool) func(*generator) {
	return func(g *generator) {
		g.Program.Atomic = isAtomic
		key, deletedKey := newKey(1, 1), newKey(1, 2)
		g.Add(g.newCreate(key, inEachScope("a")...), g.newAppend(key, "b"), g.newCreate(deletedKey))
		ops := []op{g.newCreate(newKey(2, 1), "user:c"), {Kind: opDelete, Key: deletedKey}, g.newAppend(key, "c")}
		for range 2 {
			spec := g.newEvent(g.newState(inEachScope("d")...))
			spec.Delta["large"] = value.Repeat{Text: fmt.Sprint(spec.Number), Count: 50_000}
			o := newAppendOf(key, spec)
			if g.target.Has(overridesBatch) && engine.Cycle(g.Draw, false, false, true) {
				o = op{Kind: opAppendBatch, Key: key, Events: g.newEvents(maxBatchSize, inEachScope("d")...)}
			}
			ops = append(ops, markUnusual(o)...)
		}
		g.AddKill(ops...)
		g.Add(g.newAppend(key, inEachScope("e")...))
		g.AddReopen()
	}
}

// addFirstOpens creates three clients at once, and then races their first calls, at which most services create their schema.
func addFirstOpens(g *generator) {
	g.AddOpenAtOnce(g.newCreate(newKey(1, 1), "app:a"), g.newCreate(newKey(1, 2), "user:a"), g.newCreate(newKey(2, 1), "a"))
	creates := g.Program.Steps[1:]
	g.Program.Steps = g.Program.Steps[:1:1]
	get := []op{{Kind: opGet, Key: otherAppKey, MustSucceed: true}}
	g.AddRace(fs.ClientEach, get, get, get)
	g.Program.Steps = append(g.Program.Steps, creates...)
}
