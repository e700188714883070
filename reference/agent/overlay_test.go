package agent_test

import (
	"context"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentconform/agentconform/reference/agent"
)

// newLabelOverlay returns an overlay that changes the result r of the tool "work" to "label(r)".
func newLabelOverlay(label string) agent.Overlay {
	return agent.Wrap("work", func(next agent.ToolFunc) agent.ToolFunc {
		return func(ctx context.Context, call agent.Call) (string, error) {
			result, err := next(ctx, call)
			return label + "(" + result + ")", err
		}
	})
}

// newCountingOverlay returns an overlay that increments *calls at each call of the named model.
func newCountingOverlay(name string, calls *int) agent.Overlay {
	return agent.Wrap(name, func(next agent.Model) agent.Model {
		return func(ctx context.Context, request agent.Request) (agent.Turn, error) {
			*calls++
			return next(ctx, request)
		}
	})
}

func applyOverlays(t *testing.T, a *agent.Agent, overlays ...agent.Overlay) *agent.Agent {
	t.Helper()
	wrapped, err := a.With(overlays...)
	require.NoError(t, err)
	return wrapped
}

func TestLastOverlayIsOutermostAndOriginalIsUnchanged(t *testing.T) {
	s := newScript(newToolTurn("work"), agent.Turn{}, newToolTurn("work"))
	plain := defineAgent(t, agent.Config{Model: s.model, Tools: newWorkTools(0)})
	runUntilStatus(t, applyOverlays(t, applyOverlays(t, plain, newLabelOverlay("a"), newLabelOverlay("b")), newLabelOverlay("c")), newStoredOptions(), agent.Done)
	assert.Equal(t, "tool:c(b(a(work)))", s.lastPrompt()[2])
	runUntilStatus(t, plain, newStoredOptions(), agent.Done)
	assert.Equal(t, "tool:work", s.lastPrompt()[2])
}

func TestWithRejectsAnOverlayWithoutAMatchingHandler(t *testing.T) {
	a := defineAgent(t, agent.Config{Model: failingModel, Tools: newWorkTools(0)})
	for name, overlay := range map[string]agent.Overlay{
		"missing":            agent.Wrap("missing", func(next agent.ToolFunc) agent.ToolFunc { return next }),
		"work":               newCountingOverlay("work", new(int)),
		agent.SummaryHandler: newCountingOverlay(agent.SummaryHandler, new(int)),
		agent.ModelHandler:   agent.Wrap[agent.Model](agent.ModelHandler, nil),
	} {
		_, err := a.With(overlay)
		assert.ErrorContains(t, err, strconv.Quote(name))
	}
}

func TestWrappedRunHasTheSameJournal(t *testing.T) {
	runWithStore(t, func(t *testing.T, options agent.Options) {
		newAgent := func() *agent.Agent {
			return defineAgent(t, agent.Config{Model: newWorkScript(2).model, Tools: newWorkTools(0), Compaction: agent.Compaction{AfterTurns: 2, Model: newScript().model}})
		}
		var turns, summaries int
		wrapped := newStoredOptions()
		runUntilStatus(t, newAgent(), options, agent.Done)
		runUntilStatus(t, applyOverlays(t, newAgent(), newCountingOverlay(agent.ModelHandler, &turns), newCountingOverlay(agent.SummaryHandler, &summaries)), wrapped, agent.Done)
		assert.Equal(t, []int{3, 1}, []int{turns, summaries})
		assert.Equal(t, readJournal(t, options), readJournal(t, wrapped))
	})
}
