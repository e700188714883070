package agent

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"sync/atomic"
	"unicode/utf8"

	"github.com/agentconform/agentconform/reference/internal/panics"
	"github.com/agentconform/agentconform/reference/machine"
	"github.com/agentconform/agentconform/reference/store"
)

// Machine is an agent in the form that package machine runs.
type Machine = machine.Machine[State, Signal, Command]

// Step is one transition of a [Machine].
type Step = machine.Step[State, Signal, Command]

// Machine returns the agent's reducer and handlers, for callers that run, replay or fuzz
// it themselves. It uses only the listeners and the logger in options.
func (a *Agent) Machine(options Options) Machine { return a.newRunner(options).buildMachine() }

// runner is the impure half of an agent: it executes the reducer's commands and notifies
// the listeners of one call of Run or Machine.
type runner struct {
	agent          *Agent
	options        Options
	logger         *slog.Logger
	lastModelError atomic.Pointer[error] // for FailedError, since the journal stores only its text
}

func (a *Agent) newRunner(options Options) *runner {
	return &runner{agent: a, options: options, logger: cmp.Or(options.Logger, slog.Default())}
}

// buildMachine combines the pure reducer with r's handlers.
func (r *runner) buildMachine() Machine {
	a := r.agent
	m := Machine{
		Name: a.config.Name, Cadence: a.config.Cadence,
		Reduce: reduce, Ending: getEnding, Timers: listTimers, Awaits: isAwaited, TooLarge: replaceOversizedSignal,
		Start: func(input []byte) Signal {
			return Signal{Boot: &Boot{Policy: a.policy, Input: string(input), Stages: a.stageSpecs}}
		},
		Resume: func(crashed bool) Signal { return Signal{Boot: &Boot{Policy: a.policy, Crashed: crashed}} },
		Enter:  r.openSession, Perform: r.executeCommand, PerformInline: r.evaluateCallbacks, OnEnd: r.emitRunDone,
	}
	if r.options.OnStep != nil || r.options.OnEvent != nil || a.config.OnToolError != nil {
		m.Observe = r.observeStep
	}
	return m
}

// session is the in-memory data of one run, from its start or resume until this process
// stops executing it. Handlers get it from their context.
type session struct {
	run    store.Run
	prompt promptCache
}

type sessionKey struct{}

func getSession(ctx context.Context) *session { return ctx.Value(sessionKey{}).(*session) }

// openSession prepares to execute a run: it checks that the agent has the remaining
// stages, loads the conversation's history and acquires the resources. It returns the
// handlers' context, and a function that releases the resources.
func (r *runner) openSession(ctx context.Context, info machine.RunInfo[State]) (_ context.Context, release func(), err error) {
	for _, stage := range info.State.Stages[len(info.State.Outputs):] {
		if _, ok := r.agent.stages[stage.Name]; !ok {
			return nil, nil, fmt.Errorf("the run has an unfinished stage %q, which agent %q does not define", stage.Name, r.agent.config.Name)
		}
	}
	s := &session{run: info.Run}
	if info.Store != nil {
		if s.prompt.history, err = readHistory(ctx, info.Store, info.Run); err != nil {
			return nil, nil, err
		}
	}
	return r.acquireResources(context.WithValue(ctx, sessionKey{}, s))
}

// executeCommand calls the model or tool that command names, and returns the result as a
// message for the reducer. A failure carries the jitter for its retry, because the reducer
// must not draw random numbers.
func (r *runner) executeCommand(ctx context.Context, s State, command Command) Signal {
	operation := string(command.Kind)
	if command.Kind == RunTool {
		operation = strconv.Itoa(command.Call)
	}
	ctx = context.WithValue(ctx, idempotencyKey{}, getSession(ctx).run.ID+"/"+strconv.Itoa(command.Turn)+"/"+operation)

	signal := Signal{ReplyTo: command}
	var err error
	switch command.Kind {
	case RunTool:
		signal.Outcome = r.runTool(ctx, s.OpenTurn.Calls[command.Call])
	case Summarize:
		signal.Turn, err = r.requestSummary(ctx, s, command.CompactCount)
	default:
		signal.Turn, err = r.requestTurn(ctx, s)
	}
	if err != nil {
		signal.Error = fmt.Sprint(err) // unlike err.Error, this tolerates a typed nil pointer
	}
	if err != nil || signal.Outcome.Failed() {
		signal.Jitter = min(max(r.agent.config.Random(), 0), 1)
	}
	return signal
}

