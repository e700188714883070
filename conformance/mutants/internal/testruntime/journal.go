package testruntime

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/agentconform/agentconform/conformance/subject"
	"github.com/agentconform/agentconform/driver"
	"github.com/agentconform/agentconform/reference/store"
)

// entry is a journal entry. It holds every external input of one transition, so that replay
// is deterministic.
type entry struct {
	Kind kind
	At   timestamp

	Agent        subject.Spec `json:",omitzero"` // this and the next three are set for kindBoot
	Instructions []string     `json:",omitzero"`
	Input        string       `json:",omitzero"`
	Crashed      bool         `json:",omitzero"`

	Index    int            `json:",omitzero"`
	Turn     subject.Turn   `json:",omitzero"` // the model's turn, or a summary in its Content
	Result   subject.Result `json:",omitzero"`
	Failed   bool           `json:",omitzero"`
	TooLarge bool           `json:",omitzero"` // the store rejected the result for its size
	Random   float64        `json:",omitzero"`
	Stop     bool           `json:",omitzero"` // the result of StopWhen

	Digest string // of the commands that the transition emitted
	Extra  any    `json:",omitzero"` // stored only by an injected bug
}

var errCorrupt = errors.New("the journal is corrupt")

func encodeJSON(value any) []byte {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err) // unreachable: entries, states and commands are plain data
	}
	return text
}

// hashCommands returns a short hash, which replay compares to detect divergence.
func hashCommands(commands []command) string {
	sum := sha256.Sum256(encodeJSON(commands))
	return fmt.Sprintf("%x", sum[:8])
}

// cursor is the run's state after the journal entry at position.
type cursor struct {
	state    state
	position int64
}

func (c cursor) toStep(commands []command) subject.Step {
	return subject.Step{Position: int(c.position), State: string(encodeJSON(c.state)), Commands: string(encodeJSON(commands))}
}

// encodeSnapshot serializes s, omitting the fields that an injected bug drops.
func (bugs bugSet) encodeSnapshot(s state) []byte {
	s = s.clone()
	if bugs.has(SnapshotDropsFailures) {
		s.Model.Failures = 0
	}
	if bugs.has(SnapshotDropsProvider) {
		for i := range s.Turns {
			s.Turns[i].Provider = nil
		}
	}
	return encodeJSON(s)
}

// decodeSnapshot returns the cursor stored in snapshot, or the initial one if its position
// is 0.
func decodeSnapshot(snapshot store.Entry) (cursor, error) {
	c := cursor{position: snapshot.Position}
	if c.position > 0 {
		if err := json.Unmarshal(snapshot.Data, &c.state); err != nil {
			return cursor{}, fmt.Errorf("%w: the snapshot at entry %d: %w", errCorrupt, c.position, err)
		}
	}
	return c, nil
}

// loadState restores the run's snapshot and replays the entries after it, calling visit for
// each.
func (rt *Runtime) loadState(ctx context.Context, run store.Run, visit func(*cursor, []command)) (cursor, error) {
	snapshot, err := rt.Store.Snapshot(ctx, run.Conversation, run.ID)
	if err != nil {
		return cursor{}, err
	}
	from, err := decodeSnapshot(snapshot)
	if err != nil {
		return cursor{}, err
	}
	return rt.replayJournal(ctx, run, from, 0, visit)
}

// replayJournal applies the entries after c, calling visit for each, and fails on a gap,
// invalid JSON or a digest mismatch. At position changeAt it emits an extra command, to
// simulate a changed program.
func (rt *Runtime) replayJournal(ctx context.Context, run store.Run, c cursor, changeAt int64, visit func(*cursor, []command)) (cursor, error) {
	newCorruptionError := func(problem string) (cursor, error) {
		return cursor{}, fmt.Errorf("%w: entry %d %s", errCorrupt, c.position+1, problem)
	}
	for {
		page, err := rt.Store.Journal(ctx, run.Conversation, run.ID, c.position, driver.MaxPage)
		if err == nil && len(page) == 0 && c.position < run.Steps && !rt.bugs.has(GapIgnored) {
			return newCorruptionError("is missing")
		}
		if err != nil || len(page) == 0 {
			return c, err
		}
		for _, stored := range page {
			var e entry
			if stored.Position != c.position+1 {
				if rt.bugs.has(GapIgnored) {
					return c, nil
				}
				return newCorruptionError("is missing")
			}
			if json.Unmarshal(stored.Data, &e) != nil {
				return newCorruptionError("is not valid JSON")
			}
			next, commands := rt.replayEntry(c.state, e)
			if stored.Position == changeAt {
				commands = append(commands, command{Kind: kindModel})
			}
			if hashCommands(commands) != e.Digest && !rt.bugs.has(DigestUnchecked) {
				return newCorruptionError("emits commands that do not match its digest")
			}
			c = cursor{next, stored.Position}
			visit(&c, commands)
		}
	}
}

// replayEntry reduces a stored entry. Only an injected bug makes it read the environment.
func (rt *Runtime) replayEntry(before state, e entry) (state, []command) {
	switch {
	case rt.bugs.has(ReplayReadsClock):
		e.At = rt.now()
	case rt.bugs.has(ReplayDrawsJitter) && e.Failed:
		e.Random = rt.env.Random()
	case rt.bugs.has(ReplayUsesConfig):
		e.Agent = rt.env.Agent
	case rt.bugs.has(ReplayCallsStopWhen):
		return rt.bugs.reduce(before, &e, rt.env.StopWhen)
	}
	return rt.bugs.reduce(before, &e, nil)
}

// Replay reduces a stored journal from its first entry, and returns each step.
func (rt *Runtime) Replay(ctx context.Context, options subject.Fold) (steps []subject.Step, err error) {
	run, err := rt.Store.Find(ctx, options.Conversation, options.Key)
	if err != nil {
		return nil, err
	}
	var restoreErr error
	_, err = rt.replayJournal(ctx, run, cursor{}, int64(options.ChangeAt), func(c *cursor, commands []command) {
		if c.position == int64(options.SnapshotAt) {
			*c, restoreErr = decodeSnapshot(store.Entry{Position: c.position, Data: rt.bugs.encodeSnapshot(c.state)})
		}
		steps = append(steps, c.toStep(commands))
	})
	return steps, errors.Join(restoreErr, err)
}

// JournalLog returns the name of the driver log that holds a run's journal.
func (rt *Runtime) JournalLog(ctx context.Context, conversation, key string) (string, error) {
	run, err := rt.Store.Find(ctx, conversation, key)
	return getJournalLogName(run), err
}

func getJournalLogName(run store.Run) string { return "journal/" + run.ID }
