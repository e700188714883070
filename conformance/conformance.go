// Package conformance checks store drivers and agent runtimes against the contract,
// with generated cases that shrink to the few operations that show a fault.
//
// [Driver] and [Runtime] are the calls for a Go test. [Check] does the same without
// one, and returns a report.
package conformance

import (
	"github.com/agentconform/agentconform/conformance/report"
	"github.com/agentconform/agentconform/conformance/subject"
)

// The types that describe a driver, a runtime or a module are documented in package subject.
type (
	RuntimeSubject = subject.Runtime
	DriverSubject  = subject.Driver
	SQLiteHooks    = subject.SQLite
	Traits         = subject.Traits
	ModuleSubject  = subject.Module
)

// The traits are documented in package subject.
const (
	Volatile      = subject.Volatile
	Exclusive     = subject.Exclusive
	Lockless      = subject.Lockless
	NoRuns        = subject.NoRuns
	NoTrim        = subject.NoTrim
	NoPurge       = subject.NoPurge
	NoOverwrite   = subject.NoOverwrite
	Unconditional = subject.Unconditional
)

// Subject is one thing to check, with a name for the report. It has a driver, a runtime,
// or both, or else a module. A runtime is checked on the driver, or else on the memory adapter.
type Subject struct {
	Name    string
	Driver  *DriverSubject
	Runtime *RuntimeSubject
	Module  *ModuleSubject

	testName string // the Go test that checks it, if that is known
	ordinal  int    // its number among the subjects of that test
}

// Rules returns every rule of the contract.
func Rules() []report.Rule {
	var rules []report.Rule
	for _, check := range listAllChecks() {
		rules = append(rules, check.Rule)
	}
	return rules
}
