package postgres

import (
	"fmt"
	"strings"
	"sync"
)

const (
	// The isolation level is explicit: under a stricter server default, a race on one
	// conversation would abort the whole batch.
	beginWriteSQL = `BEGIN ISOLATION LEVEL READ COMMITTED`
	dataTables    = `@heads, @entries, @runs, @admissions`

	// configureSQL sets lock_timeout to $1, and restricts the planner to generic plans with
	// index scans, so that a plan cached for empty tables is still efficient for large ones.
	// The settings are local to the transaction, so a connection pooler can neither leak nor
	// lose them.
	configureSQL = `SELECT set_config('lock_timeout', $1, true), set_config('plan_cache_mode', 'force_generic_plan', true),
		set_config('enable_seqscan', 'off', true), set_config('enable_bitmapscan', 'off', true),
		set_config('enable_sort', 'off', true), set_config('jit', 'off', true)`
	// flushOnCommitSQL extends configureSQL to raise synchronous_commit to at least "on".
	flushOnCommitSQL = `, CASE WHEN current_setting('synchronous_commit') NOT IN ('on', 'remote_apply')
		THEN set_config('synchronous_commit', 'on', true) END`

	// maxPageBytes limits a page of Read: the entry that reaches this total size is the last.
	maxPageBytes = 16 << 20
)

var (
	beginStatement          = newStatement(beginWriteSQL)
	commitStatement         = newStatement(`COMMIT`)
	configureReadStatement  = newStatement(configureSQL)
	configureWriteStatement = newStatement(configureSQL + flushOnCommitSQL)
)

// queries holds the statements of one store, with its table names substituted.
type queries struct {
	lockTables, putSingleEntry              statement
	head, run, admission, read, recoverable statement
	apply                                   [allOperations + 1]func() statement // indexed by operationSet; built on first use
}

func (s schema) buildQueries() *queries {
	prepare := func(sql string) statement { return newStatement(s.expandPrefix(sql)) }
	q := &queries{
		lockTables:     prepare(`LOCK TABLE ` + dataTables + ` IN ROW EXCLUSIVE MODE NOWAIT`),
		putSingleEntry: prepare(putSingleEntrySQL),

		head: prepare(`SELECT version, NULL::bytea, NULL::bytea FROM @heads WHERE conversation = $1
			UNION ALL SELECT NULL, id, data FROM @runs WHERE active AND ` + activeKey + ` = $1`),
		run:       prepare(`SELECT data, active FROM @runs WHERE conversation = $1 AND id = $2`),
		admission: prepare(`SELECT data FROM @admissions WHERE conversation = $1 AND key = $2`),
		read: prepare(fmt.Sprintf(`SELECT position, data FROM (
				SELECT position, data, sum(length(data)) OVER (ORDER BY position ROWS UNBOUNDED PRECEDING) - length(data) AS before
				FROM @entries WHERE conversation = $1 AND log = $2 AND position > $3 ORDER BY position LIMIT $4
			) page WHERE before < %d ORDER BY position`, maxPageBytes)),
		recoverable: prepare(`SELECT conversation, id FROM @runs
			WHERE active AND (` + activeKey + `, id) > ($1, $2) ORDER BY ` + activeKey + `, id LIMIT $3`),
	}
	for operations := range q.apply {
		q.apply[operations] = sync.OnceValue(func() statement { return prepare(buildApplySQL(operationSet(operations))) })
	}
	return q
}

// putSingleEntrySQL is a special case of [buildApplySQL] for the most common batch: one
// change that puts one entry in an existing conversation. It needs no arrays or hash
// tables, and costs the server about 20% less. It returns a row, with the current version,
// only if the change was not applied.
const putSingleEntrySQL = `WITH accepted AS (
	UPDATE @heads SET version = version + 1
	WHERE ctid = (SELECT ctid FROM @heads WHERE conversation = $1 AND version = $2 FOR NO KEY UPDATE SKIP LOCKED)
	RETURNING 1
), put AS (
	INSERT INTO @entries SELECT $1, $3::bytea, $4::bigint, $5::bytea FROM accepted
	ON CONFLICT (conversation, log, position) DO UPDATE SET data = excluded.data
)
SELECT coalesce((SELECT version FROM @heads WHERE conversation = $1), 0) WHERE NOT EXISTS (SELECT FROM accepted)`

// operationSet is a bit set of the operations that a [statementBatch] contains. Each set
// has its own statement, so that a commit does not open tables that it does not modify.
type operationSet int

const (
	opPurge operationSet = 1 << iota
	opTrim
	opPutEntries
	opPutRuns
	opPutAdmissions

	allOperations = opPutAdmissions<<1 - 1
)

