package adk

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentconform/agentconform/conformance/internal/shim"
	fs "github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite"
	"github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite/value"
	"github.com/agentconform/agentconform/conformance/subject"
)

var (
	javaScript = &fs.Target{Language: shim.JavaScript}
	python     = &fs.Target{Language: shim.Python}
	volatile   = &fs.Target{Language: shim.JavaScript, Traits: subject.Volatile}

	first, second, otherUser = newKey(1, 1), newKey(1, 2), newKey(2, 1)
)

// stepBuilder builds steps with the results that a service in the target's language would return.
type stepBuilder struct{ target *fs.Target }

func newSpec(number, seconds int, delta value.Dict) eventSpec {
	return eventSpec{Number: number, Time: time.Duration(seconds) * time.Second, Delta: delta}
}

func (b stepBuilder) newStep(o op, result any) step {
	return step{Op: o, Client: &fs.Client{Target: b.target}, Outcome: fs.Outcome{Value: result}}
}

func (b stepBuilder) encodeEvent(spec eventSpec) value.Dict {
	if expression := spec.construct(b.target); expression.Keywords == nil {
		return expression.Args[0].(value.Dict)
	}
	return spec.construct(b.target).Keywords
}

func (b stepBuilder) newSession(key sessionKey, state value.Dict, specs ...eventSpec) record {
	events := value.List{}
	for _, spec := range specs {
		events = append(events, b.encodeEvent(spec))
	}
	return record{"app_name": string(key.App), "user_id": string(key.User), "id": string(key.ID), "state": state, "events": events}
}

func (b stepBuilder) newCreate(key sessionKey, state, merged value.Dict) step {
	return b.newStep(op{Kind: opCreate, Key: key, State: state}, b.newSession(key, merged).toDict(b.target))
}

func (b stepBuilder) newAppend(key sessionKey, spec eventSpec) step {
	return b.newStep(newAppendOf(key, spec), b.encodeEvent(spec))
}

func (b stepBuilder) newGet(key sessionKey, state value.Dict, specs ...eventSpec) step {
	return b.newStep(op{Kind: opGet, Key: key}, b.newSession(key, state, specs...).toDict(b.target))
}

// newList returns a list of the sessions with keys, whose update times are 1, 2 and so on.
func (b stepBuilder) newList(o op, totals record, keys ...sessionKey) step {
	sessions := []record{}
	for i, key := range keys {
		sessions = append(sessions, b.newSession(key, nil))
		sessions[i]["last_update_time"] = i + 1
	}
	result := record{"sessions": sessions}
	result.merge(totals)
	o.Kind, o.Key = opList, first
	return b.newStep(o, result.toDict(b.target))
}

func withError(e step, errorType string) step {
	e.Outcome = fs.Outcome{Error: &fs.Error{Types: []string{errorType}}}
	return e
}

func withOp(e step, edit func(*op)) step {
	edit(&e.Op)
	return e
}

func withInterval(e step, start, end int64) step {
	e.Outcome.Start, e.Outcome.End = time.Unix(start, 0), time.Unix(end, 0)
	return e
}

// scenario is steps that must pass, then overlapping ones, and then steps that break a clause, or none if that is zero.
type scenario struct {
	overlapping, steps []step
	isStrict           bool
	broken             clause
}

func runScenarios(t *testing.T, target *fs.Target, setUp []step, scenarios map[string]scenario) {
	t.Helper()
	for name, s := range scenarios {
		t.Run(name, func(t *testing.T) {
			m := newModel(target, s.isStrict)
			for _, e := range setUp {
				require.Nil(t, m.Apply(e))
			}
			var mismatch *fs.Mismatch
			if s.overlapping != nil {
				mismatch = m.ApplyOverlapping(s.overlapping)
			}
			for i := 0; i < len(s.steps) && mismatch == nil; i++ {
				mismatch = m.Apply(s.steps[i])
			}
			var broken clause
			if mismatch != nil {
				broken = mismatch.Clause
			}
			assert.Equal(t, s.broken, broken)
		})
	}
}

