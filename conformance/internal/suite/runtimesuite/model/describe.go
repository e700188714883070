package model

import (
	"fmt"
	"strconv"

	"github.com/agentconform/agentconform/conformance/internal/suite/runtimesuite/eventlog"
	"github.com/agentconform/agentconform/conformance/subject"
)

// quote quotes text for a message, truncating it if it is long.
func quote(text string) string {
	const limit = 60
	if len(text) > limit {
		return strconv.Quote(text[:limit]) + "…"
	}
	return strconv.Quote(text)
}

// describeExpected says what a correct runtime in state s does next.
func (s *state) describeExpected() string {
	switch {
	case s.reason != "":
		return "the run has failed with the reason " + s.reason
	case s.status.Ended():
		return "the run has ended as " + string(s.status)
	case s.cancelStored:
		return "the run ends as cancelled"
	case s.phase == phaseTools:
		return "the run waits for its incomplete calls, and runs each once, in order, within ToolConcurrency"
	case s.phase == phaseSummary:
		return "the run continues with a summary"
	}
	return "the run continues with turn " + strconv.Itoa(s.turnCount+1)
}

func (pending notification) describe() string {
	switch pending.kind {
	case subject.TurnSettled:
		return "TurnSettled for " + describeTurn(*pending.turn)
	case subject.ToolSettled:
		return "ToolSettled for " + describeResult(*pending.call, pending.result)
	case subject.RunDone:
		return "RunDone as " + string(pending.status)
	case "":
		return "OnToolError for " + describeResult(*pending.call, pending.result)
	}
	return "an event of kind " + quote(string(pending.kind))
}

// describeRecord says what record observed, for the Got of a violation.
func describeRecord(record *eventlog.Record) string {
	switch record.Kind {
	case eventlog.HandlerStarted:
		switch record.Handler {
		case eventlog.ModelHandler:
			return fmt.Sprintf("the model is called for turn %d at %v", record.Turn, record.At)
		case eventlog.ToolHandler:
			return fmt.Sprintf("%s starts at %v", describeCall(record.Call), record.At)
		}
		return "a summary is requested"
	case eventlog.EventReceived:
		e := &record.Event
		return notification{kind: e.Kind, turn: &e.Turn, call: &e.Call, result: e.Result, status: e.Status}.describe()
	case eventlog.ToolErrorHooked:
		return notification{call: &record.Call, result: record.Result}.describe()
	case eventlog.ChunkReceived:
		return "the chunk " + quote(record.Chunk)
	case eventlog.CancelReturned:
		return fmt.Sprintf("Cancel returns won=%t%s", record.Won, describeError(record))
	case eventlog.RunReturned:
		return "Run returns " + describeOutcome(&record.Outcome) + describeError(record)
	}
	return "Run never returns"
}

func describeError(record *eventlog.Record) string {
	if record.Err == "" {
		return ""
	}
	return fmt.Sprintf(" and %s, %s", record.Err, quote(record.ErrText))
}

func describeOutcome(outcome *subject.Outcome) string {
	switch outcome.Status {
	case "":
		return "no status"
	case subject.Done:
		return "done with " + quote(outcome.Output)
	case subject.Failed:
		return "failed with " + quote(outcome.Reason)
	}
	return string(outcome.Status)
}

func describeMessageAt(label string, messages []subject.Message, i int) string {
	return fmt.Sprintf("message %d of %s is %s", i+1, label, describeMessage(messages[i]))
}

func describeMessage(m subject.Message) string {
	switch m.Role {
	case "":
		return "the summary " + quote(m.Content)
	case subject.Assistant:
		return "the turn " + describeTurn(m.Turn)
	case subject.Tool:
		return describeResult(m.Call, m.Result)
	}
	return fmt.Sprintf("the %s message %s", m.Role, quote(m.Content))
}

func describeTurn(t subject.Turn) string {
	text := quote(t.Content)
	for _, c := range t.Calls {
		text += ", " + describeCall(c)
	}
	if len(t.Provider) > 0 {
		text += ", provider " + quote(string(t.Provider))
	}
	return text
}

func describeCall(c subject.Call) string {
	return fmt.Sprintf("call %s of %s with %s", quote(c.ID), quote(c.Name), quote(c.Args))
}

func describeResult(c subject.Call, r subject.Result) string {
	if r.Tag != "" {
		return describeCall(c) + " with the error tag " + quote(r.Tag)
	}
	return describeCall(c) + " with the result " + quote(r.Value)
}
