package machine

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/agentconform/agentconform/reference/store"
)

// RecordingFormat is the version of a [Recording].
const RecordingFormat = 1

// Recording is a stored run as a test fixture. Save it as JSON, for package fuzz to
// replay against later versions of the machine. It holds every message in full.
type Recording struct {
	Format   int             `json:"format"`
	Machine  string          `json:"machine"`
	State    store.State     `json:"state"`
	Journal  []Entry         `json:"journal"`
	Snapshot json.RawMessage `json:"snapshot,omitempty"` // a [ReplayState]
}

// Export returns the recording of a run, which may be in progress.
func Export(ctx context.Context, st *store.Store, conversation, key string) (Recording, error) {
	for {
		run, err := st.Find(ctx, conversation, key)
		if err != nil {
			return Recording{}, err
		}
		snapshot, err := st.Snapshot(ctx, conversation, run.ID)
		if err != nil {
			return Recording{}, err
		}
		recording := Recording{Format: RecordingFormat, Machine: run.Kind, State: run.State}
		recording.Snapshot, _ = readFrameBody(snapshot) // a corrupt snapshot is omitted, as a resume ignores it
		if recording.Journal, err = ReadJournal(ctx, st, run); err != nil {
			return Recording{}, err
		}
		if len(recording.Journal) == 0 {
			return Recording{}, fmt.Errorf("run %q has no journal: it has not started, or its journal was dropped", key)
		}
		// If the run ended during these reads, the journal is newer than run.State: retry.
		if current, err := st.Run(ctx, conversation, run.ID); err != nil || current.State.Active() == run.State.Active() {
			return recording, err
		}
	}
}
