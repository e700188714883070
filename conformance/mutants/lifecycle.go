package mutants

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/agentconform/agentconform/conformance/internal/fault/driverfault"
	"github.com/agentconform/agentconform/conformance/internal/rules"
	"github.com/agentconform/agentconform/driver"
)

// listLifecycleMutants returns bugs in reopening, crash recovery, context cancellation and Close.
func (b bases) listLifecycleMutants() []Mutant {
	runAtOpen := func(statement string) []string {
		return []string{"SELECT value FROM @meta", statement + "; SELECT value FROM @meta"}
	}
	return []Mutant{
		newDriverMutant(rules.StoreReopen, "heads-from-records", "rebuilds heads from records at Open, and loses those with no record", b.newTestDriver(testDriverOptions{
			isExclusive: true,
			sqlPatch:    runAtOpen("DELETE FROM @heads WHERE conversation NOT IN (SELECT conversation FROM @entries UNION SELECT conversation FROM @runs UNION SELECT conversation FROM @admissions)"),
		})),
		newDriverMutant(rules.StoreReopen, "open-ends-runs", "marks every active run as ended at Open", b.newTestDriver(testDriverOptions{isExclusive: true, sqlPatch: runAtOpen("UPDATE @runs SET active = 0")})),
		newDriverMutant(rules.StoreReopen, "open-loads-one-page", "loads only the first 1,000 entries at Open",
			b.newTestDriver(testDriverOptions{isExclusive: true, sqlPatch: runAtOpen("DELETE FROM @entries WHERE rowid NOT IN (SELECT rowid FROM @entries LIMIT 1000)")})),

		newDriverMutant(rules.StoreCrash, "acknowledges-early", "acknowledges commits that it flushes only eight at a time, and at Close", b.newTestDriver(testDriverOptions{isExclusive: true, commitsPerFlush: 8})),
		newDriverMutant(rules.StoreCrash, "trim-then-put", "trims and puts in two transactions", b.newTestDriver(testDriverOptions{isExclusive: true, commitDeletesFirst: true})),
		newDriverMutant(rules.StoreCrash, "schema-in-steps", "creates its schema in several transactions", b.newTestDriver(testDriverOptions{isExclusive: true, createSchemaInSteps: true})),

		newDriverMutant(rules.StoreContext, "ignores-context", "never checks the context",
			b.decorateMemory(interceptCalls(func(ctx context.Context, _ driverfault.Call, invoke func(context.Context) error) error {
				return invoke(context.WithoutCancel(ctx))
			}))),
		newDriverMutant(rules.StoreContext, "context-checked-last", "writes, and then returns the context's error",
			b.decorateMemory(interceptCommit(func(ctx context.Context, inner driver.Driver, c driver.Change) error {
				return errors.Join(inner.Commit(context.WithoutCancel(ctx), c), ctx.Err())
			}))),
		newDriverMutant(rules.StoreContext, "deadline-as-cancel", "reports every ended context as cancelled", b.decorateMemory(replaceError(context.DeadlineExceeded, context.Canceled))),
		newDriverMutant(rules.StoreContext, "cancel-skips-rollback", "rolls back with the cancelled context, and leaves its connection in mid-transaction",
			b.newTestDriver(testDriverOptions{passCallerContext: true})),
		newDriverMutant(rules.StoreContext, "cancel-leaks-connection", "loses a pooled connection whenever a commit is cancelled in flight", decorate(b.patchSQL(), leakConnectionOnCancel)),
		newDriverMutant(rules.StoreContext, "cancel-as-busy", "returns ErrBusy for a commit that was cancelled in flight, though it was applied",
			decorate(b.patchSQL(), interceptCommit(func(ctx context.Context, inner driver.Driver, c driver.Change) error {
				if err := inner.Commit(ctx, c); err != nil || ctx.Err() == nil {
					return err
				}
				return fmt.Errorf("%w: interrupted", driver.ErrBusy)
			}))),

		newDriverMutant(rules.StoreClose, "close-does-nothing", "still accepts calls after Close", b.decorateMemory(func(h *handle) { h.OnClose = func() error { return nil } })),
		newDriverMutant(rules.StoreClose, "librarys-closed-error", "returns the library's own error after Close, not ErrClosed",
			b.decorateMemory(replaceError(driver.ErrClosed, errors.New("sql: database is closed")))),
		newDriverMutant(rules.StoreClose, "second-close-panics", "closes a channel at every Close", b.decorateMemory(func(h *handle) {
			done := make(chan struct{})
			h.OnClose = func() error {
				close(done)
				return h.inner.Close()
			}
		})),
		newDriverMutant(rules.StoreClose, "close-does-not-drain", "returns ErrClosed from calls in flight, whose commits are still applied", decorate(b.patchSQL(), failInFlightCommitsAtClose)),
	}
}

// leakConnectionOnCancel simulates a pool that loses a connection whenever the context of a
// commit ends while it is in progress.
func leakConnectionOnCancel(h *handle) {
	const poolSize = 4
	var leaked atomic.Int32
	h.OnCommit = func(ctx context.Context, c driver.Change) error {
		if err := ctx.Err(); err != nil {
			return err
		}
		if leaked.Load() >= poolSize {
			return errors.New("no connection is left in the pool")
		}
		err := h.inner.Commit(ctx, c)
		if ctx.Err() != nil {
			leaked.Add(1)
		}
		return err
	}
}

// failInFlightCommitsAtClose returns ErrClosed from a commit that overlaps Close, even if it was applied.
func failInFlightCommitsAtClose(h *handle) {
	var closed atomic.Bool
	h.OnClose = func() error {
		closed.Store(true)
		return h.inner.Close()
	}
	h.OnCommit = func(ctx context.Context, c driver.Change) error {
		if err := h.inner.Commit(ctx, c); !closed.Load() {
			return err
		}
		return driver.ErrClosed
	}
}
