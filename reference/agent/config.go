package agent

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/agentconform/agentconform/driver"
	"github.com/agentconform/agentconform/reference/machine"
)

// Config describes an agent. Only Model is required, and a zero limit is disabled unless
// its comment gives a default. A resumed run keeps the instructions that it started with,
// and takes every other setting from the new Config.
type Config struct {
	// Name distinguishes this agent's runs from others in the same store. The default is "agent".
	Name         string
	Model        Model
	Tools        []Tool
	Instructions string

	// MaxTurns, MaxElapsed and StopWhen are checked in that order, after a turn's tool
	// calls have completed and between stages. MaxElapsed includes downtime.
	MaxTurns   int
	MaxElapsed time.Duration
	// StopWhen cancels the run by returning true. Its result is stored in the journal, so
	// it need not be deterministic.
	StopWhen func(State) bool
	// Deadline fails a run that makes no progress for this long. Progress is a start, a
	// resume, or the completion of a turn, a tool call or a summary.
	Deadline time.Duration
	// MaxCrashes fails a run that is resumed after this many crashes without completing a
	// turn, a tool call or a summary in between. The default is 10.
	MaxCrashes int

	// Retry is the retry policy for model errors. By default the first error fails the run.
	Retry Retry
	// Random returns the jitter of a retry delay, in [0, 1). The default is rand.Float64.
	Random func() float64
	// OnToolError is called for each failed tool call, after the failure is committed. The
	// run blocks until it returns.
	OnToolError func(Call, Outcome)

	// ToolConcurrency is the maximum number of concurrent tool calls. The default is 1.
	ToolConcurrency int
	Compaction      Compaction
	Resources       []Resource
	Cadence         machine.Cadence
}

// Stage is one phase of an agent's work. Each stage starts a new conversation.
type Stage struct {
	Name         string
	Instructions string             // [Config.Instructions] by default
	Model        Model              // [Config.Model] by default
	Schema       *jsonschema.Schema // if set, the stage's last turn must be JSON that matches it
}

// Retry is an exponential backoff policy. The delay after failure n is between 50% and
// 100% of min(Cap, Base·Factor^(n-1)). The zero value makes one attempt.
type Retry struct {
	MaxAttempts int           `json:"maxAttempts"` // including the first
	Base        time.Duration `json:"base"`
	Cap         time.Duration `json:"cap,omitempty"`    // unlimited by default
	Factor      float64       `json:"factor,omitempty"` // 2 by default
}

// maxDelay caps every delay and timeout, so that computing a due time cannot overflow.
const maxDelay = 100 * 365 * 24 * time.Hour

// computeDelay returns the delay before the next attempt. A jitter of 0 gives the full
// delay, and 1 gives half of it.
func (r Retry) computeDelay(failureCount int, jitter float64) time.Duration {
	if r.Base == 0 {
		return 0 // the power below can be infinite, and 0·Inf is NaN
	}
	delay := float64(r.Base) * math.Pow(cmp.Or(r.Factor, 2), float64(failureCount-1))
	return time.Duration(min(delay, float64(cmp.Or(r.Cap, maxDelay)), float64(maxDelay)) * (1 - jitter/2))
}

// Compaction replaces the oldest turns with one summary before a model call, to bound the
// size of the prompt. It is skipped if it would replace fewer than two turns. If the
// summary fails, the run continues with all of its turns.
type Compaction struct {
	AfterTurns int // compact when the conversation has this many turns
	KeepTurns  int // the number of most recent turns to leave unchanged
	// Plan returns the number of turns to compact now. It replaces AfterTurns and KeepTurns.
	Plan func(State) int
	// Model writes the summary. The default is [Config.Model].
	Model Model
}

func (c Compaction) isEnabled() bool { return c.AfterTurns > 0 || c.Plan != nil }

// ConfigError reports an invalid field of a [Config], a [Stage] or a [Tool].
type ConfigError struct {
	Field string
	Err   error
}

func (e *ConfigError) Error() string { return fmt.Sprintf("agent: %s: %v", e.Field, e.Err) }
func (e *ConfigError) Unwrap() error { return e.Err }

// validator runs a sequence of checks on an agent's definition, and keeps the first error.
type validator struct{ firstError error }

// recordError attributes err, which may be nil, to field.
func (v *validator) recordError(field string, err error) {
	if err != nil && v.firstError == nil {
		v.firstError = &ConfigError{field, err}
	}
}

