package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/google/jsonschema-go/jsonschema"
)

// Tool is a function that a model can call. [NewTool] creates one from a typed Go function.
type Tool struct {
	Name        string
	Description string
	Schema      *jsonschema.Schema // if set, the arguments are validated against it
	Func        ToolFunc

	// Timeout covers all attempts of one call and the delays between them, but not downtime.
	Timeout time.Duration
	Retry   Retry
	// AtMostOnce marks a tool that must not run twice. A call that is running at a crash
	// or a suspension gets the outcome [Interrupted]. It cannot be combined with Retry.
	AtMostOnce bool

	schemaError error // found by NewTool, reported by Define
}

// ToolFunc runs a call and returns its result, which must be valid UTF-8. An error or a panic
// becomes an [Outcome] in the model's next prompt, and does not fail the run.
type ToolFunc func(ctx context.Context, call Call) (string, error)

// NewTool returns a tool whose schema is derived from In, with each field's description taken
// from its `jsonschema` tag. A string result is returned unchanged, and any other as JSON.
func NewTool[In, Out any](name, description string, run func(context.Context, In) (Out, error)) Tool {
	tool := Tool{Name: name, Description: description}
	tool.Schema, tool.schemaError = jsonschema.For[In](nil)
	if run == nil {
		return tool
	}
	tool.Func = func(ctx context.Context, call Call) (string, error) {
		var in In
		if err := json.Unmarshal([]byte(call.argsOrDefault()), &in); err != nil {
			return "", &ToolError{MalformedArgs, err.Error()}
		}
		out, err := run(ctx, in)
		if text, ok := any(out).(string); ok || err != nil {
			return text, err
		}
		text, err := json.Marshal(out)
		if err != nil {
			return "", &ToolError{MalformedResult, err.Error()}
		}
		return string(text), nil
	}
	return tool
}

func (c Call) argsOrDefault() string { return cmp.Or(c.Args, "{}") }

// validateJSON returns an error unless text is JSON that matches schema. A nil schema accepts any text.
func validateJSON(text string, schema *jsonschema.Resolved) error {
	if schema == nil {
		return nil
	}
	var value any
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		return err
	}
	return schema.Validate(value)
}

// Outcome is the result of a tool call, or the tag and reason of its failure.
type Outcome struct {
	Result string `json:"result,omitempty"`
	Tag    string `json:"tag,omitempty"`
	Reason string `json:"reason,omitempty"`
}

// Failed reports whether the outcome is a failure.
func (o Outcome) Failed() bool { return o.Tag != "" }

// The failure tags that the agent assigns. A tool can add others with [ToolError].
const (
	Thrown          = "thrown" // an error without a tag, or a panic
	UnknownTool     = "unknown_tool"
	MalformedArgs   = "malformed_args"
	MalformedResult = "malformed_result" // not UTF-8, not encodable, or too large to store
	Timeout         = "timeout"
	RetryExhausted  = "retry_exhausted"
	Interrupted     = "interrupted" // the call may or may not have had its effect
)

// ToolError is an error with which a tool chooses the tag of its failure.
type ToolError struct {
	Tag, Reason string
}

func (e *ToolError) Error() string { return e.Tag + ": " + e.Reason }

// newFailureOutcome converts a tool's error to an outcome, with the tag of its [ToolError] or [Thrown].
func newFailureOutcome(err error) Outcome {
	if tagged, ok := errors.AsType[*ToolError](err); ok && tagged != nil && tagged.Tag != "" {
		return Outcome{Tag: tagged.Tag, Reason: tagged.Reason}
	}
	return Outcome{Tag: Thrown, Reason: fmt.Sprint(err)} // unlike err.Error, this tolerates a typed nil pointer
}

type idempotencyKey struct{}

// IdempotencyKey returns a key for the tool or model call that ctx belongs to. The key is
// unique to that call, and the same for all of its attempts, even after a crash. Pass it to
// services that deduplicate requests.
func IdempotencyKey(ctx context.Context) string {
	key, _ := ctx.Value(idempotencyKey{}).(string)
	return key
}
