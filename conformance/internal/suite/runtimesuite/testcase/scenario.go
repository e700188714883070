// Package testcase defines a case of the runtime suite as data: how the model and the tools
// behave, and which faults and signals are injected into each instance of the runtime.
//
// Saved counterexamples hold these types as JSON, so tags and constant values must not change.
package testcase

import (
	"slices"
	"time"

	"github.com/agentconform/agentconform/conformance/subject"
)

// Tick is the unit of the fields whose names end in Ticks.
const Tick = time.Millisecond

// Scenario describes one run of an agent, across every instance that executes it.
type Scenario struct {
	Config // of the first instance

	// PriorRuns end in the same conversation before the run under test starts.
	PriorRuns []PriorRun `json:"earlier,omitempty"`
	// Turns are the model's responses before FinalTurn. A turn without calls ends a stage.
	Turns      []Turn   `json:"turns,omitempty"`
	FinalTurn  Turn     `json:"answer,omitzero"`
	Summarizer Behavior `json:"summaries,omitzero"`
	// Instances run in order. The executor adds fault-free instances until the run has
	// ended, and then one more, which must return the same outcome.
	Instances []Instance `json:"lives,omitempty"`

	HasNextRun       bool `json:"nextRun,omitempty"` // another run follows in the conversation, and its prompts are checked
	ListenersPanic   bool `json:"panicky,omitempty"`
	SmallRecordLimit bool `json:"cramped,omitempty"` // the store rejects records above [RecordLimitBytes]
}

// With [Scenario.SmallRecordLimit], an output of up to SafeOutputBytes fits in a record in any
// reasonable encoding, and one above RecordLimitBytes never does.
const (
	RecordLimitBytes = 16 << 10
	SafeOutputBytes  = RecordLimitBytes / 8
)

// Config is the agent configuration that an instance boots with.
type Config struct {
	Agent          subject.Spec `json:"agent,omitzero"`
	StopAfterTurns int          `json:"stopAt,omitempty"` // StopWhen returns true from this turn count on; 0 means never
}

// PriorRun is the terminal state of an earlier run of the conversation.
type PriorRun string

// The kinds of prior run.
const (
	PriorDone            PriorRun = "answered"
	PriorEmptyOutput     PriorRun = "wordless"         // done, with an empty output
	PriorCancelled       PriorRun = "cancelled"        // aborted in a tool call
	PriorFailed          PriorRun = "failed"           // in its second model call
	PriorAbortedInModel  PriorRun = "aborted-in-model" // in its first model call, before any chunk
	PriorFailedFirstTurn PriorRun = "failed-first-turn"
)

// PriorRunKinds lists every [PriorRun].
var PriorRunKinds = []PriorRun{PriorFailed, PriorCancelled, PriorEmptyOutput, PriorAbortedInModel, PriorFailedFirstTurn, PriorDone}

// Behavior scripts one handler: a model call, a tool call or the summarizer.
type Behavior struct {
	ExtraTicks        int       `json:"takes,omitempty"` // each attempt takes 1 + ExtraTicks
	Failures          []Failure `json:"fails,omitempty"` // of the first attempts; later ones succeed
	PaddingBytes      int       `json:"size,omitempty"`  // incompressible, appended to the output
	IgnoresContext    bool      `json:"deaf,omitempty"`
	SpecialCharacters bool      `json:"awkward,omitempty"` // the output ends in white space and characters that encoders escape
}

// Duration returns how long one attempt takes.
func (b Behavior) Duration() time.Duration { return time.Duration(b.ExtraTicks+1) * Tick }

// Failure is the way in which one attempt of a handler fails.
type Failure string

// The kinds of failure. TaggedError and Panic are for tools only.
const (
	PlainError    Failure = "error"
	CanceledError Failure = "impatient" // context.Canceled, although the handler's context has not ended
	DeadlineError Failure = "overdue"   // context.DeadlineExceeded, likewise
	TaggedError   Failure = "tagged"    // a [subject.ToolError]
	Panic         Failure = "panic"
)

// Turn is one response of the model.
type Turn struct {
	Behavior
	Calls           []Call `json:"calls,omitempty"`
	NoContent       bool   `json:"silent,omitempty"`   // only for a turn with calls
	HasProviderData bool   `json:"provider,omitempty"` // it sets [subject.Turn.Provider]
	Streams         bool   `json:"streams,omitempty"`
}

// Call is a tool call that the model requests, and the tool's behavior for it.
type Call struct {
	Behavior
	ID          string `json:"id,omitempty"`
	Name        string `json:"name"`
	Args        string `json:"args"`
	EmptyResult bool   `json:"blank,omitempty"`
}

// Request returns the call as the runtime sees it.
func (c Call) Request() subject.Call { return subject.Call{ID: c.ID, Name: c.Name, Args: c.Args} }

