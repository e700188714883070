package agent_test

import (
	"context"
	"testing"
	"time"

	"github.com/benbjohnson/clock"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentconform/agentconform/reference/agent"
)

func TestGuardsApplyInOrder(t *testing.T) {
	stop := func(s agent.State) bool { return s.Turns == 2 }
	for reason, config := range map[string]agent.Config{
		agent.ReasonTurnLimit:    {MaxTurns: 2, MaxElapsed: 2 * time.Second, StopWhen: stop},
		agent.ReasonElapsedLimit: {MaxElapsed: 2 * time.Second, StopWhen: stop},
	} {
		runWithAndWithoutStore(t, func(t *testing.T, options agent.Options) {
			s := newWorkScript(5)
			config.Model, config.Tools = s.model, newWorkTools(time.Second)
			result, _ := runUntilFailure(t, defineAgent(t, config), options, reason)
			assert.Len(t, s.requests, 2)
			assert.Len(t, result.State.Conversation(), 2)
		})
	}
}

func TestStopWhenCancelsAndKeepsTheConversation(t *testing.T) {
	runWithAndWithoutStore(t, func(t *testing.T, options agent.Options) {
		a := defineAgent(t, agent.Config{Model: newWorkScript(5).model, Tools: newWorkTools(0), StopWhen: func(s agent.State) bool { return s.Turns == 2 }})
		result := runUntilStatus(t, a, options, agent.Cancelled)
		assert.Equal(t, agent.ReasonStopWhen, result.Reason)
		assert.Len(t, result.State.Conversation(), 2)
	})
}

func TestGuardsDoNotApplyAfterTheFinalTurn(t *testing.T) {
	runUntilStatus(t, defineAgent(t, agent.Config{Model: newScript().model, MaxTurns: 1, MaxElapsed: 1, StopWhen: func(agent.State) bool { return true }}), newStoredOptions(), agent.Done)
}

func TestMaxTurnsCountsAcrossStages(t *testing.T) {
	a, err := agent.Assemble(agent.Config{Model: newScript().model, MaxTurns: 2}, agent.Stage{Name: "a"}, agent.Stage{Name: "b"}, agent.Stage{Name: "c"})
	require.NoError(t, err)
	result, _ := runUntilFailure(t, a, newStoredOptions(), agent.ReasonTurnLimit)
	assert.Len(t, result.State.Outputs, 2)
}

func TestMaxElapsedCountsDowntime(t *testing.T) {
	runWithStore(t, func(t *testing.T, options agent.Options) {
		a := defineAgent(t, agent.Config{Model: newWorkScript(1).model, Tools: newWorkTools(2 * time.Second), MaxElapsed: time.Minute})
		runAndSuspend(t, a, options)
		time.Sleep(time.Minute)
		_, _ = runUntilFailure(t, a, options, agent.ReasonElapsedLimit)
	})
}

// Three 2 s calls each reset the 3 s deadline, which then expires during the slow call.
func TestProgressResetsTheDeadline(t *testing.T) {
	runWithAndWithoutStore(t, func(t *testing.T, options agent.Options) {
		s := newWorkScript(3)
		s.turns = append(s.turns, newToolTurn("slow"))
		start := time.Now()
		a := defineAgent(t, agent.Config{Model: s.model, Tools: append(newWorkTools(2*time.Second), newSleepTool("slow", time.Hour)), Deadline: 3 * time.Second})
		_, _ = runUntilFailure(t, a, options, agent.ReasonDeadline)
		assert.Equal(t, 9*time.Second, time.Since(start))
	})
}

func TestStartTimeComesFromOptionsClock(t *testing.T) {
	mock := clock.NewMock()
	mock.Set(time.Date(2001, 2, 3, 0, 0, 0, 0, time.UTC))
	result := runUntilStatus(t, defineAgent(t, agent.Config{Model: newScript().model}), agent.Options{Clock: mock}, agent.Done)
	assert.Equal(t, mock.Now(), result.State.Started)
}

func TestRetryDelays(t *testing.T) {
	for name, c := range map[string]struct {
		retry  agent.Retry
		random float64
		want   []float64 // the time of each attempt, in seconds
	}{
		"no policy":      {want: []float64{0}},
		"doubles":        {agent.Retry{MaxAttempts: 4, Base: time.Second}, 0, []float64{0, 1, 3, 7}},
		"factor and cap": {agent.Retry{MaxAttempts: 4, Base: time.Second, Factor: 3, Cap: 5 * time.Second}, 0, []float64{0, 1, 4, 9}},
		"jitter":         {agent.Retry{MaxAttempts: 3, Base: 4 * time.Second}, 0.5, []float64{0, 3, 9}},
	} {
		t.Run(name, func(t *testing.T) {
			runWithAndWithoutStore(t, func(t *testing.T, options agent.Options) {
				var attempts []float64
				start := time.Now()
				model := func(context.Context, agent.Request) (agent.Turn, error) {
					attempts = append(attempts, time.Since(start).Seconds())
					return agent.Turn{}, errUnavailable
				}
				_, err := runUntilFailure(t, defineAgent(t, agent.Config{Model: model, Retry: c.retry, Random: func() float64 { return c.random }}), options, agent.ReasonModelError)
				require.ErrorIs(t, err, errUnavailable)
				assert.Equal(t, c.want, attempts)
			})
		})
	}
}

// A call without a name is a model error. Two of them, separated by a success, must not
// exhaust MaxAttempts.
func TestSuccessClearsTheRetryCount(t *testing.T) {
	s := newScript(newToolTurn(""), newToolTurn("work"), newToolTurn(""))
	runUntilStatus(t, defineAgent(t, agent.Config{Model: s.model, Tools: newWorkTools(0), Retry: agent.Retry{MaxAttempts: 2}}), newStoredOptions(), agent.Done)
	assert.Len(t, s.requests, 4)
}

func TestRetryKeepsItsCountAndDueTimeOnResume(t *testing.T) {
	runWithStore(t, func(t *testing.T, options agent.Options) {
		a := defineAgent(t, agent.Config{Model: failingModel, Retry: agent.Retry{MaxAttempts: 2, Base: time.Minute}, Random: func() float64 { return 0 }})
		start := time.Now()
		runAndSuspend(t, a, options)
		_, _ = runUntilFailure(t, a, options, agent.ReasonModelError)
		assert.Equal(t, time.Minute, time.Since(start))
	})
}

func TestModelPanicFailsTheRunPermanently(t *testing.T) {
	options := newStoredOptions()
	_, _ = runUntilFailure(t, defineAgent(t, agent.Config{Model: func(context.Context, agent.Request) (agent.Turn, error) { panic("boom") }}), options, agent.ReasonModelError)
	_, err := runUntilFailure(t, defineAgent(t, agent.Config{Model: newScript().model}), options, agent.ReasonModelError)
	assert.ErrorContains(t, err, "boom")
}

func TestNilPointerErrorIsAModelError(t *testing.T) {
	model := func(context.Context, agent.Request) (agent.Turn, error) { return agent.Turn{}, (*agent.ToolError)(nil) }
	_, err := runUntilFailure(t, defineAgent(t, agent.Config{Model: model}), newStoredOptions(), agent.ReasonModelError)
	assert.ErrorContains(t, err, "<nil>")
}
