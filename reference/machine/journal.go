package machine

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"time"

	"github.com/agentconform/agentconform/driver"
	"github.com/agentconform/agentconform/reference/store"
)

// Entry is one message of a journal.
type Entry struct {
	Position  int64           `json:"position"`
	At        time.Time       `json:"at"`
	CommandID int64           `json:"answers,omitempty"` // the [Pending] command that Message responds to, or 0
	Digest    uint64          `json:"digest,string"`     // CRC-64 of the commands that the reducer emitted
	Message   json.RawMessage `json:"message"`
}

// Entries and snapshots are stored as frames: a format byte, a CRC-32C of the position
// and the body, and the body. An entry's body is At in Unix nanoseconds, CommandID and
// Digest, 8 bytes each, and then the message. Numbers are little-endian.
const (
	frameFormat     = 1
	framePrefixSize = 5
	entryHeaderSize = 24
)

var (
	checksumTable   = crc32.MakeTable(crc32.Castagnoli)
	errMissingEntry = fmt.Errorf("%w: the entry is missing", store.ErrCorrupt)
)

// computeChecksum is seeded with position, so that a frame is invalid at any other position.
func computeChecksum(position int64, body []byte) uint32 {
	return crc32.Update(uint32(position), checksumTable, body)
}

// writeFramePrefix writes the format byte and the checksum to the first framePrefixSize
// bytes of data, which the caller has reserved, and returns data.
func writeFramePrefix(position int64, data []byte) []byte {
	data[0] = frameFormat
	binary.LittleEndian.PutUint32(data[1:], computeChecksum(position, data[framePrefixSize:]))
	return data
}

// readFrameBody verifies the frame's format and checksum, and returns its body.
func readFrameBody(stored store.Entry) ([]byte, error) {
	switch data := stored.Data; {
	case len(data) < framePrefixSize || data[0] != frameFormat:
		return nil, fmt.Errorf("%w: a record of %d bytes does not start with format %d and a checksum", store.ErrCorrupt, len(data), frameFormat)
	case binary.LittleEndian.Uint32(data[1:]) != computeChecksum(stored.Position, data[framePrefixSize:]):
		return nil, fmt.Errorf("%w: checksum %x does not match the record", store.ErrCorrupt, data[1:framePrefixSize])
	default:
		return data[framePrefixSize:], nil
	}
}

// Encode returns the entry in its stored form.
func (e Entry) Encode() []byte {
	data := make([]byte, framePrefixSize, framePrefixSize+entryHeaderSize+len(e.Message))
	for _, field := range [...]uint64{uint64(e.At.UnixNano()), uint64(e.CommandID), e.Digest} {
		data = binary.LittleEndian.AppendUint64(data, field)
	}
	return writeFramePrefix(e.Position, append(data, e.Message...))
}

// DecodeEntry is the inverse of [Entry.Encode]. Its error is a [*JournalError].
func DecodeEntry(stored store.Entry) (Entry, error) {
	body, err := readFrameBody(stored)
	if err == nil && len(body) < entryHeaderSize {
		err = fmt.Errorf("%w: the body has %d bytes, must have at least %d", store.ErrCorrupt, len(body), entryHeaderSize)
	}
	if err != nil {
		return Entry{}, &JournalError{stored.Position, err}
	}
	readField := func(i int) uint64 { return binary.LittleEndian.Uint64(body[8*i:]) }
	return Entry{stored.Position, time.Unix(0, int64(readField(0))).UTC(), int64(readField(1)), readField(2), body[entryHeaderSize:]}, nil
}

// ReadJournal returns a run's whole journal.
func ReadJournal(ctx context.Context, st *store.Store, run store.Run) (journal []Entry, err error) {
	err = scanJournal(ctx, st, run, 0, func(entry Entry) error {
		journal = append(journal, entry)
		return nil
	})
	return journal, err
}

// scanJournal calls visit for each entry at a position above after. It returns a
// [*JournalError] if the journal has a gap or fewer than run.Steps entries.
func scanJournal(ctx context.Context, st *store.Store, run store.Run, after int64, visit func(Entry) error) error {
	for {
		page, err := st.Journal(ctx, run.Conversation, run.ID, after, driver.MaxPage)
		if err != nil || len(page) == 0 && after >= run.Steps {
			return err
		}
		if len(page) == 0 {
			return &JournalError{after + 1, errMissingEntry}
		}
		for _, stored := range page {
			after++
			if stored.Position != after {
				return &JournalError{after, errMissingEntry}
			}
			entry, err := DecodeEntry(stored)
			if err == nil {
				err = visit(entry)
			}
			if err != nil {
				return err
			}
		}
	}
}

// Load returns a stored run's record and state, without acquiring the run.
func (m Machine[S, M, C]) Load(ctx context.Context, st *store.Store, conversation, key string) (Result[S], error) {
	run, err := st.Find(ctx, conversation, key)
	if err != nil {
		return Result[S]{}, err
	}
	return m.loadResult(ctx, st, run)
}

// loadResult returns run with its replayed state. If the run has ended, a journal that
// cannot be replayed gives the zero state and no error, since it may have been dropped.
func (m Machine[S, M, C]) loadResult(ctx context.Context, st *store.Store, run store.Run) (Result[S], error) {
	replay, _, err := m.loadState(ctx, st, run)
	if _, isCorrupt := errors.AsType[*JournalError](err); isCorrupt && !run.State.Active() {
		err = nil
	}
	return Result[S]{run, replay.State}, err
}

// loadState replays the journal from the last snapshot, or from its first entry if there
// is no readable snapshot.
func (m Machine[S, M, C]) loadState(ctx context.Context, st *store.Store, run store.Run) (replay ReplayState[S, C], snapshots snapshotSchedule, err error) {
	stored, err := st.Snapshot(ctx, run.Conversation, run.ID)
	if err != nil {
		return replay, snapshots, err
	}
	if snapshot, err := decodeSnapshot[S, C](stored); err == nil {
		replay, snapshots.lastSnapshotBytes = snapshot, len(stored.Data)
	}
	run.Steps = max(run.Steps, stored.Position)
	err = scanJournal(ctx, st, run, replay.Position, func(entry Entry) (err error) {
		snapshots.addEntry(entry)
		replay, _, err = m.Apply(replay, entry)
		return err
	})
	if err != nil {
		return ReplayState[S, C]{}, snapshotSchedule{}, err
	}
	return replay, snapshots, nil
}
