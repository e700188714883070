package machine

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc64"
	"iter"
	"sort"
	"time"
)

// ReplayState is the result of replaying a journal up to Position. A snapshot is a
// ReplayState encoded as JSON.
type ReplayState[S, C any] struct {
	Position     int64        `json:"position"`
	At           time.Time    `json:"at"` // the timestamp of the entry at Position
	State        S            `json:"state"`
	CommandCount int64        `json:"issued"`  // how many commands the reducer has emitted
	Pending      []Pending[C] `json:"pending"` // in ascending order of ID
}

// Pending is a command that awaits its response.
type Pending[C any] struct {
	ID      int64 `json:"id"` // a run's commands are numbered from 1
	Command C     `json:"command"`
}

// getPendingAfter returns the pending commands with an ID above commandID.
func (r ReplayState[S, C]) getPendingAfter(commandID int64) []Pending[C] {
	return r.Pending[sort.Search(len(r.Pending), func(i int) bool { return r.Pending[i].ID > commandID }):]
}

func (r ReplayState[S, C]) isPending(commandID int64) bool {
	remaining := r.getPendingAfter(commandID - 1)
	return len(remaining) > 0 && remaining[0].ID == commandID
}

// ErrDiverged means that the reducer behaves differently from the one that wrote the journal.
var ErrDiverged = errors.New("the reducer emits other commands than it did when the entry was written")

// JournalError reports a journal that cannot be replayed. Its run is neither restarted
// nor overwritten, and can still be cancelled.
type JournalError struct {
	Position int64 // of the first entry that is missing, is corrupt or diverges
	Err      error
}

func (e *JournalError) Error() string { return fmt.Sprintf("journal entry %d: %v", e.Position, e.Err) }
func (e *JournalError) Unwrap() error { return e.Err }

// Advance reduces message, and returns the next state and the emitted commands.
// commandID is the pending command that message responds to, or 0 for none.
// Advance encodes and stores nothing, which suits simulators.
func (m Machine[S, M, C]) Advance(replay ReplayState[S, C], message M, commandID int64, now time.Time) (ReplayState[S, C], []C) {
	state, commands := m.Reduce(replay.State, message, now)
	next := ReplayState[S, C]{Position: replay.Position + 1, At: now, State: state, CommandCount: replay.CommandCount}
	keepIfAwaited := func(pending Pending[C]) {
		if pending.ID != commandID && (m.Awaits == nil || m.Awaits(state, pending.Command)) {
			next.Pending = append(next.Pending, pending)
		}
	}
	for _, pending := range replay.Pending {
		keepIfAwaited(pending)
	}
	for _, command := range commands {
		next.CommandCount++
		keepIfAwaited(Pending[C]{next.CommandCount, command})
	}
	return next, commands
}

// Apply replays the journal entry that follows replay.Position, and verifies that the
// reducer emits the commands that the entry recorded. Its error is a [*JournalError].
func (m Machine[S, M, C]) Apply(replay ReplayState[S, C], entry Entry) (ReplayState[S, C], Step[S, M, C], error) {
	if entry.Position != replay.Position+1 {
		return replay, Step[S, M, C]{}, &JournalError{replay.Position + 1, errMissingEntry}
	}
	next, step, digest, err := m.reduceEntry(replay, entry)
	if err == nil && (digest != entry.Digest || entry.CommandID != 0 && !replay.isPending(entry.CommandID)) {
		err = ErrDiverged
	}
	if err != nil {
		return replay, step, &JournalError{entry.Position, err}
	}
	return next, step, nil
}

// Replay yields the steps of a whole journal. It calls no handler and reads no clock.
// It stops after the first error, which is a [*JournalError].
func (m Machine[S, M, C]) Replay(journal []Entry) iter.Seq2[Step[S, M, C], error] {
	return func(yield func(Step[S, M, C], error) bool) {
		var replay ReplayState[S, C]
		for _, entry := range journal {
			next, step, err := m.Apply(replay, entry)
			if !yield(step, err) || err != nil {
				return
			}
			replay = next
		}
	}
}

var digestTable = crc64.MakeTable(crc64.ECMA)

// reduceEntry decodes and reduces entry.Message, and computes the digest of the emitted
// commands. Live steps use it too, so the reducer always gets a message after a JSON
// round trip, exactly as in a replay.
func (m Machine[S, M, C]) reduceEntry(replay ReplayState[S, C], entry Entry) (next ReplayState[S, C], step Step[S, M, C], digest uint64, err error) {
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("the reducer panicked: %v", value)
		}
	}()
	var message M
	if err := json.Unmarshal(entry.Message, &message); err != nil {
		return replay, step, 0, fmt.Errorf("decode the message: %w", err)
	}
	next, commands := m.Advance(replay, message, entry.CommandID, entry.At)
	if len(commands) > 0 {
		encoded, err := json.Marshal(commands)
		if err != nil {
			return replay, step, 0, fmt.Errorf("encode the commands: %w", err)
		}
		digest = crc64.Checksum(encoded, digestTable)
	}
	return next, Step[S, M, C]{entry.Position, entry.At, message, replay.State, next.State, commands}, digest, nil
}
