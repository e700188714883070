package conformance

import (
	"io"
	"regexp"
	"time"

	"github.com/agentconform/agentconform/conformance/report"
)

// Profile says how many cases the suite runs.
type Profile string

// Every profile checks every rule; they differ in the number of cases.
const (
	Quick Profile = "quick" // every boundary once
	CI    Profile = "ci"    // five times the cases of Quick
	Soak  Profile = "soak"  // Quick's cases, then more for ten minutes in all
)

// Options tune a run. The zero value is the quick profile with a random seed.
type Options struct {
	Seed    *int64         // one seed gives the same cases every time
	Profile Profile        // default Quick
	Run     *regexp.Regexp // checks only the rules whose ID it matches
	Out     string         // a directory in which to save counterexamples

	// Regressions is a directory of counterexamples, which are replayed before any new
	// case. It need not exist. [Test] takes Out for it by default.
	Regressions string

	// KnownFailures is a file of the rules that may fail or be waived: one ID a line,
	// optionally after a subject's name, with # comments. Any other failure or waiver
	// then fails the gate, and so does a listed rule that passes.
	KnownFailures string
	// UpdateKnownFailures makes that file agree with this run, and creates it if necessary.
	UpdateKnownFailures bool

	// Shard, as "2/3", checks only that fraction of the rules.
	Shard string
	// Timeout stops the run, and leaves its unfinished checks inconclusive.
	Timeout time.Duration

	// Reports are tested before the run and written after it.
	Reports report.Files
	// Reproduce, if set, returns the command that shows a failure again.
	Reproduce func(subject string, check report.Check) string

	// Strict makes a warning fail the gate, and a skipped check leave it inconclusive, unless
	// KnownFailures lists the rule.
	Strict bool
	// FailFast stops the run at the first check that fails the gate.
	FailFast bool

	// Partial lets the gate pass a store that breaks no rule but cannot host the runtime.
	Partial bool

	// CallTimeout is how long one call to a subject may take before it counts as
	// a hang. The default is 15 s; a call gets 1 s more for each MiB that it sends,
	// and a child process gets twice the time to start.
	CallTimeout time.Duration

	// Trace gets every line that passes to or from a child process.
	Trace io.Writer

	// Progress is called for each check as it ends, one call at a time.
	Progress func(Progress)
	// Estimate is called after each case, with the finished fraction of a subject's checks.
	// Its calls do not overlap with each other or with those of Progress.
	Estimate func(subject string, fraction float64)
}

// Progress is a check that has just ended. A failure is already shrunk and saved.
type Progress struct {
	Subject     string
	Check       report.Check
	Done, Total int // of this subject's checks
}
