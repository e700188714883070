package adk

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/agentconform/agentconform/conformance/internal/engine"
	fs "github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite"
	"github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite/value"
)

// newHistory returns a create of newKey(1, 1), and an append for each of times.
func (g *generator) newHistory(times ...time.Duration) []op {
	ops := []op{g.newCreate(newKey(1, 1), inEachScope("a")...)}
	for i, offset := range times {
		spec := g.newEvent(g.newState("last", []string{"b", "c", "d"}[i%3]))
		spec.Time = offset
		ops = append(ops, newAppendOf(newKey(1, 1), spec))
	}
	return ops
}

// addFilteredReads reads newKey(1, 1) with each of counts, each of bounds, and some of their pairs.
func (g *generator) addFilteredReads(counts []int, bounds ...time.Duration) {
	key := newKey(1, 1)
	g.Add(op{Kind: opGet, Key: key})
	for _, count := range counts {
		g.Add(op{Kind: opGet, Key: key, Recent: new(count)})
	}
	for i, bound := range bounds {
		g.Add(op{Kind: opGet, Key: key, After: new(bound)})
		for _, count := range []int{counts[i%len(counts)], 2} {
			g.Add(op{Kind: opGet, Key: key, After: new(bound), Recent: new(count)})
		}
	}
}

func toDurations(unit time.Duration, counts ...int) (durations []time.Duration) {
	for _, count := range counts {
		durations = append(durations, time.Duration(count)*unit)
	}
	return durations
}

// addFilters reads with bounds at, between and beyond the timestamps, and then appends through a filtered object.
func addFilters(g *generator) {
	unit := engine.Cycle(g.Draw, 500*time.Millisecond, time.Millisecond, time.Hour)
	g.Add(g.newHistory(toDurations(unit, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22)...)...)
	g.clock = 23 * unit
	g.Add(g.newCreate(newKey(1, 2)), g.newAppend(newKey(1, 2)))
	g.addFilteredReads([]int{1, 3, 10, 11, 12, 0}, toDurations(unit, 1, 2, 7, 8, 22, 23)...)
	for _, get := range []op{{Recent: new(1)}, {After: new(21 * unit)}, {Recent: new(0)}} {
		get.Kind, get.Key, get.AssignsObject = opGet, newKey(1, 1), true
		g.addOnClient(0, get, g.newAppend(get.Key, "e"))
	}
}

// addCloseTimestamps appends events that are microseconds apart, with the precision of Python's clock.
func addCloseTimestamps(g *generator) {
	g.addOnClient(0, g.newHistory(toDurations(time.Nanosecond, 10_700, 20_300, 30_700, 40_300, 50_700, 60_300)...)...)
	g.addFilteredReads([]int{1, 4}, 25*time.Microsecond)
}

// addTies appends events with equal timestamps, as a fast agent does.
func addTies(g *generator) {
	g.Add(g.newHistory(toDurations(time.Second, engine.Cycle(g.Draw, []int{1, 1, 1, 1, 1}, []int{1, 2, 2, 2, 3, 3})...)...)...)
	g.addFilteredReads([]int{1, 3, 4}, toDurations(time.Second, 1, 2)...)
}

// addUnorderedTimestamps appends events out of the order of their timestamps, as parallel agents
// do. In every other case they are older than the session, as in an imported conversation.
func addUnorderedTimestamps(g *generator) {
	times := toDurations(time.Second, 4, 10, 2, 8, 12, 6)
	bounds := toDurations(time.Second, 3, 7, 9)
	if g.Draw.Index%2 == 1 {
		for _, durations := range [][]time.Duration{times, bounds} {
			for i := range durations {
				durations[i] -= 400_000_000 * time.Second
			}
		}
	}
	g.Add(markUnusual(g.newHistory(times...)...)...)
	g.addFilteredReads([]int{1, 3, 5}, bounds...)
}

// addLongHistory passes the page sizes and parameter limits of common databases, and deletes the session.
func addLongHistory(g *generator) {
	key, size := newKey(1, 1), engine.Cycle(g.Draw, 1010, 130)
	g.addOnClient(0, g.newCreate(key), g.newAppend(key, "first"))
	g.addOnClient(0, newAppends(g.target, key, g.newEvents(size))...)
	g.Add(op{Kind: opGet, Key: key}, op{Kind: opGet, Key: key, Recent: new(size - 1)}, op{Kind: opGet, Key: key, After: new(time.Second)})
	g.Add(op{Kind: opDelete, Key: key}, g.newCreate(key))
}

