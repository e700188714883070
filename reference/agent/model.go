package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/agentconform/agentconform/reference/store"
)

// Model returns the next turn. An error, a panic or a malformed turn is a model error,
// which is retried according to [Config.Retry].
type Model func(ctx context.Context, request Request) (Turn, error)

// Request is the input of one model call. Its slices are shared between calls, so copy
// them before modifying them.
type Request struct {
	Messages []Message
	Tools    []Tool // empty in a request for a summary
	// Stream forwards a chunk of the turn being generated to [Options.OnChunk]. A model
	// that does not stream can ignore it. Chunks are never stored.
	Stream func(chunk string)

	// These fields matter only to an agent with stages.
	Stage   string
	Schema  *jsonschema.Schema // the schema of the stage's last turn, or nil
	Earlier []Turn             // the last turn of each earlier stage
}

// Turn is a model's response. Its text must be valid UTF-8.
type Turn struct {
	Content string `json:"content,omitempty"`
	Calls   []Call `json:"calls,omitzero"` // at most [MaxCalls]
	// Provider is opaque data that the model's provider needs in later requests, such as
	// a signature. Later prompts contain it byte for byte.
	Provider []byte `json:"provider,omitzero"`
	Usage    Usage  `json:"usage,omitzero"`
}

// Call is a model's request to run a tool.
type Call struct {
	ID   string `json:"id,omitempty"`
	Name string `json:"name"`
	Args string `json:"args,omitempty"` // JSON; an empty string means {}
}

// Usage is the token usage of a turn or a run.
type Usage = store.Usage

// MaxCalls is the maximum number of tool calls in one turn.
const MaxCalls = 1000

// ErrMalformedTurn is the model error for an invalid turn.
var ErrMalformedTurn = errors.New("malformed turn")

// validate returns [ErrMalformedTurn] if t cannot be stored or executed. A turn without
// calls is its stage's output, so it must also match outputSchema, unless that is nil.
func (t Turn) validate(outputSchema *jsonschema.Resolved) error {
	if len(t.Calls) > MaxCalls {
		return fmt.Errorf("%w: len(Calls) is %d, must be at most %d", ErrMalformedTurn, len(t.Calls), MaxCalls)
	}
	if !utf8.ValidString(t.Content) {
		return fmt.Errorf("%w: Content is %.100q, must be valid UTF-8", ErrMalformedTurn, t.Content)
	}
	for i, call := range t.Calls {
		if call.Name == "" || !utf8.ValidString(call.ID) || !utf8.ValidString(call.Name) || !utf8.ValidString(call.Args) {
			return fmt.Errorf("%w: Calls[%d] is %.100q, must have a Name and be valid UTF-8", ErrMalformedTurn, i, call)
		}
	}
	if len(t.Calls) == 0 {
		if err := validateJSON(t.Content, outputSchema); err != nil {
			return fmt.Errorf("%w: %w", ErrMalformedTurn, err)
		}
	}
	return nil
}

// clone returns a deep copy of t, which user code can modify without corrupting the state.
func (t Turn) clone() Turn {
	t.Calls, t.Provider = slices.Clone(t.Calls), slices.Clone(t.Provider)
	return t
}
