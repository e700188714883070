package langgraph

import (
	"fmt"
	"slices"

	"github.com/agentconform/agentconform/conformance/internal/engine"
	"github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite/value"
)

// addUnorderedPuts puts checkpoints in another order than that of their IDs, as hosts with different
// clocks do. Their times are all equal, or fall as the IDs rise; in some cases the IDs differ only in the last bits.
func addUnorderedPuts(g *generator) {
	var parent value.Text
	for _, number := range slices.Concat([]int{10, 17}, engine.Shuffle(g.Draw, []int{2, 9, 16, 11})) {
		id := formatCheckpointID(number)
		if g.Draw.Index%4 >= 2 {
			id = value.Text(fmt.Sprintf("1f0e0000-0000-6%03x-8000-000000000000", number))
		}
		put := g.newPutAt(mainRoot.withID(id), listChannel)
		put.Parent, put.Seconds, parent = parent, g.Draw.Index%2*(20-number), id
		g.Add(put, g.newWrites(put.Address, "log"), newGetTuple(mainRoot))
	}
	g.Add(op{Kind: opList, Address: mainRoot, Limit: new(2)}, op{Kind: opList, Address: mainRoot, Before: parent}, newGetHistory(mainRoot.withID(parent), "log"))
}

// addListQueries fills two threads and a subgraph, and lists them with random options. Each case has one
// scope: a namespace, a thread, all threads, or one namespace of all threads.
func addListQueries(g *generator) {
	d := g.Draw
	namespaces := []address{mainRoot, subgraph, mainRoot, otherRoot}
	for i := range 12 {
		put := g.newPut(namespaces[i%len(namespaces)], listChannel)
		put.Metadata["user"], put.Metadata["approved"] = engine.Pick(d, "ann", "bob"), d.OneIn(2)
		g.Add(put)
		if d.OneIn(3) {
			g.Add(g.newWrites(put.Address, listChannel))
		}
	}
	scope := engine.Cycle(d, op{}, op{OmitsNamespace: true}, op{OmitsThread: true, OmitsNamespace: true}, op{OmitsThread: true})
	scope.Kind, scope.Address = opList, mainRoot
	g.Add(scope)
	filters := []value.Dict{
		{"source": "input"}, {"step": 0}, {"user": "ann"}, {"approved": false}, {"user": "bob", "source": "loop"}, {"user": "ann", "approved": true}, {"missing": "a"}, {},
	}
	for i := range 3 * len(filters) {
		o := scope
		o.Address = engine.Pick(d, namespaces...)
		if i%3 > 0 {
			o.Filter = filters[i/3]
		}
		if i%3 == 2 || d.OneIn(2) {
			o.Limit = new(engine.Pick(d, 1, 2, 3, 50))
		}
		if d.OneIn(2) {
			o.Before = engine.Pick(d, g.chains[o.Address]...)
		}
		g.Add(o)
	}
}

// addNearMissFilters stores scalars that a store may confuse under one key, and filters by each.
func addNearMissFilters(g *generator) {
	scalars := engine.Cycle(g.Draw,
		[]any{1, "1", 10, 1.5, -1, 0, "0", "", true, "true", false, "false"},
		[]any{"ab", "AB", "a", "abc", "a%", "a_", "a.", "a*", "ab ", "a b", "a'b", `a"b`, `a\b`, "\u00e9", "e", "null"})
	key := engine.Pick(g.Draw, "tag", "user_id", "userId", "user-id")
	decoy := g.newPut(mainRoot)
	decoy.Metadata[key+"2"], decoy.Metadata["details"] = scalars[0], value.Dict{key: scalars[0]}
	g.Add(decoy)
	for _, scalar := range scalars {
		put := g.newPut(mainRoot)
		put.Metadata[key] = scalar
		g.Add(put)
	}
	for _, scalar := range scalars {
		g.Add(op{Kind: opList, Address: mainRoot, Filter: value.Dict{key: scalar}})
	}
}

// addVaryingQueries makes the lists on which official savers disagree. The tuples must still be right.
func addVaryingQueries(g *generator) {
	for _, v := range []any{nil, value.Dict{"a": 1}, "a"} {
		put := g.newPut(mainRoot, listChannel)
		put.Metadata["tag"] = v
		g.Add(put)
	}
	g.addSupersteps(otherRoot, 1)
	g.Add(op{Kind: opList, Address: mainRoot.withID(g.chains[mainRoot][1])})
	g.addUnusual(op{Kind: opList, Address: mainRoot, Limit: new(0)})
	for _, filter := range []value.Dict{{"tag": nil}, {"tag": value.Dict{"a": 1}}, {"tag.a": 1}} {
		g.addUnusual(op{Kind: opList, Address: mainRoot, Filter: filter})
	}
}

// addLongHistory puts more checkpoints than common page sizes, reads to the oldest in every way, and deletes them.
func addLongHistory(g *generator) {
	count := engine.Cycle(g.Draw, 130, 1030)
	for step := range count {
		if step%(count/5) == 0 {
			g.addSupersteps(mainRoot, 1)
			g.Add(g.newWrites(g.getHead(mainRoot), "log"))
		} else {
			g.Add(g.newPut(mainRoot))
		}
	}
	g.Add(newGetTuple(mainRoot), op{Kind: opList, Address: mainRoot}, op{Kind: opList, Address: mainRoot, Limit: new(count - 2)},
		op{Kind: opList, Address: mainRoot, Before: g.chains[mainRoot][3], Limit: new(2)},
		op{Kind: opList, Address: mainRoot, Filter: value.Dict{"source": "input"}, Limit: new(1)},
		newGetHistory(mainRoot, "log"))
	g.Add(g.newDelete(mainRoot.Thread))
}

// addManyNamespaces lists and deletes more namespaces, or lists more threads, than fit one page.
func addManyNamespaces(g *generator) {
	for i := range 110 {
		g.Add(g.newPut(engine.Cycle(g.Draw,
			address{Thread: mainRoot.Thread, Namespace: "tools:" + formatTaskID(i)}, address{Thread: value.Text(fmt.Sprint("thread-", i))})))
	}
	g.Add(engine.Cycle(g.Draw, op{Kind: opList, Address: mainRoot, OmitsNamespace: true}, newListAll()), g.newDelete(mainRoot.Thread))
}
