package executor

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/agentconform/agentconform/conformance/internal/rules"
	"github.com/agentconform/agentconform/conformance/internal/suite/runtimesuite/eventlog"
	"github.com/agentconform/agentconform/conformance/internal/suite/runtimesuite/testcase"
	"github.com/agentconform/agentconform/conformance/subject"
)

var (
	errScripted = errors.New("a scripted failure")
	errCrashed  = errors.New("the process has crashed")
)

const (
	toolErrorTag = "out_of_stock" // of a [testcase.TaggedError]
	chunkMarker  = " of call "    // occurs in every streamed chunk, and in no other text
)

// buildEnv returns the instance's Env, whose handlers follow the scenario and whose listeners
// write to the event log.
func (i *instance) buildEnv() subject.Env {
	e := i.exec
	env := e.buildBaseEnv(e.buildSpec(e.config, i.spec.WaitsForLease))
	if i.spec.WaitsForLease {
		env.Clock = newSkewedClock(i.spec.ClockSkewHours)
	}
	if env.Store != nil {
		env.Store = i.newFaultyStore()
	}
	stopAfterTurns := e.config.StopAfterTurns
	env.Model, env.Tool, env.Summarize = i.handleModel, i.handleTool, i.handleSummarize
	env.StopWhen = func(turnCount int) bool { return stopAfterTurns > 0 && turnCount >= stopAfterTurns }
	env.OnEvent = func(event subject.Event) {
		i.handleListener(eventlog.Record{Kind: eventlog.EventReceived, Event: event})
	}
	env.OnChunk = func(chunk string) { i.handleListener(eventlog.Record{Kind: eventlog.ChunkReceived, Chunk: chunk}) }
	env.OnToolError = func(call subject.Call, result subject.Result) {
		i.handleListener(eventlog.Record{Kind: eventlog.ToolErrorHooked, Call: call, Result: result})
	}
	env.OnStep = func(step subject.Step) {
		e.mu.Lock()
		defer e.mu.Unlock()
		if !isClosed(i.crashed) {
			e.liveSteps = append(e.liveSteps, step)
		}
	}
	return env
}

// handleListener records a call of a listener, which is an injection point unless it is OnChunk.
func (i *instance) handleListener(record eventlog.Record) {
	if i.record(record) && record.Kind != eventlog.ChunkReceived {
		i.passPoint(duringEvent)
	}
	if i.exec.scenario.ListenersPanic {
		panic("a scripted panic in a listener")
	}
}

// handlerCall is one attempt of a model call, a tool call or a summary.
type handlerCall struct {
	record   eventlog.Record // identifies the call, and has its arguments
	behavior testcase.Behavior
	stream   func(chunk string) // nil unless it streams

	// If the attempt succeeds, one of these is its output.
	reply          subject.Turn
	summary, value string
}

func (i *instance) handleModel(ctx context.Context, prompt []subject.Message, stream func(string)) (subject.Turn, error) {
	script := &i.exec.script
	number := script.findNextTurn(prompt)
	turn := script.getTurn(number)
	call := handlerCall{
		record:   eventlog.Record{Handler: eventlog.ModelHandler, Turn: number, Prompt: clonePrompt(prompt)},
		behavior: turn.Behavior, reply: script.buildReply(number),
	}
	if turn.Streams {
		call.stream = stream
	}
	if err := i.runHandler(ctx, call); err != nil {
		return subject.Turn{}, err
	}
	return script.buildReply(number), nil // a second copy, since the runtime may modify it
}

func (i *instance) handleSummarize(ctx context.Context, prompt []subject.Message) (string, error) {
	behavior := i.exec.scenario.Summarizer
	summary := fmt.Sprintf("[summary to turn %d]", i.exec.script.findNextTurn(prompt)-1) + buildSuffix(behavior)
	record := eventlog.Record{Handler: eventlog.SummaryHandler, Prompt: clonePrompt(prompt)}
	err := i.runHandler(ctx, handlerCall{record: record, behavior: behavior, summary: summary})
	return textIf(err == nil, summary), err
}

func (i *instance) handleTool(ctx context.Context, request subject.Call, key string) (string, error) {
	e := i.exec
	e.checkKeyIsUnique(key, runKey)
	record := eventlog.Record{Handler: eventlog.ToolHandler, Call: request, Key: key}
	var scripted testcase.Call
	e.mu.Lock()
	if !isClosed(i.crashed) {
		record.Turn, record.Index, scripted = e.script.findCall(request, key)
	}
	e.mu.Unlock()
	value := textIf(!scripted.EmptyResult || scripted.PaddingBytes > 0, fmt.Sprintf("result %d.%d", record.Turn, record.Index)+buildSuffix(scripted.Behavior))
	err := i.runHandler(ctx, handlerCall{record: record, behavior: scripted.Behavior, value: value})
	return textIf(err == nil, value), err
}

