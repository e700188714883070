package agent_test

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentconform/agentconform/reference/agent"
	"github.com/agentconform/agentconform/reference/store"
)

func TestRunLoopsUntilATurnCallsNoTool(t *testing.T) {
	runWithAndWithoutStore(t, func(t *testing.T, options agent.Options) {
		s := newWorkScript(2)
		s.turns[0].Usage, s.turns[1].Usage = agent.Usage{InputTokens: 1}, agent.Usage{InputTokens: 2, OutputTokens: 5}
		result := runUntilStatus(t, defineAgent(t, agent.Config{Model: s.model, Tools: newWorkTools(0), Instructions: "rules"}), options, agent.Done)
		assert.Equal(t, []string{"system:rules", "user:go", "assistant:t1", "tool:work", "assistant:t2", "tool:work"}, s.lastPrompt())
		assert.Equal(t, "work", s.requests[0].Tools[0].Name)
		assert.Equal(t, "done", result.Output.Content)
		assert.Equal(t, agent.Usage{InputTokens: 3, OutputTokens: 5}, result.Usage)
		assert.NotEmpty(t, result.RunID)
		assert.Empty(t, result.State.Conversation())
	})
}

func TestProviderDataIsPreservedInLaterPromptsAndRuns(t *testing.T) {
	providerData, options := []byte{0, 0xff, '<'}, newStoredOptions()
	s := newScript(agent.Turn{Calls: newToolTurn("work").Calls, Provider: providerData}, agent.Turn{Content: "first", Provider: providerData})
	a := defineAgent(t, agent.Config{Model: s.model, Tools: newWorkTools(0)})
	assert.Equal(t, providerData, runUntilStatus(t, a, options, agent.Done).Output.Provider)
	assert.Equal(t, providerData, s.requests[1].Messages[1].Provider)
	options.Key = "next"
	runUntilStatus(t, a, options, agent.Done)
	assert.Equal(t, []string{"user:go", "assistant:first", "user:go"}, s.lastPrompt())
	assert.Equal(t, providerData, s.requests[2].Messages[1].Provider)
}

func TestStagesStartFreshConversations(t *testing.T) {
	runWithAndWithoutStore(t, func(t *testing.T, options agent.Options) {
		schema := &jsonschema.Schema{Type: "array"}
		planner, writer := newScript(newToolTurn("work"), agent.Turn{Content: "[1]"}), newScript()
		a, err := agent.Assemble(agent.Config{Model: writer.model, Tools: newWorkTools(0), Instructions: "rules"},
			agent.Stage{Name: "plan", Instructions: "plan it", Model: planner.model, Schema: schema}, agent.Stage{Name: "write"})
		require.NoError(t, err)
		assert.Equal(t, "done", runUntilStatus(t, a, options, agent.Done).Output.Content)
		assert.Equal(t, []string{"system:plan it", "user:go", "assistant:", "tool:work"}, planner.lastPrompt())
		assert.Equal(t, schema, planner.requests[0].Schema)
		assert.Equal(t, []string{"system:rules", "user:go"}, writer.lastPrompt())
		assert.Equal(t, "write", writer.requests[0].Stage)
		assert.Equal(t, []agent.Turn{{Content: "[1]"}}, writer.requests[0].Earlier)
	})
}

