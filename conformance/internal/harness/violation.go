package harness

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Violation is the error of a case that proves that the subject broke the rule being
// checked. Any other error from a case, except a [Waiver] or a [Skip], makes it inconclusive.
type Violation struct {
	Trace     []string // the steps that led to it
	Got, Want string
	Log       string // a stack trace, or a child's standard error
	Diagram   string // an HTML page that shows a concurrent history
	Clause    string // the clause of the subject's interface that is broken, with its source
	// Script reproduces the violation without this tool, in the language of ScriptExtension.
	Script, ScriptExtension string
	// Unresponsive is set if the subject hung, panicked, exited or broke the protocol.
	Unresponsive bool
	// MayBeEnvironmental is set if the subject malfunctioned at any point of the case, so that a
	// full disk or an overloaded server could explain the violation.
	MayBeEnvironmental bool
	// Tags describe the failure: what kind of mismatch it is, and which features the case uses.
	// Two shrunk failures are reported as one if the tags of one include all of the other's.
	Tags []string
}

// ErrorPrefix starts [Violation.Got] when the subject returned an error that its contract
// does not classify, such as a refused connection.
const ErrorPrefix = "error: "

// IsMalfunction reports whether the subject gave no result at all, as opposed to a wrong one.
// The rule's usual cause does not explain that.
func (v *Violation) IsMalfunction() bool {
	return v.Unresponsive || strings.HasPrefix(v.Got, ErrorPrefix)
}

func (v *Violation) Error() string {
	return strings.TrimSpace(fmt.Sprintf("got %s, want %s\n%s", v.Got, v.Want, v.Log))
}

// Mismatch returns a violation with an empty trace. got may be an error.
func Mismatch(got any, want string) *Violation {
	if err, ok := got.(error); ok {
		got = ErrorPrefix + err.Error()
	}
	return &Violation{Got: fmt.Sprint(got), Want: want}
}

// After returns a copy of v whose trace starts with steps.
func (v *Violation) After(steps ...string) *Violation {
	result := *v
	result.Trace = slices.Concat(steps, v.Trace)
	return &result
}

// PrependTrace is [Violation.After] if err is a violation, and otherwise returns err.
func PrependTrace(err error, steps ...string) error {
	if violation, ok := errors.AsType[*Violation](err); ok {
		return violation.After(steps...)
	}
	return err
}

// sanitize returns a copy of v whose text has passed through [Harness.Sanitize].
func (v Violation) sanitize(h *Harness) *Violation {
	v.Trace = slices.Clone(v.Trace)
	for i, step := range v.Trace {
		v.Trace[i] = h.Sanitize(step)
	}
	v.Got, v.Want, v.Log, v.Diagram = h.Sanitize(v.Got), h.Sanitize(v.Want), h.Sanitize(v.Log), h.secrets.Mask(v.Diagram)
	v.Script = h.secrets.Mask(v.Script)
	return &v
}

// TraceError carries the steps of a case that ended with some other error. If the subject hung or
// exited, they become the trace of that violation.
type TraceError struct{ Trace []string }

func (*TraceError) Error() string { return "" }

// Waiver is the error of a case that finds that its rule cannot apply to the subject.
type Waiver string

func (w Waiver) Error() string { return string(w) }

// Skip is the error of a case whose rule applies, but cannot be checked on this machine or
// with these options. Its text says what to supply.
type Skip string

func (s Skip) Error() string { return string(s) }
