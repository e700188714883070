package frameworksuite

import (
	"cmp"
	"slices"
	"time"

	"github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite/value"
)

// Call is one call in the subject's language.
type Call struct {
	// StoreKey selects the store, for an interface whose createStore takes a second argument.
	StoreKey string
	// MayRejectKey is set if createStore may raise an error for StoreKey. The call is then left out.
	MayRejectKey bool
	// Receiver is a value expression, such as a value.Variable or value.Module. nil means the store.
	Receiver any
	// Method may be dotted, as in "serde.dumps_typed". A member that is not callable is read, and
	// "" reads the receiver. An iterator is collected into a list.
	Method string
	// AsyncMethod is the asynchronous twin of a Python Method. The step says which one is preferred,
	// and the other is used if the store does not implement that.
	AsyncMethod string
	Args        value.List
	Keywords    value.Dict // Python only
	// Assign keeps the result as a value.Variable of this store, until it is closed.
	Assign string
	// ExtraTimeout is added to the timeout of a call that does slow work besides the store's, such as an import.
	ExtraTimeout time.Duration
	// Plan is for the model: whatever it decided in [Model.Plan] and needs again in [Model.Apply].
	Plan any
}

// Outcome is how a call ended.
type Outcome struct {
	ID    int // numbers the case's calls from 1
	Value any
	// Error is set if the call raised one. A method that the store does not implement raises NotImplementedError.
	Error *Error
	// Unseen is set if the call has no response to check: it is being planned, or its process was killed.
	Unseen bool
	// Start and End bound the time at which the call took effect.
	Start, End time.Time
}

// IsAcknowledged reports whether the call returned without an error.
func (o Outcome) IsAcknowledged() bool { return o.Error == nil && !o.Unseen }

// Error is an exception from the subject.
type Error struct {
	Types     []string // its class and base classes
	Message   string
	Traceback string
}

func (e *Error) Error() string {
	return cmp.Or(append(slices.Clip(e.Types), "thrown")...) + ": " + e.Message
}

// HasType reports whether the exception is of the class with that name, or of a subclass. e may be nil.
func (e *Error) HasType(name string) bool { return e != nil && slices.Contains(e.Types, name) }