func TestMalformedTurnIsAModelError(t *testing.T) {
	for name, turn := range map[string]agent.Turn{
		"content not UTF-8":      {Content: "\xff", Calls: newToolTurn("work").Calls},
		"call without a name":    newToolTurn(""),
		"args not UTF-8":         {Calls: []agent.Call{{Name: "work", Args: "\xff"}}},
		"too many calls":         newToolTurn(slices.Repeat([]string{"work"}, agent.MaxCalls+1)...),
		"output not JSON":        {Content: "text"},
		"output violates schema": {Content: "{}"},
	} {
		t.Run(name, func(t *testing.T) {
			newAgent := func(n int) *agent.Agent {
				a, err := agent.Assemble(agent.Config{Model: newScript(turn, agent.Turn{Content: "[]"}).model, Retry: agent.Retry{MaxAttempts: n}},
					agent.Stage{Name: "list", Schema: &jsonschema.Schema{Type: "array"}})
				require.NoError(t, err)
				return a
			}
			_, err := runUntilFailure(t, newAgent(1), newStoredOptions(), agent.ReasonModelError)
			require.ErrorIs(t, err, agent.ErrMalformedTurn)
			assert.Equal(t, 1, runUntilStatus(t, newAgent(2), newStoredOptions(), agent.Done).State.Turns)
		})
	}
}

func TestCompaction(t *testing.T) {
	uncompacted := []string{"user:go", "assistant:t1", "tool:work", "assistant:t2", "tool:work", "assistant:t3", "tool:work"}
	cases := map[string]struct {
		compaction agent.Compaction
		want       []string
	}{
		"compacts all turns by default":  {agent.Compaction{AfterTurns: 3}, []string{"user:go", "assistant:7 messages"}},
		"keeps the newest":               {agent.Compaction{AfterTurns: 3, KeepTurns: 1}, []string{"user:go", "assistant:5 messages", "assistant:t3", "tool:work"}},
		"skips a single turn":            {agent.Compaction{AfterTurns: 3, KeepTurns: 2}, uncompacted},
		"continues if the summary fails": {agent.Compaction{AfterTurns: 3, Model: failingModel}, uncompacted},
		"follows a plan":                 {agent.Compaction{Plan: func(s agent.State) int { return s.Turns - 1 }}, []string{"user:go", "assistant:5 messages", "assistant:t3", "tool:work"}},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			s := newWorkScript(3)
			model := func(ctx context.Context, request agent.Request) (agent.Turn, error) {
				if len(request.Tools) == 0 { // a summary request: return the number of messages to summarise
					return agent.Turn{Content: fmt.Sprint(len(request.Messages)-1, " messages")}, nil
				}
				return s.model(ctx, request)
			}
			result := runUntilStatus(t, defineAgent(t, agent.Config{Model: model, Tools: newWorkTools(0), Compaction: c.compaction}), newStoredOptions(), agent.Done)
			assert.Equal(t, c.want, s.lastPrompt())
			assert.Equal(t, 4, result.State.Turns)
		})
	}
}

func TestCompactionModelWritesTheSummary(t *testing.T) {
	s, summariser := newWorkScript(2), newScript(agent.Turn{Content: "gist", Usage: agent.Usage{OutputTokens: 7}})
	a := defineAgent(t, agent.Config{Model: s.model, Tools: newWorkTools(0), Compaction: agent.Compaction{AfterTurns: 2, Model: summariser.model}})
	assert.EqualValues(t, 7, runUntilStatus(t, a, newStoredOptions(), agent.Done).Usage.OutputTokens)
	assert.Equal(t, agent.Message{Role: agent.AssistantRole, Content: "gist", Summary: true}, s.requests[2].Messages[1])
}

func TestRenderMatchesTheModelRequest(t *testing.T) {
	runWithStore(t, func(t *testing.T, options agent.Options) {
		s := newScript(newToolTurn("work"), newToolTurn("work", "slow"))
		state := runAndSuspend(t, defineAgent(t, agent.Config{Model: s.model, Tools: append(newWorkTools(0), newSleepTool("slow", time.Hour))}), options).State
		assert.Equal(t, s.requests[1].Messages, agent.Render(state, nil)[:3])
		history := []store.Item{{Kind: store.Input, Data: []byte("before")}}
		assert.Equal(t, []string{"user:before", "user:go", "assistant:", "tool:work", "assistant:", "tool:work", "tool:interrupted"}, formatMessages(agent.Render(state, history)))
	})
}
