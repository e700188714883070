package langgraph

import (
	"maps"
	"testing"

	"github.com/agentconform/agentconform/conformance/internal/shim"
	fs "github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite"
	"github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite/value"
)

var (
	python     = profile{language: shim.Python, hasSortKey: true, hasTaskPath: true, hasHistory: true}
	javaScript = profile{language: shim.JavaScript, hasSortKey: true, hasTaskPath: true, hasHistory: true, mustMigrate: true}
	oldPython  = profile{language: shim.Python, hasTaskPath: true}

	firstAddress  = mainRoot.withID(formatCheckpointID(1))
	secondAddress = mainRoot.withID(formatCheckpointID(2))
	thirdAddress  = mainRoot.withID(formatCheckpointID(3))

	unseen   = fs.Outcome{Unseen: true}
	rejected = fs.Outcome{Error: &fs.Error{Types: []string{"ValueError"}}}
)

// newEvent returns o with the call that Plan makes if the store's next version is 1.
func newEvent(m *model, o op, outcome fs.Outcome) event {
	return event{Op: o, Call: fs.Call{Plan: m.buildCheckpoint(o, o.Parent, 1)}, Outcome: outcome}
}

// buildModel returns the model after changes have succeeded.
func buildModel(p profile, changes ...op) *model {
	m := newModel(p)
	for _, o := range changes {
		_ = m.Apply(newEvent(m, o, unseen))
	}
	return m
}

func newTestPut(a address, parent value.Text, values value.Dict) op {
	return op{Kind: opPut, Address: a, Parent: parent, Values: values}
}

// newTestWrites returns a batch of alternating channels and values.
func newTestWrites(a address, task, path value.Text, pairs ...string) op {
	o := op{Kind: opPutWrites, Address: a, Task: task, TaskPath: path}
	for i := 0; i < len(pairs); i += 2 {
		o.Writes = append(o.Writes, write{value.Text(pairs[i]), value.Any{Value: pairs[i+1]}})
	}
	return o
}

// buildTuple returns the checkpoint that was put at a, with writes as its pending writes.
func buildTuple(m *model, a address, writes ...any) value.Dict {
	c := m.records[a].checkpoint
	fields := maps.Clone(c.fields)
	fields["channel_values"], fields["channel_versions"] = maps.Clone(c.values), maps.Clone(c.versions)
	tuple := value.Dict{"config": newConfig(a), "checkpoint": fields, "metadata": maps.Clone(c.metadata), m.choose("pending_writes", "pendingWrites"): value.List(writes)}
	if c.parent != "" {
		tuple[m.choose("parent_config", "parentConfig")] = newConfig(a.withID(c.parent))
	}
	return tuple
}

func getDict(v any, path ...any) value.Dict { return value.Get(v, path...).(value.Dict) }

// assertClause fails unless mismatch is about the clause with the ID expected, or is nil if that is "".
func assertClause(t *testing.T, description string, mismatch *fs.Mismatch, expected string) {
	t.Helper()
	got := ""
	if mismatch != nil {
		got = mismatch.Clause.ID
	}
	if got != expected {
		t.Errorf("%s: the broken clause is %q, expected %q", description, got, expected)
	}
}

func applyRead(m *model, o op, result any) *fs.Mismatch {
	return m.Apply(event{Op: o, Outcome: fs.Outcome{Value: result}})
}

