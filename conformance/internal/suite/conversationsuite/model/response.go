package model

import (
	"fmt"
	"strings"

	tc "github.com/agentconform/agentconform/conformance/internal/suite/conversationsuite/testcase"
)

// The model's responses and the store's are compared as text. A response that is about a run
// is followed by that run; see [WithRun].
const (
	OK                 = "ok"
	Skipped            = "skipped" // the actor lacks the lease or the read that the op needs
	NotFound           = "no such run"
	Purged             = "rejected, purged"
	KeyReused          = "rejected, key reused"
	QueueFull          = "rejected, queue full"
	ReplayUnsafe       = "rejected, replay unsafe"
	HistoryChanged     = "rejected, history changed"
	NotFirstInQueue    = "rejected, queued behind another run"
	Owned              = "rejected, owned"
	Ended              = "rejected, ended"
	Fenced             = "rejected, fenced"
	CancelPending      = "rejected, cancel requested"
	CancelNotRequested = "rejected, no cancel requested"
	Pinned             = "rejected, pinned"
	CancelWon          = "won"
	CancelLost         = "lost" // the run had already reached another terminal state
)

// String formats the fields of r that a store returns.
func (r Run) String() string {
	return r.Key + " " + r.State + tc.TextIf(r.Urgent, " urgent") + tc.TextIf(r.Crashed, " crashed") +
		tc.TextIf(r.Owner != "", " owner="+r.Owner) + tc.TextIf(r.Reason != "", fmt.Sprintf(" reason=%q", r.Reason)) +
		tc.TextIf(r.Answer != "", fmt.Sprintf(" answer=%q", r.Answer)) + tc.TextIf(r.Usage != 0, fmt.Sprintf(" usage=%d", r.Usage))
}

// WithRun appends to response the run that it is about.
func WithRun(response string, run *Run) string { return response + ": " + run.String() }

// FormatAdmitted returns the response to an AdmitMany that admitted runCount runs.
func FormatAdmitted(runCount int) string { return fmt.Sprintf("%d admitted", runCount) }

// FormatItem formats a history item, whose kind is "input", "answer" or "summary".
func FormatItem(kind, data string) string { return fmt.Sprintf("%s %q", kind, data) }

// FormatJournal formats a run's journal entries and its last snapshot.
func FormatJournal(entries []string, snapshot string) string {
	return fmt.Sprintf("entries %q, snapshot %q", entries, snapshot)
}

// FormatList formats a queue, a history or the result of a scan.
func FormatList(items []string) string { return "[" + strings.Join(items, ", ") + "]" }

// FormatEach returns format(item) for each of items.
func FormatEach[T any](items []T, format func(T) string) (texts []string) {
	for _, item := range items {
		texts = append(texts, format(item))
	}
	return texts
}
