package store

// State is a run's lifecycle state.
type State string

// A run is active in the first three states. It ends once, in one of the others.
const (
	Queued          State = "queued" // unowned: new, suspended or requeued
	Running         State = "running"
	CancelRequested State = "cancel-requested" // still owned
	Done            State = "done"
	Failed          State = "failed"
	Cancelled       State = "cancelled"
	Abandoned       State = "abandoned"
)

// Active reports whether a run in this state has yet to end.
func (s State) Active() bool { return s == Queued || s.Owned() }

// Owned reports whether a run in this state has an owner, dead or alive.
func (s State) Owned() bool { return s == Running || s == CancelRequested }

// Run is a run's record. It is small while the run is active.
type Run struct {
	Conversation string `json:"-"`
	ID           string `json:"-"`
	Key          string `json:"key"`
	Kind         string `json:"kind,omitempty"`
	Urgent       bool   `json:"urgent,omitempty"`
	Admitted     int64  `json:"admitted"` // the head version that admitted it

	// Position is the history position of the run's input, or 0 until it first starts.
	// While the run is active, the history up to that position does not change.
	Position       int64  `json:"position,omitempty"`
	Owner          string `json:"owner,omitempty"` // the most recent owner
	Token          int64  `json:"token,omitempty"` // the fencing token; it increases at every acquisition
	HeartbeatCount int64  `json:"beats,omitempty"`
	// Steps is a lower bound on the length of its journal.
	Steps int64 `json:"steps,omitempty"`
	// Crashed is set if the previous owner was replaced without releasing the run.
	Crashed bool `json:"crashed,omitempty"`

	Ending // only Ending.State is set while the run is active
}

// Ending is a run's terminal state and output. It is written in one commit and never changes.
type Ending struct {
	State  State  `json:"state"`
	Reason string `json:"reason,omitempty"`
	// Answer enters the history, with Attachment, unless both are empty.
	Answer     []byte `json:"answer,omitempty"`
	Attachment []byte `json:"attachment,omitempty"`
	Usage      Usage  `json:"usage,omitzero"`
}

// Usage counts the model tokens that a run has consumed.
type Usage struct {
	InputTokens  int64 `json:"input,omitempty"`
	OutputTokens int64 `json:"output,omitempty"`
}

// Plus returns the sum of two usages.
func (u Usage) Plus(more Usage) Usage {
	return Usage{u.InputTokens + more.InputTokens, u.OutputTokens + more.OutputTokens}
}

// Started reports whether the run has ever had an owner.
func (r Run) Started() bool { return r.Position > 0 }
