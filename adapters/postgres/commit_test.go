package postgres_test

import (
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentconform/agentconform/adapters/postgres"
	"github.com/agentconform/agentconform/driver"
)

// One batch contains a change to the conversation "held", which another transaction has
// locked, a change with a version conflict, and in the second round a change that violates
// a constraint. The other changes must be applied.
func TestRejectedChangesDoNotFailTheirBatch(t *testing.T) {
	for name, c := range map[string]struct {
		lockingSQL string
		expected   int64
	}{
		"a locked head":           {`SELECT FROM agent_runtime_heads FOR UPDATE`, 1},
		"a head being inserted":   {`INSERT INTO agent_runtime_heads VALUES ('held', 1)`, 0},
		"an entry being inserted": {`INSERT INTO agent_runtime_entries VALUES ('held', 'log', 2, '')`, 1},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			d := f.open()
			if c.expected > 0 {
				require.NoError(t, d.Commit(t.Context(), newAppendChange("held", 0)))
			}
			f.exec(`ALTER TABLE agent_runtime_entries ADD CHECK (conversation <> 'bad')`)
			release := f.holdTransaction(c.lockingSQL)
			for round, last := range []string{"good", "bad"} {
				versionOfA := int64(2 * round)
				results := d.CommitBatch(t.Context(), newAppendChange("a", versionOfA), newAppendChange("held", c.expected), newAppendChange("a", versionOfA), newAppendChange("a", versionOfA+1), newAppendChange(last, 0))
				assert.NoError(t, results[0])
				assert.ErrorIs(t, results[1], driver.ErrBusy)
				assert.Equal(t, &driver.ConflictError{Actual: versionOfA + 1}, results[2])
				assert.NoError(t, results[3])
				assert.Equal(t, last == "bad", results[4] != nil, results[4])
			}
			release()
			for conversation, want := range map[string]int64{"a": 4, "held": c.expected, "good": 1, "bad": 0} {
				assert.Equal(t, want, requireConsistentVersion(t, d, conversation), conversation)
			}
		})
	}
}

func TestLockedConversationDoesNotBlockOthers(t *testing.T) {
	f := newFixture(t)
	d := f.open()
	for version := range int64(2) {
		unlock, err := postgres.HoldLock(t.Context(), f.admin, "held")
		require.NoError(t, err)
		_, err = postgres.HoldLock(t.Context(), f.admin, "held")
		assert.ErrorIs(t, err, driver.ErrBusy)
		assert.ErrorIs(t, d.Commit(t.Context(), newAppendChange("held", version)), driver.ErrBusy)
		assert.NoError(t, d.Commit(t.Context(), newAppendChange("free", version)))
		require.NoError(t, unlock())
		assert.NoError(t, d.Commit(t.Context(), newAppendChange("held", version)))
	}
}

// The table lock is held throughout the calls, so a call that waited for it would hang.
// warm has prepared its statements and cold has not, and preparing takes table locks too.
func TestLockedTablesAreBusy(t *testing.T) {
	f := newFixture(t)
	warm, cold := f.open(), f.open()
	require.NoError(t, warm.Commit(t.Context(), newAppendChange("c", 0)))
	requireConsistentVersion(t, warm, "c")
	release := f.holdTransaction(`LOCK agent_runtime_entries, agent_runtime_meta`)
	for _, d := range []driver.Driver{warm, cold} {
		assert.ErrorIs(t, d.Commit(t.Context(), newAppendChange("c", 1)), driver.ErrBusy)
		_, err := d.Read(t.Context(), "c", "log", 0, 1)
		assert.ErrorIs(t, err, driver.ErrBusy)
	}
	_, err := f.tryOpen()
	assert.ErrorIs(t, err, driver.ErrBusy)
	release()
	assert.NoError(t, cold.Commit(t.Context(), newAppendChange("c", 1)))
	assert.NoError(t, warm.Commit(t.Context(), newAppendChange("c", 2)))
	assert.EqualValues(t, 3, requireConsistentVersion(t, cold, "c"))
}

