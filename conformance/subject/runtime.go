package subject

import (
	"context"
	"slices"

	"github.com/benbjohnson/clock"

	"github.com/agentconform/agentconform/driver"
)

// Runtime describes an agent runtime to the suite, which scripts its model and tools
// and observes it from outside.
//
// Unless it is Standalone, each case runs in a bubble of package testing/synctest, so
// time is virtual on Env.Clock and in package time alike. Boot must then start the
// goroutines that it needs, and share none with other boots. A step must take no
// virtual time: the runtime may sleep or poll only for a retry's wait, for another
// owner, or after the store has rejected or failed a call.
type Runtime struct {
	// Boot starts one instance, as a new process would. Instances of one location may overlap.
	Boot func(ctx context.Context, env Env) (Instance, error)

	// Lacks are the features that the runtime does not have. The suite never asks
	// for them, and waives the rules that need them.
	Lacks []Feature

	// Jitter bounds a retry's wait, as multiples of its nominal length. The default,
	// from 0 to 2, admits any usual jitter; narrower bounds catch more.
	Jitter [2]float64

	// Standalone is for a runtime with a database and a clock of its own. It gets no
	// Env.Store. Each instance is a child process in real time, and a crash is SIGKILL.
	Standalone bool

	// Drop, if set, removes what a Standalone runtime keeps outside a location.
	Drop func(ctx context.Context, location string) error

	// ChildEnv is more environment for child processes, as in [Driver].
	ChildEnv []string
}

// Has reports whether the runtime has all of features.
func (r Runtime) Has(features ...Feature) bool {
	return !slices.ContainsFunc(features, func(f Feature) bool { return slices.Contains(r.Lacks, f) })
}

// Env is the environment of one instance. No function in it is nil, and any may be called from
// any goroutine.
type Env struct {
	Location string // a directory that survives boots; see [Driver]
	Agent    Spec

	// Model returns the turn that follows a prompt, and passes its pieces to stream.
	Model func(ctx context.Context, prompt []Message, stream func(chunk string)) (Turn, error)
	// Tool runs any tool of the Spec. A failure with a tag of its own is a [*ToolError].
	Tool func(ctx context.Context, call Call, idempotencyKey string) (result string, err error)
	// Summarize is given a prompt that holds the turns to compact, with their results. An
	// earlier summary counts as one turn. A summary too large to store counts as a failure.
	Summarize func(ctx context.Context, prompt []Message) (summary string, err error)
	// StopWhen is the guard of that name. It is given the number of completed turns.
	StopWhen func(turns int) bool

	// Every call of a listener must have been made by the time Run returns.
	OnEvent     func(Event)
	OnChunk     func(chunk string)
	OnToolError func(Call, Result)
	// OnStep is for a [Replayer]: it is called for each live transition, after its commit.
	OnStep func(Step)

	Store  driver.Driver // injects faults; the suite closes it
	Clock  clock.Clock
	Random func() float64 // for jitter, so that a seed gives the same case every time
}

// Instance is a runtime from its boot to its crash or Close. It is used from several goroutines.
type Instance interface {
	// Run starts, resumes or returns the run with the request's conversation and key.
	// The end of ctx suspends it. Whenever the run has a [Status], Run returns it in
	// the outcome, and only Failed, Fenced and Queued may come with an error. While it
	// waits for another owner, Run still responds to ctx and Request.Abort.
	Run(ctx context.Context, request Request) (Outcome, error)
	// Cancel asks through the store for a run to be cancelled, and does not wait for its
	// owner. Won says that the run has ended as cancelled or now can end in no other way.
	Cancel(ctx context.Context, conversation, key string) (won bool, err error)
	// Close is called once no call is in progress.
	Close() error
}

// Request names a run.
type Request struct {
	Conversation, Key string
	Input             string
	Abort             <-chan struct{} // once closed, it cancels the run for good
	TakeOver          bool            // the caller asserts that any earlier owner is dead
}

// Outcome is how a call of Run ended.
type Outcome struct {
	RunID  string // the same in every instance; it may be empty unless the run has ended
	Status Status // empty if the run is left resumable, with an error
	Reason string // of a failure: turn_limit, elapsed_limit, deadline, crash_loop, or any other
	Output string // the content of the last turn, if Done
	// Kept is the prompt as the ended run's state renders it, without earlier history.
	// A run that is Done keeps no turn. It needs the feature [Rendering].
	Kept []Message
	// Behind is the key of the run ahead of it, if Queued.
	Behind string
}

// Status is a terminal state, or the reason why a call could not drive the run.
type Status string

// The first three are terminal states.
const (
	Done      Status = "done"
	Failed    Status = "failed"
	Cancelled Status = "cancelled"
	Fenced    Status = "fenced" // another owner has taken the run over
	Queued    Status = "queued" // another run of the conversation is active
)

// Ended reports whether s is a terminal state.
func (s Status) Ended() bool { return s == Done || s == Failed || s == Cancelled }

// Replayer is an [Instance] that has the feature [Journal].
type Replayer interface {
	// Replay replays a run's stored journal from its first entry, and returns each step.
	Replay(ctx context.Context, fold Fold) ([]Step, error)
	// JournalLog names the log of Env.Store that holds a run's journal.
	JournalLog(ctx context.Context, conversation, key string) (string, error)
}

// Fold says how to replay a journal. Positions count its entries from 1.
type Fold struct {
	Conversation, Key string
	// SnapshotAt, if set, passes the state after that entry through a snapshot.
	SnapshotAt int
	// ChangeAt, if set, has the reducer emit one more command at that entry, as a
	// changed program would. Replay must then fail and name the entry.
	ChangeAt int
}

// Step is one transition. State and Commands may be in any text that is equal for
// equal values, such as JSON.
type Step struct {
	Position        int
	State, Commands string
}
