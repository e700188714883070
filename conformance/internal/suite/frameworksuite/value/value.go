// Package value represents Python and JavaScript values in Go. It encodes them for the wire,
// compares them, and renders them as source code.
//
// A value is an any that holds nil, bool, int, float64, *big.Int, string, []byte, [List], [Dict] or
// another type of this package. A string is WTF-8: a lone surrogate is its three-byte encoding, so
// "\xed\xa0\x80" is U+D800.
package value

// List is a list or an array.
type List []any

// Dict is a dict with string keys, or a plain object.
type Dict map[string]any

// Tuple is a Python tuple. JavaScript gets an array.
type Tuple []any

// Set is a set. Its order has no meaning.
type Set []any

// Map is a JavaScript Map, or a Python dict with a key that is not a string.
type Map [][2]any

// Undefined is JavaScript's undefined.
type Undefined struct{}

// Typed is a value that is known by its type and its text.
type Typed struct {
	Type string // "datetime", or in Python also "decimal" or "uuid"
	Text string
}

// Repeat is the string Text repeated Count times. It keeps a large string small in a saved case.
type Repeat struct {
	Text  string
	Count int
}

// Object is a Python instance that a call returned, such as a named tuple or a pydantic model.
// Fields that are None are left out.
type Object struct {
	Class  string
	Fields Dict
}

// The remaining types are expressions, which the shim evaluates in a call's receiver or arguments.
type (
	// Store is the store on which the call is made.
	Store struct{}
	// Variable is the result that an earlier call on the same store assigned to that name.
	Variable string
	// Module is an importable package, such as "langgraph.types" or "@langchain/langgraph".
	Module string
	// Helpers is one of the shim's own files, by its base name.
	Helpers string
	// Construct calls a class or function of a package. In JavaScript it uses new if Name is
	// capitalized, and takes no Keywords.
	Construct struct {
		Module   Module
		Name     string
		Args     List
		Keywords Dict
	}
)

// Any is a field of a saved case that holds any value. Like [Text], [List] and [Dict], it
// round-trips through JSON.
type Any struct{ Value any }

// Text is a string field of a saved case that may hold a lone surrogate.
type Text string

// IsNothing reports whether v is None, null or undefined.
func IsNothing(v any) bool { return v == nil || v == Undefined{} }
