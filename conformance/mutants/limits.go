package mutants

import (
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/agentconform/agentconform/conformance"
	"github.com/agentconform/agentconform/conformance/internal/rules"
	"github.com/agentconform/agentconform/driver"
)

// listLimitMutants returns bugs that show only at the contract's limits, or in bulk deletions.
func (b bases) listLimitMutants() []Mutant {
	truncate := truncateAt(2_000_000)
	truncateRuns := func(runs []driver.Run) {
		for i := range runs {
			runs[i].Data = truncate(runs[i].Data)
		}
	}
	purgeOneBatch := func(table, condition string) conformance.DriverSubject {
		return b.patchSQL(table+" WHERE conversation = ?1;",
			table+" WHERE conversation = ?1 AND rowid NOT IN (SELECT rowid FROM "+table+" WHERE conversation = ?1 AND "+condition+" LIMIT -1 OFFSET 10000);")
	}
	return []Mutant{
		newDriverMutant(rules.StoreBytes, "run-cut-at-2mb", "truncates a run's data at 2 MB", b.decorateMemory(editChange(func(c *driver.Change) { truncateRuns(c.Runs) }))),
		newDriverMutant(rules.StoreBytes, "admission-cut-at-2mb", "truncates an admission's data at 2 MB", b.decorateMemory(editChange(func(c *driver.Change) {
			for i := range c.Admissions {
				c.Admissions[i].Data = truncate(c.Admissions[i].Data)
			}
		}))),
		newDriverMutant(rules.StoreBytes, "head-cut-at-2mb", "truncates the data of Head's active runs at 2 MB", b.decorateMemory(func(h *handle) {
			h.OnHead = func(ctx context.Context, conversation string) (driver.Head, error) {
				head, err := h.inner.Head(ctx, conversation)
				truncateRuns(head.Active)
				return head, err
			}
		})),
		newDriverMutant(rules.StoreBytes, "packet-48mb", "rejects a change above 48 MiB, and declares no limit", b.decorateMemory(enforceLimits(driver.Limits{MaxChange: 48 << 20}))),

		newDriverMutant(rules.StoreTrim, "trim-stops-half-way", "deletes only half of a range of 8,000 entries or more", b.decorateMemory(interruptBulkTrim(nil))),
		newDriverMutant(rules.StoreTrim, "trim-errs-half-way", "returns an error half way through a range of 8,000 entries or more, and does not roll back",
			b.decorateMemory(interruptBulkTrim(errors.New("too many results to unpack")))),
		newDriverMutant(rules.StoreTrim, "last-trims-dropped", "applies only the first 8,192 trims of a change",
			b.decorateMemory(editChange(func(c *driver.Change) { c.Trims = c.Trims[:min(len(c.Trims), 8192)] }))),

		newDriverMutant(rules.StorePurge, "purge-10000-entries", "purges only 10,000 entries", purgeOneBatch("@entries", "1")),
		newDriverMutant(rules.StorePurge, "purge-10000-active-runs", "purges only 10,000 active runs", purgeOneBatch("@runs", "active")),
		newDriverMutant(rules.StorePurge, "purge-10000-ended-runs", "purges only 10,000 ended runs", purgeOneBatch("@runs", "NOT active")),
		newDriverMutant(rules.StorePurge, "purge-10000-admissions", "purges only 10,000 admissions", purgeOneBatch("@admissions", "1")),

		newDriverMutant(rules.StoreRecoverable, "last-cursor-repeated", "returns the same cursor for ever after the last run",
			b.decorateMemory(extendScan(func(string) string { return "0" }, false))),
		newDriverMutant(rules.StoreRecoverable, "endless-empty-pages", "returns empty pages with new cursors for ever after the last run", b.decorateMemory(extendScan(incrementCursor, false))),
		newDriverMutant(rules.StoreRecoverable, "endless-repeats", "repeats the first page with new cursors for ever after the last run", b.decorateMemory(extendScan(incrementCursor, true))),
	}
}

// interruptBulkTrim deletes only the first half of the entries that a trim covers, if there are
// at least 8,000. If failure is not nil, it also skips the change's puts and returns failure.
func interruptBulkTrim(failure error) decorator {
	return interceptCommit(func(ctx context.Context, inner driver.Driver, c driver.Change) error {
		for i, trim := range c.Trims {
			if trim.To-trim.From+1 < 8000 {
				continue
			}
			// The log is long if it has an entry at the range's 8,000th position.
			page, err := inner.Read(ctx, c.Conversation, trim.Log, trim.From+7998, 1)
			if err != nil || len(page) == 0 || page[0].Position != trim.From+7999 {
				continue
			}
			c.Trims = slices.Clone(c.Trims)
			c.Trims[i].To = trim.From + 3999
			if failure != nil {
				return errors.Join(inner.Commit(ctx, driver.Change{Conversation: c.Conversation, Expected: c.Expected, Trims: c.Trims}), failure)
			}
		}
		return inner.Commit(ctx, c)
	})
}

func incrementCursor(cursor string) string {
	number, _ := strconv.Atoi(cursor) // "" is 0
	return strconv.Itoa(number + 1)
}

// extendScan continues a scan after its last page, with the cursors from getNext, until that
// returns "". The extra pages repeat the first one if shouldRepeat is set, and are otherwise empty.
func extendScan(getNext func(cursor string) string, shouldRepeat bool) decorator {
	return func(h *handle) {
		h.OnRecoverable = func(ctx context.Context, cursor string, limit int) (driver.RecoverablePage, error) {
			if _, err := strconv.Atoi(cursor); err != nil {
				page, err := h.inner.Recoverable(ctx, cursor, limit)
				if page.Cursor == "" {
					page.Cursor = getNext("")
				}
				return page, err
			}
			page, err := h.inner.Recoverable(ctx, "", limit)
			if page.Cursor = getNext(cursor); !shouldRepeat {
				page.Runs = nil
			}
			return page, err
		}
	}
}
