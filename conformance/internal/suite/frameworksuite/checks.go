package frameworksuite

import (
	"time"

	"github.com/agentconform/agentconform/conformance/internal/engine"
	"github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite/testcase"
	"github.com/agentconform/agentconform/conformance/report"
	"github.com/agentconform/agentconform/conformance/subject"
)

// Short names for the engine's types on this suite's target.
type (
	Draw     = engine.Draw[*Target]
	Property = engine.Property[*Target]
	Check    = engine.Check[*Target]
)

// Suite builds the checks of one interface, whose operation type is O.
type Suite[O testcase.Op[O]] struct {
	Name string // of the interface
	// NewModel returns the model of an empty location. If differences is set, it also enforces the
	// clauses that are only observed in official stores.
	NewModel func(target *Target, differences bool) Model[O]
}

// Programs returns a property with that many cases in the quick profile. The search of a rule goes
// on with its other kinds after one has failed, so give each family of unusual input its own kind.
func (s Suite[O]) Programs(kind string, cases int, generate func(Draw) testcase.Program[O]) Property {
	return s.ProgramsIf(kind, cases, func(*Target) bool { return true }, generate)
}

// ProgramsIf is [Suite.Programs] for a property that has cases only on a target for which applies is true.
func (s Suite[O]) ProgramsIf(kind string, cases int, applies func(*Target) bool, generate func(Draw) testcase.Program[O]) Property {
	return engine.Spec[*Target, testcase.Program[O]]{
		Kind: kind, Generate: generate, Run: s.runProgram, RacyShrinkTime: 6 * time.Second,
		Validate: testcase.Program[O].Validate, Shrink: testcase.Program[O].Shrink, IsRacy: testcase.Program[O].IsRacy,
		CountCases: func(target *Target) int {
			if applies(target) {
				return cases
			}
			return 0
		},
	}
}

// NewCheck returns the check of one of the interface's own rules.
func NewCheck(rule report.Rule, properties ...Property) Check {
	return Check{Rule: rule, Properties: properties, ReportsEachKind: true}
}

// Common holds an interface's properties for the rules that every interface has.
type Common[O any] struct {
	Model, Names, Values, Delete []Property
	Concurrency                  []Property // programs with Race steps
	Reopen                       []Property // programs with Reopen steps
	Crash                        []Property // programs with Kill steps
	Atomic                       []Property // Atomic programs with Race or Kill steps, of at most six calls each
	Open                         []Property // programs that start with OpenAtOnce
	Differences                  []Property // Differences programs
	Growth                       Growth[O]
}

// CommonChecks returns the checks of the rules that every interface has.
func (s Suite[O]) CommonChecks(common Common[O]) []Check {
	newCheck := func(name, statement, cause string, properties []Property, options ...func(*Check)) Check {
		check := NewCheck(report.Rule{ID: s.Name + "/" + name, Statement: statement, Cause: cause}, properties...)
		for _, option := range options {
			option(&check)
		}
		return check
	}
	advisory := func(c *Check) { c.Rule.Advisory = true }
	racing := func(c *Check) { c.Isolation = engine.Racing }
	timed := func(c *Check) { c.Isolation = engine.Timed }
	waivedBy := func(traits subject.Traits) func(*Check) {
		return func(c *Check) { c.Waiver = func(t *Target) string { return (t.Traits & traits).String() } }
	}
	return []Check{
		newCheck("model", "Any sequence of calls, on several clients, returns what the model does.",
			"Two features that work alone but not together, or a cache that misses another client's write. A store that keeps its data in memory must declare the trait volatile.",
			common.Model),
		newCheck("names", "Names that are nearly equal never share data, in any position.",
			"LIKE or prefix matching, a collation that ignores case or trailing spaces, a column that truncates, or names joined into one key with a separator.",
			common.Names),
		newCheck("values", "A value that the store accepts comes back equal. It may reject an unusual value with an error, and then changes nothing.",
			"Bytes kept as text, a JSON column that changes numbers or drops NUL, a size limit that truncates, or a falsy value taken for a missing one.",
			common.Values),
		newCheck("delete", "A delete removes all of its own data, and nothing else.",
			"A table or an index that the delete forgets, a key prefix that also matches another name, or a cache that keeps the data.",
			common.Delete),
		newCheck("concurrency", "Racing calls, in one process and in several, lose, duplicate and corrupt nothing that was acknowledged.",
			"Reading, changing and writing back with no lock or version check, or a lock that covers only one client or process.",
			common.Concurrency, racing),
		newCheck("reopen", "Every acknowledged write is there after the store is closed and created again.",
			"A missing commit, state that lives only in the client, or set-up code that clears the data. A store that keeps its data in memory must declare the trait volatile.",
			common.Reopen, waivedBy(subject.Volatile)),
		newCheck("crash", "After SIGKILL every acknowledged write is there, and the store can be read and written.",
			"Writes that are buffered until close, a file rewritten in place, a torn last record, or a lock that outlives its process.",
			common.Crash, waivedBy(subject.Volatile)),
		newCheck("atomic", "Each call takes effect whole and at one instant, under races and kills.",
			"One call written in several transactions, or a read made of several queries.",
			common.Atomic, advisory, racing),
		newCheck("open", "Clients that are created at the same time on a new location all work.",
			"Looking for the schema and creating it in two steps, or a migration with no lock.",
			common.Open, advisory, racing, waivedBy(subject.Volatile|subject.Exclusive)),
		newCheck("scale", "The cost of a write, and of a read of the newest data, does not grow with the history.",
			"A missing index, a limit applied after loading everything, or a history kept as one value.",
			[]Property{s.newGrowthProperty(common.Growth)}, advisory, timed),
		newCheck("differences", "The store also behaves as the official stores do where the interface promises nothing.",
			"A reasonable choice that differs from theirs. Code that was written against an official store may notice.",
			common.Differences, advisory),
	}
}
