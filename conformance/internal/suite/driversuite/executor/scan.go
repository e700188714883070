package executor

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/agentconform/agentconform/conformance/internal/harness"
	"github.com/agentconform/agentconform/conformance/internal/suite/driversuite/model"
	"github.com/agentconform/agentconform/conformance/internal/suite/driversuite/testcase"
	"github.com/agentconform/agentconform/driver"
)

// scanValidator validates one scan of Recoverable, during which the store may change.
type scanValidator struct {
	required map[driver.RunRef]bool // active throughout the scan, and not returned yet
	allowed  map[driver.RunRef]bool // active at some time during the scan
}

func newScanValidator(store model.Store) scanValidator {
	return scanValidator{required: store.CollectActiveRuns(), allowed: store.CollectActiveRuns()}
}

// addState records that store was the state at some time during the scan.
func (v scanValidator) addState(store model.Store) {
	active := store.CollectActiveRuns()
	maps.Copy(v.allowed, active)
	maps.DeleteFunc(v.required, func(ref driver.RunRef, _ bool) bool { return !active[ref] })
}

// validatePage requires at most limit runs, all allowed, and records them as returned.
func (v scanValidator) validatePage(page driver.RecoverablePage, err error, limit int) *harness.Violation {
	if err != nil {
		return newMismatch(DescribeOutcome(err), "a page", FailedRead)
	}
	if len(page.Runs) > limit {
		return newMismatch(fmt.Sprintf("a page of %d runs", len(page.Runs)), fmt.Sprintf("at most %d", limit), WrongScan)
	}
	for _, ref := range page.Runs {
		if !v.allowed[ref] {
			return newMismatch("a page with "+describeRunRef(ref), "only runs that were active during the scan", ExtraRecord)
		}
		delete(v.required, ref)
	}
	return nil
}

// validateEnd returns a violation if the scan has not returned every required run.
func (v scanValidator) validateEnd() error {
	if len(v.required) == 0 {
		return nil
	}
	missing := slices.MinFunc(slices.Collect(maps.Keys(v.required)), func(a, b driver.RunRef) int {
		return cmp.Or(cmp.Compare(a.Conversation, b.Conversation), cmp.Compare(a.ID, b.ID))
	})
	return newMismatch("a scan that ended without "+describeRunRef(missing), "every run that was active throughout", WrongScan)
}

// runScan follows Recoverable's cursor to its end, and runs one of op.Nested after each page.
func (e *execution) runScan(ctx context.Context, op testcase.Op) error {
	if op.EndedContext != "" {
		return e.runQuery(ctx, op)
	}
	handle, err := e.getHandle(ctx, op.Handle)
	if err != nil {
		return err
	}
	e.addTrace("scan Recoverable to its end, with limit %d%s", op.Limit, e.describeOptions(op))
	defer func(outer string) { e.indent = outer }(e.indent)
	e.indent += "  "

	monitor := e.env.NewScanMonitor(handle, op.Limit)
	validator := newScanValidator(e.store)
	for pageIndex, cursor := 0, ""; ; pageIndex++ {
		var page driver.RecoverablePage
		err := e.env.RetryBusy(func() (err error) {
			page, err = handle.Recoverable(ctx, cursor, op.Limit)
			return err
		})
		if violation := validator.validatePage(page, err, op.Limit); violation != nil {
			return violation
		}
		if cursor = page.Cursor; cursor != "" {
			if err := monitor.AddPage(ctx, page.Runs); err != nil {
				return err
			}
		}
		if e.program.MutateBuffers {
			fillCapacity(page.Runs, driver.RunRef{Conversation: "mutated", ID: "mutated"})
		}
		if cursor == "" {
			return validator.validateEnd()
		}
		if pageIndex < len(op.Nested) {
			e.addTrace("after page %d:", pageIndex+1)
			if err := e.runBetweenPages(ctx, op.Nested[pageIndex], validator); err != nil {
				return err
			}
		}
	}
}

// runBetweenPages runs op, and adds each state that it produces to validator. A commit that is
// split produces several.
func (e *execution) runBetweenPages(ctx context.Context, op testcase.Op, validator scanValidator) error {
	if op.Kind == testcase.Commit && e.getExpectedVersion(op) == e.store[op.Conversation].Version {
		store := maps.Clone(e.store)
		for _, change := range e.buildChanges(op) {
			store.Apply(change)
			validator.addState(store)
		}
	}
	return e.runOp(ctx, op)
}
