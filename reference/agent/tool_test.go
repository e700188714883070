package agent_test

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentconform/agentconform/reference/agent"
)

// runToolCall runs an agent that makes one call, and returns the outcome in the next prompt.
// It also checks that OnToolError was called once for a failure, and not for a success.
func runToolCall(t *testing.T, options agent.Options, tool agent.Tool, call agent.Call) agent.Outcome {
	t.Helper()
	var reported []agent.Outcome
	s := newScript(agent.Turn{Calls: []agent.Call{call}})
	hook := func(failed agent.Call, o agent.Outcome) {
		assert.Equal(t, call, failed)
		reported = append(reported, o)
	}
	runUntilStatus(t, defineAgent(t, agent.Config{Model: s.model, Tools: []agent.Tool{tool}, OnToolError: hook, Random: func() float64 { return 0 }}), options, agent.Done)
	read := s.requests[1].Messages[2].Outcome
	if read.Failed() {
		assert.Equal(t, []agent.Outcome{read}, reported, "OnToolError")
	} else {
		assert.Empty(t, reported, "OnToolError")
	}
	return read
}

func TestNewToolDerivesAndChecksItsSchema(t *testing.T) {
	type args struct {
		N int `json:"n" jsonschema:"the number"`
	}
	double := agent.NewTool("double", "Doubles.", func(_ context.Context, in args) (args, error) { return args{2 * in.N}, nil })
	schema, err := json.Marshal(double.Schema)
	require.NoError(t, err)
	assert.JSONEq(t, `{"type":"object","properties":{"n":{"type":"integer","description":"the number"}},"required":["n"],"additionalProperties":false}`, string(schema))
	assert.Equal(t, agent.Outcome{Result: `{"n":4}`}, runToolCall(t, newStoredOptions(), double, agent.Call{Name: "double", Args: `{"n":2}`}))
	double.Retry.MaxAttempts = 3 // a retry would end as retry_exhausted
	for _, bad := range []string{``, `{`, `null`, `{"n":"2"}`, `{"n":2,"m":1}`, `{"n":1e30}`} {
		assert.Equal(t, agent.MalformedArgs, runToolCall(t, newStoredOptions(), double, agent.Call{Name: "double", Args: bad}).Tag, bad)
	}
}

func TestToolFailuresAreOutcomes(t *testing.T) {
	newFixedTool := func(result string, err error) agent.Tool {
		return newTestTool("work", func(context.Context) (string, error) { return result, err })
	}
	for name, c := range map[string]struct {
		tool        agent.Tool
		tag, reason string
	}{
		"error":         {newFixedTool("", errUnavailable), agent.Thrown, "unavailable"},
		"own tag":       {newFixedTool("", fmt.Errorf("wrapped: %w", &agent.ToolError{Tag: "quota", Reason: "spent"})), "quota", "spent"},
		"nil ToolError": {newFixedTool("", (*agent.ToolError)(nil)), agent.Thrown, "nil"},
		"panic":         {newTestTool("work", func(context.Context) (string, error) { panic("boom") }), agent.Thrown, "boom"},
		"unknown":       {newSleepTool("other", 0), agent.UnknownTool, `"work"`},
		"not UTF-8":     {newFixedTool("\xff", nil), agent.MalformedResult, "UTF-8"},
		"not encodable": {agent.NewTool("work", "", func(context.Context, struct{}) (chan int, error) { return make(chan int), nil }), agent.MalformedResult, "chan int"},
	} {
		t.Run(name, func(t *testing.T) {
			got := runToolCall(t, newStoredOptions(), c.tool, agent.Call{ID: "1", Name: "work"})
			assert.Equal(t, c.tag, got.Tag)
			assert.Contains(t, got.Reason, c.reason)
		})
	}
}

func TestToolRetryAndTimeout(t *testing.T) {
	for name, c := range map[string]struct {
		attempts int
		timeout  time.Duration
		tag      string
		calls    int32
		duration time.Duration
	}{
		"third attempt succeeds":        {3, 0, "", 3, 3 * time.Second},
		"exhausted":                     {2, 0, agent.RetryExhausted, 2, time.Second},
		"timeout includes retry delays": {3, 2 * time.Second, agent.Timeout, 2, 2 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			runWithAndWithoutStore(t, func(t *testing.T, options agent.Options) {
				var calls atomic.Int32
				flaky := newTestTool("work", func(context.Context) (string, error) {
					if calls.Add(1) < 3 {
						return "", errUnavailable
					}
					return "ok", nil
				})
				flaky.Retry, flaky.Timeout = agent.Retry{MaxAttempts: c.attempts, Base: time.Second}, c.timeout
				start := time.Now()
				assert.Equal(t, c.tag, runToolCall(t, options, flaky, agent.Call{Name: "work"}).Tag)
				assert.Equal(t, c.calls, calls.Load())
				assert.Equal(t, c.duration, time.Since(start))
			})
		})
	}
}

