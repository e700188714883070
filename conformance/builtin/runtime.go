package builtin

import (
	"context"
	"errors"
	"log/slog"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/agentconform/agentconform/conformance/subject"
	"github.com/agentconform/agentconform/reference/agent"
	"github.com/agentconform/agentconform/reference/machine"
	"github.com/agentconform/agentconform/reference/store"
)

// Reference describes the reference runtime, which lacks nothing.
func Reference() subject.Runtime {
	return subject.Runtime{Boot: boot, Jitter: [2]float64{0.5, 1}}
}

type instance struct {
	agent   *agent.Agent
	options agent.Options
	onStep  func(subject.Step)
}

func boot(_ context.Context, env subject.Env) (subject.Instance, error) {
	i := &instance{onStep: env.OnStep, options: agent.Options{
		Store: store.New(env.Store, store.WithBusyPolicy(store.BusyPolicy{Clock: env.Clock})),
		Clock: env.Clock, Logger: slog.New(slog.DiscardHandler), OnChunk: env.OnChunk,
		OnEvent: func(event agent.Event) { env.OnEvent(convertEvent(event)) },
	}}
	var err error
	if config := buildConfig(env); len(env.Agent.Stages) == 0 {
		i.agent, err = agent.Define(config)
	} else {
		stages := []agent.Stage{{Name: "first"}}
		for n, instructions := range env.Agent.Stages {
			stages = append(stages, agent.Stage{Name: string(rune('a' + n)), Instructions: instructions})
		}
		i.agent, err = agent.Assemble(config, stages...)
	}
	return i, err
}

func buildConfig(env subject.Env) agent.Config {
	spec := env.Agent
	config := agent.Config{
		Instructions: spec.Instructions, MaxTurns: spec.MaxTurns, MaxElapsed: spec.MaxElapsed, Deadline: spec.Deadline,
		MaxCrashes: spec.MaxCrashes, Retry: agent.Retry(spec.Retry), ToolConcurrency: spec.ToolConcurrency, Random: env.Random,
		Cadence: machine.Cadence{HeartbeatInterval: spec.Beat, LeaseTimeout: spec.Silence, SnapshotEvery: spec.SnapshotEvery},
		OnToolError: func(call agent.Call, outcome agent.Outcome) {
			env.OnToolError(subject.Call(call), convertOutcome(outcome))
		},
		Model: func(ctx context.Context, request agent.Request) (agent.Turn, error) {
			turn, err := env.Model(ctx, convertMessages(request.Messages), request.Stream)
			return agent.Turn{Content: turn.Content, Calls: mapSlice(turn.Calls, func(c subject.Call) agent.Call { return agent.Call(c) }), Provider: turn.Provider}, err
		},
	}
	if spec.StopWhen {
		config.StopWhen = func(s agent.State) bool { return env.StopWhen(s.Turns) }
	}
	if spec.AfterTurns > 0 {
		config.Compaction = agent.Compaction{AfterTurns: spec.AfterTurns, KeepTurns: spec.KeepTurns}
		config.Compaction.Model = func(ctx context.Context, request agent.Request) (agent.Turn, error) {
			summary, err := env.Summarize(ctx, convertMessages(request.Messages))
			return agent.Turn{Content: summary}, err
		}
	}
	for _, tool := range spec.Tools {
		config.Tools = append(config.Tools, agent.Tool{
			Name: tool.Name, Timeout: tool.Timeout, Retry: agent.Retry(tool.Retry), AtMostOnce: tool.AtMostOnce,
			Schema: &jsonschema.Schema{Type: "object", Required: []string{"n"}, Properties: map[string]*jsonschema.Schema{"n": {Type: "integer"}}},
			Func: func(ctx context.Context, call agent.Call) (string, error) {
				result, err := env.Tool(ctx, subject.Call(call), agent.IdempotencyKey(ctx))
				if tagged, ok := errors.AsType[*subject.ToolError](err); ok {
					err = &agent.ToolError{Tag: tagged.Tag}
				}
				return result, err
			},
		})
	}
	return config
}

func (i *instance) Run(ctx context.Context, request subject.Request) (subject.Outcome, error) {
	options := i.options
	options.Conversation, options.Key, options.Abort, options.TakeOver = request.Conversation, request.Key, request.Abort, request.TakeOver
	options.OnStep = func(step agent.Step) { i.onStep(convertStep(step)) }
	result, err := i.agent.Run(ctx, request.Input, options)
	outcome := subject.Outcome{RunID: result.RunID}
	runErr, isRunErr := errors.AsType[*store.RunError](err)
	switch _, failed := errors.AsType[*agent.FailedError](err); {
	case err == nil || failed:
		outcome.Status, outcome.Reason, outcome.Output = subject.Status(result.Status), result.Reason, result.Output.Content
		outcome.Kept = convertMessages(agent.Render(result.State, nil))
	case errors.Is(err, store.ErrFenced):
		outcome.Status = subject.Fenced
	case errors.Is(err, store.ErrQueued) && isRunErr:
		outcome.Status, outcome.Behind = subject.Queued, runErr.Run.Key
	}
	return outcome, err
}

func (i *instance) Cancel(ctx context.Context, conversation, key string) (bool, error) {
	return agent.Cancel(ctx, i.options.Store, conversation, key)
}

func (i *instance) Close() error { return nil }

func mapSlice[A, B any](list []A, one func(A) B) (converted []B) {
	for _, item := range list {
		converted = append(converted, one(item))
	}
	return converted
}

func convertTurn(content string, calls []agent.Call, provider []byte) subject.Turn {
	return subject.Turn{Content: content, Calls: mapSlice(calls, func(c agent.Call) subject.Call { return subject.Call(c) }), Provider: provider}
}

func convertOutcome(o agent.Outcome) subject.Result {
	return subject.Result{Value: o.Result, Tag: o.Tag}
}

func convertMessages(messages []agent.Message) []subject.Message {
	return mapSlice(messages, func(m agent.Message) subject.Message {
		return subject.Message{Role: subject.Role(m.Role), Turn: convertTurn(m.Content, m.Calls, m.Provider), Call: subject.Call(m.Call), Result: convertOutcome(m.Outcome)}
	})
}

func convertEvent(e agent.Event) subject.Event {
	switch e.Kind {
	case agent.TurnSettled:
		return subject.Event{Kind: subject.TurnSettled, Turn: convertTurn(e.Turn.Content, e.Turn.Calls, e.Turn.Provider)}
	case agent.ToolSettled:
		return subject.Event{Kind: subject.ToolSettled, Call: subject.Call(e.Call), Result: convertOutcome(e.Outcome)}
	default:
		return subject.Event{Kind: subject.RunDone, Status: subject.Status(e.Result.Status)}
	}
}