// requestTurn calls the current stage's model, and validates the turn that it returns.
func (r *runner) requestTurn(ctx context.Context, s State) (*Turn, error) {
	request := Request{Messages: getSession(ctx).prompt.render(s), Tools: slices.Clip(r.agent.config.Tools), Stream: func(string) {}, Stage: s.currentStage().Name}
	stage := r.agent.stages[request.Stage]
	if stage.schema != nil {
		request.Schema = stage.schema.Schema()
	}
	for _, output := range s.Outputs {
		request.Earlier = append(request.Earlier, output.clone())
	}
	if onChunk := r.options.OnChunk; onChunk != nil {
		request.Stream = func(chunk string) { machine.Notify(ctx, func() { onChunk(chunk) }) }
	}
	turn, err := callWithRecover(r.logger, "the model", func() (Turn, error) { return stage.call(ctx, request) })
	if err := cmp.Or(err, turn.validate(stage.schema)); err != nil {
		r.lastModelError.Store(&err)
		return nil, err
	}
	return &turn, nil
}

// requestSummary calls the summary model on the oldest exchangeCount exchanges. It keeps
// only the content and usage of the response.
func (r *runner) requestSummary(ctx context.Context, s State, exchangeCount int) (*Turn, error) {
	request := Request{Messages: renderSummaryPrompt(s, exchangeCount), Stream: func(string) {}, Stage: s.currentStage().Name}
	turn, err := callWithRecover(r.logger, "the summariser", func() (Turn, error) { return r.agent.summaryModel(ctx, request) })
	if err == nil && turn.Content == "" {
		err = fmt.Errorf("%w: the summary is empty", ErrMalformedTurn)
	}
	summary := Turn{Content: turn.Content, Usage: turn.Usage}
	if err := cmp.Or(err, summary.validate(nil)); err != nil {
		return nil, err
	}
	return &summary, nil
}

// runTool makes one attempt at call. Every kind of failure becomes an outcome for the model.
func (r *runner) runTool(ctx context.Context, call Call) Outcome {
	tool, ok := r.agent.tools[call.Name]
	if !ok {
		return Outcome{Tag: UnknownTool, Reason: fmt.Sprintf("there is no tool named %.100q", call.Name)}
	}
	if err := validateJSON(call.argsOrDefault(), tool.schema); err != nil {
		return Outcome{Tag: MalformedArgs, Reason: err.Error()}
	}
	result, err := callWithRecover(r.logger, "the tool", func() (string, error) { return tool.call(ctx, call) })
	switch {
	case err != nil:
		return newFailureOutcome(err)
	case !utf8.ValidString(result):
		return Outcome{Tag: MalformedResult, Reason: "the result is not UTF-8"}
	}
	return Outcome{Result: result}
}

// evaluateCallbacks executes an [EvaluateCallbacks] command, and returns false for any
// other. A StopWhen that panics counts as false, and a Plan that panics as 0.
func (r *runner) evaluateCallbacks(_ context.Context, s State, command Command) (Signal, bool) {
	if command.Kind != EvaluateCallbacks {
		return Signal{}, false
	}
	signal := Signal{ReplyTo: command}
	if stopWhen := r.agent.config.StopWhen; stopWhen != nil {
		r.runCallback("StopWhen", func() { signal.Stop = stopWhen(s) })
	}
	if plan := r.agent.config.Compaction.Plan; plan != nil && !signal.Stop {
		r.runCallback("Plan", func() { signal.CompactCount = plan(s) })
	}
	return signal, true
}

// runCallback calls user code whose panic must not affect the run, and only logs a panic.
func (r *runner) runCallback(name string, callback func()) {
	_ = panics.Recover(r.logger, name, callback)
}

// callWithRecover calls user code, and converts a panic to the error "<name> panicked: ...".
func callWithRecover[T any](logger *slog.Logger, name string, call func() (T, error)) (value T, err error) {
	panicErr := panics.Recover(logger, name, func() { value, err = call() })
	return value, cmp.Or(panicErr, err)
}
