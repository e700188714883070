package model_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentconform/agentconform/conformance/internal/rules"
	"github.com/agentconform/agentconform/conformance/internal/suite/runtimesuite/eventlog"
	"github.com/agentconform/agentconform/conformance/internal/suite/runtimesuite/model"
	"github.com/agentconform/agentconform/conformance/subject"
)

// logBuilder builds an event log. Each method returns an extended copy, so that test cases
// can share a prefix.
type logBuilder struct {
	records  []eventlog.Record
	now      time.Duration
	instance int
	prompt   []subject.Message // the prompt that a correct runtime would send next
}

func (b logBuilder) add(r eventlog.Record) logBuilder {
	r.At = b.now
	if r.Instance == 0 {
		r.Instance = b.instance
	}
	b.records = append(slices.Clip(b.records), r)
	return b
}

func (b logBuilder) addKind(kind eventlog.Kind) logBuilder { return b.add(eventlog.Record{Kind: kind}) }
func (b logBuilder) commit() logBuilder {
	return b.addKind(eventlog.CommitSent).addKind(eventlog.CommitApplied)
}
func (b logBuilder) crash() logBuilder { return b.addKind(eventlog.Crashed).advanceTime(time.Hour) }

func (b logBuilder) advanceTime(d time.Duration) logBuilder {
	b.now += d
	return b
}

// callRun starts the next instance with the settings in r, and commits its first step.
func (b logBuilder) callRun(r eventlog.Record) logBuilder {
	b.instance++
	r.Agent.Instructions, r.Agent.Beat, r.Agent.Silence = "be brief", time.Minute, 5*time.Minute
	if r.Agent.Tools == nil {
		r.Agent.Tools = []subject.ToolSpec{{Name: "add"}}
	}
	return b.add(r).commit()
}

// takeOver starts an instance with TakeOver set, so that it need not wait for a lease.
func (b logBuilder) takeOver(spec subject.Spec) logBuilder {
	return b.callRun(eventlog.Record{Agent: spec, TakeOver: true})
}

func (b logBuilder) extendPrompt(m subject.Message) logBuilder {
	b.prompt = append(slices.Clip(b.prompt), m)
	return b
}

func (b logBuilder) startModel() logBuilder {
	return b.add(eventlog.Record{Kind: eventlog.HandlerStarted, Handler: eventlog.ModelHandler, EffectID: 100, Prompt: b.prompt})
}

func (b logBuilder) finishModel(turn subject.Turn) logBuilder {
	return b.add(eventlog.Record{Kind: eventlog.HandlerFinished, Handler: eventlog.ModelHandler, EffectID: 100, Reply: turn})
}

func (b logBuilder) failModel() logBuilder {
	return b.add(eventlog.Record{Kind: eventlog.HandlerFinished, Handler: eventlog.ModelHandler, EffectID: 100, Failed: true}).commit()
}

func (b logBuilder) addEvent(e subject.Event) logBuilder {
	return b.add(eventlog.Record{Kind: eventlog.EventReceived, Event: e})
}

// completeTurn records a whole model call whose turn requests the numbered tool calls.
func (b logBuilder) completeTurn(content string, calls ...int) logBuilder {
	turn := subject.Turn{Content: content}
	for _, n := range calls {
		turn.Calls = append(turn.Calls, newAddCall(n))
	}
	return b.startModel().finishModel(turn).commit().addEvent(subject.Event{Kind: subject.TurnSettled, Turn: turn}).
		extendPrompt(subject.Message{Role: subject.Assistant, Turn: turn})
}

func newAddCall(n int) subject.Call {
	return subject.Call{ID: fmt.Sprint("c", n), Name: "add", Args: fmt.Sprintf(`{"n":%d}`, n)}
}

