package sqlite_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentconform/agentconform/adapters/sqlite"
	"github.com/agentconform/agentconform/driver"
)

func TestWALReadsDoNotWaitForTheWriter(t *testing.T) {
	forEachBinding(t, func(t *testing.T, f fixture) {
		d := f.open()
		require.NoError(t, d.WithWriteTransaction(func() error {
			_, err := d.Head(t.Context(), "c")
			return err
		}))
	})
}

func TestReadPageIsLimitedBySize(t *testing.T) {
	forEachBinding(t, func(t *testing.T, f fixture) {
		d := f.open()
		require.NoError(t, d.Commit(t.Context(), newAppendChange("c", 0, driver.MaxData)))
		require.NoError(t, d.Commit(t.Context(), newAppendChange("c", 1, 0)))
		for after := range int64(2) {
			page, err := d.Read(t.Context(), "c", "log", after, 10)
			require.NoError(t, err)
			require.Equal(t, 1, len(page))
			assert.Equal(t, after+1, page[0].Position)
		}
	})
}

func TestCursorIsText(t *testing.T) {
	forEachBinding(t, func(t *testing.T, f fixture) {
		d := f.open()
		runs := []driver.Run{{ID: "\x01", Active: true}, {ID: "ended"}, {ID: "é.", Active: true}}
		require.NoError(t, d.Commit(t.Context(), driver.Change{Conversation: "\x01", Runs: runs}))
		cursor := ""
		for _, id := range []string{"\x01", "é."} {
			page, err := d.Recoverable(t.Context(), cursor, 1)
			require.NoError(t, err)
			assert.Equal(t, []driver.RunRef{{Conversation: "\x01", ID: id}}, page.Runs)
			assert.Regexp(t, `^[0-9a-f.]+$`, page.Cursor)
			cursor = page.Cursor
		}
		_, err := d.Recoverable(t.Context(), "nonsense", 1)
		assert.ErrorIs(t, err, driver.ErrInvalid)
	})
}

func TestEveryStatementSearchesAnIndex(t *testing.T) {
	forEachBinding(t, func(t *testing.T, f fixture) {
		db, err := sqlite.OpenDB(f.binding(), f.path)
		require.NoError(t, err)
		var steps []string
		for _, query := range f.open().ListSearchQueries() {
			parameterCount := strings.Count(query, "?")
			for n := 1; strings.Contains(query, fmt.Sprint("?", n)); n++ {
				parameterCount = n
			}
			rows, err := db.Query("EXPLAIN QUERY PLAN "+query, slices.Repeat([]any{1}, parameterCount)...)
			require.NoError(t, err)
			for rows.Next() {
				var step string
				require.NoError(t, rows.Scan(new(int), new(int), new(int), &step))
				sortsRecent := strings.HasPrefix(step, "USE TEMP") && strings.HasSuffix(steps[len(steps)-1], "_recent")
				if !sortsRecent {
					assert.Regexp(t, `^SEARCH .* USING (PRIMARY KEY|(COVERING )?INDEX)|_recent$|^(SCALAR SUBQUERY|MERGE|LEFT|RIGHT)`, step, query)
				}
				steps = append(steps, step)
			}
			require.NoError(t, rows.Err())
		}
		require.NoError(t, db.Close())
		for _, want := range []string{
			"runs_if_active (conversation=?)",
			"runs_if_active ((conversation,id)>(?,?))",
			"(conversation=? AND log=? AND position>?)",
			"(conversation=? AND log=? AND position>? AND position<?)",
		} {
			assert.Contains(t, strings.Join(steps, "\n"), want)
		}
	})
}
