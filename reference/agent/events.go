package agent

import (
	"context"

	"github.com/agentconform/agentconform/reference/machine"
	"github.com/agentconform/agentconform/reference/store"
)

// EventKind identifies what an [Event] reports.
type EventKind string

// The kinds of event.
const (
	TurnSettled EventKind = "turn_settled" // the model returned a turn
	ToolSettled EventKind = "tool_settled" // a tool call succeeded; emitted in call order
	RunDone     EventKind = "run_done"     // the run reached any terminal state
)

// Event reports a transition that this process has committed.
type Event struct {
	Kind              EventKind
	Conversation, Key string

	Turn    Turn    // set for TurnSettled
	Call    Call    // set for ToolSettled
	Outcome Outcome // set for ToolSettled
	Result  *Result // set for RunDone
}

// observeStep notifies the listeners of a committed step. Events are derived by comparing
// the states before and after it, so the reducer does not have to emit them.
func (r *runner) observeStep(ctx context.Context, step Step) {
	if r.options.OnStep != nil {
		r.runCallback("OnStep", func() { r.options.OnStep(step) })
	}
	run := getSession(ctx).run
	if step.After.Turns > step.Before.Turns {
		r.emitEvent(run, Event{Kind: TurnSettled, Turn: step.Message.Turn.clone()})
	}
	if step.Before.OpenTurn != nil {
		r.reportToolOutcomes(run, step.Before, step.After)
	}
}

// reportToolOutcomes notifies the listeners of the tool calls that one step completed. A
// failure is reported immediately, and a success once all earlier calls have completed.
func (r *runner) reportToolOutcomes(run store.Run, before, after State) {
	calls := after.Calls
	if after.OpenTurn == nil { // the step closed the turn, which moved its outcomes to Exchanges
		for _, outcome := range after.Exchanges.last().Outcomes {
			calls = append(calls, CallState{Outcome: &outcome})
		}
	}
	reported, reportable := countCompletedPrefix(before.Calls), countCompletedPrefix(calls)
	for i, call := range before.OpenTurn.Calls {
		switch outcome := calls[i].Outcome; {
		case outcome == nil:
		case outcome.Failed() && before.Calls[i].Outcome == nil && r.agent.config.OnToolError != nil:
			r.runCallback("OnToolError", func() { r.agent.config.OnToolError(call, *outcome) })
		case !outcome.Failed() && reported <= i && i < reportable:
			r.emitEvent(run, Event{Kind: ToolSettled, Call: call, Outcome: *outcome})
		}
	}
}

func (r *runner) emitRunDone(result machine.Result[State]) {
	r.emitEvent(result.Run, Event{Kind: RunDone, Result: new(newResult(result))})
}

// emitEvent labels event with run's conversation and key, and passes it to OnEvent.
func (r *runner) emitEvent(run store.Run, event Event) {
	if r.options.OnEvent != nil {
		event.Conversation, event.Key = run.Conversation, run.Key
		r.runCallback("OnEvent", func() { r.options.OnEvent(event) })
	}
}
