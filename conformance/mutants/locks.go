package mutants

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/agentconform/agentconform/conformance/internal/rules"
	"github.com/agentconform/agentconform/driver"
)

// listLockMutants returns bugs in handling lock contention.
func (b bases) listLockMutants() []Mutant {
	withBusyTimeout := []string{"busy_timeout = 0", "busy_timeout = 5000"}
	isBusy := func(err error) bool { return errors.Is(err, driver.ErrBusy) }
	return []Mutant{
		newDriverMutant(rules.LockFailsFast, "busy-timeout", "waits for the lock, and ignores its context meanwhile", b.patchSQL(withBusyTimeout...)),
		newDriverMutant(rules.LockFailsFast, "one-connection-set", "turns the busy timeout off on only one pooled connection",
			b.newTestDriver(testDriverOptions{sqlPatch: withBusyTimeout, connectionCount: 4, firstConnectionSQL: "PRAGMA busy_timeout=0"})),
		newDriverMutant(rules.LockFailsFast, "brief-retries", "retries a busy commit three times, 5 ms apart",
			b.decorateMemory(interceptCommit(func(ctx context.Context, inner driver.Driver, c driver.Change) error {
				err := inner.Commit(ctx, c)
				for retry := 0; retry < 3 && isBusy(err); retry++ {
					time.Sleep(5 * time.Millisecond)
					err = inner.Commit(ctx, c)
				}
				return err
			}))),
		newDriverMutant(rules.LockFailsFast, "busy-not-mapped", "returns the library's own lock error, not ErrBusy", b.newTestDriver(testDriverOptions{returnRawBusyError: true})),

		newDriverMutant(rules.LockNoFalseCommit, "busy-swallowed", "acknowledges a commit that failed to get the lock", b.decorateMemory(replaceError(driver.ErrBusy, nil))),
		newDriverMutant(rules.LockNoFalseCommit, "retries-in-background", "returns ErrBusy, and retries the commit 100 ms later",
			b.decorateMemory(interceptCommit(func(ctx context.Context, inner driver.Driver, c driver.Change) error {
				err := inner.Commit(ctx, c)
				if isBusy(err) {
					time.AfterFunc(100*time.Millisecond, func() { _ = inner.Commit(context.WithoutCancel(ctx), c) })
				}
				return err
			}))),

		newDriverMutant(rules.LockRecovers, "busy-leaves-transaction", "does not roll back a transaction that failed to get the lock",
			b.newTestDriver(testDriverOptions{sqlPatch: []string{beginWrite, "BEGIN"}, skipRollbackIf: isBusy})),
		newDriverMutant(rules.LockRecovers, "breaker-never-closes", "stops writing permanently after ten lock errors in a row", b.decorateMemory(openBreakerOnBusy)),

		newDriverMutant(rules.LockReads, "reads-take-write-lock", "reads in a write transaction, with a busy timeout", b.patchSQL(append(withBusyTimeout, beginRead, beginWrite)...)),

		newDriverMutant(rules.LockOwnQueue, "locks-itself-out", "lets its own pooled connections compete for the lock", b.newTestDriver(testDriverOptions{connectionCount: 8})),
		newDriverMutant(rules.LockOwnQueue, "shared-rollback", "puts concurrent commits in one transaction, which a conflict in one rolls back", b.decorateMemory(shareRollback)),
	}
}

// openBreakerOnBusy fails every commit once ten in a row have returned ErrBusy.
func openBreakerOnBusy(h *handle) {
	var failures atomic.Int32
	h.OnCommit = func(ctx context.Context, c driver.Change) error {
		if failures.Load() >= 10 {
			return errors.New("circuit breaker is open")
		}
		err := h.inner.Commit(ctx, c)
		if errors.Is(err, driver.ErrBusy) {
			failures.Add(1)
		} else {
			failures.Store(0)
		}
		return err
	}
}

// shareRollback simulates concurrent commits that share one transaction. One commit's conflict
// rolls back the others in progress, which still report success.
func shareRollback(h *handle) {
	var mu sync.Mutex
	var rollbacks int
	h.OnCommit = func(ctx context.Context, c driver.Change) error {
		head, err := h.inner.Head(ctx, c.Conversation)
		if err != nil {
			return err
		}
		mu.Lock()
		if head.Version != c.Expected {
			rollbacks++
		}
		before := rollbacks
		mu.Unlock()
		time.Sleep(50 * time.Microsecond) // the round trip between the writes and the COMMIT
		mu.Lock()
		defer mu.Unlock()
		if head.Version == c.Expected && rollbacks != before {
			return nil // the COMMIT succeeds, with nothing left in it
		}
		return h.inner.Commit(ctx, c)
	}
}
