// Package adk checks an implementation of Google ADK's BaseSessionService: sessions of events, with
// state that belongs to one session or is shared by a user or an app.
package adk

import (
	"github.com/agentconform/agentconform/conformance/internal/rules"
	"github.com/agentconform/agentconform/conformance/internal/shim"
	fs "github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite"
	"github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite/inputs"
	"github.com/agentconform/agentconform/conformance/report"
)

// Interface describes BaseSessionService to the suite.
var Interface = fs.Interface{
	Name: rules.ADK, Type: "BaseSessionService", Probe: probeService, Checks: listChecks,
	RequiredMethods: map[shim.Language][][]string{
		shim.Python:     {{"create_session"}, {"get_session"}, {"list_sessions"}, {"delete_session"}, {"append_event"}},
		shim.JavaScript: {{"createSession"}, {"getSession"}, {"listSessions"}, {"deleteSession"}, {"appendEvent"}},
	},
}

var suite = fs.Suite[op]{Name: rules.ADK, NewModel: newModel}

func newProperty(kind string, cases int, addSteps func(*generator)) fs.Property {
	return suite.Programs(kind, cases, generate(addSteps))
}

func newPropertyIf(kind string, cases int, applies func(*fs.Target) bool, addSteps func(*generator)) fs.Property {
	return suite.ProgramsIf(kind, cases, applies, generate(addSteps))
}

func usesLanguage(language shim.Language) func(*fs.Target) bool {
	return func(t *fs.Target) bool { return t.Language == language }
}

func listNameProperties() []fs.Property {
	properties := []fs.Property{newProperty("joined-keys", 2, addJoinedKeys)}
	for _, family := range nameFamilies {
		properties = append(properties,
			newProperty(family.Kind, namePositionCount, addNearMissNames(family)), newProperty(family.Kind+"-state-keys", 1, addNearMissStateKeys(family)))
	}
	return properties
}

func listValueProperties() []fs.Property {
	properties := []fs.Property{newProperty("event-fields", 1, addEventFields)}
	for _, family := range inputs.JSONFamilies {
		if isLarge(family) {
			properties = append(properties, newProperty(family.Kind, len(family.Values), addLargeValue(family)))
			continue
		}
		applies := func(t *fs.Target) bool { return family.IsFor(t.Language) }
		properties = append(properties,
			newPropertyIf(family.Kind+"-in-state", 2, applies, addStateValues(family)),
			newPropertyIf(family.Kind+"-in-content", 1, applies, addEventValues(family, "text", "function-call", "function-response")),
			newPropertyIf(family.Kind+"-in-metadata", 1, applies, addEventValues(family, "custom-metadata", "agent-state", "output", "confirmation", "part-metadata")))
	}
	return properties
}

func listChecks() []fs.Check {
	common := suite.CommonChecks(fs.Common[op]{
		Model: []fs.Property{
			newProperty("random", 12, addAnything), newProperty("creates", 2, addCreates), newProperty("lists", 2, addLists),
			newProperty("long-history", 1, addLongHistory), newProperty("many-sessions", 1, addManySessions),
		},
		Names:  listNameProperties(),
		Values: listValueProperties(),
		Delete: []fs.Property{newProperty("create-again", 4, addDeletes), newProperty("late-append", 2, addAppendAfterDelete)},
		Concurrency: []fs.Property{
			newProperty("app-state", 3, addSharedStateRaces(appPrefix)), newProperty("user-state", 3, addSharedStateRaces(userPrefix)),
			newProperty("one-session", 3, addSessionRaces), newProperty("same-key-creates", 3, addSameKeyCreates),
			newProperty("shared-state-creates", 3, addSharedStateCreates), newProperty("deletes", 3, addDeleteRaces),
		},
		Reopen: []fs.Property{newProperty("random", 4, addReopens)},
		Crash:  []fs.Property{newProperty("kill", 3, addKill(false))},
		Atomic: []fs.Property{newProperty("races", 3, addAtomicRaces), newPropertyIf("kill", 2, (*fs.Target).IsDurable, addKill(true))},
		Open:   []fs.Property{newProperty("first-opens", 6, addFirstOpens)},
		Differences: []fs.Property{
			newProperty("partial-events", 1, makeStrict(addPartialEvents)), newPropertyIf("resent-event", 1, usesLanguage(shim.JavaScript), makeStrict(addResentEvent)),
		},
		Growth: growth,
	})
	return append(common, listOwnChecks()...)
}

func listOwnChecks() []fs.Check {
	return []fs.Check{
		fs.NewCheck(report.Rule{
			ID: rules.ADKState, Statement: "app: keys are shared by an app, user: keys by one user of it, and temp: keys are not stored. A delta replaces whole values.",
			Cause: "All keys kept in the session's row, a deep merge or a JSON patch, a prefix removed with replace or strip, or the caller's whole state written back.",
		},
			newProperty("scopes", 4, addScopes), newProperty("old-shared-state", 2, addOldSharedState), newProperty("temp-keys", 1, addTempKeys),
			newProperty("scope-like-keys", 3, addScopeLikeKeys), newProperty("replaced-values", 1, addOverwrites(replacedValues...)),
			newProperty("loosely-equal-values", 1, addOverwrites(looselyEqualValues...))),
		fs.NewCheck(report.Rule{
			ID: rules.ADKEvents, Statement: "Events come back once each, in the order of their appends or of their timestamps, and a read's filters select the newest.",
			Cause: "The oldest N, an order by event ID, a timestamp that is rounded or used as a key, or a filtered history written back.",
		},
			newProperty("filters", 3, addFilters), newProperty("ties", 2, addTies), newProperty("unordered-timestamps", 2, addUnorderedTimestamps),
			newPropertyIf("close-timestamps", 1, usesLanguage(shim.Python), addCloseTimestamps), newProperty("repeated-events", 1, addRepeatedEvents),
			newPropertyIf("batches", 2, usesLanguage(shim.Python), addBatches)),
		fs.NewCheck(report.Rule{
			ID: rules.ADKStale, Statement: "A persistent service rejects an append through an outdated session object and stores nothing, or reloads the object. No service loses the newer data.",
			Cause: "No revision check, a revision that only a state change advances, a check after the first write, or the caller's object stored as the session.",
		}, newProperty("outdated-object", 10, addStaleAppend)),
		fs.NewCheck(report.Rule{
			ID: rules.ADKTimestamps, Advisory: true,
			Statement: "Equal timestamps neither reorder events nor hide an outdated session object, and unordered ones hide no event from a filter.",
			Cause:     "A timestamp used as a sequence number or as a revision. Several official services do this.",
		},
			newProperty("tie-order", 2, makeStrict(addTies)), newProperty("outdated-object", 1, makeStrict(addStaleAppendAfterTie)),
			newProperty("unordered-filter", 1, makeStrict(addUnorderedTimestamps))),
	}
}
