package store

import (
	"context"

	"github.com/agentconform/agentconform/driver"
)

// Entry is a journal entry, or the snapshot taken after the entry at Position.
type Entry struct {
	Position int64  `json:"position"`
	Data     []byte `json:"data"`
}

// Journal returns up to limit entries of a run's journal, at positions above after. Only
// an empty page means the end.
func (s *Store) Journal(ctx context.Context, conversation, id string, after int64, limit int) ([]Entry, error) {
	page, err := s.readLog(ctx, conversation, journalLogName(id), after, limit)
	entries := make([]Entry, len(page))
	for i, entry := range page {
		entries[i] = Entry{entry.Position, entry.Data[min(nonceSize, len(entry.Data)):]}
	}
	return entries, err
}

// Snapshot returns a run's last snapshot, or the zero Entry if there is none.
func (s *Store) Snapshot(ctx context.Context, conversation, id string) (Entry, error) {
	page, err := s.readLog(ctx, conversation, snapshotLogName(id), 0, 1)
	if len(page) == 0 {
		return Entry{}, err
	}
	return Entry{page[0].Position, page[0].Data}, err
}

// DropJournal deletes an ended run's journal and snapshot. Its record, its receipt and the
// history are kept. An active run gives [ErrActive].
func (s *Store) DropJournal(ctx context.Context, conversation, id string) error {
	_, err := s.updateRun(ctx, conversation, id, nil, func(_ Queue, run Run) (Run, *writePlan, error) {
		if run.State.Active() {
			return run, nil, &RunError{ErrActive, run}
		}
		return run, &writePlan{Trims: []driver.Trim{trimWholeLog(journalLogName(id)), trimWholeLog(snapshotLogName(id))}}, nil
	})
	return err
}
