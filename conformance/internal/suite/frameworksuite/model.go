package frameworksuite

import (
	"github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite/script"
	"github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite/value"
)

// Model is the expected state of one location, and the rules of an interface over it. It must
// accept every behaviour that the interface allows. It is not used concurrently.
type Model[O any] interface {
	// Clone returns an independent copy.
	Clone() Model[O]
	// Plan returns the call that performs op on client, or nil if op does not apply in this state,
	// as happens after shrinking. It may make auxiliary calls through client, which must not change the
	// stored data. It returns their error, a harness.Skip, or a [*Mismatch]. It does not change the model.
	Plan(client *Client, op O) (*Call, error)
	// Apply checks a call that overlapped with no other, and updates the model. If the outcome is
	// Unseen, it assumes that the call succeeded if it could, and checks nothing.
	Apply(Event[O]) *Mismatch
	// ApplyOverlapping checks calls that ran concurrently, or one that a kill cut short, against only
	// the required guarantees: nothing that was acknowledged is lost, duplicated or corrupted. A call with
	// an Error or an Unseen outcome may have had any part of its effect. It leaves the model
	// accepting every state that could result, and the reads that follow determine which one did.
	ApplyOverlapping([]Event[O]) *Mismatch
	// ListReadBacks returns reads that together observe all stored data, and the absence of
	// all data that was deleted.
	ListReadBacks() []O
}

// Event is an operation with its call and outcome.
type Event[O any] struct {
	Op      O
	Client  *Client
	Call    Call
	Outcome Outcome
}

// Clause is one statement about an interface's behaviour.
type Clause struct {
	ID     string // such as "L9"
	Text   string
	Source string // where the framework documents it or relies on it
}

// Mismatch is a result that breaks a clause. Build it with one of the Expect functions.
type Mismatch struct {
	Clause      Clause
	Expectation script.Expectation
	Got         any    // the selected value, or the items of all selections
	Exception   *Error // if Expectation.Relation is Succeeds
	// Note, if set, replaces the description of what was expected.
	Note string
	// Tag, if set, tells this bug from others that break the same clause in the same way, so that each is reported.
	Tag string
}

func (m *Mismatch) Error() string { return "clause " + m.Clause.ID + " is broken" }

func newMismatch(clause Clause, relation script.Relation, o Outcome, path value.Path, want any) *Mismatch {
	return &Mismatch{Clause: clause, Got: value.Get(o.Value, path...), Exception: o.Error, Expectation: script.Expectation{
		Relation: relation, Selections: []script.Selection{{CallID: o.ID, Path: path}}, Want: want,
	}}
}

// ExpectSuccess returns a mismatch if the call raised an error. The other Expect functions that
// look at a result start with it. All of them accept an Unseen outcome.
func ExpectSuccess(clause Clause, o Outcome) *Mismatch {
	if o.Error == nil {
		return nil
	}
	return newMismatch(clause, script.Succeeds, o, nil, nil)
}

// ExpectError returns a mismatch if the call raised no error.
func ExpectError(clause Clause, o Outcome) *Mismatch {
	if !o.IsAcknowledged() {
		return nil
	}
	return newMismatch(clause, script.Fails, o, nil, nil)
}

// ExpectEqual returns a mismatch unless the result at path equals want. If want is nil, None, null,
// undefined and a missing part all do. The mismatch is about the smallest part that differs.
func ExpectEqual(clause Clause, o Outcome, path value.Path, want any) *Mismatch {
	got := value.Get(o.Value, path...)
	if !o.IsAcknowledged() || want == nil && value.IsNothing(got) {
		return ExpectSuccess(clause, o)
	}
	inner, differs := value.FindDifference(got, want)
	if !differs {
		return nil
	}
	if !path.HasEach() {
		path, want = append(path[:len(path):len(path)], inner...), value.Get(want, inner...)
	}
	return newMismatch(clause, script.Equals, o, path, want)
}

// ExpectOneOf returns a mismatch unless the result at path equals one of allowed.
func ExpectOneOf(clause Clause, o Outcome, path value.Path, allowed ...any) *Mismatch {
	for _, want := range allowed {
		if mismatch := ExpectEqual(clause, o, path, want); mismatch == nil || len(allowed) == 1 || o.Error != nil {
			return mismatch
		}
	}
	return newMismatch(clause, script.IsOneOf, o, path, value.List(allowed))
}

// Selection is a part of a call's result.
type Selection struct {
	Outcome Outcome
	Path    value.Path
}

// ExpectItems compares the items of all selections with want, in any order. relation is
// script.HasSameItems, script.HasAllItems or script.HasOnlyItems.
func ExpectItems(clause Clause, relation script.Relation, want value.List, selections ...Selection) *Mismatch {
	mismatch := &Mismatch{Clause: clause, Expectation: script.Expectation{Relation: relation, Want: want}}
	got := value.List{}
	for _, s := range selections {
		if !s.Outcome.IsAcknowledged() {
			return ExpectSuccess(clause, s.Outcome)
		}
		mismatch.Expectation.Selections = append(mismatch.Expectation.Selections, script.Selection{CallID: s.Outcome.ID, Path: s.Path})
		selected := value.Get(s.Outcome.Value, s.Path...)
		if items := value.GetItems(selected); items != nil {
			got = append(got, items...)
		} else if !value.IsNothing(selected) {
			got = append(got, selected)
		}
	}
	isMissing := relation != script.HasOnlyItems && len(value.Subtract(want, got)) > 0
	if hasExtra := relation != script.HasAllItems && len(value.Subtract(got, want)) > 0; !isMissing && !hasExtra {
		return nil
	}
	mismatch.Got = got
	return mismatch
}