func (b logBuilder) startToolWithKey(n int, key string) logBuilder {
	return b.add(eventlog.Record{Kind: eventlog.HandlerStarted, Handler: eventlog.ToolHandler, EffectID: n, Turn: n, Call: newAddCall(n), Key: key, IgnoresContext: true})
}

func (b logBuilder) startTool(n int) logBuilder { return b.startToolWithKey(n, fmt.Sprint("key", n)) }

var sum = subject.Result{Value: "sum"}

func (b logBuilder) finishTool(n int) logBuilder {
	return b.add(eventlog.Record{Kind: eventlog.HandlerFinished, Handler: eventlog.ToolHandler, EffectID: n, Result: sum})
}

// notifyResult records the ToolSettled event of call n, and adds its result to the prompt.
func (b logBuilder) notifyResult(n int) logBuilder {
	return b.addEvent(subject.Event{Kind: subject.ToolSettled, Call: newAddCall(n), Result: sum}).
		extendPrompt(subject.Message{Role: subject.Tool, Call: newAddCall(n), Result: sum})
}

func (b logBuilder) completeTool(n int) logBuilder {
	return b.startTool(n).finishTool(n).commit().notifyResult(n)
}

func (b logBuilder) failTool(n int, tag string) logBuilder {
	result := subject.Result{Tag: tag}
	return b.commit().add(eventlog.Record{Kind: eventlog.ToolErrorHooked, Call: newAddCall(n), Result: result}).
		extendPrompt(subject.Message{Role: subject.Tool, Call: newAddCall(n), Result: result})
}

func (b logBuilder) returnOutcome(o subject.Outcome) logBuilder {
	return b.add(eventlog.Record{Kind: eventlog.RunReturned, Outcome: o})
}

func (b logBuilder) endRun(o subject.Outcome) logBuilder {
	return b.commit().addEvent(subject.Event{Kind: subject.RunDone, Status: o.Status}).returnOutcome(o)
}

func (b logBuilder) endAsDone() logBuilder {
	return b.completeTurn("bye").endRun(subject.Outcome{Status: subject.Done, Output: "bye"})
}

func (b logBuilder) endAsFailed(reason string) logBuilder {
	return b.endRun(subject.Outcome{Status: subject.Failed, Reason: reason, Kept: b.prompt})
}

func (b logBuilder) endAsCancelled() logBuilder {
	return b.endRun(subject.Outcome{Status: subject.Cancelled, Kept: b.prompt})
}

func (b logBuilder) callCancel(won bool) logBuilder {
	return b.addKind(eventlog.CancelCalled).add(eventlog.Record{Kind: eventlog.CancelReturned, Won: won})
}

func (b logBuilder) build() eventlog.Log {
	return eventlog.Log{Runtime: subject.Runtime{Jitter: [2]float64{1, 1}}, VirtualTime: true, Input: "hi", Records: b.records}
}

var emptyLog = logBuilder{prompt: []subject.Message{
	{Role: subject.System, Content: "be brief"},
	{Role: subject.User, Content: "hi"},
}}

