package fuzz

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"pgregory.net/rapid"

	"github.com/agentconform/agentconform/reference/machine"
	"github.com/agentconform/agentconform/reference/store"
)

// Journals replays recorded runs against m. It fails for each run that m would resume
// differently, and names the first journal entry that differs. Each file that matches
// pattern, as in [filepath.Glob], must contain the JSON of a [machine.Recording].
func Journals[S, M, C any](t rapid.TB, m machine.Machine[S, M, C], pattern string) {
	t.Helper()
	paths, err := filepath.Glob(pattern)
	require.NoError(t, err)
	require.NotEmpty(t, paths, "no file matches %q", pattern)
	for _, path := range paths {
		recording, err := readRecording(path)
		if err == nil {
			err = replayRecording(m, recording)
		}
		if err != nil {
			assert.Fail(t, path+": "+err.Error())
		}
	}
}

// readRecording parses the file at path. It accepts a byte order mark, which some editors add.
func readRecording(path string) (recording machine.Recording, err error) {
	text, err := os.ReadFile(path)
	if err == nil {
		text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	}
	if err == nil {
		err = json.Unmarshal(text, &recording)
	}
	if err == nil && (recording.Format != machine.RecordingFormat || len(recording.Journal) == 0) {
		err = fmt.Errorf("it has format %d and %d entries, want format %d and at least 1 entry", recording.Format, len(recording.Journal), machine.RecordingFormat)
	}
	if err != nil {
		return recording, fmt.Errorf("not a recording: %w", err)
	}
	return recording, nil
}

// replayRecording returns an error for the first journal entry at which m disagrees with
// recording about the commands, the message's fields, the snapshot or the terminal state.
func replayRecording[S, M, C any](m machine.Machine[S, M, C], recording machine.Recording) error {
	if recording.Machine != m.Name {
		return fmt.Errorf("the machine's Name is %q, so it would not recover this run of %q", m.Name, recording.Machine)
	}
	// A resume ignores a snapshot that it cannot decode, so snapshotErr is not a failure.
	snapshot, snapshotErr := decodeStrictly[machine.ReplayState[S, C]](recording.Snapshot)
	comparer := newComparer(nil)
	var replayed machine.ReplayState[S, C]
	for i, entry := range recording.Journal {
		next, step, err := m.Apply(replayed, entry)
		if err != nil {
			message, _ := json.Marshal(entry.Message) // removes indentation; it was parsed as JSON, so this cannot fail
			return fmt.Errorf("%w\nrecorded message: %.400s\ncurrent commands: %s", err, message, formatValue(step.Commands))
		}
		if _, err := decodeStrictly[M](entry.Message); err != nil {
			return fmt.Errorf("journal entry %d: the current message type would lose data: %w", entry.Position, err)
		}
		replayed = next
		isLast, terminalState := i == len(recording.Journal)-1, m.Ending(replayed.State).State
		switch {
		case snapshotErr == nil && snapshot.Position == replayed.Position && !comparer.equal(snapshot.State, replayed.State):
			return fmt.Errorf("journal entry %d: a resume would start from a snapshot in which %s", entry.Position,
				comparer.describeDifference("state", snapshot.State, replayed.State, "in the snapshot", "in the replay"))
		case terminalState != "" && (!isLast || terminalState != recording.State):
			return fmt.Errorf("journal entry %d: the replayed run is %s here, but the recorded run was not", entry.Position, terminalState)
		case terminalState == "" && isLast && recording.State == store.Done:
			return fmt.Errorf("journal entry %d: the recorded run was done here, but the replayed run continues", entry.Position)
		}
	}
	return nil
}

// decodeStrictly decodes JSON, and rejects fields that T does not have.
func decodeStrictly[T any](text []byte) (value T, err error) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	return value, decoder.Decode(&value)
}