func TestModelChecksSessionsAndState(t *testing.T) {
	b := stepBuilder{python}
	state := value.Dict{"a": value.Dict{"x": 1}, "user:a": 2, "app:a": 3}
	shared := value.Dict{"user:a": 2, "app:a": 3}
	replacement, null := newSpec(1, 1, value.Dict{"a": value.Dict{"y": 1}}), newSpec(1, 1, value.Dict{"a": nil})
	temp := newSpec(1, 1, value.Dict{"temp:a": 1})
	remove := b.newStep(op{Kind: opDelete, Key: first}, nil)
	padded := withOp(b.newCreate(second, nil, shared), func(o *op) { o.Key.ID += " " })
	runScenarios(t, python, []step{b.newCreate(first, state, state)}, map[string]scenario{
		"shared keys":             {steps: []step{b.newCreate(second, nil, shared), b.newCreate(otherUser, nil, value.Dict{"app:a": 3}), b.newCreate(otherAppKey, nil, nil)}},
		"user key of other user":  {steps: []step{b.newCreate(otherUser, nil, shared)}, broken: stateScopes},
		"deep merge":              {steps: []step{b.newAppend(first, replacement), b.newGet(first, value.Dict{"a": value.Dict{"x": 1, "y": 1}, "user:a": 2, "app:a": 3}, replacement)}, broken: replacesValue},
		"null deletes the key":    {steps: []step{b.newAppend(first, null), b.newGet(first, shared, null)}, broken: stateScopes},
		"trimmed delta":           {steps: []step{b.newAppend(first, temp), b.newGet(first, state, newSpec(1, 1, nil))}},
		"temp key in event":       {steps: []step{b.newAppend(first, temp), b.newGet(first, state, temp)}, broken: trimsTempKeys},
		"duplicate rejected":      {steps: []step{withError(b.newCreate(first, value.Dict{"app:a": 4}, nil), "AlreadyExistsError"), b.newGet(first, state)}},
		"duplicate accepted":      {steps: []step{b.newCreate(first, state, state)}, broken: uniqueKey},
		"duplicate, other error":  {steps: []step{withError(b.newCreate(first, nil, nil), "IntegrityError")}, broken: uniqueKey},
		"generated ID in use":     {steps: []step{withOp(b.newCreate(first, nil, shared), func(o *op) { o.Key, o.GeneratesID = second, true })}, broken: createsSession},
		"trimmed ID":              {steps: []step{padded, b.newGet(second, shared)}},
		"delete keeps shared":     {steps: []step{remove, b.newCreate(first, nil, shared)}},
		"delete keeps own state":  {steps: []step{remove, b.newGet(first, state)}, broken: deletesSession},
		"delete keeps events":     {steps: []step{b.newAppend(first, null), remove, b.newCreate(first, nil, shared), b.newGet(first, shared, null)}, broken: deletesSession},
		"unusual input rejected":  {steps: []step{withOp(withError(b.newAppend(first, null), "ValueError"), func(o *op) { o.Unusual = true }), b.newGet(first, state)}},
		"rejected event stored":   {steps: []step{withOp(withError(b.newAppend(first, null), "ValueError"), func(o *op) { o.Unusual = true }), b.newGet(first, state, null)}, broken: rejectsWhole},
		"ordinary input rejected": {steps: []step{withError(b.newAppend(first, null), "ValueError")}, broken: storesEvent},
		"prefixed user state":     {steps: []step{b.newStep(op{Kind: opUserState, Key: first}, value.Dict{"user:a": 2})}, broken: readsUserState},
	})
}

