// Package report holds the result of a run of the suite, and its formats.
package report

// Report is the result of one run. Its JSON form is the command's --json file.
type Report struct {
	Seed     int64     `json:"seed"`
	Profile  string    `json:"profile"`
	Subjects []Subject `json:"subjects"`
	// Gate is what CI should make of the run. Unlike the subjects' verdicts, it allows
	// for known failures. It is Partial only if that verdict was not accepted.
	Gate Verdict `json:"gate"`
}

// Subject is the result for one subject.
type Subject struct {
	Name    string   `json:"name"`
	Verdict Verdict  `json:"verdict"`
	Traits  []string `json:"traits,omitempty"`
	Error   string   `json:"error,omitempty"` // why the subject could not be checked
	Seconds float64  `json:"seconds"`
	Checks  []Check  `json:"checks"`
}

// Verdict summarizes a subject's checks.
type Verdict string

// The verdicts, from best to worst.
const (
	Conforms  Verdict = "pass"
	Partial   Verdict = "partial" // breaks no rule, but cannot host the runtime
	NoVerdict Verdict = "inconclusive"
	Broken    Verdict = "fail"
)

// Status is how a check ended.
type Status string

// A check passes only if all of its cases ran.
const (
	Pass         Status = "pass"         // every case of the profile ran and held
	Fail         Status = "fail"         // a required rule is broken
	Warn         Status = "warn"         // an advisory rule is broken
	Waived       Status = "waived"       // a declared trait or feature rules it out
	Skipped      Status = "skipped"      // it applies, but this machine or these options cannot run it
	Inconclusive Status = "inconclusive" // it did not finish
)

// StoppedPrefix starts the Reason of a check that is inconclusive because the run was stopped.
const StoppedPrefix = "stopped: "

// Rule is one rule of the contract.
type Rule struct {
	ID        string `json:"id"`
	Statement string `json:"rule"`
	Cause     string `json:"usualCause"` // the bugs that usually break it
	// Advisory is set for a rule that requires more than the interface promises.
	Advisory bool `json:"advisory,omitempty"`
}

// Check is the result of checking one rule on one subject.
type Check struct {
	Rule
	Status     Status   `json:"status"`
	Reason     string   `json:"reason,omitempty"`  // why it is waived, skipped or inconclusive
	Blocked    bool     `json:"blocked,omitempty"` // it is waived because a store/ rule is broken
	Cases      int      `json:"cases"`
	CasesLeft  int      `json:"casesLeft,omitempty"` // of its profile, if it is inconclusive
	Operations int      `json:"operations"`          // generated operations, in all cases
	Points     int      `json:"points,omitempty"`    // injection points at which the subject was crashed or cancelled
	Seconds    float64  `json:"seconds"`             // the total of its cases, which may overlap
	Failure    *Failure `json:"failure,omitempty"`
	// OtherFailures break the same rule as Failure, with different causes.
	OtherFailures []*Failure `json:"otherFailures,omitempty"`
	// SameCauseAs is the ID of another broken rule whose counterexample appears to show the same bug.
	SameCauseAs string `json:"sameCauseAs,omitempty"`

	Known      bool   `json:"known,omitempty"`      // the known-failures file lists it
	Unexpected string `json:"unexpected,omitempty"` // why its pass or waiver contradicts that file
	Strict     bool   `json:"strict,omitempty"`     // it warned or was skipped in a strict run
}

// FailsGate reports whether the check is a new failure, or contradicts the known-failures file.
// In a strict run a warning is a failure.
func (c Check) FailsGate() bool {
	return (c.Status == Fail || c.Status == Warn && c.Strict) && !c.Known || c.Unexpected != ""
}

// ListFailures returns Failure, if there is one, and OtherFailures.
func (c Check) ListFailures() []*Failure {
	if c.Failure == nil {
		return nil
	}
	return append([]*Failure{c.Failure}, c.OtherFailures...)
}

// LacksVerdict reports whether the check makes the run inconclusive. In a strict run a skipped
// check does, unless the known-failures file lists it.
func (c Check) LacksVerdict() bool {
	return c.Status == Inconclusive || c.Status == Skipped && c.Strict && !c.Known
}

// Failure is the smallest case found that breaks a rule. Its text may come from
// the subject, and hold anything.
type Failure struct {
	Story      []string `json:"story"` // one operation a line; the last one went wrong
	Got        string   `json:"got"`
	Want       string   `json:"want"`
	Log        string   `json:"log,omitempty"`  // a panic's stack, or the end of a child's standard error
	Racy       bool     `json:"racy,omitempty"` // it depends on timing, so a replay tries it many times
	Seconds    float64  `json:"secondsToFind"`  // before shrinking
	File       string   `json:"file,omitempty"` // where the counterexample is saved
	Reproduce  string   `json:"reproduce,omitempty"`
	Clause     string   `json:"clause,omitempty"`     // of a framework's interface, with its source
	ScriptFile string   `json:"scriptFile,omitempty"` // where Script is saved

	// Script reproduces the failure without this tool, in the subject's language. It is optional.
	Script, ScriptExtension string `json:"-"`

	Counterexample Counterexample `json:"-"`
	Picture        string         `json:"-"` // an HTML page that draws the history, if there is one; it has no text of the subject's
}

// Verdict returns the worst verdict of any subject.
func (r *Report) Verdict() Verdict {
	for _, verdict := range []Verdict{Broken, NoVerdict, Partial} {
		for _, subject := range r.Subjects {
			if subject.Verdict == verdict {
				return verdict
			}
		}
	}
	return Conforms
}