func TestTupleMustEqualThePut(t *testing.T) {
	first := newTestPut(firstAddress, "", value.Dict{"a": "kept"})
	second := newTestPut(secondAddress, firstAddress.ID, value.Dict{"b": nil})
	first.Metadata, second.Metadata = value.Dict{"user": "ann"}, value.Dict{"note": "a\x00b"}
	m := buildModel(python, first, second)
	for _, test := range []struct {
		description, clause string
		edit                func(tuple value.Dict)
	}{
		{"unchanged", "", func(value.Dict) {}},
		{"metadata key of the store's own", "", func(tuple value.Dict) { getDict(tuple, "metadata")["created"] = 1 }},
		{"NUL removed from metadata", "", func(tuple value.Dict) { getDict(tuple, "metadata")["note"] = "ab" }},
		{"metadata key of the parent", "L16", func(tuple value.Dict) { getDict(tuple, "metadata")["user"] = "ann" }},
		{"unchanged channel lost", "L6", func(tuple value.Dict) { delete(getDict(tuple, "checkpoint", "channel_values"), "a") }},
		{"None lost", "L6", func(tuple value.Dict) { delete(getDict(tuple, "checkpoint", "channel_values"), "b") }},
		{"parent lost", "L2", func(tuple value.Dict) { delete(tuple, "parent_config") }},
		{"other thread in the config", "L3", func(tuple value.Dict) { tuple["config"] = newConfig(otherRoot.withID(secondAddress.ID)) }},
		{"older checkpoint", "L4", func(tuple value.Dict) { maps.Copy(tuple, buildTuple(m, firstAddress)) }},
	} {
		tuple := buildTuple(m, secondAddress)
		test.edit(tuple)
		assertClause(t, test.description, applyRead(m, newGetTuple(mainRoot), tuple), test.clause)
	}
}

func TestPendingWrites(t *testing.T) {
	batch := func(pairs ...string) op { return newTestWrites(firstAddress, "t", "", pairs...) }
	triple := func(channel, text string) any { return value.List{"t", channel, text} }
	strict := python
	strict.hasDifferences = true
	for _, test := range []struct {
		description, clause string
		profile             profile
		batches             []op
		got                 value.List
	}{
		{"one channel twice", "L7", python, []op{batch("a", "1", "a", "2")}, value.List{triple("a", "2")}},
		{"duplicate", "L7", python, []op{batch("a", "1"), batch("a", "1")}, value.List{triple("a", "1"), triple("a", "1")}},
		{"both values of one key", "L7", python, []op{batch("a", "1"), batch("a", "2")}, value.List{triple("a", "1"), triple("a", "2")}},
		{"ordinary write replaced", "", python, []op{batch("a", "1"), batch("a", "2")}, value.List{triple("a", "2")}},
		{"ordinary write replaced, with differences", "L8", strict, []op{batch("a", "1"), batch("a", "2")}, value.List{triple("a", "2")}},
		{"special write lost at index 0", "L7", python, []op{batch("a", "1"), batch(errorChannel, "2")}, value.List{triple("a", "1")}},
		{"special write kept", "L8", python, []op{batch(resumeChannel, "1"), batch(resumeChannel, "2")}, value.List{triple(resumeChannel, "1")}},
		{"special write kept in a mixed batch", "", python, []op{batch(resumeChannel, "1"), batch(resumeChannel, "2", "a", "3")}, value.List{triple(resumeChannel, "1"), triple("a", "3")}},
		{"changed value", "L16", python, []op{batch("a", "1")}, value.List{triple("a", "?")}},
	} {
		m := buildModel(test.profile, append(test.batches, newTestPut(firstAddress, "", nil))...)
		assertClause(t, test.description, applyRead(m, newGetTuple(firstAddress), buildTuple(m, firstAddress, test.got...)), test.clause)
	}
}

func TestWriteOrderDependsOnTheFramework(t *testing.T) {
	a0, a1, b := value.List{"a", "c", "0"}, value.List{"a", "c", "1"}, value.List{"b", "c", "2"}
	for _, test := range []struct {
		description, clause string
		profile             profile
		got                 value.List
	}{
		{"Python by path", "", python, value.List{b, a0, a1}},
		{"Python by task ID", "L9", python, value.List{a0, a1, b}},
		{"JavaScript by task ID", "", javaScript, value.List{a0, a1, b}},
		{"JavaScript by index", "L9", javaScript, value.List{a0, b, a1}},
		{"old Python by index", "", oldPython, value.List{a0, b, a1}},
		{"old Python with a reversed batch", "L9", oldPython, value.List{a1, a0, b}},
	} {
		m := buildModel(test.profile, newTestPut(firstAddress, "", nil), newTestWrites(firstAddress, "a", "~z", "c", "0", "c", "1"), newTestWrites(firstAddress, "b", "~y", "c", "2"))
		read := op{Kind: opGetTuple, Address: firstAddress, ChecksOrder: true}
		assertClause(t, test.description, applyRead(m, read, buildTuple(m, firstAddress, test.got...)), test.clause)
	}
}

