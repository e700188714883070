// Package openaiagents checks an implementation of the OpenAI Agents SDK's Session: one
// conversation as a list of items that grows and shrinks at its end.
package openaiagents

import (
	"github.com/agentconform/agentconform/conformance/internal/rules"
	"github.com/agentconform/agentconform/conformance/internal/shim"
	fs "github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite"
	"github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite/inputs"
	"github.com/agentconform/agentconform/conformance/report"
)

// hasDefaultLimit is the feature of a session whose own settings limit a read that has no limit.
const hasDefaultLimit = "default limit"

// Interface describes Session to the suite.
var Interface = fs.Interface{
	Name: rules.OpenAIAgents, Type: "Session", HasStoreKey: true, Checks: listChecks,
	RequiredMethods: map[shim.Language][][]string{
		shim.Python:     {{"get_items"}, {"add_items"}, {"pop_item"}, {"clear_session"}},
		shim.JavaScript: {{"getItems"}, {"addItems"}, {"popItem"}, {"clearSession"}},
	},
	Probe: func(client *fs.Client) (features []string, read fs.Call, err error) {
		limit, err := readDefaultLimit(client)
		if limit != nil {
			features = append(features, hasDefaultLimit)
		}
		return features, fs.Call{Method: getMethod(client.Target, opGet)}, err
	},
}

func listChecks() []fs.Check {
	s := fs.Suite[op]{Name: rules.OpenAIAgents, NewModel: newModel}
	programs := func(kind string, cases int, addSteps func(*generator)) fs.Property {
		return s.Programs(kind, cases, generate(addSteps))
	}
	hasTransactions := func(t *fs.Target) bool { return t.Has(getMethod(t, opTransaction)) }
	transactionPrograms := func(cases int, addSteps func(*generator)) fs.Property {
		return s.ProgramsIf("transactions", cases, hasTransactions, generate(addSteps))
	}
	isJavaScript := func(t *fs.Target) bool { return t.Language == shim.JavaScript }
	common := fs.Common[op]{
		Model: []fs.Property{
			programs("random", 24, addAnything), programs("long-history", 3, addLongHistory), programs("timestamp-ties", 2, addTimestampTies),
			transactionPrograms(12, addTransactions),
		},
		Values:      []fs.Property{programs("item-types", 2, addEveryItemType)},
		Delete:      []fs.Property{programs("clear", 6, addClears)},
		Concurrency: []fs.Property{programs("races", 9, addRaces(false)), programs("clear-races", 3, addClearRaces), transactionPrograms(6, addTransactionRaces)},
		Reopen:      []fs.Property{programs("random", 8, addReopens), transactionPrograms(2, addReopenedTransactions)},
		Crash:       []fs.Property{programs("kill", 4, addKill(false)), transactionPrograms(4, addKilledTransaction)},
		Atomic:      []fs.Property{programs("races", 3, addRaces(true)), s.ProgramsIf("kill", 3, (*fs.Target).IsDurable, generate(addKill(true)))},
		Open:        []fs.Property{programs("first-opens", 12, addFirstOpens)},
		Differences: []fs.Property{
			programs("empty-clear", 1, addDifference(addEmptyClear)), programs("zero-limit", 1, addDifference(addZeroLimit)),
			programs("session-id", 1, addDifference(addIDRead)), transactionPrograms(1, addDifference(addClearedTransaction)),
			s.ProgramsIf("default-limit", 1, func(t *fs.Target) bool { return t.Has(hasDefaultLimit) }, generate(addDifference(addDefaultLimit))),
			s.ProgramsIf("binary-data", 1, isJavaScript, generate(addDifference(addBinaryData))),
		},
		Growth: growth,
	}
	for _, family := range inputs.NameFamilies {
		common.Names = append(common.Names, programs(family.Kind, 2*len(family.Pairs), addNearMissSessions(family)))
	}
	for _, family := range inputs.JSONFamilies {
		applies := func(t *fs.Target) bool { return family.IsFor(t.Language) }
		common.Values = append(common.Values, s.ProgramsIf(family.Kind, len(family.Values), applies, generate(addUnusualValue(family))))
	}
	return append(s.CommonChecks(common),
		fs.NewCheck(report.Rule{
			ID: rules.OpenAIAgentsLimit, Statement: "A read with limit N returns the newest N items, oldest first.",
			Cause: "The oldest N, the newest N left in descending order, or an order by a timestamp that a whole batch shares.",
		}, programs("limits", 6, addLimitedReads)),
		fs.NewCheck(report.Rule{
			ID: rules.OpenAIAgentsPop, Statement: "A pop removes and returns the newest item, each item once, and returns nothing from an empty session.",
			Cause: "Deleting by content or by timestamp, which removes equal items too; or a DELETE without the session ID.",
		}, programs("pops", 6, addPops)))
}