// Instance scripts one process instance: the runtime is booted, and Run is called once.
type Instance struct {
	DowntimeTicks    int     `json:"downtime,omitempty"`    // it boots 1 + DowntimeTicks after the previous instance stopped
	NewConfig        *Config `json:"changed,omitempty"`     // applies from this instance on, with new instructions
	CancelFirst      bool    `json:"cancelFirst,omitempty"` // [Cancel] is performed before it boots
	QueueFirst       bool    `json:"queueFirst,omitempty"`  // [QueueRun] is, if the previous instance stopped at a handler's start
	AlreadyAborted   bool    `json:"aborted,omitempty"`     // the abort signal fires before Run is called
	WaitsForLease    bool    `json:"patient,omitempty"`     // Request.TakeOver is not set after a crash
	ClockSkewHours   int     `json:"skew,omitempty"`        // of this instance if WaitsForLease, and of a concurrent Run
	EveryCommitFault Action  `json:"flaky,omitempty"`       // injected into the first attempt of every commit

	// Actions are performed at the injection point with this number, counted from 1. The
	// points are before and after each commit, the start and end of each handler, and each
	// event. InjectionPoint 0 requests a sweep: one execution of the scenario for each point.
	Actions        []Action `json:"do,omitempty"`
	InjectionPoint int      `json:"at,omitempty"`
	// WhenIdle counts only the first point at each virtual time, and delays Actions until
	// the runtime is blocked on a handler or a timer.
	WhenIdle bool `json:"late,omitempty"`
	// AtHandlerStart counts only the starts of handlers as points.
	AtHandlerStart bool `json:"working,omitempty"`
}

// Action is a fault, signal or concurrent call that the executor injects into an instance.
type Action string

// The actions.
const (
	Crash    Action = "crash"
	Abort    Action = "abort"     // Request.Abort is closed
	Cancel   Action = "cancel"    // an auxiliary instance calls Cancel
	Suspend  Action = "suspend"   // Run's context is cancelled
	TakeOver Action = "take-over" // the next instance starts while this one still runs
	QueueRun Action = "queue"     // an auxiliary instance calls Run for another run of the conversation
	Outage   Action = "outage"    // every later commit fails with ErrBusy

	// An auxiliary instance calls Run for the same run. The last two then suspend or abort
	// that call, and block the owner's handler until it has returned.
	ConcurrentRun        Action = "rival"
	SuspendConcurrentRun Action = "suspend-rival"
	AbortConcurrentRun   Action = "abort-rival"

	// These faults affect one commit.
	Busy         Action = "busy"         // it fails with ErrBusy
	LoseResponse Action = "lose-reply"   // it is applied, and returns an unknown error
	LoseRequest  Action = "lose-request" // it is not applied, and returns an unknown error
	MoveHead     Action = "move-head"    // a concurrent writer commits first, so it conflicts
)

// IsCommitFault reports whether a affects exactly one commit.
func (a Action) IsCommitFault() bool {
	return a == Busy || a == LoseResponse || a == LoseRequest || a == MoveHead
}

// HasAction reports whether any of actions is injected into the instance.
func (i Instance) HasAction(actions ...Action) bool {
	return slices.ContainsFunc(actions, func(a Action) bool { return a == i.EveryCommitFault || slices.Contains(i.Actions, a) })
}

// HasStoreFaults reports whether a commit of the instance can fail in a way that allows the
// runtime to back off, so that a step takes time.
func (i Instance) HasStoreFaults() bool { return i.HasAction(Busy, LoseResponse, LoseRequest, Outage) }

// SweepIndex returns the index of the first instance that requests a sweep, or -1.
func (s Scenario) SweepIndex() int {
	return slices.IndexFunc(s.Instances, func(i Instance) bool { return len(i.Actions) > 0 && i.InjectionPoint == 0 })
}

// AllTurns returns Turns followed by FinalTurn.
func (s Scenario) AllTurns() []Turn { return append(slices.Clip(s.Turns), s.FinalTurn) }

// HasPanic reports whether a listener or a tool panics.
func (s Scenario) HasPanic() bool {
	return s.ListenersPanic || slices.ContainsFunc(s.Behaviors(), func(b *Behavior) bool { return slices.Contains(b.Failures, Panic) })
}

// configs returns pointers to the initial config and to every NewConfig.
func (s *Scenario) configs() []*Config {
	configs := []*Config{&s.Config}
	for _, instance := range s.Instances {
		if instance.NewConfig != nil {
			configs = append(configs, instance.NewConfig)
		}
	}
	return configs
}

// Behaviors returns pointers to the behavior of every handler.
func (s *Scenario) Behaviors() []*Behavior {
	behaviors := []*Behavior{&s.FinalTurn.Behavior, &s.Summarizer}
	for i := range s.Turns {
		behaviors = append(behaviors, &s.Turns[i].Behavior)
		for j := range s.Turns[i].Calls {
			behaviors = append(behaviors, &s.Turns[i].Calls[j].Behavior)
		}
	}
	return behaviors
}