func TestModelAcceptsEachOfficialOrderAndFilter(t *testing.T) {
	e1, e2, e3, e4 := newSpec(1, 2, nil), newSpec(2, 4, nil), newSpec(3, 1, nil), newSpec(4, 4, nil)
	for _, target := range []*fs.Target{python, javaScript} {
		b := stepBuilder{target}
		setUp := []step{b.newCreate(first, nil, nil), b.newAppend(first, e1), b.newAppend(first, e2), b.newAppend(first, e3), b.newAppend(first, e4)}
		readFiltered := func(recent *int, after *time.Duration, specs ...eventSpec) []step {
			return []step{withOp(b.newGet(first, nil, specs...), func(o *op) { o.Recent, o.After = recent, after })}
		}
		after := new(2 * time.Second)
		runScenarios(t, target, setUp, map[string]scenario{
			"append order":            {steps: readFiltered(nil, nil, e1, e2, e3, e4)},
			"time order":              {steps: readFiltered(nil, nil, e3, e1, e2, e4)},
			"swapped tie":             {steps: readFiltered(nil, nil, e3, e1, e4, e2)},
			"swapped tie, strict":     {steps: readFiltered(nil, nil, e3, e1, e4, e2), isStrict: true, broken: tieOrder},
			"reversed":                {steps: readFiltered(nil, nil, e4, e3, e2, e1), broken: eventOrder},
			"lost event":              {steps: readFiltered(nil, nil, e1, e2, e3), broken: storesEvent},
			"duplicate in a tie":      {steps: readFiltered(nil, nil, e3, e1, e2, e2), broken: storesEvent},
			"changed timestamp":       {steps: readFiltered(nil, nil, e1, e2, e3, newSpec(4, 5, nil)), broken: sameEvent},
			"newest by append":        {steps: readFiltered(new(2), nil, e3, e4)},
			"newest by time":          {steps: readFiltered(new(2), nil, e2, e4)},
			"oldest":                  {steps: readFiltered(new(2), nil, e1, e2), broken: recentEvents},
			"zero returns all":        {steps: readFiltered(new(0), nil, e1, e2, e3, e4), broken: fs.Choose(target, recentEvents, clause{})},
			"inclusive bound":         {steps: readFiltered(nil, after, e1, e2, e4)},
			"exclusive bound":         {steps: readFiltered(nil, after, e2, e4), broken: fs.Choose(target, eventsAfter, clause{})},
			"backward scan":           {steps: readFiltered(nil, after, e4), broken: fs.Choose(target, eventsAfter, clause{})},
			"backward scan, strict":   {steps: readFiltered(nil, after, e4), isStrict: true, broken: eventsAfter},
			"bound ignores the count": {steps: readFiltered(new(1), after, e1, e2, e4), broken: eventsAfter},
		})
	}
}

func TestModelChecksOutdatedObjects(t *testing.T) {
	newer, tied, stale := newSpec(1, 1, nil), newSpec(2, 1, nil), newSpec(3, 2, nil)
	for _, target := range []*fs.Target{javaScript, volatile} {
		b := stepBuilder{target}
		load := withOp(b.newGet(first, nil), func(o *op) { o.Object, o.AssignsObject = 1, true })
		reload := withOp(b.newGet(first, nil, newer), func(o *op) { o.Object, o.AssignsObject = 1, true })
		accepted := withOp(b.newAppend(first, stale), func(o *op) { o.Object = 1 })
		rejected := withError(accepted, "StaleSessionError")
		var ifDurable clause
		if target.IsDurable() {
			ifDurable = rejectsStale
		}
		runScenarios(t, target, []step{b.newCreate(first, nil, nil), load, b.newAppend(first, newer)}, map[string]scenario{
			"rejected":             {steps: []step{rejected, b.newGet(first, nil, newer)}},
			"rejected, but stored": {steps: []step{rejected, b.newGet(first, nil, newer, stale)}, broken: rejectsStale},
			"accepted":             {steps: []step{accepted, b.newGet(first, nil, newer, stale)}, broken: ifDurable},
			"current one rejected": {steps: []step{reload, rejected}, broken: storesEvent},
			"after a tie":          {steps: []step{reload, b.newAppend(first, tied), accepted}},
			"after a tie, strict":  {steps: []step{reload, b.newAppend(first, tied), accepted}, isStrict: true, broken: ifDurable},
		})
	}
}

func TestModelChecksLists(t *testing.T) {
	b := stepBuilder{javaScript}
	setUp := []step{b.newCreate(first, nil, nil), b.newCreate(second, nil, nil), b.newCreate(otherUser, nil, nil), b.newAppend(first, newSpec(1, 1, nil))}
	whole := record{"total_items": 2, "page": 1, "limit": 2, "total_pages": 1}
	secondPage, pageTotals := op{Order: "asc", Limit: 1, Page: 2}, record{"total_items": 2, "page": 2, "limit": 1, "total_pages": 2}
	runScenarios(t, javaScript, setUp, map[string]scenario{
		"no order":           {steps: []step{b.newList(op{}, whole, first, second)}},
		"by update":          {steps: []step{b.newList(op{Order: "asc"}, whole, second, first)}},
		"by creation":        {steps: []step{b.newList(op{Order: "asc"}, whole, first, second)}, broken: listOrder},
		"wrong direction":    {steps: []step{b.newList(op{Order: "desc"}, whole, second, first)}, broken: listOrder},
		"missing session":    {steps: []step{b.newList(op{AllUsers: true}, whole, first, second)}, broken: listsSessions},
		"other user":         {steps: []step{b.newList(op{}, whole, otherUser, second)}, broken: listsSessions},
		"empty second page":  {steps: []step{b.newList(secondPage, pageTotals)}, broken: listPages},
		"first page again":   {steps: []step{b.newList(op{Order: "asc"}, whole, second, first), b.newList(secondPage, pageTotals, second)}, broken: listPages},
		"no totals":          {steps: []step{b.newList(op{}, nil, first, second)}, broken: listPages},
		"read-back's totals": {steps: []step{b.newList(op{IsReadBack: true}, nil, first, second)}},
	})
}