// addEventFields appends an event with no optional field, and one with each group of them.
func addEventFields(g *generator) {
	key := newKey(1, 1)
	bare := g.newEvent(nil)
	bare.Groups = nil
	g.Add(g.newCreate(key), newAppendOf(key, bare))
	for _, group := range slices.Sorted(maps.Keys(fieldGroups)) {
		spec := g.newEvent(nil)
		spec.Groups = []string{group}
		g.Add(newAppendOf(key, spec))
	}
	g.AddReopen()
}

// addRepeatedEvents appends equal content twice, and then copies an event with its ID to other sessions.
func addRepeatedEvents(g *generator) {
	first, second := g.newEvent(g.newState("a")), g.newEvent(nil)
	second.Delta, second.Payload, second.Number = first.Delta, first.Payload, first.Number+3
	g.Add(g.newCreate(newKey(1, 1)), newAppendOf(newKey(1, 1), first), newAppendOf(newKey(1, 1), second))
	for _, key := range []sessionKey{newKey(1, 2), newKey(2, 1), otherAppKey} {
		g.Add(g.newCreate(key))
		g.Add(markUnusual(newAppendOf(key, first))...)
	}
	g.Add(op{Kind: opDelete, Key: newKey(1, 2)})
}

// addBatches appends batches that set keys several times, and one whose last event many services cannot encode.
func addBatches(g *generator) {
	key := newKey(1, 1)
	events := slices.Concat(g.newEvents(2, "a", "user:a", "app:a", "temp:a"), g.newEvents(1, "b", "user:b"), g.newEvents(1))
	g.addOnClient(0, g.newCreate(key), op{Kind: opAppendBatch, Key: key}, op{Kind: opAppendBatch, Key: key, Events: events}, op{Kind: opInspect, Key: key})
	g.addOnClient(0, g.newAppend(key, "c"))
	events = g.newEvents(3, inEachScope("d")...)
	events[2].Payload.Value = engine.Cycle(g.Draw, "a\xed\xa0\x80", "a\x00b")
	g.Add(op{Kind: opAppendBatch, Key: key, Events: events, Unusual: true})
}

// addPartialEvents appends partial events, alone and in a batch, around complete ones.
func addPartialEvents(g *generator) {
	key := newKey(1, 1)
	events := g.newEvents(5, inEachScope("a")...)
	events[0].Partial, events[2].Partial, events[4].Partial = true, true, true
	g.addOnClient(0, g.newCreate(key), newAppendOf(key, events[0]), newAppendOf(key, events[1]))
	g.addOnClient(0, newAppends(g.target, key, events[2:])...)
}

// addResentEvent appends an event again with other content.
func addResentEvent(g *generator) {
	key, spec := newKey(1, 1), g.newEvent(nil)
	g.Add(g.newCreate(key), newAppendOf(key, spec))
	spec.Payload.Value = "changed"
	g.Add(newAppendOf(key, spec))
}

// makeStrict has the model of a generated program enforce the advisory clauses too.
func makeStrict(addSteps func(*generator)) func(*generator) {
	return func(g *generator) {
		g.Program.Differences = true
		addSteps(g)
	}
}

func newNumberedEvent(number int) eventSpec {
	return eventSpec{Number: number, Time: time.Duration(number) * time.Second, Groups: []string{"text"}, Payload: value.Any{Value: "m"}}
}

var growth = fs.Growth[op]{
	Items: 2000,
	Fill: func(target *fs.Target, itemCount int) []op {
		events := make([]eventSpec, itemCount)
		for i := range events {
			events[i] = newNumberedEvent(i)
		}
		return append([]op{{Kind: opCreate, Key: newKey(1, 1)}}, newAppends(target, newKey(1, 1), events)...)
	},
	Probes: func(_ *fs.Target, itemCount, round int) []op {
		return []op{newAppendOf(newKey(1, 1), newNumberedEvent(itemCount+round)), {Kind: opGet, Key: newKey(1, 1), Recent: new(2)}}
	},
	MoveToHistory: func(o op, index int) op {
		o.Key.ID += value.Text(fmt.Sprint(index))
		return o
	},
}
