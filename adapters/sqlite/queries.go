package sqlite

// The SQL of the driver's methods, with "@" for the table prefix. Each statement
// searches an index or scans the few rows of the table recent, so its cost does not
// depend on the number of unrelated records.
//
// SQLite may prepare a statement again at every execution if it has a bare parameter
// after LIMIT, or after "=" on a column that no index covers. "? + 0" and "+?" prevent that.
const (
	beginWriteSQL = `BEGIN IMMEDIATE`

	selectVersionSQL    = `SELECT version FROM @heads WHERE conversation = ?`
	createHeadSQL       = `INSERT OR IGNORE INTO @heads VALUES (?, 1)`
	incrementVersionSQL = `UPDATE @heads SET version = version + 1 WHERE conversation = ? AND version = +?`

	purgeEntriesSQL    = `DELETE FROM @entries WHERE conversation = ?`
	purgeRunsSQL       = `DELETE FROM @runs WHERE conversation = ?`
	purgeAdmissionsSQL = `DELETE FROM @admissions WHERE conversation = ?`

	trimEntriesSQL = `DELETE FROM @entries WHERE conversation = ? AND log = ? AND position BETWEEN ? AND ?`
	putEntrySQL    = `INSERT OR REPLACE INTO @entries VALUES (?, ?, ?, ?)`
	putRunSQL      = `INSERT INTO @runs VALUES (?, ?, ?, ?)
		ON CONFLICT (conversation, id) DO UPDATE SET active = excluded.active, data = excluded.data`
	putAdmissionSQL = `INSERT INTO @admissions VALUES (?, ?, ?)
		ON CONFLICT (conversation, key) DO UPDATE SET data = excluded.data`

	selectHeadSQL = `SELECT coalesce((SELECT version FROM @recent WHERE conversation = +?1 ORDER BY rowid DESC LIMIT 1), h.version),
		r.id, r.data FROM @heads h
		LEFT JOIN @runs r INDEXED BY @runs_if_active ON r.conversation = h.conversation AND r.active
		WHERE h.conversation = ?1`
	selectRunSQL       = `SELECT active, data FROM @runs WHERE conversation = ? AND id = ?`
	selectAdmissionSQL = `SELECT data FROM @admissions WHERE conversation = ? AND key = ?`
	selectEntriesSQL   = `SELECT position, data FROM @entries WHERE conversation = ?1 AND log = ?2 AND position > ?3
		UNION ALL SELECT position, data FROM @recent WHERE conversation = +?1 AND log = +?2 AND position > ?3
		ORDER BY position LIMIT ?4 + 0`
	selectActiveRunsSQL = `SELECT conversation, id FROM @runs INDEXED BY @runs_if_active
		WHERE active AND (conversation, id) > (?, ?) ORDER BY conversation, id LIMIT ? + 0`
)
