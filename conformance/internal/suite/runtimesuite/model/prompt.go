package model

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/agentconform/agentconform/conformance/internal/rules"
	"github.com/agentconform/agentconform/conformance/subject"
)

func equalTurns(a, b *subject.Turn) bool {
	return a.Content == b.Content && slices.Equal(a.Calls, b.Calls) && bytes.Equal(a.Provider, b.Provider)
}

// equalResults compares two tool results. Failures are compared by tag only.
func equalResults(a, b subject.Result) bool {
	return a.Tag == b.Tag && (a.Tag != "" || a.Value == b.Value)
}

// equalMessages compares the fields that the messages' role uses.
func equalMessages(a, b subject.Message) bool {
	switch {
	case a.Role != b.Role:
		return false
	case a.Role == subject.Assistant:
		return equalTurns(&a.Turn, &b.Turn)
	case a.Role == subject.Tool:
		return a.Call == b.Call && equalResults(a.Result, b.Result)
	}
	return a.Content == b.Content
}

// renderPrompt returns the messages that a correct runtime in state s sends to the model,
// without the empty ones. A summary has no role, since a runtime may choose any.
func (v *validator) renderPrompt(s *state, history []subject.Message) []subject.Message {
	entries := s.buildConversation()
	messages := make([]subject.Message, 0, 2+len(history)+len(entries))
	messages = append(messages, subject.Message{Role: subject.System, Content: s.instructions})
	messages = append(messages, history...)
	messages = append(messages, subject.Message{Role: subject.User, Content: v.log.Input})
	for _, e := range entries {
		switch {
		case e.turn != nil:
			messages = append(messages, subject.Message{Role: subject.Assistant, Turn: *e.turn})
		case e.call != nil:
			messages = append(messages, subject.Message{Role: subject.Tool, Call: *e.call, Result: e.result})
		default:
			messages = append(messages, subject.Message{Content: e.summary})
		}
	}
	return slices.DeleteFunc(messages, func(m subject.Message) bool { return m.Role != subject.Tool && m.Content == "" && len(m.Calls) == 0 })
}

// compareMessages returns a violation for the first difference between got and expected,
// and calls got by label. A summary matches any message that contains its text.
func (v *validator) compareMessages(label string, got, expected []subject.Message) Violation {
	for i, m := range expected {
		if i == len(got) {
			return Violation{Rule: rules.AgentPrompt, Got: fmt.Sprintf("%s ends after %d messages", label, i), Want: describeMessage(m)}
		}
		containsSummary := m.Role == "" && strings.Contains(got[i].Content, m.Content)
		if !containsSummary && !equalMessages(got[i], m) {
			return Violation{Rule: v.getMessageRule(got[i], m), Got: describeMessageAt(label, got, i), Want: describeMessage(m)}
		}
	}
	if len(got) > len(expected) {
		return Violation{Rule: rules.AgentPrompt, Got: describeMessageAt(label, got, len(expected)), Want: "no more messages"}
	}
	return Violation{}
}

// getMessageRule returns the rule that is most likely broken when a prompt has got instead
// of expected.
func (v *validator) getMessageRule(got, expected subject.Message) string {
	eitherHasTag := func(tag string) bool { return got.Result.Tag == tag || expected.Result.Tag == tag }
	switch {
	case expected.Role == "":
		return rules.AgentCompaction
	case expected.Role == subject.System && v.current.config.Instance > 1 && got.Role == subject.System:
		return rules.ReplayConfig
	case expected.Role != subject.Tool || got.Call != expected.Call || got.Result.Tag == expected.Result.Tag:
		return rules.AgentPrompt
	case eitherHasTag(tagTimeout):
		return rules.AgentToolBudget
	case eitherHasTag(tagInterrupted) && (v.current.aborted || v.cancellation.requested):
		return rules.CancelLateResults
	case eitherHasTag(tagInterrupted):
		return rules.ReplayAtMostOnce
	}
	return rules.AgentToolErrors
}

// checkPrompt checks a model prompt against the history and the conversation of s.
func (v *validator) checkPrompt(s *state, prompt []subject.Message) Violation {
	return v.compareMessages("the prompt", prompt, v.renderPrompt(s, renderHistory(v.log.History, prompt)))
}

// checkKept checks Outcome.Kept: a run that is done keeps no turn, and any other keeps its
// conversation.
func (v *validator) checkKept(s *state, outcome *subject.Outcome) Violation {
	switch {
	case !v.log.Runtime.Has(subject.Rendering), len(outcome.Kept) == 0 && !v.anyHandlerStarted:
	case outcome.Status == subject.Done:
		isTurn := func(m subject.Message) bool { return m.Role == subject.Assistant || m.Role == subject.Tool }
		if i := slices.IndexFunc(outcome.Kept, isTurn); i >= 0 {
			return Violation{Rule: rules.AgentLoop, Got: describeMessageAt("Outcome.Kept", outcome.Kept, i), Want: "a run that is done keeps no turn"}
		}
	case s.hasFinalTurn(): // the journal may already have dropped the conversation when the run was cancelled
	default:
		return v.compareMessages("Outcome.Kept", outcome.Kept, v.renderPrompt(s, nil))
	}
	return Violation{}
}

// checkSummaryPrompt checks that prompt contains every turn to compact, with its results,
// and no turn that is kept.
func (v *validator) checkSummaryPrompt(s *state, prompt []subject.Message) Violation {
	promptContains := func(text string) bool {
		return slices.ContainsFunc(prompt, func(m subject.Message) bool {
			return strings.Contains(m.Content, text) || strings.Contains(m.Result.Value, text)
		})
	}
	compacted, kept, _ := splitTurns(s.entries, s.compactCount)
	for _, e := range compacted {
		if text := cmp.Or(e.getText(), e.result.Value); text != "" && !promptContains(text) {
			return Violation{Rule: rules.AgentCompaction, Got: "a summary is requested without " + quote(text), Want: "every compacted turn, with its results"}
		}
	}
	for _, e := range kept {
		text := e.getText()
		alsoCompacted := func(o entry) bool { return strings.Contains(o.getText(), text) }
		if text != "" && promptContains(text) && !slices.ContainsFunc(compacted, alsoCompacted) {
			return Violation{Rule: rules.AgentCompaction, Got: "a summary is requested with " + quote(text), Want: "no turn that is kept"}
		}
	}
	return Violation{}
}

// getText returns the content of a turn or a summary.
func (e entry) getText() string {
	if e.turn != nil {
		return e.turn.Content
	}
	return e.summary
}
