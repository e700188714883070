package report_test

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentconform/agentconform/conformance/report"
)

func TestExplainReadsAsABugReport(t *testing.T) {
	check := report.Check{
		ID: "store/trim", Statement: "A trim removes its range.", Cause: "An exclusive bound.",
		Status: report.Fail,
		Failure: &report.Failure{
			Story: []string{"put 1", "trim 1..1", "read"}, Got: "[1]", Want: "[]",
			Log: "panic: boom\n\tmain.go:1\n", Racy: true, File: "out/trim.json", Reproduce: "agentconform replay out/trim.json",
		},
	}
	assert.Equal(t, `store/trim is broken: A trim removes its range.

  1. put 1
  2. trim 1..1
  3. read

  got:  [1]
  want: []

  usual cause: An exclusive bound.

  log: panic: boom
           main.go:1

  This depends on timing, so a replay tries it many times.

  saved in:  out/trim.json
  reproduce: agentconform replay out/trim.json`, check.Explain())
}

func TestCheckWithoutCasesGivesItsReason(t *testing.T) {
	check := report.Check{ID: "lock/reads", Status: report.Waived, Reason: "lockless"}
	assert.Equal(t, "lock/reads: waived: lockless", check.Explain())
	assert.Equal(t, []string{"waived", "lock/reads", "lockless"}, strings.Fields(check.Line()))
}

func TestVerdictLineNamesWaiversAndTotals(t *testing.T) {
	subject := report.Subject{Name: "kv", Verdict: report.Partial, Traits: []string{"no-trim"}, Seconds: 1.5, Checks: []report.Check{
		{ID: "store/model", Status: report.Pass, Cases: 2, Operations: 30},
		{ID: "store/context", Status: report.Pass, Cases: 1, Operations: 4, Points: 1},
		{ID: "store/trim", Status: report.Waived},
	}}
	assert.Equal(t, "kv: partial: cannot host the runtime; 2 rules passed (3 cases, 34 operations, 1 point, 1.5 s); "+
		"waived: store/trim; traits: no-trim", subject.Line())

	assert.Equal(t, "kv: inconclusive: no disk", report.Subject{Name: "kv", Verdict: report.NoVerdict, Error: "no disk"}.Line())
}

func TestSubjectsTextStaysText(t *testing.T) {
	const raw = "a\x1b[2J\r\x00\xff\u009b\u202e\nforged"
	assert.Equal(t, `a\x1b[2J\r\x00\xff\u009b\u202e\nforged`, report.Printable(raw))
	assert.Equal(t, `é "日本" \`, report.Printable(`é "日本" \`))

	failure := &report.Failure{Story: []string{raw}, Got: raw, Want: raw, Log: raw, File: raw, Reproduce: raw}
	failed, open := report.Check{Failure: failure}, report.Check{Reason: raw}
	for _, text := range []string{failed.Explain(), open.Explain(), open.Line(), report.Subject{Name: raw, Error: raw}.Line()} {
		assert.True(t, utf8.ValidString(text), "%q", text)
		assert.False(t, strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && !unicode.IsGraphic(r) }), "%q", text)
		assert.NotContains(t, text, "\nforged")
	}
}

func TestJSONRoundTrips(t *testing.T) {
	want := report.Report{Seed: 7, Profile: "quick", Subjects: []report.Subject{{
		Name: "kv", Verdict: report.Conforms, Checks: []report.Check{{ID: "store/model", Status: report.Pass}},
	}}}
	var text bytes.Buffer
	require.NoError(t, want.WriteJSON(&text))
	var got report.Report
	require.NoError(t, json.Unmarshal(text.Bytes(), &got))
	assert.Equal(t, want, got)
}
