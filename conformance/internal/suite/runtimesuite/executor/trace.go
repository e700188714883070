package executor

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/agentconform/agentconform/conformance/internal/suite/runtimesuite/eventlog"
	"github.com/agentconform/agentconform/conformance/subject"
)

const maxTraceLines = 60

// formatTrace describes the execution up to its failure, one line for each step. The caller holds e.mu.
func (e *execution) formatTrace() (lines []string) {
	var prefix, lastConfig string
	appendNotes := func(recordIndex int) {
		for _, note := range e.notes[recordIndex] {
			if strings.HasSuffix(note, ":") {
				prefix = note + " "
			} else {
				lines = append(lines, prefix+note)
				prefix = ""
			}
		}
	}
	recordCount := cmp.Or(e.recordsAtFailure, len(e.records))
	for index, record := range e.records[:recordCount] {
		appendNotes(index)
		text := describeRecord(record, index == recordCount-1)
		if config := describeConfig(record); record.Kind == eventlog.RunCalled && config != lastConfig {
			text += config
			lastConfig = config
		}
		if text != "" {
			lines = append(lines, fmt.Sprintf("at %v, instance %d: %s%s", record.At.Round(time.Microsecond), record.Instance, prefix, text))
			prefix = ""
		}
	}
	if recordCount == len(e.records) {
		appendNotes(recordCount)
	}
	if excess := len(lines) - maxTraceLines; excess > 0 {
		lines = slices.Replace(lines, 1, 1+excess, fmt.Sprintf("(%d more lines)", excess))
	}
	return lines
}

// fixedDescriptions has the text for each kind of record whose fields are not shown.
var fixedDescriptions = map[eventlog.Kind]string{
	eventlog.Crashed: "the process is killed", eventlog.RunHung: "Run has still not returned",
	eventlog.Aborted: "the abort signal fires", eventlog.Suspended: "Run's context ends",
	eventlog.CommitRejected: "the commit fails with ErrBusy", eventlog.CommitInDoubt: "the commit's outcome is unknown",
	eventlog.OutageStarted: "every later commit will fail with ErrBusy", eventlog.CommitConflicted: "the commit fails with ErrConflict",
}

// describeRecord returns the trace text of r. For a routine record, such as a successful commit,
// that is "" unless isLast is set.
func describeRecord(r eventlog.Record, isLast bool) string {
	switch r.Kind {
	case eventlog.RunCalled:
		return "Run is called" + textIf(r.TakeOver, " with TakeOver") + textIf(r.Aborted, " after its abort signal has fired")
	case eventlog.RunReturned:
		return "Run returns " + describeOutcome(r.Outcome, nil) + textIf(r.Err != "", ": "+r.ErrText)
	case eventlog.HandlerStarted:
		return describeHandler(r) + " starts" + textIf(r.IgnoresContext, ", and will ignore its context")
	case eventlog.HandlerFinished:
		return describeHandler(r) + " " + describeHandlerResult(r)
	case eventlog.CancelReturned:
		return fmt.Sprintf("another instance cancels the run (won: %t)%s", r.Won, textIf(r.Err != "", ": "+r.ErrText))
	case eventlog.EventReceived:
		return textIf(isLast, fmt.Sprintf("event %s %s", r.Event.Kind, quotePrefix(r.Event.Turn.Content+r.Event.Result.Value+string(r.Event.Status))))
	case eventlog.ToolErrorHooked:
		return textIf(isLast, "OnToolError receives "+r.Result.Tag)
	case eventlog.ChunkReceived:
		return textIf(isLast, "OnChunk receives "+quotePrefix(r.Chunk))
	case eventlog.CommitSent, eventlog.CommitApplied:
		return textIf(isLast, "it commits")
	}
	return fixedDescriptions[r.Kind]
}

func describeHandler(r eventlog.Record) string {
	switch r.Handler {
	case eventlog.ModelHandler:
		return fmt.Sprintf("the model call for turn %d", r.Turn)
	case eventlog.ToolHandler:
		return "tool " + describeCall(r.Call)
	}
	return "the summary"
}

func describeCall(c subject.Call) string {
	return fmt.Sprintf("%s(%s)%s", c.Name, c.Args, textIf(c.ID != "", " #"+c.ID))
}

func describeHandlerResult(r eventlog.Record) string {
	switch {
	case r.ContextEnded:
		return "stops, as its context has ended"
	case r.Failed:
		return "fails" + textIf(r.Handler == eventlog.ToolHandler, " ("+r.Result.Tag+")")
	}
	var calls []string
	for _, call := range r.Reply.Calls {
		calls = append(calls, describeCall(call))
	}
	return "returns " + quotePrefix(r.Reply.Content+r.Result.Value+r.Summary) +
		textIf(len(calls) > 0, ", requesting "+strings.Join(calls, ", ")) + textIf(r.TooLarge, ", too large to store")
}

func describeOutcome(o subject.Outcome, err error) string {
	return cmp.Or(string(o.Status), "no status") + textIf(o.Reason != "", " ("+o.Reason+")") + textIf(o.Output != "", " with "+quotePrefix(o.Output)) +
		textIf(o.Behind != "", " behind "+quotePrefix(o.Behind)) + textIf(err != nil, fmt.Sprint(": ", err))
}

// describeConfig lists the settings of a RunCalled record that are not zero, in parentheses.
func describeConfig(r eventlog.Record) string {
	agent := r.Agent
	settings := map[string]any{
		"maxTurns": agent.MaxTurns, "maxElapsed": agent.MaxElapsed, "deadline": agent.Deadline, "maxCrashes": agent.MaxCrashes,
		"toolConcurrency": agent.ToolConcurrency, "afterTurns": agent.AfterTurns, "keepTurns": agent.KeepTurns,
		"snapshotEvery": agent.SnapshotEvery, "StopWhen from turn": r.StopAfterTurns, "model:": describeRetry(agent.Retry),
	}
	if agent.Beat < time.Minute { // a longer interval is the default from buildSpec
		settings["heartbeat"] = agent.Beat
	}
	for _, tool := range agent.Tools {
		settings[tool.Name+":"] = describeRetry(tool.Retry)
		settings[tool.Name+": timeout"] = tool.Timeout
		settings[tool.Name+": atMostOnce"] = tool.AtMostOnce
	}
	var parts []string
	for name, value := range settings {
		if !reflect.ValueOf(value).IsZero() {
			parts = append(parts, fmt.Sprintf("%s %v", name, value))
		}
	}
	slices.Sort(parts)
	return textIf(len(parts) > 0, " ("+strings.Join(parts, "; ")+")")
}

func describeRetry(r subject.Retry) string {
	return textIf(r.MaxAttempts > 0, fmt.Sprintf("%d attempts, backoff from %v by a factor of %g up to %v", r.MaxAttempts, r.Base, r.Factor, r.Cap))
}

// quotePrefix quotes the first 32 characters of text.
func quotePrefix(text string) string {
	return fmt.Sprintf("%.32q", text) + textIf(len(text) > 32, "…")
}

// textIf returns text if condition is true, and otherwise "".
func textIf(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}
