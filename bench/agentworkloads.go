package bench

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/agentconform/agentconform/reference/agent"
	"github.com/agentconform/agentconform/reference/store"
)

// maxRunDuration ends a run early on a slow store.
const maxRunDuration = 2 * time.Second

// stepOutput is what every model call and tool call returns.
var stepOutput = base64.StdEncoding.EncodeToString(newPayload(smallEntryBytes))[:smallEntryBytes]

// runScriptedAgent runs an agent in conversation. Each turn is two durable steps:
// a model call and a tool call. onStep is called at the start of each, with the
// turn's index for a model call and -1 for a tool call. If it returns false for a
// model call, the model gives its final response.
func runScriptedAgent(ctx context.Context, f *fixture, conversation string, onStep func(turn int) bool) error {
	a, err := defineScriptedAgent(onStep)
	if err == nil {
		_, err = a.Run(ctx, "go", agent.Options{Store: store.New(f.db), Conversation: conversation, Key: "k"})
	}
	return err
}

func defineScriptedAgent(onStep func(turn int) bool) (*agent.Agent, error) {
	return agent.Define(agent.Config{
		Tools: []agent.Tool{agent.NewTool("work", "", func(context.Context, struct{}) (string, error) {
			onStep(-1)
			return stepOutput, nil
		})},
		Model: func(_ context.Context, request agent.Request) (agent.Turn, error) {
			if !onStep(len(request.Messages) / 2) {
				return agent.Turn{Content: stepOutput}, nil
			}
			return agent.Turn{Content: stepOutput, Calls: []agent.Call{{Name: "work"}}}, nil
		},
	})
}

// verifyRun loads the run in conversation, and checks its status and turn count.
func verifyRun(ctx context.Context, f *fixture, conversation string, wantStatus agent.Status, wantTurns int) error {
	a, err := defineScriptedAgent(nil)
	if err != nil {
		return err
	}
	stored, err := a.Load(ctx, store.New(f.db), conversation, "k")
	if err == nil && (stored.Status != wantStatus || stored.State.Turns != wantTurns) {
		return fmt.Errorf("%w: the run in conversation %q is %s after %d turns, want %s after %d", errDataLost, conversation, stored.Status, stored.State.Turns, wantStatus, wantTurns)
	}
	return err
}

// newAgentWorkload times runCount concurrent runs of turnCount turns. An operation is one step.
func newAgentWorkload(runCount, turnCount int) workload {
	setUp := func(_ context.Context, f *fixture) (roundFunc, error) {
		round := 0
		return func(ctx context.Context, m *meter) (func() error, error) {
			round++
			getConversation := func(run int) string { return fmt.Sprint(round, "/", run) }
			turnsByRun := make([]int, runCount)
			err := m.timeWorkers(ctx, runCount, func(ctx context.Context, run int) (latencies []time.Duration, err error) {
				start := time.Now()
				previousStep := start
				err = runScriptedAgent(ctx, f, getConversation(run), func(turn int) bool {
					now := time.Now()
					latencies = append(latencies, now.Sub(previousStep))
					previousStep = now
					turnsByRun[run] = max(turnsByRun[run], turn+1)
					return turn < turnCount && now.Sub(start) < maxRunDuration
				})
				return latencies, err
			})
			return func() (err error) {
				for run, turns := range turnsByRun {
					err = cmp.Or(err, verifyRun(ctx, f, getConversation(run), agent.Done, turns))
				}
				return err
			}, err
		}, nil
	}
	name := fmt.Sprintf("agent/runs=%d/turns=%d", runCount, turnCount)
	return workload{name: name, workerCount: runCount, writeBytes: smallEntryBytes, excludedBy: partialTraits, setUp: setUp}
}

// setUpResumes runs an agent for 1,000 turns and suspends it. An operation
// resumes that run and suspends it again as soon as it calls the model.
func setUpResumes(ctx context.Context, f *fixture) (roundFunc, error) {
	const conversation, turnCount = "1000", 1000
	runUntilSuspended := func(ctx context.Context) error {
		runCtx, suspend := context.WithCancel(ctx)
		defer suspend()
		err := runScriptedAgent(runCtx, f, conversation, func(turn int) bool {
			if turn == turnCount {
				suspend()
			}
			return true
		})
		if errors.Is(err, context.Canceled) {
			return ctx.Err() // nil if only runCtx was cancelled
		}
		return err
	}
	return func(ctx context.Context, m *meter) (func() error, error) {
		err := m.timeLoop(ctx, 1, math.MaxInt, func(int, int) error { return runUntilSuspended(ctx) })
		return func() error { return verifyRun(ctx, f, conversation, store.Queued, turnCount) }, err
	}, runUntilSuspended(ctx)
}
