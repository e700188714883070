package adk

import (
	"github.com/agentconform/agentconform/conformance/internal/engine"
	"github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite/value"
)

// addScopes writes each scope from one session, and reads it from earlier and later sessions of each user and app.
func addScopes(g *generator) {
	keys := []sessionKey{newKey(1, 1), newKey(1, 2), newKey(2, 1), otherAppKey}
	for _, key := range keys {
		g.Add(g.newCreate(key, engine.Pick(g.Draw, nil, inEachScope("a"), append(inEachScope("b"), "temp:b"))...))
	}
	for _, key := range engine.Shuffle(g.Draw, keys) {
		g.Add(g.newAppend(key, engine.Pick(g.Draw, inEachScope("a"), []string{"app:c"}, []string{"user:c"}, []string{"c"})...))
		g.Add(op{Kind: opGet, Key: engine.Pick(g.Draw, keys...)})
	}
	g.Add(g.newCreate(newKey(1, 3), "app:d", "user:d", "temp:d"), g.newCreate(newKey(3, 1)))
}

// addOldSharedState appends through an object whose shared keys another session has changed since.
// The first append must not write them back, and the second must, although the object has those values.
func addOldSharedState(g *generator) {
	create := g.newCreate(newKey(1, 1), "app:a", "user:a")
	g.addOnClient(0, create)
	g.addOnClient(g.Draw.Index%2, g.newCreate(newKey(1, 2)), g.newAppend(newKey(1, 2), "app:a", "user:a"))
	g.addOnClient(0, g.newAppend(create.Key, inEachScope("b")...), op{Kind: opGet, Key: newKey(1, 2)}, newAppendOf(create.Key, g.newEvent(create.State)))
}

// addTempKeys appends temp: keys through one object, and reads that object and the stored session.
func addTempKeys(g *generator) {
	key := newKey(1, 1)
	g.addOnClient(0, g.newCreate(key, "a", "temp:a"))
	for _, stateKeys := range [][]string{inEachScope("b"), {"temp:b"}, append(inEachScope("c"), "temp:c"), {"temp:b", "d"}, nil} {
		g.addOnClient(0, g.newAppend(key, stateKeys...), op{Kind: opInspect, Key: key})
	}
}

// addScopeLikeKeys uses keys that resemble a prefix, contain one, or start with its letters.
func addScopeLikeKeys(g *generator) {
	stateKeys := engine.Cycle(g.Draw,
		[]string{"app", "apple", "app_a", "user", "user_id", "temp", "temperature", "app:apple", "user:users", "user:a:b", "app:a:b", "a:b"},
		[]string{"app:app:a", "app:user:a", "user:user:a", "user:app:a", "app:temp:a", "user:temp:a", "a:app:b", "a:user:b", "a:temp:b", "App:a", "USER:a", "Temp:a"},
		[]string{"app:", "user:", "", "app::a", "id", "state", "events", "user:user_id", "app:app_name", "_id", "app:_id", "user:update_time"})
	ops := []op{g.newCreate(newKey(1, 1), stateKeys...), g.newCreate(newKey(1, 2)), g.newCreate(newKey(2, 1)), {Kind: opGet, Key: newKey(1, 1)}, g.newAppend(newKey(1, 2), stateKeys...)}
	ops[0].Unusual, ops[4].Unusual = g.Draw.Index%3 == 2, g.Draw.Index%3 == 2
	g.Add(ops...)
}

// addOverwrites gives one key of each scope each of values in turn, and reads it back.
func addOverwrites(values ...any) func(*generator) {
	return func(g *generator) {
		key := newKey(1, 1)
		g.Add(g.newCreate(key, inEachScope("kept")...))
		for _, v := range values {
			g.Add(newAppendOf(key, g.newEvent(value.Dict{"a": v, "user:a": v, "app:a": v})), op{Kind: opGet, Key: key, Recent: new(1)})
		}
	}
}

var (
	// replacedValues are changed by a merge that is deep, or that takes null for a deletion.
	replacedValues = []any{
		value.Dict{"x": 1, "y": value.Dict{"z": 2}}, value.Dict{"y": value.Dict{"w": nil}}, value.Dict{}, value.List{1, 2, 3}, value.List{4}, value.List{}, "a", nil, 5, "",
	}
	// looselyEqualValues are lost by a service that skips a write when == finds no change.
	looselyEqualValues = []any{1, true, 1, "1", 0, false, nil, false, value.List{0}, value.List{false}, value.Dict{}, value.List{}, value.Dict{"x": nil}, value.Dict{"y": nil}}
)

// addStaleAppend appends through an object that lacks another's event, and then through a reloaded one.
func addStaleAppend(g *generator) {
	key, index := newKey(1, 1), g.Draw.Index
	g.addOnClient(0, g.newCreate(key, inEachScope("a")...))
	if index%3 > 0 {
		g.addOnClient(0, g.newAppend(key, "b"))
	}
	if index%3 == 2 {
		g.addOnClient(0, op{Kind: opGet, Key: key, AssignsObject: true, Recent: engine.Pick(g.Draw, nil, new(1))})
	}
	newer := g.newAppend(key, engine.Cycle(g.Draw, []string{"c"}, nil, []string{"app:c"}, inEachScope("a"))...)
	newer.Object = 1
	g.addOnClient(index%2, newer)
	stale := g.newAppend(key, engine.Pick(g.Draw, inEachScope("d"), inEachScope("a"), nil)...)
	if stale.SkipsReload = true; index%5 == 4 && g.target.Has("append_events") {
		stale.Kind, stale.Events = opAppendBatch, append(stale.Events, g.newEvent(nil))
	}
	g.addOnClient(0, stale, op{Kind: opGet, Key: key}, g.newAppend(key, "e"))
}

// addStaleAppendAfterTie appends through an object that lacks an event with the timestamp of its own last one.
func addStaleAppendAfterTie(g *generator) {
	key := newKey(1, 1)
	first, tied, stale := g.newAppend(key, "a"), g.newAppend(key, "a"), g.newAppend(key, "a")
	tied.Events[0].Time, tied.Object, stale.SkipsReload = first.Events[0].Time, 1, true
	g.addOnClient(0, g.newCreate(key), first, tied, stale)
}
