// Package eventlog defines what the suite observes of one run from outside the runtime,
// across crashes and restarts. The executor writes the log, and package model validates it.
//
// An instance is one runtime, opened for one call of Run. Its records start with
// [RunCalled] and end with [RunReturned], [Crashed] or [RunHung]. Instances run one after
// another with time in between, except that one with TakeOver may start while the previous
// one still runs. After Crashed, the only possible record of an instance is a
// [CommitApplied] that was already in flight. After RunReturned, its handlers and
// listeners are still recorded.
package eventlog

import (
	"time"

	"github.com/agentconform/agentconform/conformance/subject"
)

// Log holds the observations of one run.
type Log struct {
	// Runtime supplies the declared features and the jitter, with its default filled in.
	Runtime subject.Runtime
	// VirtualTime means that time advances only while every goroutine is blocked, so
	// computation takes none, and that the store's calls are recorded. If it is false,
	// time is real and the log has no record of the store.
	VirtualTime bool
	Input       string
	History     []PriorRun // the earlier runs of the conversation, which every prompt must include
	Records     []Record   // in chronological order
}

// PriorRun is an earlier run of the conversation.
type PriorRun struct {
	Input, Output   string
	InputIsOptional bool // the run failed before its first turn
	// Turn is the run's turn with tool calls, if it has one. A history may omit it.
	Turn    subject.Turn
	Results [][]subject.Result // for each call of Turn, the results that the run can have stored
}

// Kind is the type of a [Record]. The comment of each constant names the fields that it sets.
type Kind int

// The kinds of record.
const (
	RunCalled   Kind = iota // Agent, StopAfterTurns, TakeOver, Aborted and HasStoreFaults
	RunReturned             // Outcome, Err and ErrText
	Crashed                 // the instance's store, handlers and listeners are disconnected
	RunHung                 // Run timed out, long after every handler that can return had returned

	HandlerStarted  // EffectID, Handler, Turn, Index, IgnoresContext, and Prompt or Call and Key
	HandlerFinished // the same, and Reply, Summary, Result, Failed, TooLarge and ContextEnded
	EventReceived   // OnEvent was called: Event
	ToolErrorHooked // OnToolError was called: Call and Result
	ChunkSent       // the model handler is streaming a chunk: EffectID and Chunk
	ChunkReceived   // OnChunk was called: Chunk

	Aborted   // the abort signal has fired
	Suspended // Run's context has ended

	// CancelCalled and CancelReturned bracket a call of Cancel on an auxiliary runtime.
	// The latter sets Won and Err. Instance is the latest one to call Run, or 0. Between
	// the two records, the owner may run concurrently or be blocked by the call.
	CancelCalled
	CancelReturned

	CommitSent       // the instance has sent a commit
	CommitApplied    // that commit is durable, and the instance is about to get the response
	CommitRejected   // injected fault: that commit fails once with ErrBusy
	CommitConflicted // that commit fails since the head has moved, so the instance may back off: SelfConflict
	HeadReloaded     // the instance reads the head after a conflict
	CommitInDoubt    // injected fault: that commit's request or response is lost, and it returns an unknown error
	OutageStarted    // injected fault: every later commit of the instance fails with ErrBusy
)

// Handler identifies one of the functions that a runtime calls to perform an effect.
type Handler string

// The handlers.
const (
	ModelHandler   Handler = "model"
	ToolHandler    Handler = "tool"
	SummaryHandler Handler = "summary"
)

// ErrorKind classifies the error of Run or Cancel. The zero value means no error.
type ErrorKind string

// The kinds of error. Each value is the phrase that a violation uses for it.
const (
	ContextError ErrorKind = "the context's error"
	BusyError    ErrorKind = "ErrBusy"
	OtherError   ErrorKind = "an error"
)

// Record is one observation. Its Kind determines which other fields are set.
type Record struct {
	Kind     Kind
	At       time.Duration // since the first record
	Instance int           // numbered from 1

	Agent          subject.Spec
	StopAfterTurns int  // StopWhen returns true from this turn count on; 0 means never
	TakeOver       bool // if false, an instance that follows a crash must wait for the lease timeout, Agent.Silence
	Aborted        bool // the abort signal fired before Run was called
	// HasStoreFaults means that faults are injected into the instance's store, so a step
	// may take any time. Such runs, like those in real time, have no MaxElapsed, Deadline
	// or Timeout.
	HasStoreFaults bool

	Outcome      subject.Outcome
	Err          ErrorKind
	ErrText      string
	Won          bool // Cancel reported that it cancelled the run
	SelfConflict bool // the instance has itself sent another commit at the same version

	EffectID int // numbers the handler calls from 1
	Handler  Handler
	// Turn counts the run's turns from 1, across stages. For the model it is the turn that
	// the prompt requests; for a tool, the latest turn that was requested.
	Turn int
	// Index is the tool call's index in its turn, or -1 if the turn has no such call. For
	// duplicate calls that must run only once, it is the index of the first.
	Index  int
	Prompt []subject.Message
	Call   subject.Call
	Key    string // the idempotency key

	Reply   subject.Turn
	Summary string
	Result  subject.Result // of a tool; a panic or an untagged error has the tag "thrown"
	Failed  bool           // the handler returned an error or panicked
	// TooLarge means that the store will reject the reply or result for its size.
	TooLarge bool
	// ContextEnded means that the handler returned its context's error, which it does as
	// soon as the context ends. It implies Failed.
	ContextEnded bool
	// IgnoresContext means that the handler keeps running after its context ends. If the
	// instance is aborted or suspended meanwhile, it finishes only after Run has returned.
	IgnoresContext bool

	Event subject.Event
	Chunk string
}
