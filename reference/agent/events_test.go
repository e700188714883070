package agent_test

import (
	"context"
	"encoding/json"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentconform/agentconform/reference/agent"
)

func TestEventsAndChunksAreDeliveredInOrder(t *testing.T) {
	runWithAndWithoutStore(t, func(t *testing.T, options agent.Options) {
		var received []string
		options.OnChunk = func(chunk string) { received = append(received, chunk) }
		options.OnEvent = func(e agent.Event) {
			assert.Equal(t, options.Key, e.Key)
			received = append(received, formatEvents([]agent.Event{e})...)
		}
		s := newScript(newToolTurn("work", "missing"))
		model := func(ctx context.Context, request agent.Request) (agent.Turn, error) {
			request.Stream("a")
			request.Stream("b")
			return s.model(ctx, request)
		}
		runUntilStatus(t, defineAgent(t, agent.Config{Model: model, Tools: newWorkTools(0)}), options, agent.Done)
		assert.Equal(t, []string{"a", "b", "turn_settled:", "tool_settled:work", "a", "b", "turn_settled:done", "run_done:done"}, received)
	})
}

func TestChunksAreNotStored(t *testing.T) {
	streaming := func(_ context.Context, request agent.Request) (agent.Turn, error) {
		request.Stream("transient")
		return agent.Turn{Content: "persistent"}, nil
	}
	for _, onChunk := range []func(string){nil, func(string) {}} {
		options := newStoredOptions()
		options.OnChunk = onChunk
		runUntilStatus(t, defineAgent(t, agent.Config{Model: streaming}), options, agent.Done)
		text, err := json.Marshal(readJournal(t, options))
		require.NoError(t, err)
		assert.Contains(t, string(text), "persistent")
		assert.NotContains(t, string(text), "transient")
	}
}

func TestCallbackPanicsAreLoggedAndIgnored(t *testing.T) {
	var logged strings.Builder
	s := newScript(newToolTurn("missing"))
	a := defineAgent(t, agent.Config{
		Model: func(ctx context.Context, request agent.Request) (agent.Turn, error) {
			request.Stream("a")
			return s.model(ctx, request)
		},
		OnToolError: func(agent.Call, agent.Outcome) { panic("in hook") },
		StopWhen:    func(agent.State) bool { panic("in guard") },
		Compaction:  agent.Compaction{Plan: func(agent.State) int { panic("in plan") }},
	})
	runUntilStatus(t, a, agent.Options{
		Logger:  slog.New(slog.NewTextHandler(&logged, nil)),
		OnEvent: func(agent.Event) { panic("in event") },
		OnChunk: func(string) { panic("in chunk") },
	}, agent.Done)
	for _, where := range []string{"hook", "guard", "plan", "event", "chunk"} {
		assert.Contains(t, logged.String(), "in "+where)
	}
}

func TestTranscriptOfAResumedRunContainsEachEventOnce(t *testing.T) {
	runWithStore(t, func(t *testing.T, options agent.Options) {
		s := newScript(newToolTurn("work", "missing"), newToolTurn("work", "slow", "work"))
		a := defineAgent(t, agent.Config{Model: s.model, Tools: append(newWorkTools(0), newSleepTool("slow", time.Minute)), ToolConcurrency: 3})
		runAndSuspend(t, a, options)
		loaded, err := a.Load(t.Context(), options.Store, "c", "k")
		require.NoError(t, err)
		transcript := agent.NewTranscript(loaded.State)
		options.OnEvent = transcript.OnEvent
		runUntilStatus(t, a, options, agent.Done)
		runUntilStatus(t, a, options, agent.Done) // repeating a finished run emits no events
		assert.Equal(t, []string{
			"turn_settled:", "tool_settled:work",
			"turn_settled:", "tool_settled:work", "tool_settled:slow", "tool_settled:work",
			"turn_settled:done", "run_done:done",
		}, formatEvents(transcript.Events()))
	})
}
