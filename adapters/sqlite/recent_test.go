package sqlite_test

import (
	"errors"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentconform/agentconform/adapters/memory"
	"github.com/agentconform/agentconform/driver"
)

func TestRecentTableIsFlushedWhenFull(t *testing.T) {
	forEachJournalMode(t, func(t *testing.T, f fixture, _ string) {
		d := f.open()
		for version := range int64(40) {
			require.NoError(t, d.Commit(t.Context(), newAppendChange("c", version, 300)))
		}
		assert.Equal(t, "6", f.queryString("SELECT count(*) FROM agent_runtime_recent"))
		assert.Equal(t, "34", f.queryString("SELECT count(*) FROM agent_runtime_entries"))
		assert.EqualValues(t, 40, f.getVersion(d, "c"))
	})
}

// Random commits on two handles must give the same results as on the memory driver. Most
// are appends that qualify for the table recent. The rest differ from such an append in
// one field, and must not take the fast path.
func TestAppendFastPathMatchesMemoryDriver(t *testing.T) {
	forEachBinding(t, func(t *testing.T, f fixture) {
		ctx, random, oracle := t.Context(), rand.New(rand.NewPCG(1, 1)), new(memory.Store).Open()
		handles := []driver.Driver{f.open(), f.open()}
		conflictCount := 0
		for i := range int64(600) {
			conversation := strconv.Itoa(random.IntN(3))
			head, err := oracle.Head(ctx, conversation)
			require.NoError(t, err)
			entry := driver.Entry{Log: "a", Position: head.Version + 1, Data: strconv.AppendInt(nil, i, 10)}
			change := driver.Change{Conversation: conversation, Expected: head.Version}
			switch random.IntN(40) {
			case 0:
				entry.Log = "b"
			case 1, 2:
				entry.Position = max(1, entry.Position-1-random.Int64N(3))
			case 3:
				change.Expected = max(0, change.Expected-1-random.Int64N(3))
			case 4:
				change.Expected++
			case 5:
				change.Trims = []driver.Trim{{Log: "a", From: max(1, head.Version-2), To: entry.Position}}
			case 6:
				change.Purge = true
			}
			change.Entries = []driver.Entry{entry}
			want := oracle.Commit(ctx, change)
			if errors.Is(want, driver.ErrConflict) {
				conflictCount++
			}
			require.Equal(t, want, handles[random.IntN(2)].Commit(ctx, change), "commit %d", i)

			after, limit := random.Int64N(head.Version+1), 1+random.IntN(50)
			readState := func(d driver.Driver) []any {
				head, err := d.Head(ctx, conversation)
				require.NoError(t, err)
				page, err := d.Read(ctx, conversation, entry.Log, after, limit)
				require.NoError(t, err)
				return []any{head.Version, append([]driver.Entry{}, page...)}
			}
			require.Equal(t, readState(oracle), readState(handles[random.IntN(2)]), "after commit %d", i)
		}
		assert.Positive(t, conflictCount, "no commit had a version conflict")
	})
}
