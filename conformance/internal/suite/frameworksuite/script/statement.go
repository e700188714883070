// Package script renders the calls of a case in the subject's language: as the trace of a
// failure, and as a standalone script that reproduces it without this tool.
package script

import (
	"slices"
	"time"

	"github.com/agentconform/agentconform/conformance/internal/shim"
	"github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite/value"
)

// Case is everything that a script needs.
type Case struct {
	Language    shim.Language
	ModulePath  string // absolute
	Title       string // the broken clause, with its source
	Statements  []Statement
	Expectation Expectation
}

// Kind says what a [Statement] does.
type Kind int

// The kinds of statement.
const (
	Open       Kind = iota // creates Store, with the location and Args
	Close                  // closes Store
	Call                   // calls Receiver.Method(Args, Keywords)
	Concurrent             // runs Sequences concurrently, each in order
	Kill                   // starts Sequences[0][0], and kills Process after Delay; with no Sequences, kills it at once
)

// Statement is one thing that the executor did.
type Statement struct {
	Kind    Kind
	Store   string // the variable name of the store, such as "store1"; each Open has a new one
	Process int    // 0 for the primary process

	ID       int // of a Call, from 1
	Receiver any // a value expression, such as value.Store{}
	Method   string
	// Style is how the result is obtained: "call", "await", "iterate", "async-iterate", or
	// "read" for an attribute.
	Style    string
	Args     value.List
	Keywords value.Dict
	Assign   string // the value.Variable that keeps the result, or ""
	Result   any
	Error    string // "" unless the call or the Open raised one

	// IsAuxiliary is set for a call that only prepares another, such as get_next_version.
	IsAuxiliary bool
	// IsReadBack is set for a read that the executor added. It changes nothing.
	IsReadBack bool

	Sequences [][]Statement
	Delay     time.Duration
}

// isOverlap reports whether the effect of s depends on timing.
func (s Statement) isOverlap() bool {
	return slices.ContainsFunc(slices.Concat(s.Sequences...), func(nested Statement) bool { return nested.Kind == Call })
}

// Relation says how the selected results must compare with [Expectation.Want].
type Relation int

// The relations. For those over items, each selection is a list of items or else one item, a
// selection that is None, null or undefined adds no item, and Want is a value.List.
const (
	Unchecked    Relation = iota // no one result is right, but the recorded ones are wrong
	Succeeds                     // the selected call, or with no selection every Open, raises no error
	Fails                        // the selected call raises an error
	Equals                       // the one selection equals Want
	IsOneOf                      // the one selection equals an item of Want
	HasSameItems                 // the selections' items are those of Want, in any order
	HasAllItems                  // they include those of Want
	HasOnlyItems                 // they are among those of Want, each at most as often as there
	IsFasterThan                 // the selected call takes less than Want, a time.Duration
)

// Expectation is what a correct store would have returned. In a case with a Concurrent or Kill
// statement, it holds for every timing in which the same calls succeed.
type Expectation struct {
	Relation   Relation
	Selections []Selection
	Want       any
}

// Selection is a part of one call's result.
type Selection struct {
	CallID int
	Path   value.Path
}
