// Package langgraph checks an implementation of LangGraph's BaseCheckpointSaver: a tree of
// checkpoints for each thread and namespace, each with the pending writes of its tasks.
package langgraph

import (
	"slices"

	"github.com/agentconform/agentconform/conformance/internal/engine"
	"github.com/agentconform/agentconform/conformance/internal/rules"
	"github.com/agentconform/agentconform/conformance/internal/shim"
	fs "github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite"
	"github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite/inputs"
	"github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite/langgraph/graph"
	"github.com/agentconform/agentconform/conformance/report"
)

// Interface describes BaseCheckpointSaver to the suite.
var Interface = fs.Interface{
	Name: rules.LangGraph, Type: "BaseCheckpointSaver", Probe: probeStore, Checks: listChecks,
	RequiredMethods: map[shim.Language][][]string{
		shim.Python:     {{"put", "aput"}, {"put_writes", "aput_writes"}, {"get_tuple", "aget_tuple"}, {"list", "alist"}, {"get_next_version"}},
		shim.JavaScript: {{"put"}, {"putWrites"}, {"getTuple"}, {"list"}, {"getNextVersion"}},
	},
}

var suite = fs.Suite[op]{
	Name:     rules.LangGraph,
	NewModel: func(t *fs.Target, differences bool) fs.Model[op] { return newModel(newProfile(t, differences)) },
}

func newProperty(kind string, cases int, addSteps func(*generator)) fs.Property {
	return suite.Programs(kind, cases, generate(addSteps))
}

// newPythonProperty returns a property of a method that only Python's base class has.
func newPythonProperty(kind string, cases int, addSteps func(*generator)) fs.Property {
	return suite.ProgramsIf(kind, cases, func(t *fs.Target) bool { return t.Language == shim.Python }, generate(addSteps))
}

func listChecks() []fs.Check {
	common := fs.Common[op]{
		Model: []fs.Property{
			newProperty("missing", 1, addMissingReads), newProperty("channels", 2, addChannelChanges), newProperty("random", 12, addRandomRun),
			newProperty("forks", 4, addForks), newProperty("shared-ids", 2, addSharedIDs), newProperty("two-clients", 2, addStaleReads),
			newProperty("default-namespace", 1, addDefaultNamespace), newProperty("incomplete-config", 1, addIncompleteConfigs),
			newProperty("retried-put", 2, addRetriedPuts), newProperty("pending-sends", 3, addLegacySends), newProperty("delta-history", 4, addDeltaHistory),
			newProperty("many-channels", 2, addManyChannels), newPythonProperty("copy-thread", 2, addCopies),
		},
		Names:  listNameProperties(),
		Values: listValueProperties(),
		Delete: []fs.Property{
			newProperty("thread", 4, addThreadDelete), newProperty("no-checkpoints", 2, addEmptyDeletes),
			newPythonProperty("prune", 4, addPrunes), newPythonProperty("runs", 2, addRunDeletes),
		},
		Concurrency: []fs.Property{newProperty("writes", 3, addWriteRaces), newProperty("puts", 3, addPutRaces)},
		Reopen:      []fs.Property{newProperty("random", 3, addReopens)},
		Crash:       []fs.Property{newProperty("kill", 4, addKill)},
		Atomic:      []fs.Property{newProperty("races", 3, addAtomicRaces), suite.ProgramsIf("kill", 2, (*fs.Target).IsDurable, generate(addAtomicKill))},
		Open:        []fs.Property{newProperty("first-opens", 9, addFirstOpens)},
		Growth:      growth,
	}
	for _, difference := range differences {
		common.Differences = append(common.Differences, newProperty(difference.kind, 1, func(g *generator) {
			g.Program.Differences = true
			difference.addSteps(g)
		}))
	}
	return append(suite.CommonChecks(common),
		fs.NewCheck(report.Rule{
			ID: rules.LangGraphList, Statement: "The latest checkpoint has the greatest ID, and list runs down from it, with before, filter and then limit applied.",
			Cause: "An order by time or by insertion, a limit applied before the filter, a filter that compares as text, or only the first page of a query.",
		},
			newProperty("order", 4, addUnorderedPuts), newProperty("options", 4, addListQueries), newProperty("filter", 2, addNearMissFilters),
			newProperty("varying-options", 1, addVaryingQueries), newProperty("long-history", 2, addLongHistory), newProperty("many-namespaces", 2, addManyNamespaces)),
		fs.NewCheck(report.Rule{
			ID: rules.LangGraphWrites, Statement: "A checkpoint has one pending write for each task and index, in the framework's order. A special write that is sent again takes the new value.",
			Cause: "A key without the index, WRITES_IDX_MAP not used, a task path that is not stored, an index sorted as text, or a foreign key to the checkpoint.",
		},
			newProperty("keys", 2, addWriteKeys), newProperty("special", 4, addSpecialWrites), newProperty("resent", 2, addResentWrites), newProperty("early", 4, addEarlyWrites),
			newProperty("order", 4, addUnorderedTasks), newProperty("large-batch", 3, addLargeBatch), newProperty("many-tasks", 1, addManyTasks)),
		graph.Check(),
		fs.NewCheck(report.Rule{
			ID: rules.LangGraphSerializer, Advisory: true, Statement: "The store's serializer returns each value unchanged, or raises an error.",
			Cause: "Usually the framework's default serializer, not the store. langgraph/values leaves such values out.",
		}, listSerializerProperties()...))
}

func listNameProperties() (properties []fs.Property) {
	for _, family := range inputs.NameFamilies {
		for _, position := range namePositions {
			properties = append(properties, newProperty(position.kind+"-"+family.Kind, 1, func(g *generator) {
				position.addSteps(g, family)
				g.Add(g.newPut(address{Thread: "last"}))
			}))
		}
	}
	for _, position := range joinedPositions {
		properties = append(properties, newProperty("joined-"+position.kind, 1, addJoinedKeys(position.addSteps)))
	}
	return properties
}

// listValueProperties has a kind for each family and position. A case has all values of a JSON
// family, but only one of a native family, since each of those takes its own path through a store.
func listValueProperties() []fs.Property {
	properties := []fs.Property{newProperty("mutation", 2, addMutations)}
	for _, family := range valueFamilies {
		isNative := slices.ContainsFunc(inputs.NativeFamilies, func(native inputs.ValueFamily) bool { return native.Kind == family.Kind })
		cases := 1
		if isNative {
			cases = len(family.Values)
		}
		hasValues := func(t *fs.Target) bool { return len(listSerializableValues(t, family)) > 0 }
		for _, position := range valuePositions {
			properties = append(properties, suite.ProgramsIf(position.kind+"-"+family.Kind, cases, hasValues, generate(func(g *generator) {
				values := listSerializableValues(g.Draw.Target, family)
				if isNative {
					values = []any{engine.Cycle(g.Draw, values...)}
				}
				g.addValues(values, family.IsOrdinary, position.listOps)
			})))
		}
	}
	return properties
}

func listSerializerProperties() (properties []fs.Property) {
	for _, family := range valueFamilies {
		applies := func(t *fs.Target) bool { return t.Has(hasSerializer) && family.IsFor(t.Language) }
		properties = append(properties, suite.ProgramsIf(family.Kind, 1, applies, generate(addRoundTrips(family))))
	}
	return properties
}