func TestValidate(t *testing.T) {
	const s = time.Second
	var (
		plain           = subject.Spec{}
		retries         = subject.Spec{Retry: subject.Retry{MaxAttempts: 2, Base: 4 * s, Cap: 4 * s, Factor: 2}}
		timed           = subject.Spec{Tools: []subject.ToolSpec{{Name: "add", Timeout: 10 * s}}}
		atMostOnce      = subject.Spec{Tools: []subject.ToolSpec{{Name: "add", AtMostOnce: true}}}
		oneCrashAllowed = subject.Spec{MaxCrashes: 1}

		started             = emptyLog.takeOver(plain)
		toolRequested       = started.completeTurn("one", 1)
		toolFinished        = toolRequested.startTool(1).advanceTime(s).finishTool(1)
		atTurnLimit         = emptyLog.takeOver(subject.Spec{MaxTurns: 1}).completeTurn("one", 1).completeTool(1)
		withDeadline        = emptyLog.takeOver(subject.Spec{Deadline: 5 * s}).startModel()
		retrying            = emptyLog.takeOver(retries).startModel().failModel()
		resumed             = emptyLog.takeOver(timed).completeTurn("one", 1).startTool(1).advanceTime(4 * s).crash().takeOver(timed).startTool(1)
		concurrent          = emptyLog.takeOver(subject.Spec{ToolConcurrency: 2}).completeTurn("one", 1, 2).startTool(2)
		crashedInAtMostOnce = emptyLog.takeOver(atMostOnce).completeTurn("one", 1).startTool(1).crash().takeOver(atMostOnce)
		crashedTwice        = emptyLog.takeOver(oneCrashAllowed).startModel().crash().takeOver(oneCrashAllowed).startModel().crash().takeOver(oneCrashAllowed)
		compactionDue       = emptyLog.takeOver(subject.Spec{AfterTurns: 2}).completeTurn("one", 1).completeTool(1).completeTurn("two", 2).completeTool(2)
		takenOver           = started.startModel().advanceTime(s).takeOver(plain).startModel().advanceTime(s)
		suspended           = started.startModel().addKind(eventlog.Suspended)
		outage              = emptyLog.callRun(eventlog.Record{HasStoreFaults: true}).startModel().finishModel(subject.Turn{Content: "bye"}).
					addKind(eventlog.CommitSent).addKind(eventlog.OutageStarted)
	)
	summarize := func(prompt []subject.Message) logBuilder {
		return compactionDue.add(eventlog.Record{Kind: eventlog.HandlerStarted, Handler: eventlog.SummaryHandler, EffectID: 50, Prompt: prompt})
	}
	interruptInvalidCall := func(spec subject.Spec) logBuilder {
		bad := subject.Call{Name: "add", Args: "{"}
		return emptyLog.takeOver(spec).startModel().finishModel(subject.Turn{Calls: []subject.Call{bad}}).commit().crash().takeOver(spec).
			add(eventlog.Record{Kind: eventlog.ToolErrorHooked, Call: bad, Result: subject.Result{Tag: "interrupted"}})
	}
	stream := started.startModel().add(eventlog.Record{Kind: eventlog.ChunkSent, EffectID: 100, Chunk: "a"})

	for name, test := range map[string]struct {
		builder logBuilder
		rule    string // the rule that the last record breaks, or "" if the log is valid
	}{
		"a complete run":                                   {toolRequested.completeTool(1).endAsDone(), ""},
		"a wrong output":                                   {started.completeTurn("bye").endRun(subject.Outcome{Status: subject.Done}), rules.AgentLoop},
		"a prompt without the tool result":                 {toolRequested.startTool(1).finishTool(1).commit().startModel(), rules.AgentPrompt},
		"a turn limit":                                     {atTurnLimit.endAsFailed("turn_limit"), ""},
		"a turn beyond MaxTurns":                           {atTurnLimit.startModel(), rules.AgentGuards},
		"a deadline":                                       {withDeadline.advanceTime(5 * s).endAsFailed("deadline"), ""},
		"a missed deadline":                                {withDeadline.advanceTime(6 * s).addKind(eventlog.CommitSent), rules.AgentDeadline},
		"a retry":                                          {retrying.advanceTime(4 * s).endAsDone(), ""},
		"an early retry":                                   {retrying.advanceTime(3 * s).startModel(), rules.AgentRetry},
		"a late retry":                                     {retrying.advanceTime(5 * s).startModel(), rules.AgentRetry},
		"the failure count is lost in a crash":             {retrying.advanceTime(s).crash().takeOver(retries).startModel().failModel().advanceTime(4 * s).startModel(), rules.AgentRetry},
		"an unknown tool":                                  {emptyLog.takeOver(subject.Spec{Tools: []subject.ToolSpec{}}).completeTurn("one", 1).failTool(1, "unknown_tool").endAsDone(), ""},
		"the timeout excludes downtime":                    {resumed.advanceTime(6*s).failTool(1, "timeout").endAsDone(), ""},
		"the timeout restarts after a crash":               {resumed.advanceTime(11 * s).finishTool(1), rules.AgentToolBudget},
		"results out of order":                             {concurrent.startTool(1).finishTool(2).commit().advanceTime(s).finishTool(1).commit().notifyResult(1).notifyResult(2).endAsDone(), ""},
		"events out of order":                              {concurrent.startTool(1).finishTool(2).commit().notifyResult(2), rules.AgentObservers},
		"calls run serially despite ToolConcurrency":       {concurrent.advanceTime(s).finishTool(2), rules.AgentFanOut},
		"calls exceed ToolConcurrency":                     {started.completeTurn("one", 1, 2).startTool(1).startTool(2), rules.AgentFanOut},
		"a summary":                                        {summarize(compactionDue.prompt), ""},
		"a partial summary":                                {summarize(toolRequested.prompt), rules.AgentCompaction},
		"a summary of no results":                          {summarize(slices.DeleteFunc(slices.Clone(compactionDue.prompt), func(m subject.Message) bool { return m.Role == subject.Tool })), rules.AgentCompaction},
		"no summary":                                       {compactionDue.startModel(), rules.AgentCompaction},
		"a chunk":                                          {stream.add(eventlog.Record{Kind: eventlog.ChunkReceived, Chunk: "a"}), ""},
		"a chunk that was never streamed":                  {stream.add(eventlog.Record{Kind: eventlog.ChunkReceived, Chunk: "b"}), rules.AgentObservers},
		"no RunDone":                                       {started.completeTurn("bye").returnOutcome(subject.Outcome{Status: subject.Done, Output: "bye"}), rules.AgentObservers},
		"a tool starts before its turn is committed":       {started.startModel().finishModel(subject.Turn{Calls: []subject.Call{newAddCall(1)}}).startTool(1), rules.ReplayCommitFirst},
		"a call with a possibly unsaved result runs again": {toolRequested.startTool(1).finishTool(1).commit().crash().takeOver(plain).completeTool(1).endAsDone(), ""},
		"a call with a saved result runs again":            {toolRequested.completeTool(1).crash().takeOver(plain).startTool(1), rules.ReplayResume},
		"the idempotency key changes on resume":            {toolRequested.startTool(1).crash().takeOver(plain).startToolWithKey(1, "new"), rules.ReplayResume},
		"an at-most-once call is interrupted":              {crashedInAtMostOnce.failTool(1, "interrupted").endAsDone(), ""},
		"an invalid at-most-once call is interrupted":      {interruptInvalidCall(atMostOnce), ""},
		"an invalid repeatable call is interrupted":        {interruptInvalidCall(plain), rules.ReplayAtMostOnce},
		"an at-most-once call runs twice":                  {crashedInAtMostOnce.startTool(1), rules.ReplayAtMostOnce},
		"a crash loop":                                     {crashedTwice.endAsFailed("crash_loop"), ""},
		"an endless crash loop":                            {crashedTwice.startModel(), rules.ReplayCrashLoop},
		"an ended run calls the model":                     {started.endAsDone().advanceTime(s).takeOver(plain).startModel(), rules.ReplayEnded},
		"an outage is reported as ErrBusy":                 {outage.add(eventlog.Record{Kind: eventlog.RunReturned, Err: eventlog.BusyError}).advanceTime(s).takeOver(plain).endAsDone(), ""},
		"an outage is reported as another error":           {outage.add(eventlog.Record{Kind: eventlog.RunReturned, Err: eventlog.OtherError}), rules.ReplayContention},
		"a fenced owner returns":                           {takenOver.add(eventlog.Record{Kind: eventlog.RunReturned, Instance: 1, Outcome: subject.Outcome{Status: subject.Fenced}}), ""},
		"a fenced owner starts a handler":                  {takenOver.add(eventlog.Record{Kind: eventlog.HandlerStarted, Instance: 1}), rules.ReplayOneOwner},
		"a takeover before the lease timeout":              {started.startModel().crash().callRun(eventlog.Record{}).startModel(), rules.ReplayOneOwner},
		"an abort":                                         {started.startModel().addKind(eventlog.Aborted).endAsCancelled(), ""},
		"an ignored abort":                                 {started.startModel().addKind(eventlog.Aborted).advanceTime(s).addKind(eventlog.CommitSent), rules.CancelAbort},
		"a handler starts in a run aborted beforehand":     {emptyLog.callRun(eventlog.Record{Aborted: true}).startModel(), rules.CancelBeforeStart},
		"a tool committed before the abort starts":         {toolRequested.addKind(eventlog.Aborted).startTool(1), ""},
		"a model call committed after the abort starts":    {toolRequested.startTool(1).finishTool(1).addKind(eventlog.Aborted).commit().startModel(), rules.CancelNoDispatch},
		"a late result":                                    {toolRequested.startTool(1).addKind(eventlog.Aborted).finishTool(1).commit().notifyResult(1), rules.CancelLateResults},
		"a remote cancel":                                  {started.startModel().callCancel(true).advanceTime(time.Minute).endAsCancelled(), ""},
		"a cancel request outlasts a heartbeat":            {started.startModel().callCancel(true).advanceTime(time.Hour).addKind(eventlog.CommitSent), rules.CancelRemote},
		"backoff after a conflict with a heartbeat":        {toolFinished.add(eventlog.Record{Kind: eventlog.CommitConflicted, SelfConflict: true}).commit().advanceTime(s).commit(), ""},
		"backoff after a conflict between results":         {concurrent.startTool(1).finishTool(1).finishTool(2).addKind(eventlog.CommitConflicted).commit().advanceTime(s).commit(), ""},
		"a delay after the retry was committed":            {toolFinished.addKind(eventlog.CommitConflicted).commit().advanceTime(s).addKind(eventlog.CommitSent), rules.AgentLoop},
		"the owner is blocked by a slow Cancel":            {toolFinished.addKind(eventlog.CancelCalled).advanceTime(s).commit(), ""},
		"Cancel wins after the run is done":                {started.endAsDone().callCancel(true), rules.CancelFinal},
		"a suspension":                                     {suspended.add(eventlog.Record{Kind: eventlog.HandlerFinished, EffectID: 100, ContextEnded: true}).add(eventlog.Record{Kind: eventlog.RunReturned, Err: eventlog.ContextError}).advanceTime(s).callRun(eventlog.Record{}).endAsDone(), ""},
		"a suspension cancels the run":                     {suspended.returnOutcome(subject.Outcome{Status: subject.Cancelled}), rules.CancelSuspend},
	} {
		t.Run(name, func(t *testing.T) {
			violation := model.Validate(test.builder.build())
			if test.rule == "" {
				assert.Nil(t, violation)
				return
			}
			require.NotNil(t, violation)
			assert.Equal(t, test.rule, violation.Rule, violation)
			assert.Equal(t, len(test.builder.records)-1, violation.RecordIndex, violation)
			assert.NotEmpty(t, violation.Got)
			assert.NotEmpty(t, violation.Want)
		})
	}
}

func BenchmarkValidate(b *testing.B) {
	builder := emptyLog.takeOver(subject.Spec{})
	for n := 1; n < 12; n += 2 {
		builder = builder.completeTurn(fmt.Sprint("turn ", n), n, n+1).completeTool(n).completeTool(n + 1)
	}
	log := builder.endAsDone().build()
	require.Nil(b, model.Validate(log))
	for b.Loop() {
		model.Validate(log)
	}
	b.ReportMetric(float64(len(log.Records)), "records")
}
