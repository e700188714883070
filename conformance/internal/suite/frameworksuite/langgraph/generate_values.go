package langgraph

import (
	"fmt"
	"slices"

	fs "github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite"
	"github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite/inputs"
	"github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite/value"
)

// largeSize is the size in bytes from which a value is stored and read as seldom as possible.
const largeSize = 1 << 20

func isLarge(v any) bool {
	repeat, ok := v.(value.Repeat)
	return ok && len(repeat.Text)*repeat.Count >= largeSize
}

// valuePositions return the calls that store v in one position of a new namespace, and read it in every way.
var valuePositions = []struct {
	kind    string
	listOps func(g *generator, namespace address, v any) []op
}{
	{"channel", func(g *generator, namespace address, v any) []op {
		put := g.newPut(namespace)
		put.Values[sampleKey] = v
		if isLarge(v) {
			return []op{put}
		}
		ops := []op{put, newGetTuple(put.Address), g.newPut(namespace, listChannel)}
		if value.IsNothing(v) { // official savers disagree on whether it is a history's seed
			return ops
		}
		return append(ops, newGetHistory(namespace, sampleKey))
	}},
	{"write", func(g *generator, namespace address, v any) []op {
		put := g.newPut(namespace)
		task := g.newWrites(put.Address)
		task.Writes = []write{{sampleKey, value.Any{Value: v}}}
		if isLarge(v) {
			return []op{put, task}
		}
		return []op{put, task, newGetTuple(put.Address), g.newPut(namespace), newGetHistory(namespace, sampleKey)}
	}},
	{"metadata", func(g *generator, namespace address, v any) []op {
		// Python's official SQL savers keep metadata as JSON, which turns every key into a string.
		if _, hasOtherKeys := v.(value.Map); isLarge(v) || hasOtherKeys && g.isPython() {
			return nil
		}
		decoy, put := g.newPut(namespace), g.newPut(namespace)
		decoy.Metadata[sampleKey], put.Metadata[sampleKey] = "other", v
		ops := []op{decoy, put, newGetTuple(put.Address), {Kind: opList, Address: namespace, Filter: value.Dict{"source": "loop"}}}
		if (profile{language: g.Draw.Target.Language}).isPlainScalar(v) {
			ops = append(ops, op{Kind: opList, Address: namespace, Filter: value.Dict{sampleKey: v}})
		}
		return ops
	}},
}

// listSerializableValues returns the values of family that the target's language has and its serializer keeps.
func listSerializableValues(t *fs.Target, family inputs.ValueFamily) []any {
	return slices.DeleteFunc(slices.Clone(family.Values), func(v any) bool { return !family.IsFor(t.Language) || !isSerializable(t, v) })
}

// addValues stores each of values in a thread of its own, and reads them again with a new client.
func (g *generator) addValues(values []any, isOrdinary bool, listOps func(*generator, address, any) []op) {
	for i, v := range values {
		for _, o := range listOps(g, address{Thread: value.Text(fmt.Sprint("thread-", i+1))}, v) {
			// A filter on an ordinary key must work whatever the other keys hold.
			o.Unusual = !isOrdinary && o.Filter["source"] == nil
			g.Add(o)
		}
	}
	g.Add(g.newPut(address{Thread: "last"}))
	g.AddReopen()
}

// addMutations changes a list after it was passed to the store, and one that the store returned, as reducers and nodes do.
func addMutations(g *generator) {
	put := g.newPut(mainRoot)
	task := g.newWrites(put.Address)
	put.Values[listChannel], task.Writes = value.List{g.newValue()}, []write{{listChannel, value.Any{Value: value.List{g.newValue()}}}}
	put.KeepsReference, task.KeepsReference = true, true
	mutateResult := op{Kind: opMutateResult, Address: put.Address, Names: []value.Text{listChannel}}
	mutateLatest := op{Kind: opMutateResult, Address: mainRoot, Names: mutateResult.Names}
	for _, o := range []op{put, {Kind: opMutateArgument}, task, {Kind: opMutateArgument}, mutateResult, mutateLatest} {
		g.Program.Steps = append(g.Program.Steps, g.NewCall(0, o))
	}
}

// addRoundTrips passes each value of family through the serializer, alone and inside a dict.
func addRoundTrips(family inputs.ValueFamily) func(*generator) {
	return func(g *generator) {
		for _, v := range slices.DeleteFunc(slices.Clone(family.Values), isLarge) {
			g.Add(op{Kind: opRoundTrip, Values: value.Dict{sampleKey: v}}, op{Kind: opRoundTrip, Values: value.Dict{sampleKey: value.Dict{"a": v}}})
		}
	}
}
