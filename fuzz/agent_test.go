package fuzz_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/agentconform/agentconform/fuzz"
	"github.com/agentconform/agentconform/reference/agent"
)

func newAgentMachine(t testing.TB) agent.Machine {
	a, err := agent.Define(agent.Config{Model: func(context.Context, agent.Request) (agent.Turn, error) { return agent.Turn{}, nil }})
	require.NoError(t, err)
	return a.Machine(agent.Options{})
}

func drawOneOf[T any](t *rapid.T, choices ...T) T { return rapid.SampledFrom(choices).Draw(t, "") }

func drawPolicy(t *rapid.T) agent.Policy {
	drawRetry := func() agent.Retry {
		return drawOneOf(t, agent.Retry{MaxAttempts: 3, Base: time.Second}, agent.Retry{}, agent.Retry{MaxAttempts: 2})
	}
	return agent.Policy{
		MaxTurns: drawOneOf(t, 0, 0, 4), MaxElapsed: drawOneOf(t, 0, 0, 0, 100*time.Hour), Deadline: drawOneOf(t, 0, 0, 48*time.Hour), MaxCrashes: drawOneOf(t, 10, 2),
		Retry: drawRetry(), Concurrency: drawOneOf(t, 1, 2, 3), AfterTurns: drawOneOf(t, 2, 0, 3), KeepTurns: drawOneOf(t, 0, 1), HasCallbacks: drawOneOf(t, false, true),
		Tools: map[string]agent.ToolPolicy{"slow": {Timeout: time.Minute, Retry: drawRetry()}, "once": {AtMostOnce: true}},
	}
}

// drawAgentAnswer draws the result of command, which is a failure about one time in four.
func drawAgentAnswer(t *rapid.T, _ agent.State, command agent.Command) agent.Signal {
	signal := agent.Signal{ReplyTo: command}
	switch fails := drawOneOf(t, false, false, false, true); {
	case command.Kind == agent.EvaluateCallbacks:
		signal.Stop, signal.CompactCount = fails && drawOneOf(t, false, true), drawOneOf(t, 0, 2, 9, -1)
	case command.Kind == agent.RunTool && fails:
		signal.Outcome.Tag, signal.Jitter = drawOneOf(t, agent.Thrown, agent.MalformedArgs), drawOneOf(t, 0, 0.5, 1)
	case command.Kind == agent.RunTool:
		signal.Outcome.Result = "result"
	case fails:
		signal.Error, signal.Jitter = "overloaded", drawOneOf(t, 0, 0.5, 1)
	default:
		signal.Turn = &agent.Turn{Content: "text", Provider: drawOneOf(t, nil, []byte{}, []byte{0, 0xff}), Usage: agent.Usage{InputTokens: 1}}
		for range drawOneOf(t, 1, 2, 1, 3, 0) {
			signal.Turn.Calls = append(signal.Turn.Calls, agent.Call{ID: drawOneOf(t, "", "a"), Name: drawOneOf(t, "slow", "plain", "once")})
		}
	}
	return signal
}

// newAgentSpec describes the agent's reducer under random policies, with its invariants.
func newAgentSpec(t testing.TB) fuzz.Spec[agent.State, agent.Signal, agent.Command] {
	spec := fuzz.Machine(newAgentMachine(t), drawAgentAnswer)
	spec.ExactlyOnce = false // the reducer must ignore stale answers without help from package machine
	spec.Start = func(t *rapid.T) agent.Signal {
		return agent.Signal{Boot: &agent.Boot{Policy: drawPolicy(t), Input: "go", Stages: drawOneOf(t, []agent.StageSpec{{Name: "a"}}, []agent.StageSpec{{Name: "a"}, {Name: "b"}})}}
	}
	// Replace Resume, which keeps the policy, with restarts that draw a new one.
	spec.Resume, spec.Message = nil, func(t *rapid.T, s agent.State) agent.Signal {
		if drawOneOf(t, true, true, false) {
			return agent.Signal{} // a timer signal before any timer is due
		}
		return agent.Signal{Boot: &agent.Boot{Policy: drawPolicy(t), Crashed: drawOneOf(t, false, true)}}
	}
	spec.Kind = func(s agent.Signal) string { return fmt.Sprintf("boot=%t/%s", s.Boot != nil, s.ReplyTo.Kind) }
	spec.EachStep = func(step agent.Step) error {
		for _, command := range step.Commands {
			switch {
			case step.After.Status != "":
				return errors.New("a terminal step emits a command")
			case command.Kind == agent.RunTool && command.Attempt > 0 && step.After.Calls[command.Call].AtMostOnce:
				return errors.New("an at-most-once call is retried")
			case command.Kind != agent.RunTool && step.After.OpenTurn != nil:
				return errors.New("a non-tool command is emitted while a turn is open")
			}
		}
		if step.After.Turns < step.Before.Turns || step.After.Turns > step.Before.Turns+1 {
			return fmt.Errorf("the turn count changed from %d to %d in one step", step.Before.Turns, step.After.Turns)
		}
		return nil
	}
	spec.Invariant = func(s agent.State) error {
		if slices.ContainsFunc(s.Conversation(), func(e agent.Exchange) bool { return len(e.Outcomes) != len(e.Turn.Calls) }) {
			return errors.New("a call has no outcome")
		}
		return nil
	}
	spec.States = map[string]func(agent.State) bool{
		"done":      func(s agent.State) bool { return s.Status == agent.Done },
		"compacted": func(s agent.State) bool { return s.Compactions > 0 },
		"retrying":  func(s agent.State) bool { return !s.Backoff.Due.IsZero() },
		"stopped":   func(s agent.State) bool { return s.Status == agent.Cancelled },
	}
	return spec
}

func TestAgentSatisfiesEveryLaw(t *testing.T) { fuzz.Reducer(t, newAgentSpec(t)) }

func FuzzAgent(f *testing.F) { fuzz.Native(f, newAgentSpec(f)) }