func TestModelChecksRacesAndKills(t *testing.T) {
	b := stepBuilder{javaScript}
	setA, setB, resetA := newSpec(1, 1, value.Dict{"app:a": 1}), newSpec(2, 2, value.Dict{"app:b": 2}), newSpec(3, 3, value.Dict{"app:a": 3})
	differentKeys := []step{b.newAppend(first, setA), b.newAppend(second, setB)}
	sameKey := []step{b.newAppend(first, setA), b.newAppend(second, resetA)}
	killed := b.newAppend(first, setA)
	killed.Outcome = fs.Outcome{Unseen: true}
	winner, loser := b.newCreate(otherUser, value.Dict{"a": 1}, nil), b.newCreate(otherUser, value.Dict{"a": 2}, nil)
	remove := b.newStep(op{Kind: opDelete, Key: first}, nil)
	runScenarios(t, javaScript, []step{b.newCreate(first, nil, nil), b.newCreate(second, nil, nil)}, map[string]scenario{
		"both keys":        {overlapping: differentKeys, steps: []step{b.newGet(first, value.Dict{"app:a": 1, "app:b": 2}, setA)}},
		"lost key":         {overlapping: differentKeys, steps: []step{b.newGet(first, value.Dict{"app:a": 1}, setA)}, broken: keepsWrites},
		"lost event":       {overlapping: differentKeys, steps: []step{b.newGet(first, value.Dict{"app:a": 1, "app:b": 2})}, broken: keepsWrites},
		"either value":     {overlapping: sameKey, steps: []step{b.newGet(first, value.Dict{"app:a": 1}, setA)}},
		"reads disagree":   {overlapping: sameKey, steps: []step{b.newGet(first, value.Dict{"app:a": 1}, setA), b.newGet(second, value.Dict{"app:a": 3}, resetA)}, broken: keepsWrites},
		"earlier value":    {overlapping: []step{withInterval(sameKey[0], 1, 2), withInterval(sameKey[1], 3, 4)}, steps: []step{b.newGet(first, value.Dict{"app:a": 1}, setA)}, broken: keepsWrites},
		"killed, absent":   {overlapping: []step{killed}, steps: []step{b.newGet(first, nil)}},
		"killed, in part":  {overlapping: []step{killed}, steps: []step{b.newGet(first, nil, setA)}},
		"lock error":       {overlapping: []step{withError(killed, "SqliteError")}, steps: []step{b.newGet(first, nil)}},
		"stale but stored": {overlapping: []step{withError(killed, "StaleSessionError")}, steps: []step{b.newGet(first, nil, setA)}, broken: rejectsStale},
		"racing read":      {overlapping: []step{withInterval(sameKey[0], 1, 3), withInterval(b.newGet(first, nil), 2, 4)}},
		"late read":        {overlapping: []step{withInterval(sameKey[0], 1, 2), withInterval(b.newGet(first, nil), 3, 4)}, broken: keepsWrites},
		"two creates":      {overlapping: []step{winner, loser}, broken: uniqueKey},
		"loser's state":    {overlapping: []step{winner, withError(loser, "AlreadyExistsError")}, steps: []step{b.newGet(otherUser, value.Dict{"a": 2})}, broken: keepsWrites},
		"deleted":          {overlapping: []step{sameKey[0], remove}, steps: []step{b.newStep(op{Kind: opGet, Key: first}, nil), b.newGet(second, nil)}},
		"restored":         {overlapping: []step{sameKey[0], remove}, steps: []step{b.newGet(first, value.Dict{"app:a": 1}, setA)}, broken: deletesSession},
	})
}
