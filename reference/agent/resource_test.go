package agent_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentconform/agentconform/reference/agent"
)

func TestResourcesAreReleasedOnceInReverse(t *testing.T) {
	for name, exit := range map[string]func(*testing.T, *agent.Agent, agent.Options){
		"done":      func(t *testing.T, a *agent.Agent, options agent.Options) { runUntilStatus(t, a, options, agent.Done) },
		"suspended": func(t *testing.T, a *agent.Agent, options agent.Options) { runAndSuspend(t, a, options) },
		"aborted": func(t *testing.T, a *agent.Agent, options agent.Options) {
			options.Abort = abortAfter(time.Second)
			runUntilStatus(t, a, options, agent.Cancelled)
		},
		"failed": func(t *testing.T, a *agent.Agent, options agent.Options) {
			broken := agent.Wrap(agent.ModelHandler, func(agent.Model) agent.Model { return failingModel })
			_, _ = runUntilFailure(t, applyOverlays(t, a, broken), options, agent.ReasonModelError)
		},
	} {
		t.Run(name, func(t *testing.T) {
			runWithAndWithoutStore(t, func(t *testing.T, options agent.Options) {
				var trace []string
				first := agent.Provide(func(context.Context) (string, func(), error) {
					trace = append(trace, "+first")
					return "second", func() { trace = append(trace, "-first") }, nil
				})
				second := agent.Provide(func(ctx context.Context) (int, func(), error) {
					trace = append(trace, "+"+agent.Use[string](ctx))
					return 2, func() {
						trace = append(trace, "-second")
						panic("this must not prevent the release of first")
					}, nil
				})
				exit(t, defineAgent(t, agent.Config{Model: newWorkScript(1).model, Tools: newWorkTools(time.Minute), Resources: []agent.Resource{first, second}}), options)
				assert.Equal(t, []string{"+first", "+second", "-second", "-first"}, trace)
			})
		})
	}
}

func TestFailedAcquireReleasesAndLeavesTheRunResumable(t *testing.T) {
	released, acquireErr := 0, errUnavailable
	options, s := newStoredOptions(), newWorkScript(1)
	a := defineAgent(t, agent.Config{
		Model: s.model,
		Tools: []agent.Tool{newTestTool("work", func(ctx context.Context) (string, error) { return agent.Use[string](ctx), nil })},
		Resources: []agent.Resource{
			agent.Provide(func(context.Context) (int, func(), error) { return 1, func() { released++ }, nil }),
			agent.Provide(func(context.Context) (string, func(), error) { return "shared", nil, acquireErr }),
		},
	})
	_, err := a.Run(t.Context(), "go", options)
	require.ErrorIs(t, err, errUnavailable)
	assert.Equal(t, 1, released)
	acquireErr = nil
	runUntilStatus(t, a, options, agent.Done)
	assert.Equal(t, 2, released)
	assert.Equal(t, "tool:shared", s.lastPrompt()[2])
}

func TestUsePanicsWithTheMissingType(t *testing.T) {
	assert.PanicsWithValue(t, "agent: no resource of type int", func() { agent.Use[int](t.Context()) })
}
