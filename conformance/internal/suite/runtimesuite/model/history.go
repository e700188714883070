package model

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agentconform/agentconform/conformance/internal/rules"
	"github.com/agentconform/agentconform/conformance/internal/suite/runtimesuite/eventlog"
	"github.com/agentconform/agentconform/conformance/subject"
)

// renderHistory returns the valid history of runs that is closest to the one in prompt, which
// starts with a system message.
func renderHistory(runs []eventlog.PriorRun, prompt []subject.Message) (history []subject.Message) {
	peekMessage := func() subject.Message {
		if index := 1 + len(history); index < len(prompt) {
			return prompt[index]
		}
		return subject.Message{}
	}
	for _, run := range runs {
		if !run.InputIsOptional || peekMessage().Content == run.Input {
			history = append(history, subject.Message{Role: subject.User, Content: run.Input})
		}
		if got := peekMessage(); isHistoryOfTurn(got, run.Turn) {
			history = append(history, got)
			for i, call := range got.Calls {
				index := slices.IndexFunc(run.Results[i], func(r subject.Result) bool { return equalResults(r, peekMessage().Result) })
				history = append(history, subject.Message{Role: subject.Tool, Call: call, Result: run.Results[i][max(index, 0)]})
			}
		}
		if run.Output != "" {
			history = append(history, subject.Message{Role: subject.Assistant, Content: run.Output})
		}
	}
	return history
}

// isHistoryOfTurn reports whether m is turn as a history may keep it: with its text, with all its
// calls, or with both. Provider data is omitted or unchanged.
func isHistoryOfTurn(m subject.Message, turn subject.Turn) bool {
	return m.Role == subject.Assistant && (m.Content != "" || len(m.Calls) > 0) &&
		(m.Content == "" || m.Content == turn.Content) &&
		(len(m.Calls) == 0 || slices.Equal(m.Calls, turn.Calls)) &&
		(len(m.Provider) == 0 || slices.Equal(m.Provider, turn.Provider))
}

// ValidateNextPrompt checks a prompt of the run with nextInput, which follows the run of log in its
// conversation. That run has ended with outcome. RecordIndex is not set in the result.
func ValidateNextPrompt(log eventlog.Log, outcome subject.Outcome, nextInput string, prompt []subject.Message) *Violation {
	reject := func(index int, expected string) *Violation {
		const label = "the next run's prompt"
		if index >= len(prompt) {
			return &Violation{Rule: rules.AgentPrompt, Got: fmt.Sprintf("%s ends after %d messages", label, len(prompt)), Want: expected}
		}
		return &Violation{Rule: rules.AgentPrompt, Got: describeMessageAt(label, prompt, index), Want: expected}
	}
	index := 1 // after the system message
	// consume advances index if the message there is expected.
	consume := func(expected subject.Message) bool {
		isEqual := index < len(prompt) && equalMessages(prompt[index], expected)
		if isEqual {
			index++
		}
		return isEqual
	}
	for _, expected := range renderHistory(log.History, prompt) {
		if !consume(expected) {
			return reject(index, describeMessage(expected))
		}
	}
	input := subject.Message{Role: subject.User, Content: log.Input}
	hasInput := consume(input)
	if !hasInput && isInputRequired(log, outcome) {
		return reject(index, describeMessage(input))
	}
	for lastTurn := 0; hasInput && index < len(prompt); {
		message := prompt[index]
		if isSummary(log, message) {
			index++
			continue
		}
		source := slices.IndexFunc(log.Records, func(r eventlog.Record) bool {
			return r.Kind == eventlog.HandlerFinished && r.Handler == eventlog.ModelHandler && r.Turn > lastTurn && isHistoryOfTurn(message, r.Reply)
		})
		if source < 0 || message.Content != "" && message.Content == outcome.Output {
			break
		}
		lastTurn = log.Records[source].Turn
		index++
		for _, call := range message.Calls {
			if index == len(prompt) || prompt[index].Call != call || !isResultOfCall(log, outcome, prompt[index]) {
				return reject(index, fmt.Sprintf("the result of %s(%s) #%s, or interrupted if it has none", call.Name, call.Args, call.ID))
			}
			index++
		}
	}
	if outcome.Output != "" {
		if index >= len(prompt) || prompt[index].Role != subject.Assistant || prompt[index].Content != outcome.Output || len(prompt[index].Calls) > 0 {
			return reject(index, describeMessage(subject.Message{Role: subject.Assistant, Content: outcome.Output}))
		}
		index++
	}
	if next := (subject.Message{Role: subject.User, Content: nextInput}); !consume(next) {
		return reject(index, describeMessage(next))
	}
	return nil
}

// isInputRequired reports whether the history must have the input of the run of log: that run has
// started a handler, and has not failed before its first turn.
func isInputRequired(log eventlog.Log, outcome subject.Outcome) bool {
	return slices.ContainsFunc(log.Records, func(r eventlog.Record) bool {
		return r.Kind == eventlog.HandlerStarted && (outcome.Status != subject.Failed || r.Handler != eventlog.ModelHandler || r.Turn > 1)
	})
}

// isSummary reports whether m is a summary that the run of log has received.
func isSummary(log eventlog.Log, m subject.Message) bool {
	return len(m.Calls) == 0 && slices.ContainsFunc(log.Records, func(r eventlog.Record) bool {
		return r.Summary != "" && strings.Contains(m.Content, r.Summary)
	})
}

// isResultOfCall reports whether m is a tool message whose result the run of log can have stored.
// A call can be open only if the run is not done, or if an instance stopped before its end.
func isResultOfCall(log eventlog.Log, outcome subject.Outcome, m subject.Message) bool {
	return m.Role == subject.Tool && slices.ContainsFunc(log.Records, func(r eventlog.Record) bool {
		switch m.Result.Tag {
		case "":
			return r.Kind == eventlog.HandlerFinished && r.Call == m.Call && !r.Failed && r.Result.Value == m.Result.Value
		case tagInterrupted:
			return outcome.Status != subject.Done || r.Kind == eventlog.Crashed || r.Kind == eventlog.Suspended
		}
		return true
	})
}