func TestList(t *testing.T) {
	inSubgraph := subgraph.withID(formatCheckpointID(4))
	var puts []op
	for i, a := range []address{firstAddress, secondAddress, thirdAddress, inSubgraph} {
		puts = append(puts, op{Kind: opPut, Address: a, Metadata: value.Dict{"tag": []any{1, true, "1", nil}[i]}})
	}
	m := buildModel(python, puts...)
	for _, test := range []struct {
		description, clause string
		options             op
		got                 []address
	}{
		{"descending", "", op{}, []address{thirdAddress, secondAddress, firstAddress}},
		{"ascending", "L4", op{}, []address{firstAddress, secondAddress, thirdAddress}},
		{"other namespace", "L1", op{}, []address{inSubgraph, thirdAddress, secondAddress, firstAddress}},
		{"limit over grouped namespaces", "", op{OmitsNamespace: true, Limit: new(2)}, []address{thirdAddress, secondAddress}},
		{"limit over merged namespaces", "", op{OmitsNamespace: true, Limit: new(2)}, []address{inSubgraph, thirdAddress}},
		{"limit that skips the newest", "L11", op{OmitsNamespace: true, Limit: new(2)}, []address{inSubgraph, secondAddress}},
		{"only the root namespace", "L13", op{OmitsNamespace: true}, []address{thirdAddress, secondAddress, firstAddress}},
		{"inclusive before", "L11", op{Before: secondAddress.ID}, []address{secondAddress, firstAddress}},
		{"limit 0 as no limit", "", op{Limit: new(0)}, []address{thirdAddress, secondAddress, firstAddress}},
		{"limit 0 as nothing", "", op{Limit: new(0)}, nil},
		{"True equal to 1", "", op{Filter: value.Dict{"tag": 1}}, []address{secondAddress, firstAddress}},
		{"text equal to 1", "L12", op{Filter: value.Dict{"tag": 1}}, []address{thirdAddress, firstAddress}},
		{"limit before filter", "L12", op{Filter: value.Dict{"tag": 1}, Limit: new(1)}, nil},
	} {
		test.options.Kind, test.options.Address = opList, mainRoot
		tuples := value.List{}
		for _, a := range test.got {
			tuples = append(tuples, buildTuple(m, a))
		}
		assertClause(t, test.description, applyRead(m, test.options, tuples), test.clause)
	}
}

func TestHistoryFollowsParents(t *testing.T) {
	m := buildModel(python, newTestPut(firstAddress, "", value.Dict{"log": "seed"}), newTestWrites(firstAddress, "t", "", "log", "on path"),
		newTestPut(secondAddress, firstAddress.ID, nil), newTestWrites(secondAddress, "t", "", "log", "sibling"),
		newTestPut(thirdAddress, firstAddress.ID, nil), newTestWrites(thirdAddress, "t", "", "log", "pending"))
	for text, expected := range map[string]string{"on path": "", "sibling": "L15", "pending": "L15"} {
		result := value.Dict{"log": value.Dict{"seed": "seed", "writes": value.List{value.Tuple{"t", "log", text}}}}
		assertClause(t, text, applyRead(m, newGetHistory(mainRoot, "log"), result), expected)
	}
}

