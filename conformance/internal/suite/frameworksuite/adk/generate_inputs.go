package adk

import (
	"fmt"
	"slices"

	"github.com/agentconform/agentconform/conformance/internal/engine"
	"github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite/inputs"
	"github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite/value"
)

// nameFamilies adds the names that a service may use for its own records.
var nameFamilies = append(slices.Clip(inputs.NameFamilies),
	inputs.NameFamily{Kind: "record-names", Pairs: [][2]string{{"state", "events"}, {"user", "app"}, {"sessions", "index"}, {"user_state", "app_state"}, {"", "_"}}})

// listNames returns the distinct names of family: first those that only start a pair, and then the others.
func listNames(family inputs.NameFamily) (firsts, seconds []string) {
	for _, pair := range family.Pairs {
		if !slices.Contains(seconds, pair[1]) {
			seconds = append(seconds, pair[1])
		}
	}
	for _, pair := range family.Pairs {
		if !slices.Contains(firsts, pair[0]) && !slices.Contains(seconds, pair[0]) {
			firsts = append(firsts, pair[0])
		}
	}
	return firsts, seconds
}

// addSimilarSessions writes every scope of each session, and then deletes those of deleted.
func (g *generator) addSimilarSessions(deleted, kept []sessionKey) {
	var creates, appends, deletes []op
	for _, key := range slices.Concat(kept, deleted) {
		creates, appends = append(creates, g.newCreate(key, inEachScope("a")...)), append(appends, g.newAppend(key, inEachScope("b")...))
	}
	for _, key := range deleted {
		deletes = append(deletes, op{Kind: opGet, Key: key}, op{Kind: opDelete, Key: key})
	}
	g.addOnClient(0, markUnusual(slices.Concat(creates, appends, deletes)...)...)
}

// namePositionCount is the number of cases that addNearMissNames needs to cover each part of a key.
const namePositionCount = 3

// addNearMissNames uses the names of family as session IDs, user IDs or app names.
func addNearMissNames(family inputs.NameFamily) func(*generator) {
	return func(g *generator) {
		toKeys := func(names []string) (keys []sessionKey) {
			for _, name := range names {
				key := newKey(1, 1)
				if *engine.Cycle(g.Draw, &key.ID, &key.User, &key.App) = value.Text(name); key.ID != "" { // an empty ID asks for a generated one
					keys = append(keys, key)
				}
			}
			return keys
		}
		deleted, kept := listNames(family)
		if g.Draw.Index/namePositionCount%2 == 1 {
			deleted, kept = kept, deleted
		}
		g.addSimilarSessions(toKeys(deleted), toKeys(kept))
	}
}

// addJoinedKeys uses pairs of keys that are equal once their parts are joined with a separator.
func addJoinedKeys(g *generator) {
	var deleted, kept []sessionKey
	for _, text := range inputs.Separators {
		if separator := value.Text(text); g.Draw.Index%2 == 0 {
			deleted, kept = append(deleted, sessionKey{"app", "a" + separator + "b", "c"}), append(kept, sessionKey{"app", "a", "b" + separator + "c"})
		} else {
			deleted, kept = append(deleted, sessionKey{"a" + separator + "b", "c", "s1"}), append(kept, sessionKey{"a", "b" + separator + "c", "s1"})
		}
	}
	g.addSimilarSessions(deleted, kept)
}

// addNearMissStateKeys uses the names of family as state keys in each scope: first in a create or a
// delta, and then in one delta each.
func addNearMissStateKeys(family inputs.NameFamily) func(*generator) {
	return func(g *generator) {
		key, initialKeys := newKey(1, 1), []string{}
		firsts, seconds := listNames(family)
		for _, name := range seconds {
			initialKeys = append(initialKeys, inEachScope(name)...)
		}
		ops := []op{g.newCreate(newKey(1, 2), initialKeys...), g.newCreate(key)}
		for _, name := range slices.Concat(seconds, firsts) {
			ops = append(ops, g.newAppend(key, inEachScope(name)...))
		}
		g.addOnClient(0, markUnusual(ops...)...)
		g.addOnClient(0, g.newAppend(key, inEachScope("later")...))
	}
}

// isLarge reports whether family's values are too large to store many times in one case.
func isLarge(family inputs.ValueFamily) bool {
	_, isRepeat := family.Values[0].(value.Repeat)
	return isRepeat
}

// addStateValues stores each value of family in each scope, by creates or by deltas, and then
// writes other keys, which makes a service decode and encode the values again.
func addStateValues(family inputs.ValueFamily) func(*generator) {
	return func(g *generator) {
		key := newKey(1, 1)
		g.addOnClient(0, g.newCreate(key))
		for i, v := range family.Values {
			state := value.Dict{}
			for _, stateKey := range inEachScope(fmt.Sprint("k", i)) {
				state[stateKey] = v
			}
			o := newAppendOf(key, g.newEvent(state))
			if g.Draw.Index%2 == 1 {
				o = op{Kind: opCreate, Key: newKey(1, 2+i), State: state}
			}
			o.Unusual = !family.IsOrdinary
			g.addOnClient(0, o, g.newAppend(o.Key, inEachScope("later")...))
		}
		g.AddReopen()
	}
}

// addEventValues stores each value of family in each of the event's field groups that the installed version has.
func addEventValues(family inputs.ValueFamily, groups ...string) func(*generator) {
	return func(g *generator) {
		key := newKey(1, 1)
		g.addOnClient(0, g.newCreate(key))
		for _, v := range family.Values {
			spec := g.newEvent(nil)
			spec.Payload.Value, spec.Groups = v, slices.DeleteFunc(slices.Clone(groups), func(group string) bool { return !g.target.Has(group) })
			o := newAppendOf(key, spec)
			o.Unusual = !family.IsOrdinary
			g.addOnClient(0, o)
		}
		g.addOnClient(0, g.newAppend(key))
		g.AddReopen()
	}
}

// addLargeValue stores one value of family as an event's text and, unless it is the largest, in each scope.
func addLargeValue(family inputs.ValueFamily) func(*generator) {
	return func(g *generator) {
		key, index := newKey(1, 1), g.Draw.Index%len(family.Values)
		v, spec := family.Values[index], g.newEvent(nil)
		spec.Payload.Value = v
		g.addOnClient(0, g.newCreate(key))
		g.addOnClient(0, markUnusual(newAppendOf(key, spec))...)
		if index < len(family.Values)-1 {
			g.addOnClient(0, markUnusual(newAppendOf(key, g.newEvent(value.Dict{"a": v, "user:a": v})), op{Kind: opCreate, Key: newKey(2, 1), State: value.Dict{"a": v, "app:a": v}})...)
		}
		g.AddReopen()
	}
}
