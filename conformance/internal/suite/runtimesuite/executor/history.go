package executor

import (
	"context"
	"fmt"
	"time"

	"github.com/agentconform/agentconform/conformance/internal/rules"
	"github.com/agentconform/agentconform/conformance/internal/suite/runtimesuite/eventlog"
	"github.com/agentconform/agentconform/conformance/internal/suite/runtimesuite/model"
	"github.com/agentconform/agentconform/conformance/internal/suite/runtimesuite/testcase"
	"github.com/agentconform/agentconform/conformance/subject"
)

// otherRun scripts a run of the conversation other than the one under test. Unless it ends first,
// it has a turn with two tool calls, and then a final turn.
type otherRun struct {
	request     subject.Request
	ending      testcase.PriorRun
	output      string
	checkPrompt func([]subject.Message) // optional
}

// buildTurn returns the run's first turn. Its call IDs are also those of every other run.
func (r otherRun) buildTurn() subject.Turn {
	return subject.Turn{
		Content: "the work of " + r.request.Key, Provider: []byte("\x00\xff" + r.request.Key),
		Calls: []subject.Call{{ID: "a", Name: "work", Args: `{"n":1}`}, {ID: "b", Name: "work", Args: `{"n":2}`}},
	}
}

func (r otherRun) buildResult(call subject.Call) string {
	return fmt.Sprintf("result %s of %s", call.ID, r.request.Key)
}

// runPriorRuns executes the scenario's prior runs, and records the history that they must leave.
func (e *execution) runPriorRuns() {
	for index, ending := range e.scenario.PriorRuns {
		padding := buildPadding(e.scenario.FinalTurn.PaddingBytes)
		run := otherRun{
			request: subject.Request{Conversation: e.conversation, Key: fmt.Sprint("earlier-", index+1), Input: fmt.Sprint("earlier input ", index+1, padding)},
			ending:  ending, output: textIf(ending == testcase.PriorDone, fmt.Sprint("earlier answer ", index+1, padding)),
		}
		e.addNote("an earlier run of the conversation %s", priorEndings[ending].description)
		e.runOtherRun(run)
		e.history = append(e.history, run.buildHistory(e.runtime.Has(testcase.VirtualTime)))
	}
}

// priorEndings has an entry for every [testcase.PriorRun].
var priorEndings = map[testcase.PriorRun]struct {
	status      subject.Status
	description string
}{
	testcase.PriorDone:            {subject.Done, "ends as done"},
	testcase.PriorEmptyOutput:     {subject.Done, "ends as done, with an empty output"},
	testcase.PriorCancelled:       {subject.Cancelled, "is aborted in the first of two tool calls"},
	testcase.PriorAbortedInModel:  {subject.Cancelled, "is aborted in its first model call, before any chunk"},
	testcase.PriorFailed:          {subject.Failed, "fails in its second model call"},
	testcase.PriorFailedFirstTurn: {subject.Failed, "fails in its first model call"},
}

// buildHistory returns what r leaves in the history. In real time, a handler's result can reach
// the runtime before the abort signal that precedes it.
func (r otherRun) buildHistory(isVirtualTime bool) eventlog.PriorRun {
	history := eventlog.PriorRun{Input: r.request.Input, Output: r.output, InputIsOptional: r.ending == testcase.PriorFailedFirstTurn}
	if r.ending == testcase.PriorFailedFirstTurn || r.ending == testcase.PriorAbortedInModel && isVirtualTime {
		return history
	}
	history.Turn = r.buildTurn()
	for _, call := range history.Turn.Calls {
		var results []subject.Result
		isAborted := priorEndings[r.ending].status == subject.Cancelled
		if isAborted {
			results = append(results, subject.Result{Tag: "interrupted"})
		}
		if !isAborted || !isVirtualTime {
			results = append(results, subject.Result{Value: r.buildResult(call)})
		}
		history.Results = append(history.Results, results)
	}
	return history
}

// runNextRun executes request after the run under test has ended, and checks the history in its prompts.
func (e *execution) runNextRun(request subject.Request) {
	run := otherRun{request: request, ending: testcase.PriorDone, output: "the next answer"}
	e.mu.Lock()
	log, outcome := e.buildLogLocked(), e.lastInstance().outcome
	e.mu.Unlock()
	if e.runtime.Has(subject.History) && outcome.Status.Ended() {
		run.checkPrompt = func(prompt []subject.Message) {
			if violation := model.ValidateNextPrompt(log, outcome, request.Input, prompt); violation != nil {
				e.reportViolation(violation.Got, violation.Want+" ("+rules.AgentPrompt+")")
			}
		}
	}
	e.addNote("the next run of the conversation starts")
	e.runOtherRun(run)
}

// runOtherRun executes run on an auxiliary instance, and checks its outcome.
func (e *execution) runOtherRun(run otherRun) {
	abortCtx, abort := context.WithCancel(context.Background())
	defer abort()
	request := run.request
	request.Abort = abortCtx.Done()
	env := e.buildBaseEnv(e.buildSpec(testcase.Config{Agent: subject.Spec{Tools: []subject.ToolSpec{{Name: "work"}}}}, false))
	env.Agent.Stages = nil
	env.Summarize = func(context.Context, []subject.Message) (string, error) { return "", errScripted }
	env.Model = func(ctx context.Context, prompt []subject.Message, _ func(string)) (subject.Turn, error) {
		if run.checkPrompt != nil {
			run.checkPrompt(prompt)
		}
		if run.ending == testcase.PriorAbortedInModel {
			abort()
		}
		time.Sleep(testcase.Tick)
		isFirstTurn := len(prompt) == 0 || prompt[len(prompt)-1].Role != subject.Tool
		switch {
		case ctx.Err() != nil:
			return subject.Turn{}, ctx.Err()
		case run.ending == testcase.PriorFailedFirstTurn, run.ending == testcase.PriorFailed && !isFirstTurn:
			return subject.Turn{}, errScripted
		case isFirstTurn:
			return run.buildTurn(), nil
		}
		return subject.Turn{Content: run.output}, nil
	}
	env.Tool = func(_ context.Context, call subject.Call, key string) (string, error) {
		e.checkKeyIsUnique(key, request.Key)
		if run.ending == testcase.PriorCancelled {
			abort()
		}
		time.Sleep(testcase.Tick)
		return run.buildResult(call), nil
	}
	expected := subject.Outcome{Status: priorEndings[run.ending].status, Output: run.output}
	e.withInstance("Run", env, func(auxiliary subject.Instance) {
		outcome, err := auxiliary.Run(e.ctx, request)
		if outcome.Status != expected.Status || outcome.Output != expected.Output {
			e.reportViolation(describeOutcome(outcome, err), describeOutcome(expected, nil))
		}
	})
}