func TestPendingSendsAreOptionalOnlyInPython(t *testing.T) {
	child := op{Kind: opPut, Address: secondAddress, Parent: firstAddress.ID, IsLegacy: true}
	for p, expected := range map[profile]string{python: "", javaScript: "sends"} {
		m := buildModel(p, newTestPut(firstAddress, "", nil), newTestWrites(firstAddress, "t", "", tasksChannel, "send"), child)
		tuple := buildTuple(m, secondAddress)
		assertClause(t, "no sends", applyRead(m, newGetTuple(mainRoot), tuple), expected)
		getDict(tuple, "checkpoint", "channel_values")[tasksChannel], getDict(tuple, "checkpoint", "channel_versions")[tasksChannel] = value.List{"send"}, 1
		assertClause(t, "the parent's sends", applyRead(m, newGetTuple(mainRoot), tuple), "")
		getDict(tuple, "checkpoint", "channel_values")[tasksChannel] = value.List{"send", "other"}
		assertClause(t, "other sends", applyRead(m, newGetTuple(mainRoot), tuple), "sends")
	}
}

func TestDeleteRemovesWrites(t *testing.T) {
	put := newTestPut(firstAddress, "", nil)
	m := buildModel(python, put, newTestWrites(firstAddress, "t", "", "a", "1"), op{Kind: opDeleteThread, Address: mainRoot}, put)
	assertClause(t, "no writes", applyRead(m, newGetTuple(mainRoot), buildTuple(m, firstAddress)), "")
	assertClause(t, "old write", applyRead(m, newGetTuple(mainRoot), buildTuple(m, firstAddress, value.List{"t", "a", "1"})), "L14")
}

func TestRejectedPutMustHaveNoEffect(t *testing.T) {
	m, put := newModel(python), newTestPut(firstAddress, "", nil)
	assertClause(t, "ordinary put rejected", m.Apply(newEvent(m, put, rejected)), "L2")
	put.Unusual = true
	assertClause(t, "unusual put rejected", m.Apply(newEvent(m, put, rejected)), "")
	read := m.ListReadBacks()[0]
	assertClause(t, "read rejected too", m.Apply(event{Op: read, Outcome: rejected}), "")
	accepted := buildModel(python, put)
	assertClause(t, "stored anyway", applyRead(m, read, buildTuple(accepted, firstAddress)), "L1")
	assertClause(t, "accepted and unreadable", accepted.Apply(event{Op: read, Outcome: rejected}), "L3")
}

func TestOverlappingCallsKeepWhatWasAcknowledged(t *testing.T) {
	m := buildModel(python, newTestPut(firstAddress, "", nil))
	assertClause(t, "race", m.ApplyOverlapping([]event{
		newEvent(m, newTestWrites(firstAddress, "a", "", "c", "acknowledged"), fs.Outcome{}),
		newEvent(m, newTestWrites(firstAddress, "b", "", "c", "0", "c", "1"), unseen),
		newEvent(m, newTestPut(secondAddress, firstAddress.ID, value.Dict{"c": "1"}), unseen),
		{Op: newGetTuple(mainRoot), Outcome: fs.Outcome{Value: buildTuple(m, firstAddress)}},
	}), "")
	acknowledged, partial := value.List{"a", "c", "acknowledged"}, value.List{"b", "c", "0"}
	latest := newGetTuple(mainRoot)
	assertClause(t, "part of the killed batch", applyRead(m, latest, buildTuple(m, firstAddress, acknowledged, partial)), "")
	assertClause(t, "acknowledged write lost", applyRead(m, latest, buildTuple(m, firstAddress, partial)), "L7")
	assertClause(t, "killed put present", applyRead(m, latest, buildTuple(m, secondAddress)), "")
	assertClause(t, "no checkpoint", applyRead(m, latest, nil), "L4")
}

func TestIsGreaterVersion(t *testing.T) {
	for _, test := range []struct {
		next, current any
		expected      bool
	}{{1, nil, true}, {2.5, 2, true}, {2, 2, false}, {"10", "09", true}, {"10", "9", false}, {"2", 1, false}, {nil, nil, false}} {
		if got := isGreaterVersion(test.next, test.current); got != test.expected {
			t.Errorf("isGreaterVersion(%#v, %#v) is %t, expected %t", test.next, test.current, got, test.expected)
		}
	}
}
