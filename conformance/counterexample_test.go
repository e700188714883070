package conformance_test

import (
	"bytes"
	"context"
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentconform/agentconform/conformance"
	"github.com/agentconform/agentconform/conformance/report"
	"github.com/agentconform/agentconform/driver"
)

// FuzzCounterexample replays with an ended context, so that a case is decoded and
// validated but not run: a valid one may take minutes.
func FuzzCounterexample(f *testing.F) {
	rejecting := newSubjectWithCommit(func(context.Context, driver.Driver, driver.Change) error { return driver.ErrInvalid })
	result, err := conformance.Check(f.Context(), selectRules("^store/(trim|atomic|linearizable|open|scale)$", 1), rejecting)
	require.NoError(f, err)
	require.Equal(f, report.Broken, result.Verdict())
	for _, check := range result.Subjects[0].Checks {
		if check.Failure != nil {
			saved := check.Failure.Counterexample
			saved.Story = nil
			file, err := json.Marshal(saved)
			require.NoError(f, err)
			f.Add(file)
			f.Add(file[:len(file)/2])
		}
	}
	ended, cancel := context.WithCancel(f.Context())
	cancel()

	f.Fuzz(func(t *testing.T, file []byte) {
		saved, err := report.ReadCounterexample(bytes.NewReader(file))
		if err == nil {
			var result *report.Report
			if result, err = conformance.Replay(ended, conformance.Options{}, rejecting, saved); err == nil {
				assert.Equal(t, report.NoVerdict, result.Verdict())
				return
			}
		}
		assert.Regexp(t, "counterexample|rule", err.Error())
	})
}

func TestDamagedCounterexample(t *testing.T) {
	const head = `{"format":1,"rule":"store/trim","kind":"KIND","case":`
	kind := runChecks(t, selectRules("^store/trim$", 1), newSubjectWithCommit(func(context.Context, driver.Driver, driver.Change) error {
		return driver.ErrInvalid
	}))[0].Failure.Counterexample.Kind
	for file, cause := range map[string]string{
		head:                                 "not a counterexample: unexpected end",
		`{}`:                                 `it has no "format"`,
		head + `null}`:                       "damaged: the program has no operations",
		head + `[]}`:                         "damaged",
		head + `{"opz":[]}}`:                 `unknown field "opz"`,
		strings.Repeat(" ", 16<<20+1):        "larger than 16 MiB",
		`{"format":2` + head[11:] + `{}}`:    "has format 2",
		head + `{},"rule":"store/nothing"}`:  "unknown rule",
		head + `{},"kind":"something else"}`: "no case of kind",
	} {
		saved, err := report.ReadCounterexample(strings.NewReader(strings.Replace(file, "KIND", kind, 1)))
		if err == nil {
			_, err = conformance.Replay(t.Context(), conformance.Options{}, newSubjectWithCommit(commitUnchanged), saved)
		}
		assert.ErrorContains(t, err, cause)
	}
}
