package adk

import (
	"github.com/agentconform/agentconform/conformance/internal/engine"
)

// addCreates creates sessions with generated IDs, and one key twice, with a reopen in between.
func addCreates(g *generator) {
	for session := range 4 {
		create := g.newCreate(newKey(1, session), "a")
		create.GeneratesID = session > 0
		g.Add(create, g.newAppend(create.Key, "b"))
		if session == 2 {
			g.Add(op{Kind: opDelete, Key: newKey(1, 1)})
			g.AddReopen()
		}
	}
	g.Add(g.newCreate(newKey(1, 0), inEachScope("a")...))
}

// addLists lists sessions whose order of update differs from that of their creation and of their IDs.
func addLists(g *generator) {
	keys := []sessionKey{newKey(1, 1), newKey(1, 2), newKey(1, 3), newKey(1, 4), newKey(2, 1), newKey(2, 5), otherAppKey}
	g.Add(op{Kind: opList, Key: keys[0]})
	for _, key := range engine.Shuffle(g.Draw, keys) {
		g.Add(g.newCreate(key, inEachScope("a")...))
	}
	for _, index := range []int{2, 4, 0, 3, 6, 2} { // an event with no delta is an update too
		g.Add(g.newAppend(keys[index], []string{"b"}[:index%2]...))
	}
	list := op{Kind: opList, Key: keys[0], AllUsers: g.Draw.Index%2 == 0}
	g.Add(list, op{Kind: opList, Key: newKey(3, 1)})
	if g.isPython() {
		return
	}
	for _, list.Order = range []string{"asc", "desc", ""} {
		for _, page := range [][3]int{{0, 0, 0}, {3, 0, 0}, {3, 0, 1}, {3, 0, 2}, {3, 0, 3}, {2, 1, 0}, {2, 2, 0}, {2, 1, 2}, {0, 1, 0}, {9, 0, 0}, {2, 9, 0}} {
			list.Limit, list.Offset, list.Page = page[0], page[1], page[2]
			g.Add(list)
		}
	}
}

// addManySessions passes the page sizes of common databases with the sessions of one user.
func addManySessions(g *generator) {
	for session := range engine.Cycle(g.Draw, 1010, 130) {
		g.addOnClient(0, op{Kind: opCreate, Key: newKey(1, session)})
	}
}

// addDeletes deletes a session among others that share its user, its ID or its app, and creates it again.
func addDeletes(g *generator) {
	key := newKey(1, 1)
	g.Add(op{Kind: opDelete, Key: key})
	others := engine.Cycle(g.Draw, []sessionKey{newKey(1, 2), newKey(2, 1), otherAppKey}, nil, []sessionKey{newKey(2, 1)})
	for _, created := range append(others, key) {
		g.Add(g.newCreate(created, inEachScope("a")...), g.newAppend(created, inEachScope("b")...), op{Kind: opGet, Key: created})
	}
	g.Add(op{Kind: opDelete, Key: key}, op{Kind: opGet, Key: key}, op{Kind: opList, Key: key}, op{Kind: opDelete, Key: key})
	if g.Draw.OneIn(2) {
		g.AddReopen()
	}
	g.Add(g.newCreate(key, "c"), op{Kind: opGet, Key: key}, g.newAppend(key, "d"))
}

// addAppendAfterDelete appends through the object of a deleted session, which must not bring any of it back.
func addAppendAfterDelete(g *generator) {
	key := newKey(1, 1)
	g.addOnClient(0, g.newCreate(key, "a"), g.newAppend(key, "b"))
	g.addOnClient(g.Draw.Index%2, op{Kind: opDelete, Key: key})
	late := g.newAppend(key, inEachScope("c")...)
	late.SkipsReload = true
	g.addOnClient(0, late, op{Kind: opGet, Key: key}, g.newCreate(key))
}
