package machine

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"

	"github.com/agentconform/agentconform/reference/store"
)

// By default a snapshot is due when the entries since the previous snapshot take a third
// of its size, and at least minTailBytes. The total size of all snapshots is then a fixed
// multiple of the journal's, and a resume costs little more than decoding the state.
const (
	minTailBytes        = 128 << 10
	snapshotToTailRatio = 3
)

// snapshotSchedule decides when the next snapshot is due. The tail is the part of the
// journal after the last snapshot.
type snapshotSchedule struct {
	lastSnapshotBytes int
	tailEntryCount    int
	tailBytes         int
	isVerified        bool // a snapshot of this run has been decoded and compared with its source
	isDisabled        bool // the run is in memory, or its state does not round-trip through JSON
}

func (s *snapshotSchedule) addEntry(entry Entry) {
	s.tailEntryCount++
	s.tailBytes += framePrefixSize + entryHeaderSize + len(entry.Message)
}

// isDue reports whether to take a snapshot now. snapshotEvery is [Cadence.SnapshotEvery].
func (s *snapshotSchedule) isDue(snapshotEvery int) bool {
	if snapshotEvery > 0 {
		return s.tailEntryCount >= snapshotEvery
	}
	return s.tailBytes >= max(minTailBytes, s.lastSnapshotBytes/snapshotToTailRatio)
}

// takeSnapshotIfDue returns the encoded state, or nil if no snapshot is due. It decodes
// the first snapshot of each Run call and compares it with the state. After an error it
// takes no more, so that a resume replays the journal instead of loading a lossy copy.
func (c *core[S, M, C]) takeSnapshotIfDue() ([]byte, error) {
	if c.snapshots.isDisabled || !c.snapshots.isDue(c.machine.Cadence.SnapshotEvery) {
		return nil, nil
	}
	data, err := encodeSnapshot(c.replay, c.snapshots.lastSnapshotBytes+c.snapshots.tailBytes)
	if err == nil && !c.snapshots.isVerified {
		var decoded ReplayState[S, C]
		decoded, err = decodeSnapshot[S, C](store.Entry{Position: c.replay.Position, Data: data})
		if err == nil && !reflect.DeepEqual(decoded, c.replay) {
			err = fmt.Errorf("the %T at position %d does not round-trip through encoding/json", c.replay.State, c.replay.Position)
		}
	}
	if err != nil {
		c.snapshots.isDisabled = true
		return nil, err
	}
	c.snapshots = snapshotSchedule{lastSnapshotBytes: len(data), isVerified: true}
	return data, nil
}

// encodeSnapshot returns replay as a frame of JSON. sizeHint is the expected size in bytes.
func encodeSnapshot[S, C any](replay ReplayState[S, C], sizeHint int) ([]byte, error) {
	frame := bytes.NewBuffer(make([]byte, framePrefixSize, framePrefixSize+sizeHint))
	if err := json.NewEncoder(frame).Encode(replay); err != nil {
		return nil, err
	}
	return writeFramePrefix(replay.Position, frame.Bytes()), nil
}

// decodeSnapshot is the inverse of encodeSnapshot. It rejects a JSON field that S no
// longer has, so that the caller rebuilds the state from the journal instead.
func decodeSnapshot[S, C any](stored store.Entry) (replay ReplayState[S, C], err error) {
	body, err := readFrameBody(stored)
	if err != nil {
		return replay, err
	}
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	err = decoder.Decode(&replay)
	return replay, err
}