// A column default records the settings that are in effect inside the commit's
// transaction.
func TestCommitOverridesSessionSettingsOnlyForItsTransaction(t *testing.T) {
	const settings = `concat_ws(' ', current_setting('synchronous_commit'), current_setting('transaction_isolation'), current_setting('lock_timeout'))`
	for given, want := range map[string]string{"off": "on", "local": "on", "remote_apply": "remote_apply"} {
		f := newFixture(t)
		pool := f.newPool(func(c *pgxpool.Config) {
			c.MaxConns = 1
			c.ConnConfig.RuntimeParams["synchronous_commit"] = given
			c.ConnConfig.RuntimeParams["default_transaction_isolation"] = "serializable"
			c.ConnConfig.RuntimeParams["lock_timeout"] = "1h"
		})
		d := f.openOnPool(pool)
		f.exec(`ALTER TABLE agent_runtime_heads ADD seen text DEFAULT ` + settings)
		require.NoError(t, d.Commit(t.Context(), newAppendChange("c", 0)))
		assert.Regexp(t, "^"+want+" read committed", f.queryStrings(`SELECT seen FROM agent_runtime_heads`)[0])
		var after string
		require.NoError(t, pool.QueryRow(t.Context(), `SELECT `+settings).Scan(&after))
		assert.Equal(t, given+" serializable 1h", after)
	}
}

// The statements are planned while the tables are empty, when a sequential scan is
// cheapest. After thousands of rows are added, the cached plans must still read only a
// few.
func TestPlansMadeOnEmptyTablesReadFewRows(t *testing.T) {
	f := newFixture(t)
	pool := f.newPool(func(c *pgxpool.Config) { c.MaxConns = 1 })
	d, version := f.openOnPool(pool), int64(0)
	f.exec(`ANALYZE agent_runtime_heads, agent_runtime_entries, agent_runtime_runs, agent_runtime_admissions`)
	callEveryMethod := func() {
		change := newAppendChange("c", version)
		change.Trims = []driver.Trim{{Log: "log", From: 1, To: 2}}
		change.Runs = []driver.Run{{ID: "r", Active: true}}
		change.Admissions = []driver.Admission{{Key: "k"}}
		require.NoError(t, d.Commit(t.Context(), change))
		require.NoError(t, d.Commit(t.Context(), driver.Change{Conversation: "purged", Expected: version, Purge: true}))
		require.ErrorIs(t, d.Commit(t.Context(), newAppendChange("c", 0)), driver.ErrConflict)
		require.NoError(t, d.Commit(t.Context(), newAppendChange("stepped", version)))
		version++
		for _, err := range []error{
			getError(d.Head(t.Context(), "c")), getError(d.Run(t.Context(), "c", "r")), getError(d.Admission(t.Context(), "c", "k")),
			getError(d.Read(t.Context(), "c", "log", 0, 4)), getError(d.Recoverable(t.Context(), "", 4)),
		} {
			require.NoError(t, err)
		}
	}
	for range 8 {
		callEveryMethod()
	}
	f.exec(`CREATE VIEW n AS SELECT n, int4send(n) AS name FROM generate_series(100, 3000) n;
		INSERT INTO agent_runtime_heads SELECT name, 1 FROM n;
		INSERT INTO agent_runtime_entries SELECT 'c', 'log', n, '' FROM n;
		INSERT INTO agent_runtime_runs SELECT 'c', name, false, '' FROM n;
		INSERT INTO agent_runtime_admissions SELECT 'c', name, '' FROM n`)
	countRowsRead := func() (rows int) {
		_, err := pool.Exec(t.Context(), `SELECT pg_stat_force_next_flush()`)
		require.NoError(t, err)
		require.NoError(t, pool.QueryRow(t.Context(), `SELECT sum(pg_stat_get_tuples_returned(oid))::int FROM pg_class
			WHERE relnamespace = current_schema()::regnamespace`).Scan(&rows))
		return rows
	}
	before := countRowsRead()
	callEveryMethod()
	read := countRowsRead() - before
	assert.Positive(t, read)
	assert.Less(t, read, 200)
}

func TestReadPageIsLimitedBySize(t *testing.T) {
	d, change := newFixture(t).open(), driver.Change{Conversation: "c"}
	for position := range int64(3) {
		change.Entries = append(change.Entries, driver.Entry{Log: "log", Position: position + 1, Data: make([]byte, 8<<20)})
	}
	require.NoError(t, d.Commit(t.Context(), change))
	page, err := d.Read(t.Context(), "c", "log", 0, 10)
	require.NoError(t, err)
	assert.Equal(t, 2, len(page))
}

func TestConnectionThatLostItsStatementsIsReplaced(t *testing.T) {
	f := newFixture(t)
	pool := f.newPool(func(c *pgxpool.Config) { c.MaxConns = 1 })
	d := f.openOnPool(pool)
	require.NoError(t, d.Commit(t.Context(), newAppendChange("c", 0)))
	require.NoError(t, getError(pool.Exec(t.Context(), `DEALLOCATE ALL`)))
	require.ErrorContains(t, d.Commit(t.Context(), newAppendChange("c", 1)), "26000")
	assert.NoError(t, d.Commit(t.Context(), newAppendChange("c", 1)))
}
