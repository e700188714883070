package agent_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/agentconform/agentconform/adapters/memory"
	"github.com/agentconform/agentconform/reference/agent"
	"github.com/agentconform/agentconform/reference/store"
)

var (
	errUnavailable = errors.New("unavailable")
	discardLogger  = slog.New(slog.DiscardHandler)
)

// script is a fake model that returns its turns in order, then "done". It records every request.
type script struct {
	mu       sync.Mutex
	turns    []agent.Turn
	requests []agent.Request
}

func newScript(turns ...agent.Turn) *script { return &script{turns: turns} }

// newWorkScript returns a script of n turns, with content t1 to tn, that each call the tool "work".
func newWorkScript(n int) *script {
	s := newScript()
	for i := range n {
		s.turns = append(s.turns, agent.Turn{Content: fmt.Sprint("t", i+1), Calls: []agent.Call{{Name: "work"}}})
	}
	return s
}

// model implements [agent.Model].
func (s *script) model(_ context.Context, request agent.Request) (agent.Turn, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests = append(s.requests, request)
	if n := len(s.requests); n <= len(s.turns) {
		return s.turns[n-1], nil
	}
	return agent.Turn{Content: "done"}, nil
}

// lastPrompt returns the formatted messages of the most recent request.
func (s *script) lastPrompt() []string { return formatMessages(s.requests[len(s.requests)-1].Messages) }

// formatMessages formats each message as "role:" followed by its content, result or failure tag.
func formatMessages(messages []agent.Message) (lines []string) {
	for _, m := range messages {
		lines = append(lines, string(m.Role)+":"+m.Content+m.Outcome.Result+m.Outcome.Tag)
	}
	return lines
}

// formatEvents formats each event as "kind:" followed by its content, result or status.
func formatEvents(events []agent.Event) (lines []string) {
	for _, e := range events {
		line := string(e.Kind) + ":" + e.Turn.Content + e.Outcome.Result
		if e.Result != nil {
			line += string(e.Result.Status)
		}
		lines = append(lines, line)
	}
	return lines
}

// newToolTurn returns a turn that calls each named tool, with distinct IDs.
func newToolTurn(names ...string) (turn agent.Turn) {
	for i, name := range names {
		turn.Calls = append(turn.Calls, agent.Call{ID: strconv.Itoa(i), Name: name})
	}
	return turn
}

func newTestTool(name string, run func(context.Context) (string, error)) agent.Tool {
	return agent.Tool{Name: name, Func: func(ctx context.Context, _ agent.Call) (string, error) { return run(ctx) }}
}

// newSleepTool returns a tool that returns its own name after d.
func newSleepTool(name string, d time.Duration) agent.Tool {
	return newTestTool(name, func(ctx context.Context) (string, error) {
		select {
		case <-time.After(d):
			return name, nil
		case <-ctx.Done():
			return "", ctx.Err()
		}
	})
}

// newWorkTools returns a single sleep tool named "work".
func newWorkTools(d time.Duration) []agent.Tool { return []agent.Tool{newSleepTool("work", d)} }

func failingModel(context.Context, agent.Request) (agent.Turn, error) {
	return agent.Turn{}, errUnavailable
}

func defineAgent(t *testing.T, config agent.Config) *agent.Agent {
	t.Helper()
	a, err := agent.Define(config)
	require.NoError(t, err)
	return a
}

// newStoredOptions returns options for the run "k" of conversation "c", in a new in-memory store.
func newStoredOptions() agent.Options {
	return agent.Options{Store: store.New(memory.Open()), Conversation: "c", Key: "k", Logger: discardLogger}
}

// runWithStore runs test with a new store, under synctest's fake clock.
func runWithStore(t *testing.T, test func(*testing.T, agent.Options)) {
	synctest.Test(t, func(t *testing.T) { test(t, newStoredOptions()) })
}

// runWithAndWithoutStore runs test twice under synctest's fake clock: without a store, and with one.
func runWithAndWithoutStore(t *testing.T, test func(*testing.T, agent.Options)) {
	t.Run("in memory", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) { test(t, agent.Options{Logger: discardLogger}) })
	})
	t.Run("stored", func(t *testing.T) { runWithStore(t, test) })
}

// runUntilStatus runs a, and requires it to end with status and no error.
func runUntilStatus(t *testing.T, a *agent.Agent, options agent.Options, status agent.Status) agent.Result {
	t.Helper()
	result, err := a.Run(t.Context(), "go", options)
	require.NoError(t, err)
	require.Equal(t, status, result.Status)
	return result
}

// runUntilFailure runs a, and requires it to fail with reason.
func runUntilFailure(t *testing.T, a *agent.Agent, options agent.Options, reason string) (agent.Result, error) {
	t.Helper()
	result, err := a.Run(t.Context(), "go", options)
	var failure *agent.FailedError
	require.ErrorAs(t, err, &failure)
	require.Equal(t, reason, failure.Reason)
	require.Equal(t, agent.Failed, result.Status)
	return result, err
}

// runAndSuspend runs a until its context expires after one second, which leaves the run resumable.
func runAndSuspend(t *testing.T, a *agent.Agent, options agent.Options) agent.Result {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	result, err := a.Run(ctx, "go", options)
	require.ErrorIs(t, err, context.DeadlineExceeded)
	synctest.Wait()
	return result
}

// abortAfter returns a channel for Options.Abort that is closed after d.
func abortAfter(d time.Duration) <-chan struct{} {
	abort := make(chan struct{})
	time.AfterFunc(d, func() { close(abort) })
	return abort
}