// incrementVersionsSQL increments the version of each conversation whose head is unlocked
// and at the expected version, and lists those conversations as "accepted". A first commit
// has no head row to lock, so it tries an advisory lock instead. An accepted conversation
// has not changed since the statement's snapshot, which the rest of the statement relies
// on.
const incrementVersionsSQL = `WITH accepted AS (
	INSERT INTO @heads AS head
	SELECT conversation, expected + 1 FROM (SELECT unnest($1::bytea[]), unnest($2::bigint[]), unnest($3::bigint[])) c (conversation, expected, key)
	WHERE CASE
		WHEN expected > 0 THEN (SELECT true FROM @heads WHERE conversation = c.conversation AND version = expected FOR NO KEY UPDATE SKIP LOCKED)
		WHEN (SELECT version FROM @heads WHERE conversation = c.conversation) IS NULL THEN pg_try_advisory_xact_lock(key)
	END
	ON CONFLICT (conversation) DO UPDATE SET version = excluded.version WHERE head.version = excluded.version - 1
	RETURNING conversation)`

// isAcceptedSQL selects the input rows of accepted conversations. IS TRUE makes the
// planner use a hashed subplan instead of a join, for which it might choose a nested loop.
const isAcceptedSQL = `(c.conversation IN (SELECT conversation FROM accepted)) IS TRUE`

// selectRejectedSQL returns the conversation and current version of each change that was not applied.
const selectRejectedSQL = `
	SELECT conversation, coalesce((SELECT version FROM @heads WHERE conversation = c.conversation), 0)
	FROM (SELECT unnest($1::bytea[])) c (conversation) WHERE (c.conversation IN (SELECT conversation FROM accepted)) IS FALSE`

// buildApplySQL returns one statement that applies a [statementBatch] with the given
// operations. Its parameters are the columns of the batch, in order. Each operation is a
// common table expression (CTE).
func buildApplySQL(operations operationSet) string {
	var sql strings.Builder
	sql.WriteString(incrementVersionsSQL)
	parameterCount := 3 // used by incrementVersionsSQL
	// declareInput allocates the next array parameters, and returns SQL for them as a table c.
	// Its first column is the conversation, and the others have the given names and types.
	declareInput := func(names string, types ...string) string {
		var columns []string
		for _, sqlType := range append([]string{"bytea"}, types...) {
			parameterCount++
			columns = append(columns, fmt.Sprintf("unnest($%d::%s[])", parameterCount, sqlType))
		}
		return fmt.Sprintf("(SELECT %s) c (conversation%s)", strings.Join(columns, ", "), names)
	}
	// CTEs run in no defined order unless one reads another's result. This holds, by table,
	// always-true conditions that make an upsert read, and so follow, the deletes.
	orderingConditions := map[string]string{}
	// writeDelete adds a CTE that deletes the rows of table that match the input from and
	// filter. OFFSET 0 keeps the subquery an index lookup for each input row.
	writeDelete := func(name, table, from, filter string) {
		fmt.Fprintf(&sql, `, %s AS (DELETE FROM @%s WHERE ctid = ANY (ARRAY(
			SELECT found.ctid FROM %s, LATERAL (SELECT ctid FROM @%[2]s WHERE conversation = c.conversation%[4]s OFFSET 0) found
			WHERE %[5]s)) RETURNING 1)`, name, table, from, filter, isAcceptedSQL)
		orderingConditions[table] += fmt.Sprintf(" AND (SELECT count(*) FROM %s) >= 0", name)
	}
	// writeUpsert adds a CTE that inserts the input from into table, and applies set to rows
	// whose key exists.
	writeUpsert := func(table, from, key, set string) {
		fmt.Fprintf(&sql, `, put_%[1]s AS (INSERT INTO @%[1]s SELECT * FROM %s WHERE %s
			ON CONFLICT (conversation, %s) DO UPDATE SET %s)`, table, from, isAcceptedSQL+orderingConditions[table], key, set)
	}

	if operations&opPurge != 0 {
		from := declareInput("")
		for _, table := range []string{"entries", "runs", "admissions"} {
			writeDelete("purge_"+table, table, from, "")
		}
	}
	if operations&opTrim != 0 {
		writeDelete("trim_entries", "entries", declareInput(", log, low, high", "bytea", "bigint", "bigint"), " AND log = c.log AND position BETWEEN low AND high")
	}
	if operations&opPutEntries != 0 {
		writeUpsert("entries", declareInput(", log, position, data", "bytea", "bigint", "bytea"), "log, position", "data = excluded.data")
	}
	if operations&opPutRuns != 0 {
		writeUpsert("runs", declareInput(", id, active, data", "bytea", "boolean", "bytea"), "id", "active = excluded.active, data = excluded.data")
	}
	if operations&opPutAdmissions != 0 {
		writeUpsert("admissions", declareInput(", key, data", "bytea", "bytea"), "key", "data = excluded.data")
	}
	return sql.String() + selectRejectedSQL
}
