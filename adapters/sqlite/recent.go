package sqlite

import (
	"errors"

	"github.com/agentconform/agentconform/driver"
)

// The most common commit appends one small entry to a log. Writing it to heads, entries
// and the index of entries would modify three pages, so it is written to the unindexed
// table recent, which modifies one.
//
// A conversation's rows in recent extend one of its logs, in order of position, and the
// last row holds the conversation's version. Reads include those rows. Every other commit
// first moves all rows of recent to entries and heads.
const (
	maxRecentDataBytes = 1 << 10
	maxRecentRows      = "32"

	// The parameters are the conversation, expected version, log, position and data. CASE
	// yields the new version if recent has capacity, the version matches and the entry extends
	// the log. Otherwise it yields NULL, which violates NOT NULL, and OR IGNORE skips the row.
	appendRecentSQL = `INSERT OR IGNORE INTO @recent VALUES (?1, CASE
		WHEN coalesce((SELECT max(rowid) FROM @recent), 0) < ` + maxRecentRows + ` AND coalesce(
			(SELECT version = ?2 AND log = ?3 AND position < ?4 FROM @recent WHERE conversation = +?1 ORDER BY rowid DESC LIMIT 1),
			(SELECT version = ?2 FROM @heads WHERE conversation = ?1)
				AND NOT EXISTS (SELECT 1 FROM @entries WHERE conversation = ?1 AND log = ?3 AND position >= ?4))
		THEN ?2 + 1 END, ?3, ?4, ?5)`
	moveRecentEntriesSQL = `INSERT INTO @entries SELECT conversation, log, position, data FROM @recent`
	moveRecentHeadsSQL   = `REPLACE INTO @heads SELECT conversation, max(version) FROM @recent GROUP BY conversation`
	clearRecentSQL       = `DELETE FROM @recent`
)

// tryAppendRecent commits change as one row of recent, if it qualifies. If handled is
// true, the error is the result of the commit. Otherwise nothing was written, and the
// caller must commit change in a transaction.
func (d *Driver) tryAppendRecent(change driver.Change) (handled bool, _ error) {
	if len(change.Entries) != 1 || len(change.Entries[0].Data) > maxRecentDataBytes || change.Expected == 0 ||
		change.Purge || len(change.Trims)+len(change.Runs)+len(change.Admissions) > 0 {
		return false, nil
	}
	entry := change.Entries[0]
	rowCount, err := d.pool.execAutocommit(appendRecentSQL, []byte(change.Conversation), change.Expected, []byte(entry.Log), entry.Position, entry.Data)
	if errors.Is(err, driver.ErrBusy) {
		return false, nil // withWriteTransaction retries, in case one of this handle's readers held the lock
	}
	return rowCount > 0 || err != nil, err
}

// flushRecent moves all rows of recent to entries and heads, in c's open transaction.
func flushRecent(c *conn) error {
	rowCount, err := c.execCountRows(moveRecentEntriesSQL)
	if err != nil || rowCount == 0 {
		return err
	}
	if err := c.exec(moveRecentHeadsSQL); err != nil {
		return err
	}
	return c.exec(clearRecentSQL)
}
