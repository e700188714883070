package subject

import "time"

// Spec is an agent as plain data. A field that is zero is off.
type Spec struct {
	Instructions string `json:"-"`
	// Stages are the instructions of the stages after the first. A turn that asks for
	// no tool ends a stage, and the next starts with a fresh conversation.
	Stages []string   `json:"-"`
	Tools  []ToolSpec `json:"tools,omitzero"`

	MaxTurns   int           `json:"maxTurns,omitzero"`
	MaxElapsed time.Duration `json:"maxElapsed,omitzero"`
	StopWhen   bool          `json:"-"` // without it, Env.StopWhen is never true
	Deadline   time.Duration `json:"deadline,omitzero"`
	MaxCrashes int           `json:"maxCrashes,omitzero"` // zero stands for 10
	Retry      Retry         `json:"retry,omitzero"`      // of model calls

	ToolConcurrency int `json:"toolConcurrency,omitzero"` // zero stands for 1
	AfterTurns      int `json:"afterTurns,omitzero"`
	KeepTurns       int `json:"keepTurns,omitzero"`

	// SnapshotEvery is in steps; zero leaves the spacing to the runtime.
	SnapshotEvery int `json:"snapshotEvery,omitzero"`
	// Beat is the heartbeat interval, and Silence the lease timeout after which an owner may
	// be taken over. In an Env both are set.
	Beat    time.Duration `json:"beat,omitzero"`
	Silence time.Duration `json:"-"`
}

// ToolSpec declares a tool. Every tool takes a JSON object with one integer field, "n",
// which is required and not null. Anything else is malformed_args.
type ToolSpec struct {
	Name       string        `json:"name"`
	Timeout    time.Duration `json:"timeout,omitzero"`
	Retry      Retry         `json:"retry,omitzero"`
	AtMostOnce bool          `json:"atMostOnce,omitzero"` // never with a Retry
}

// Retry allows MaxAttempts attempts in all. After failure n the nominal wait is
// min(Cap, Base·Factor^(n-1)). Either all fields are set or none is.
type Retry struct {
	MaxAttempts int           `json:"maxAttempts"`
	Base        time.Duration `json:"base"`
	Cap         time.Duration `json:"cap"`
	Factor      float64       `json:"factor"`
}

// Turn is a model's response.
type Turn struct {
	Content  string
	Calls    []Call
	Provider []byte // opaque, and must be sent back byte for byte
}

// Call is a model's request for a tool.
type Call struct {
	ID, Name string
	Args     string // JSON, unless the model got it wrong
}

// Result is how a call completed: with a value, or with the tag of a failure.
type Result struct {
	Value string
	Tag   string // a tool's own, or one that the rule agent/tool-errors lists
}

// ToolError is a tool's failure under a tag of its own.
type ToolError struct{ Tag string }

func (e *ToolError) Error() string { return e.Tag }

// Message is one message of a prompt.
type Message struct {
	Role Role
	// Turn is an assistant message. The other roles use only its Content, and Tool none.
	// A summary is one message of any role whose Content contains it.
	Turn
	// Call and Result are a Tool message.
	Call   Call
	Result Result
}

// Role says whom a message is from.
type Role string

// The roles of a prompt's messages.
const (
	System    Role = "system"
	User      Role = "user"
	Assistant Role = "assistant"
	Tool      Role = "tool"
)

// Event is a transition that an instance has committed.
type Event struct {
	Kind   EventKind
	Turn   Turn   // of TurnSettled
	Call   Call   // of ToolSettled
	Result Result // of ToolSettled
	Status Status // of RunDone
}

// EventKind says what an [Event] reports.
type EventKind string

// The kinds of event.
const (
	TurnSettled EventKind = "TurnSettled"
	ToolSettled EventKind = "ToolSettled" // for successes
	RunDone     EventKind = "RunDone"
)