// rejectIf records a formatted error for field if invalid is true.
func (v *validator) rejectIf(invalid bool, field, format string, args ...any) {
	if invalid {
		v.recordError(field, fmt.Errorf(format, args...))
	}
}

func (v *validator) requireUTF8(field, text string) {
	v.rejectIf(!utf8.ValidString(text), field, "got %.100q, must be valid UTF-8", text)
}

const negativeFormat = "got %v, must be at least 0"

// validateConfig checks every field of c but the models and tools, which [Assemble] checks.
func (v *validator) validateConfig(c Config) {
	v.recordError("Name", driver.ValidateNames(c.Name))
	v.requireUTF8("Instructions", c.Instructions)
	v.rejectIf(c.MaxTurns < 0, "MaxTurns", negativeFormat, c.MaxTurns)
	v.rejectIf(c.MaxElapsed < 0, "MaxElapsed", negativeFormat, c.MaxElapsed)
	v.rejectIf(c.Deadline < 0, "Deadline", negativeFormat, c.Deadline)
	v.rejectIf(c.MaxCrashes < 0, "MaxCrashes", negativeFormat, c.MaxCrashes)
	v.rejectIf(c.ToolConcurrency < 0, "ToolConcurrency", negativeFormat, c.ToolConcurrency)
	v.validateRetry("Retry", c.Retry)
	after, keep := c.Compaction.AfterTurns, c.Compaction.KeepTurns
	v.rejectIf(after < 0, "Compaction.AfterTurns", negativeFormat, after)
	v.rejectIf(keep < 0, "Compaction.KeepTurns", negativeFormat, keep)
	v.rejectIf(c.Compaction.Plan != nil && after+keep > 0, "Compaction.Plan", "requires AfterTurns and KeepTurns to be 0, got %d and %d", after, keep)
	v.rejectIf(!c.Compaction.isEnabled() && (keep > 0 || c.Compaction.Model != nil), "Compaction.AfterTurns", "got 0, must be at least 1 if KeepTurns or Model is set")
	v.recordError("Cadence", c.Cadence.Validate())
	for i, resource := range c.Resources {
		field := fmt.Sprintf("Resources[%d]", i)
		v.rejectIf(resource.acquire == nil, field, "must be created by Provide with a non-nil function")
		duplicate := slices.ContainsFunc(c.Resources[:i], func(r Resource) bool { return r.valueType == resource.valueType })
		v.rejectIf(duplicate, field, "%v is the type of an earlier resource", resource.valueType)
	}
}

func (v *validator) validateRetry(field string, r Retry) {
	v.rejectIf(r != Retry{} && r.MaxAttempts < 1, field+".MaxAttempts", "got %d, must be at least 1", r.MaxAttempts)
	v.rejectIf(r.Base < 0, field+".Base", negativeFormat, r.Base)
	v.rejectIf(r.Cap < 0, field+".Cap", negativeFormat, r.Cap)
	v.rejectIf(r.Factor != 0 && !(r.Factor >= 1 && r.Factor <= math.MaxFloat64), field+".Factor", "got %v, must be finite and at least 1", r.Factor)
}

func (v *validator) validateTool(field string, t Tool) {
	v.rejectIf(t.Name == "", field+".Name", "is empty")
	v.requireUTF8(field+".Name", t.Name)
	v.rejectIf(t.Name == ModelHandler || t.Name == SummaryHandler, field+".Name", "%q is reserved", t.Name)
	v.rejectIf(t.Func == nil, field+".Func", "is required")
	v.recordError(field+".Schema", t.schemaError)
	v.rejectIf(t.Timeout < 0, field+".Timeout", negativeFormat, t.Timeout)
	v.validateRetry(field+".Retry", t.Retry)
	v.rejectIf(t.AtMostOnce && t.Retry.MaxAttempts > 1, field+".Retry", "MaxAttempts is %d, but an AtMostOnce tool is never retried", t.Retry.MaxAttempts)
}

// resolveSchema prepares schema for validating values. It returns nil if schema is nil or invalid.
func (v *validator) resolveSchema(field string, schema *jsonschema.Schema) *jsonschema.Resolved {
	if schema == nil {
		return nil
	}
	resolved, err := schema.Resolve(nil)
	v.recordError(field+".Schema", err)
	return resolved
}
