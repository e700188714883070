package bench

import (
	"bytes"
	"context"
	"fmt"

	"github.com/agentconform/agentconform/driver"
)

// logWriter appends identical entries to one log of one conversation, and
// tracks the state that the store must then hold.
type logWriter struct {
	fixture      *fixture
	conversation string
	data         []byte // of every entry
	version      int64  // of the conversation's head
	entryCount   int64
}

func (f *fixture) newLogWriter(conversation string, data []byte) *logWriter {
	return &logWriter{fixture: f, conversation: conversation, data: data}
}

// commitChange commits change to the conversation at its current version.
func (w *logWriter) commitChange(ctx context.Context, change driver.Change) error {
	change.Conversation, change.Expected = w.conversation, w.version
	if err := w.fixture.db.Commit(ctx, change); err != nil {
		return err
	}
	w.version++
	w.entryCount += int64(len(change.Entries))
	return nil
}

// getBatchSize returns how many records of w.data fit in one change, up to 1,000.
func (w *logWriter) getBatchSize() int {
	limits := w.fixture.subject.Limits.OrDefault()
	return min(1000, limits.MaxItems, limits.MaxChange/len(w.data))
}

// appendEntries appends count entries in as few commits as the store's limits allow.
func (w *logWriter) appendEntries(ctx context.Context, count int) (err error) {
	for count > 0 && err == nil {
		entries := make([]driver.Entry, min(count, w.getBatchSize()))
		for i := range entries {
			entries[i] = driver.Entry{Log: "log", Position: w.entryCount + int64(i+1), Data: w.data}
		}
		count -= len(entries)
		err = w.commitChange(ctx, driver.Change{Entries: entries})
	}
	return err
}

// verifyEntries reads the count entries that follow position after, and returns
// an error that wraps errDataLost if one is missing or different.
func (w *logWriter) verifyEntries(ctx context.Context, after, count int64) error {
	for end := after + count; after < end; {
		page, err := w.fixture.db.Read(ctx, w.conversation, "log", after, int(min(end-after, driver.MaxPage)))
		if err != nil {
			return err
		}
		if len(page) == 0 {
			return fmt.Errorf("%w: entry %d is missing", errDataLost, after+1)
		}
		for _, entry := range page {
			after++
			if entry.Position != after || !bytes.Equal(entry.Data, w.data) {
				return fmt.Errorf("%w: entry %d differs", errDataLost, after)
			}
		}
	}
	return nil
}

// warmUpBytes is just over the size at which SQLite checkpoints and reuses its write-ahead log.
const warmUpBytes = 4_200_000

// warmUpLog grows the store's write-ahead log to its steady-state size. While
// that file still grows, each fsync also writes the file system's journal.
func (f *fixture) warmUpLog(ctx context.Context) error {
	limits := f.subject.Limits.OrDefault()
	w := f.newLogWriter("filler", newPayload(min(64<<10, limits.MaxData, limits.MaxChange)))
	return w.appendEntries(ctx, min(warmUpBytes/len(w.data)+1, 100))
}
