package fuzz_test

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/agentconform/agentconform/adapters/memory"
	"github.com/agentconform/agentconform/fuzz"
	"github.com/agentconform/agentconform/reference/machine"
	"github.com/agentconform/agentconform/reference/store"
)

type count struct{ N, Sum int }

type add struct {
	By   int
	Note string
}

type counter = machine.Machine[count, add, int]

// newCounter returns a machine that sums its messages, is done after 5 steps, and stores a
// snapshot at step 3.
func newCounter() counter {
	return counter{
		Name: "counter", Cadence: machine.Cadence{SnapshotEvery: 3},
		Reduce:  func(s count, m add, _ time.Time) (count, []int) { return count{s.N + 1, s.Sum + m.By}, []int{s.N} },
		Start:   func([]byte) add { return add{Note: "start"} },
		Perform: func(context.Context, count, int) add { return add{By: 2} },
		Ending: func(s count) (ending store.Ending) {
			if s.N == 5 {
				ending.State = store.Done
			}
			return ending
		},
	}
}

// writeRecording runs the counter, applies edit to the JSON of its recording, and writes it to a file.
func writeRecording(t *testing.T, edit func(string) string) (path string) {
	st := store.New(memory.Open())
	_, err := newCounter().Run(t.Context(), nil, machine.Options{Store: st, Conversation: "c", Key: "k"})
	require.NoError(t, err)
	recording, err := machine.Export(t.Context(), st, "c", "k")
	require.NoError(t, err)
	text, err := json.MarshalIndent(recording, "", "  ")
	require.NoError(t, err)
	path = filepath.Join(t.TempDir(), "run.json")
	require.NoError(t, os.WriteFile(path, []byte(edit(string(text))), 0o600))
	return path
}

func TestRecordingWithBOMAndCRLFReplays(t *testing.T) {
	fuzz.Journals(t, newCounter(), writeRecording(t, func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") + "\r\n\r\n" }))
}

func TestChangedMachineFailsAtTheFirstDifferingEntry(t *testing.T) {
	path := writeRecording(t, strings.Clone)
	endAtStep := func(n int) func(*counter) {
		return func(m *counter) {
			m.Ending = func(s count) store.Ending { return newCounter().Ending(count{N: s.N + 5 - n}) }
		}
	}
	for want, change := range map[string]func(*counter){
		"entry 4: the reducer emits other commands": func(m *counter) {
			m.Reduce = func(s count, m add, _ time.Time) (count, []int) {
				return count{s.N + 1, s.Sum + m.By}, []int{min(s.N, 2)}
			}
		},
		"entry 3: a resume would start from a snapshot in which state.Sum differs": func(m *counter) {
			m.Reduce = func(s count, m add, _ time.Time) (count, []int) { return count{s.N + 1, s.Sum + 100*m.By}, []int{s.N} }
		},
		"entry 2: the replayed run is done here":     endAtStep(2),
		"entry 5: the recorded run was done here":    endAtStep(6),
		`Name is "renamed", so it would not recover`: func(m *counter) { m.Name = "renamed" },
	} {
		m := newCounter()
		change(&m)
		assert.Contains(t, captureFailure(t, func(t rapid.TB) { fuzz.Journals(t, m, path) }), want)
	}
}

func TestInvalidRecordingErrorNamesTheCause(t *testing.T) {
	for want, edit := range map[string]func(string) string{
		`entry 1: the current message type would lose data: json: unknown field "Remark"`: strings.NewReplacer(`"Note"`, `"Remark"`).Replace,
		"entry 2: a stored record is corrupt":                                             strings.NewReplacer(`"position": 2,`, `"position": 7,`).Replace,
		"not a recording: it has format 2":                                                strings.NewReplacer(`"format": 1`, `"format": 2`).Replace,
		"not a recording: unexpected end":                                                 func(text string) string { return text[:100] },
	} {
		path := writeRecording(t, edit)
		assert.Contains(t, captureFailure(t, func(t rapid.TB) { fuzz.Journals(t, newCounter(), path) }), want)
	}
	assert.Contains(t, captureFailure(t, func(t rapid.TB) { fuzz.Journals(t, newCounter(), "testdata/none/*.json") }), "no file matches")
}
