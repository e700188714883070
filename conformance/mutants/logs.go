package mutants

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/agentconform/agentconform/conformance/internal/rules"
	"github.com/agentconform/agentconform/driver"
)

// listLogMutants returns bugs in reading, trimming and purging logs.
func (b bases) listLogMutants() []Mutant {
	return []Mutant{
		newDriverMutant(rules.StoreOrder, "insertion-order", "orders entries by when they were written", b.patchSQL("ORDER BY position", "ORDER BY rowid")),
		newDriverMutant(rules.StoreOrder, "positions-as-text", "compares positions as text", b.patchSQL("position INTEGER", "position TEXT")),
		newDriverMutant(rules.StoreOrder, "after-inclusive", "includes the entry at position after in a page", b.patchSQL("position > ?3", "position >= ?3")),
		newDriverMutant(rules.StoreOrder, "after-as-offset", "treats after as a number of entries to skip", b.patchSQL("AND position > ?3 ", "", "LIMIT ?4", "LIMIT ?4 OFFSET ?3")),
		newDriverMutant(rules.StoreOrder, "window-of-positions", "reads limit positions, not limit entries, so that a gap looks like the end",
			b.patchSQL("position > ?3", "position > ?3 AND position <= ?3 + ?4")),
		newDriverMutant(rules.StoreOrder, "limit-plus-one", "returns the extra row that it reads to detect a next page", b.patchSQL("LIMIT ?4", "LIMIT ?4 + 1")),
		newDriverMutant(rules.StoreOrder, "hidden-cap", "fetches a log's first 1,000 entries, and pages through those",
			b.decorateMemory(func(h *handle) {
				h.OnRead = func(ctx context.Context, conversation, log string, after int64, limit int) ([]driver.Entry, error) {
					page, err := h.inner.Read(ctx, conversation, log, 0, 1000)
					page = slices.DeleteFunc(page, func(e driver.Entry) bool { return e.Position <= after })
					return page[:min(limit, len(page))], err
				}
			})),
		newDriverMutant(rules.StoreOrder, "positions-32-bits", "keeps positions in 32 bits", b.patchSQL("@entries VALUES (?1, ?2, ?3,", "@entries VALUES (?1, ?2, ?3 & 0xffffffff,")),
		newDriverMutant(rules.StoreOrder, "positions-14-digits", "prints positions with 14 digits, as Lua does",
			b.patchSQL("@entries VALUES (?1, ?2, ?3,", "@entries VALUES (?1, ?2, printf('%.14g', ?3),")),
		newDriverMutant(rules.StoreOrder, "padded-to-15", "pads positions to 15 digits, one too few", b.patchSQL("ORDER BY position", "ORDER BY printf('%015d', position)")),
		newDriverMutant(rules.StoreOrder, "large-entry-skipped", "skips an entry that does not fit the page's byte budget, and continues with the next", b.decorateMemory(skipOversizedEntries)),

		newDriverMutant(rules.StoreTrim, "trim-end-exclusive", "does not delete the last position of a trim", b.patchSQL("BETWEEN ?3 AND ?4", "BETWEEN ?3 AND ?4 - 1")),
		newDriverMutant(rules.StoreTrim, "trim-from-start", "trims from the start of the log", b.patchSQL("BETWEEN ?3 AND ?4", "<= ?4")),
		newDriverMutant(rules.StoreTrim, "trim-every-log", "trims the range in every log", b.patchSQL("log = ?2 AND position BETWEEN", "position BETWEEN")),
		newDriverMutant(rules.StoreTrim, "trim-every-conversation", "trims the log in every conversation",
			b.patchSQL("conversation = ?1 AND log = ?2 AND position BETWEEN", "log = ?2 AND position BETWEEN")),
		newDriverMutant(rules.StoreTrim, "trim-after-puts", "applies trims after puts", b.newTestDriver(testDriverOptions{trimAfterPuts: true})),
		newDriverMutant(rules.StoreTrim, "one-trim-a-log", "keeps a change's trims in a map by log", b.decorateMemory(editChange(func(c *driver.Change) {
			c.Trims = keepLastPerKey(c.Trims, func(t driver.Trim) any { return t.Log })
		}))),
		newDriverMutant(rules.StoreTrim, "nested-trims-merged", "merges overlapping trims, and ends at the inner one's end", b.decorateMemory(editChange(mergeTrims))),
		newDriverMutant(rules.StoreTrim, "too-many-trims", "joins trims with OR, past the depth that an expression may have",
			b.decorateMemory(interceptCommit(func(ctx context.Context, inner driver.Driver, c driver.Change) error {
				if len(c.Trims) > 1000 {
					return errors.New("expression tree is too large")
				}
				return inner.Commit(ctx, c)
			}))),
		newDriverMutant(rules.StoreTrim, "trim-one-batch", "deletes only the first 1,000 entries of a range",
			b.patchSQL("conversation = ?1 AND log = ?2 AND position BETWEEN ?3 AND ?4",
				"rowid IN (SELECT rowid FROM @entries WHERE conversation = ?1 AND log = ?2 AND position BETWEEN ?3 AND ?4 LIMIT 1000)")),

		newDriverMutant(rules.StorePurge, "purge-deletes-head", "deletes the head with the records, so that a late writer recreates the conversation",
			b.patchSQL("@admissions WHERE conversation = ?1;", "@admissions WHERE conversation = ?1; DELETE FROM @heads WHERE conversation = ?1")),
		newDriverMutant(rules.StorePurge, "purge-keeps-admissions", "does not purge the table of admissions", b.patchSQL("@admissions WHERE conversation = ?1;", "@admissions WHERE 0")),
		newDriverMutant(rules.StorePurge, "purge-keeps-ended-runs", "finds the runs to purge in the index of active ones",
			b.patchSQL("@runs WHERE conversation = ?1;", "@runs WHERE conversation = ?1 AND active")),
		newDriverMutant(rules.StorePurge, "purge-one-batch", "purges only the first 1,000 entries",
			b.patchSQL("@entries WHERE conversation = ?1;", "@entries WHERE rowid IN (SELECT rowid FROM @entries WHERE conversation = ?1 LIMIT 1000)")),
		newDriverMutant(rules.StorePurge, "purge-one-page-of-logs", "lists only 100 of the logs to purge",
			b.patchSQL("@entries WHERE conversation = ?1;",
				"@entries WHERE conversation = ?1 AND log IN (SELECT DISTINCT log FROM @entries WHERE conversation = ?1 LIMIT 100)")),
	}
}

// mergeTrims merges overlapping trims. Its bug is to take the end of the later trim, even if
// that is nested in the earlier one.
func mergeTrims(c *driver.Change) {
	slices.SortFunc(c.Trims, func(a, b driver.Trim) int { return cmp.Or(cmp.Compare(a.Log, b.Log), cmp.Compare(a.From, b.From)) })
	var merged []driver.Trim
	for _, t := range c.Trims {
		if last := len(merged) - 1; last >= 0 && merged[last].Log == t.Log && t.From <= merged[last].To {
			merged[last].To = t.To
		} else {
			merged = append(merged, t)
		}
	}
	c.Trims = merged
}

// skipOversizedEntries limits a page to 1 MiB. Its bug is to continue after an entry that does not fit.
func skipOversizedEntries(h *handle) {
	h.OnRead = func(ctx context.Context, conversation, log string, after int64, limit int) (page []driver.Entry, err error) {
		entries, err := h.inner.Read(ctx, conversation, log, after, limit)
		capacity := 1 << 20
		for _, entry := range entries {
			if len(entry.Data) <= capacity || page == nil {
				page, capacity = append(page, entry), max(0, capacity-len(entry.Data))
			}
		}
		return page, err
	}
}
