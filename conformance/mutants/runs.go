package mutants

import (
	"context"
	"strconv"

	"github.com/agentconform/agentconform/conformance/internal/rules"
	"github.com/agentconform/agentconform/driver"
)

// listRunMutants returns bugs in the results and the cost of listing active runs.
func (b bases) listRunMutants() []Mutant {
	return []Mutant{
		newDriverMutant(rules.StoreActive, "stays-active", "adds to the index of active runs, and never removes", b.patchSQL("active = ?3", "active = max(active, ?3)")),
		newDriverMutant(rules.StoreActive, "ended-for-good", "never makes an ended run active again", b.patchSQL("active = ?3", "active = min(active, ?3)")),
		newDriverMutant(rules.StoreActive, "head-capped", "lists at most 1,000 active runs", b.patchSQL("active AND conversation = ?1", "active AND conversation = ?1 LIMIT 1000")),
		newDriverMutant(rules.StoreActive, "same-data-skipped", "skips a put whose data is unchanged, though Active is not",
			b.patchSQL(", data = ?4", ", data = ?4 WHERE data IS NOT ?4")),

		newDriverMutant(rules.StoreRecoverable, "offset-paging", "pages by offset, and skips a run when an earlier one ends", b.decorateMemory(pageByOffset)),
		newDriverMutant(rules.StoreRecoverable, "cursor-is-conversation", "resumes a scan at the next conversation", b.patchSQL("(conversation, id) > (?1, ?2)", "conversation > ?1")),
		newDriverMutant(rules.StoreRecoverable, "cursor-compared-apart", "compares the two fields of its cursor separately, not as a tuple",
			b.patchSQL("(conversation, id) > (?1, ?2)", "conversation >= ?1 AND id > ?2")),
		newDriverMutant(rules.StoreRecoverable, "cursor-inclusive", "starts each page with the last run of the one before", b.patchSQL("id) > (?1, ?2)", "id) >= (?1, ?2)")),
		newDriverMutant(rules.StoreRecoverable, "short-page-ends", "caps a page at 500, and treats a short page as the last", b.patchSQL("LIMIT ?3", "LIMIT min(?3, 500)")),
		newDriverMutant(rules.StoreRecoverable, "first-conversations-only", "looks for active runs in the first 100 conversations only",
			b.patchSQL("(conversation, id) > (?1, ?2)", "(conversation, id) > (?1, ?2) AND conversation IN (SELECT conversation FROM @heads LIMIT 100)")),

		newDriverMutant(rules.StoreScale, "no-active-index", "scans every run to find the active ones", b.patchSQL("INDEXED BY @active", "NOT INDEXED")),
		newDriverMutant(rules.StoreScale, "page-from-start", "scans the log from its start to find a page", b.patchSQL("position > ?3", "+position > ?3")),
	}
}

// pageByOffset uses an offset into the current list of active runs as the scan cursor.
func pageByOffset(h *handle) {
	h.OnRecoverable = func(ctx context.Context, cursor string, limit int) (driver.RecoverablePage, error) {
		all, err := listActiveRuns(ctx, h.inner)
		offset, _ := strconv.Atoi(cursor) // "" is 0
		page := driver.RecoverablePage{Runs: all[min(offset, len(all)):min(offset+limit, len(all))]}
		if offset+limit < len(all) {
			page.Cursor = strconv.Itoa(offset + limit)
		}
		return page, err
	}
}

// listActiveRuns returns every page of Recoverable, concatenated.
func listActiveRuns(ctx context.Context, d driver.Driver) (all []driver.RunRef, err error) {
	for cursor := ""; ; {
		page, err := d.Recoverable(ctx, cursor, driver.MaxPage)
		all, cursor = append(all, page.Runs...), page.Cursor
		if err != nil || cursor == "" {
			return all, err
		}
	}
}
