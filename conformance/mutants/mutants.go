// Package mutants holds deliberately broken subjects, each with one plausible bug
// and the rule that must catch it. They test the suite.
package mutants

import (
	"slices"
	"sync"

	"github.com/agentconform/agentconform/conformance"
	"github.com/agentconform/agentconform/conformance/internal/drivertarget"
	"github.com/agentconform/agentconform/conformance/internal/engine"
	"github.com/agentconform/agentconform/conformance/internal/suite/driversuite"
)

// Mutant is a subject with one injected bug.
type Mutant struct {
	Subject conformance.Subject // its name starts with "mutant:"
	Rule    string              // the ID of the rule that must catch it
	Mistake string              // a one-line description of the bug
	Solo    bool                // catching it depends on timing, so nothing should run concurrently
}

// All returns every mutant, in the order of the rules. Driver mutants are built on
// two correct subjects: the memory adapter, and a leaf of the SQLite adapter.
func All(memory, sqlite conformance.Subject) []Mutant {
	b := bases{memory: *memory.Driver, sqlite: *sqlite.Driver}
	all := slices.Concat(
		b.listVersionMutants(), b.listValueMutants(), b.listNameMutants(), b.listLogMutants(), b.listRunMutants(), b.listLimitMutants(), b.listRaceMutants(),
		b.listLifecycleMutants(), b.listLockMutants(), b.listSQLiteMutants(), b.listConversationMutants(),
		listAgentMutants(), listHistoryMutants(), listReplayMutants(), listCancelMutants(),
	)

	ruleIndex := map[string]int{}
	for i, rule := range conformance.Rules() {
		ruleIndex[rule.ID] = i
	}
	slices.SortStableFunc(all, func(a, b Mutant) int { return ruleIndex[a.Rule] - ruleIndex[b.Rule] })
	return all
}

// bases are the correct subjects into which driver mutants inject their bugs.
type bases struct{ memory, sqlite conformance.DriverSubject }

var getDriverChecks = sync.OnceValue(driversuite.Checks)

// newDriverMutant returns d as the mutant with the given name, which rule must catch.
func newDriverMutant(rule, name, bug string, d conformance.DriverSubject) Mutant {
	isSerial := slices.ContainsFunc(getDriverChecks(), func(c engine.Check[*drivertarget.Target]) bool {
		return c.Rule.ID == rule && c.Isolation != engine.Shared
	})
	return Mutant{Subject: conformance.Subject{Name: "mutant:" + name, Driver: &d}, Rule: rule, Mistake: bug, Solo: isSerial}
}
