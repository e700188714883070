package store

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/agentconform/agentconform/driver"
)

// The logs that each conversation has. An entry's position is the head version that wrote
// it, so no write has to read a log to find its end.
const (
	historyLog     = "history"
	commitsLog     = "commits"     // the nonce of each commit that has no journal entry
	purgesLog      = "purges"      // one entry, for the last purge
	compactionsLog = "compactions" // the positionRange of each compaction
)

// Each run has three logs of its own. The input log holds the input until the run starts.
func inputLogName(id string) string    { return "input/" + id }
func journalLogName(id string) string  { return "journal/" + id }
func snapshotLogName(id string) string { return "snapshot/" + id }

// trimWholeLog returns the trim that deletes every entry of log.
func trimWholeLog(log string) driver.Trim {
	return driver.Trim{Log: log, From: 1, To: driver.MaxPosition}
}

// receipt is stored under an admission's key. It holds the run ID and the admission's digest.
type receipt struct {
	Run    string `json:"run"`
	Digest []byte `json:"digest"`
}

// recordFormat is the first byte of a stored run, receipt, history item or compaction range.
// JSON follows it.
const recordFormat = '1'

func encodeRecord(record any) []byte {
	text, err := json.Marshal(record)
	if err != nil {
		panic(err) // unreachable: records hold only strings, numbers and bytes
	}
	return append([]byte{recordFormat}, text...)
}

// decodeRecord is the inverse of encodeRecord. description names the record in an [ErrCorrupt].
func decodeRecord[T any](data []byte, description string) (record T, err error) {
	if len(data) == 0 || data[0] != recordFormat {
		return record, fmt.Errorf("%w: %s starts with %.1q, must start with %q", ErrCorrupt, description, data, recordFormat)
	}
	if err := json.Unmarshal(data[1:], &record); err != nil {
		return record, fmt.Errorf("%w: %s: %w", ErrCorrupt, description, err)
	}
	return record, nil
}

// encodeRun returns run as the Runs field of a [driver.Change].
func encodeRun(run Run) []driver.Run {
	return []driver.Run{{ID: run.ID, Active: run.State.Active(), Data: encodeRecord(run)}}
}

func decodeRun(conversation string, stored driver.Run) (Run, error) {
	run, err := decodeRecord[Run](stored.Data, "run "+stored.ID)
	run.Conversation, run.ID = conversation, stored.ID
	return run, err
}

// readLog returns up to limit entries of log, at positions above after.
func (s *Store) readLog(ctx context.Context, conversation, log string, after int64, limit int) ([]driver.Entry, error) {
	if err := driver.ValidateRead(conversation, log, after, limit); err != nil {
		return nil, err
	}
	return retryWhileBusy(ctx, s, func() ([]driver.Entry, error) { return s.driver.Read(ctx, conversation, log, after, limit) })
}

// readEntryData returns the data of the entry at position, or nil if there is no such entry.
func (s *Store) readEntryData(ctx context.Context, conversation, log string, position int64) ([]byte, error) {
	page, err := s.readLog(ctx, conversation, log, position-1, 1)
	if err != nil || len(page) == 0 || page[0].Position != position {
		return nil, err
	}
	return page[0].Data, nil
}