// checkKeyIsUnique fails the execution if another run of the case has used idempotencyKey.
func (e *execution) checkKeyIsUnique(idempotencyKey, runKey string) {
	owner := fmt.Sprintf("run %q of %s", runKey, e.conversation)
	firstOwner, _ := e.env.keyOwners.LoadOrStore(idempotencyKey, owner)
	if idempotencyKey != "" && firstOwner != owner {
		e.reportViolation(fmt.Sprintf("the idempotency key %q for %s, which %s has used", idempotencyKey, owner, firstOwner),
			"a key that is unique to the conversation, run, turn and call ("+rules.ReplayResume+")")
	}
}

// runHandler performs one attempt, with an injection point at its start and at its end.
func (i *instance) runHandler(ctx context.Context, call handlerCall) error {
	if !i.startHandler(&call) {
		return errCrashed
	}
	sendChunk := func(part string) {
		chunk := fmt.Sprint(part, chunkMarker, call.record.EffectID)
		if call.stream != nil && i.record(eventlog.Record{Kind: eventlog.ChunkSent, EffectID: call.record.EffectID, Chunk: chunk}) {
			call.stream(chunk)
		}
	}
	sendChunk("the start")
	i.passPoint(handlerStart)
	call.record.Kind, call.record.Prompt = eventlog.HandlerFinished, nil
	if err := i.simulateLatency(ctx, call.behavior); err != nil {
		call.record.Failed, call.record.ContextEnded = true, true
		i.record(call.record)
		return err
	}
	sendChunk("the end")
	i.passPoint(handlerEnd)
	return i.finishHandler(call)
}

// startHandler numbers call and records its start. It returns false if the instance has crashed.
func (i *instance) startHandler(call *handlerCall) bool {
	e := i.exec
	e.mu.Lock()
	defer e.mu.Unlock()
	if isClosed(i.crashed) {
		return false
	}
	e.script.callCount++
	call.record.Kind, call.record.EffectID, call.record.IgnoresContext = eventlog.HandlerStarted, e.script.callCount, call.behavior.IgnoresContext
	if call.record.Handler == eventlog.ModelHandler {
		e.script.currentTurn = call.record.Turn
	}
	if !i.hasStartedHandler && !i.isTakenOver {
		i.hasStartedHandler, e.needsTakeOver = true, false
	}
	if endTime := time.Now().Add(call.behavior.Duration()); call.behavior.IgnoresContext && endTime.After(e.handlersEndTime) {
		e.handlersEndTime = endTime
	}
	e.appendRecordLocked(i.number, call.record)
	return true
}

// simulateLatency waits for the duration of an attempt. If the handler ignores its context and
// the instance was aborted or suspended, it also waits for Run to return: Run must not wait for it.
func (i *instance) simulateLatency(ctx context.Context, behavior testcase.Behavior) error {
	if behavior.IgnoresContext {
		ctx = context.WithoutCancel(ctx)
	}
	select {
	case <-time.After(behavior.Duration()):
	case <-ctx.Done():
		return ctx.Err()
	case <-i.crashed:
		return errCrashed
	}
	i.exec.mu.Lock()
	isStopping := i.isStopping
	i.exec.mu.Unlock()
	if behavior.IgnoresContext && isStopping {
		select {
		case <-i.yielded:
		case <-i.exec.ctx.Done():
		}
	}
	return nil
}

// scriptedErrors has the error of every [testcase.Failure] but Panic.
var scriptedErrors = map[testcase.Failure]error{
	testcase.PlainError:    errScripted,
	testcase.CanceledError: fmt.Errorf("a request inside the handler: %w", context.Canceled),
	testcase.DeadlineError: fmt.Errorf("a request inside the handler: %w", context.DeadlineExceeded),
	testcase.TaggedError:   &subject.ToolError{Tag: toolErrorTag},
}

// finishHandler records the end of call, and returns its scripted error or panics, if it has to fail.
func (i *instance) finishHandler(call handlerCall) error {
	e, record := i.exec, call.record
	e.mu.Lock()
	defer e.mu.Unlock()
	if isClosed(i.crashed) {
		return errCrashed
	}
	failure := e.script.takeFailure(record, call.behavior)
	switch failure {
	case "":
		record.Reply, record.Summary, record.Result.Value = call.reply, call.summary, call.value
		record.TooLarge = e.scenario.SmallRecordLimit && call.behavior.PaddingBytes > testcase.RecordLimitBytes
		if output := call.reply.Content + call.summary + call.value; output != "" && isClosed(i.returned) {
			i.lateOutputs = append(i.lateOutputs, output)
		}
	case testcase.TaggedError:
		record.Failed, record.Result.Tag = true, toolErrorTag
	default:
		record.Failed, record.Result.Tag = true, "thrown"
	}
	e.appendRecordLocked(i.number, record)
	if failure == testcase.Panic {
		panic("a scripted panic in a tool")
	}
	return scriptedErrors[failure]
}
