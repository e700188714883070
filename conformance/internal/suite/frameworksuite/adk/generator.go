package adk

import (
	"fmt"
	"slices"
	"time"

	"github.com/agentconform/agentconform/conformance/internal/engine"
	"github.com/agentconform/agentconform/conformance/internal/shim"
	fs "github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite"
	"github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite/testcase"
	"github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite/value"
)

type program = testcase.Program[op]

// generator builds a program whose events and state values are all different, with rising timestamps.
type generator struct {
	*fs.Builder[op]
	target                 *fs.Target
	eventCount, valueCount int
	clock                  time.Duration
}

// generate adapts a function that adds steps to the suite's signature.
func generate(addSteps func(*generator)) func(fs.Draw) program {
	return func(d fs.Draw) program {
		g := &generator{Builder: fs.NewBuilder[op](d), target: d.Target}
		addSteps(g)
		return g.Program
	}
}

func (g *generator) isPython() bool { return g.target.Language == shim.Python }

// newKey returns the key of a numbered session of a numbered user.
func newKey(user, session int) sessionKey {
	return sessionKey{"app", value.Text(fmt.Sprint("u", user)), value.Text(fmt.Sprint("s", session))}
}

// otherAppKey differs from newKey(1, 1) only in its app.
var otherAppKey = sessionKey{"other", "u1", "s1"}

// addOnClient appends calls on one client, so that they can share its session objects.
func (g *generator) addOnClient(client int, ops ...op) {
	for _, o := range ops {
		g.Program.Steps = append(g.Program.Steps, g.NewCall(client, o))
	}
}

// newState returns a new value for each of stateKeys.
func (g *generator) newState(stateKeys ...string) value.Dict {
	state := value.Dict{}
	for _, stateKey := range stateKeys {
		g.valueCount++
		state[stateKey] = fmt.Sprint("v", g.valueCount)
	}
	return state
}

// inEachScope returns name as a key of the session, user and app scopes.
func inEachScope(name string) []string { return []string{name, userPrefix + name, appPrefix + name} }

// newEvent returns a text event that is later than all before it.
func (g *generator) newEvent(delta value.Dict) eventSpec {
	g.eventCount++
	g.clock += []time.Duration{time.Second, time.Millisecond, 250 * time.Millisecond}[g.eventCount%3]
	return eventSpec{Number: g.eventCount, Time: g.clock, Delta: delta, Groups: []string{"text"}, Payload: value.Any{Value: fmt.Sprint("m", g.eventCount)}}
}

func (g *generator) newCreate(key sessionKey, stateKeys ...string) op {
	return op{Kind: opCreate, Key: key, State: g.newState(stateKeys...)}
}

func newAppendOf(key sessionKey, spec eventSpec) op {
	return op{Kind: opAppend, Key: key, Events: []eventSpec{spec}}
}

func (g *generator) newAppend(key sessionKey, stateKeys ...string) op {
	return newAppendOf(key, g.newEvent(g.newState(stateKeys...)))
}

// maxBatchSize keeps a batch within the timeout of a call, on a service that appends one event at a time.
const maxBatchSize = 50

// newAppends returns operations that append events, in batches if the target has them.
func newAppends(target *fs.Target, key sessionKey, events []eventSpec) (ops []op) {
	kind, size := opAppend, 1
	if target.Has("append_events") {
		kind, size = opAppendBatch, maxBatchSize
	}
	for batch := range slices.Chunk(events, size) {
		ops = append(ops, op{Kind: kind, Key: key, Events: batch})
	}
	return ops
}

// newEvents returns count events that each set stateKeys.
func (g *generator) newEvents(count int, stateKeys ...string) (events []eventSpec) {
	for range count {
		events = append(events, g.newEvent(g.newState(stateKeys...)))
	}
	return events
}

func markUnusual(ops ...op) []op {
	for i := range ops {
		ops[i].Unusual = true
	}
	return ops
}

// drawState returns up to three keys of any scope, with values of several types.
func (g *generator) drawState() value.Dict {
	state := value.Dict{}
	for range g.Draw.Percentile() % 4 {
		stateKey := engine.Pick(g.Draw, "", "", userPrefix, appPrefix, tempPrefix) + engine.Pick(g.Draw, "a", "b")
		state[stateKey] = engine.Pick[*fs.Target, any](g.Draw, g.newState("a")["a"], 2+g.valueCount, nil, g.newState(engine.Pick(g.Draw, "x", "y")), value.List{g.valueCount})
	}
	return state
}

// drawGet returns a read with any combination of filters.
func (g *generator) drawGet(key sessionKey) op {
	o := op{Kind: opGet, Key: key, AssignsObject: g.Draw.OneIn(2)}
	if g.Draw.OneIn(2) {
		o.Recent = new(g.Draw.Int(1, 4))
	}
	if g.Draw.OneIn(3) {
		o.After = new(g.clock - engine.Pick(g.Draw, 0, time.Millisecond, time.Second, 3*time.Second))
	}
	return o
}

// drawList returns a list with any of the options that the language has.
func (g *generator) drawList(key sessionKey) op {
	o := op{Kind: opList, Key: key, AllUsers: g.Draw.OneIn(2)}
	if !g.isPython() {
		o.Order, o.Limit, o.Offset = engine.Pick(g.Draw, "", "asc", "desc"), g.Draw.Int(0, 2), g.Draw.Int(0, 1)
	}
	return o
}

// addRandomOps appends count calls on sessions that share an app, a user or an ID.
func (g *generator) addRandomOps(count int) {
	isLive := map[sessionKey]bool{}
	for range count {
		key := engine.Pick(g.Draw, newKey(1, 1), newKey(1, 1), newKey(1, 2), newKey(2, 1), otherAppKey)
		switch roll := g.Draw.Percentile(); {
		case roll < 4 || !isLive[key] && roll < 80:
			g.Add(op{Kind: opCreate, Key: key, State: g.drawState()})
			isLive[key] = true
		case roll < 55:
			spec := g.newEvent(g.drawState())
			spec.Groups = engine.Pick(g.Draw, spec.Groups, spec.Groups, nil, []string{"function-call"}, []string{"function-response"})
			g.Add(newAppendOf(key, spec))
		case roll < 60:
			g.Add(newAppends(g.target, key, []eventSpec{g.newEvent(g.drawState()), g.newEvent(g.drawState())})...)
		case roll < 68:
			g.Add(g.drawList(key))
		case roll < 71:
			g.Add(op{Kind: opUserState, Key: key})
		case roll < 93:
			g.Add(g.drawGet(key))
		default:
			g.Add(op{Kind: opDelete, Key: key})
			isLive[key] = false
		}
	}
}

func addAnything(g *generator) { g.addRandomOps(30) }

func addReopens(g *generator) {
	for range 3 {
		g.addRandomOps(7)
		g.AddReopen()
	}
}
