package testruntime

import (
	"cmp"
	"slices"
	"time"

	"github.com/agentconform/agentconform/conformance/subject"
)

// timestamp is the time since the Unix epoch. Zero means never.
type timestamp = time.Duration

// state is the result of reducing a run's journal.
type state struct {
	Agent        subject.Spec
	Instructions []string // of each stage
	Input        string

	Stage        int
	TurnCount    int    `json:"Settled"` // over all stages
	Turns        []turn `json:",omitempty"`
	Phase        phase
	CompactCount int        `json:"Folding"` // how many turns the pending summary replaces
	Model        retryState // the retries of the next turn

	Began, Progress, Last timestamp // the times of the first entry, the latest progress and the latest entry
	Crashes               int       // since the last progress

	Status         subject.Status
	Reason, Output string
}

// phase is what a run is waiting for.
type phase string

const (
	phaseModel   phase = "asking"
	phaseBackoff phase = "backing off"
	phaseSummary phase = "summarising"
	phaseTools   phase = "calling"
)

// retryState counts the failed attempts of a handler, and holds when the next is due.
type retryState struct {
	Failures int
	Due      timestamp
}

// turn is a model turn with the state of its tool calls, or a summary.
type turn struct {
	subject.Turn
	Summary       bool
	CallStates    []callState `json:"Slots,omitempty"`   // one for each call
	NotifiedCount int         `json:"Announced"`         // calls whose events have been emitted
	ArrivalOrder  []int       `json:"Arrived,omitempty"` // kept only by an injected bug
}

// callState is the progress of one tool call.
type callState struct {
	retryState
	Tool    *subject.ToolSpec // as declared at launch; nil until then
	Running bool
	Expires timestamp
	Result  *subject.Result
}

// clone copies the parts of s that a transition modifies in place.
func (s state) clone() state {
	s.Turns = slices.Clone(s.Turns)
	if len(s.Turns) > 0 {
		s.getLastTurn().CallStates = slices.Clone(s.getLastTurn().CallStates)
	}
	return s
}

// open returns the newest turn.
func (s *state) getLastTurn() *turn { return &s.Turns[len(s.Turns)-1] }

// renderPrompt returns the model's prompt for the current stage.
func (s *state) renderPrompt(history []subject.Message, bugs bugSet) []subject.Message {
	return slices.Concat(newMessages(subject.System, s.Instructions[s.Stage]), history, newMessages(subject.User, s.Input), renderTurns(s.Turns, bugs))
}

// newMessages returns one message, or none if content is empty.
func newMessages(role subject.Role, content string) []subject.Message {
	if content == "" {
		return nil
	}
	return []subject.Message{{Role: role, Content: content}}
}

// renderTurns converts turns to messages. A call without a result is rendered as
// interrupted.
func renderTurns(turns []turn, bugs bugSet) (messages []subject.Message) {
	for _, t := range turns {
		if t.Summary {
			messages = append(messages, newMessages(subject.User, t.Content)...)
			continue
		}
		messages = append(messages, subject.Message{Role: subject.Assistant, Turn: t.Turn})
		for i := range t.CallStates {
			if len(t.ArrivalOrder) == len(t.CallStates) {
				i = t.ArrivalOrder[i]
			}
			call := t.Calls[i]
			if bugs.has(ResultsFoundByID) {
				i = slices.IndexFunc(t.Calls, func(c subject.Call) bool { return c.ID == call.ID })
			}
			result := subject.Result{Tag: "interrupted"}
			if stored := t.CallStates[i].Result; stored != nil {
				result = *stored
			} else if bugs.has(IncompleteCallOmitted) {
				continue
			}
			messages = append(messages, subject.Message{Role: subject.Tool, Call: call, Result: result})
		}
	}
	return messages
}

// getDeadline returns when the run fails for lack of progress, or 0.
func (s *state) getDeadline(bugs bugSet) timestamp {
	if s.Agent.Deadline == 0 || bugs.has(DeadlineExcludesTools) && s.Phase == phaseTools {
		return 0
	}
	return s.Progress + s.Agent.Deadline
}

// getNextTimer returns the earliest deadline, retry or tool timeout, or 0 if there is none.
func (s *state) getNextTimer(bugs bugSet) timestamp {
	times := []timestamp{s.getDeadline(bugs), s.Model.Due}
	if s.Phase == phaseTools {
		for _, c := range s.getLastTurn().CallStates {
			if c.Result == nil {
				times = append(times, c.Due, c.Expires)
			}
		}
	}
	slices.Sort(times)
	return cmp.Or(times...) // the first that is not 0
}
