package fuzz

// Law identifies a property that is checked for every reducer, unless [Spec.Off] lists it.
type Law string

// The laws. A failure report includes the statement of the broken one.
const (
	// Deterministic catches map order, clocks, random sources, globals, the local time zone and
	// environment variables.
	Deterministic Law = "deterministic"
	// NoMutation catches writes to the input state or message. Turn it off for a reducer
	// that works in place, which also turns off NoSharing.
	NoMutation Law = "no-mutation"
	// NoSharing catches an append that writes into the spare capacity of the input's slice.
	NoSharing Law = "no-sharing"
	// Codec catches unexported fields, large integers, nil versus empty, and imprecise times.
	Codec Law = "codec"
	// Snapshot catches data that the codec loses and equality ignores, by its effect on later steps.
	Snapshot Law = "snapshot"
	// NoPanic catches panics. If it is off, a panic ends the trace without a failure.
	NoPanic Law = "no-panic"
	// Final catches a step that leaves a terminal state or emits commands in one. It requires
	// [Spec.Ended].
	Final Law = "final"
	// Progress catches a state that is stuck. It requires [Spec.Ended] and [Spec.Answer].
	Progress Law = "progress"

	// invariant covers Spec.Invariant, Spec.EachStep and Spec.WholeTrace.
	invariant Law = "invariant"
)

var lawStatements = map[Law]string{
	Deterministic: "The same state and message give the same state and commands.",
	NoMutation:    "A step changes neither its input state nor its message.",
	NoSharing:     "Two successors of one state do not share a slice.",
	Codec:         "States and messages survive the codec.",
	Snapshot:      "A snapshot, plus the later messages, equals a replay of all messages.",
	NoPanic:       "The reducer does not panic.",
	Final:         "A terminal state stays terminal and emits no commands.",
	Progress:      "A non-terminal state awaits a command or a timer.",
	invariant:     "The spec's own invariants hold.",
}