// The tool takes 5 s. The run is suspended after 1 s, and resumed an hour later.
func TestResumeWithARunningToolCall(t *testing.T) {
	for name, c := range map[string]struct {
		timeout    time.Duration
		atMostOnce bool
		want       string
	}{
		"Timeout excludes downtime": {timeout: time.Minute, want: "tool:work"},
		"Timeout still applies":     {timeout: 2 * time.Second, want: "tool:timeout"},
		"AtMostOnce is interrupted": {atMostOnce: true, want: "tool:interrupted"},
	} {
		t.Run(name, func(t *testing.T) {
			runWithStore(t, func(t *testing.T, options agent.Options) {
				s, tools := newWorkScript(1), newWorkTools(5*time.Second)
				tools[0].Timeout, tools[0].AtMostOnce = c.timeout, c.atMostOnce
				a := defineAgent(t, agent.Config{Model: s.model, Tools: tools})
				runAndSuspend(t, a, options)
				time.Sleep(time.Hour)
				runUntilStatus(t, a, options, agent.Done)
				assert.Equal(t, c.want, s.lastPrompt()[2])
			})
		})
	}
}

func TestToolConcurrencyChangesDurationButNotOrder(t *testing.T) {
	for concurrency, duration := range map[int]time.Duration{0: 7 * time.Second, 2: 4 * time.Second, 3: 3 * time.Second} {
		runWithAndWithoutStore(t, func(t *testing.T, options agent.Options) {
			var transcript agent.Transcript
			options.OnEvent = transcript.OnEvent
			s, start := newScript(newToolTurn("a", "b", "c")), time.Now()
			tools := []agent.Tool{newSleepTool("a", 3*time.Second), newSleepTool("b", 2*time.Second), newSleepTool("c", 2*time.Second)}
			runUntilStatus(t, defineAgent(t, agent.Config{Model: s.model, Tools: tools, ToolConcurrency: concurrency}), options, agent.Done)
			assert.Equal(t, duration, time.Since(start))
			assert.Equal(t, []string{"tool:a", "tool:b", "tool:c"}, s.lastPrompt()[2:])
			assert.Equal(t, []string{"tool_settled:a", "tool_settled:b", "tool_settled:c"}, formatEvents(transcript.Events())[1:4])
		})
	}
}

func TestOnlyIdenticalCallsWithAnIDAreDeduplicated(t *testing.T) {
	var runs atomic.Int32
	count := newTestTool("n", func(context.Context) (string, error) { return fmt.Sprint(runs.Add(1)), nil })
	s := newScript(agent.Turn{Calls: []agent.Call{{ID: "x", Name: "n"}, {ID: "x", Name: "n"}, {ID: "x", Name: "n", Args: "{}"}, {Name: "n"}, {Name: "n"}}})
	runUntilStatus(t, defineAgent(t, agent.Config{Model: s.model, Tools: []agent.Tool{count}}), newStoredOptions(), agent.Done)
	assert.Equal(t, []string{"tool:1", "tool:1", "tool:2", "tool:3", "tool:4"}, s.lastPrompt()[2:])
}

// Two runs make three calls each, and every call is attempted twice, once across a resume.
func TestIdempotencyKeyIsPerCallNotPerAttempt(t *testing.T) {
	runWithStore(t, func(t *testing.T, options agent.Options) {
		var mu sync.Mutex
		attempts := map[string]int{}
		keyed := newTestTool("work", func(ctx context.Context) (string, error) {
			mu.Lock()
			defer mu.Unlock()
			attempts[agent.IdempotencyKey(ctx)]++
			return "", errUnavailable
		})
		keyed.Retry = agent.Retry{MaxAttempts: 2, Base: time.Minute}
		for _, options.Key = range []string{"first", "second"} {
			a := defineAgent(t, agent.Config{Model: newScript(newToolTurn("work", "work"), newToolTurn("work")).model, Tools: []agent.Tool{keyed}})
			runAndSuspend(t, a, options)
			runUntilStatus(t, a, options, agent.Done)
		}
		assert.Len(t, attempts, 6)
		for key, n := range attempts {
			assert.Equal(t, 2, n, key)
		}
		assert.Empty(t, agent.IdempotencyKey(t.Context()))
	})
}
