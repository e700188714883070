package mutants

import (
	"context"
	"sync"

	"github.com/agentconform/agentconform/conformance/internal/rules"
	"github.com/agentconform/agentconform/driver"
)

// listRaceMutants returns bugs that show only when calls overlap.
func (b bases) listRaceMutants() []Mutant {
	noTransactions := []string{beginWrite, "SELECT 1", "COMMIT", "SELECT 1", beginRead, "SELECT 1"}
	return []Mutant{
		newDriverMutant(rules.StoreAtomic, "autocommit", "writes each record in a transaction of its own", b.patchSQL(noTransactions...)),
		newDriverMutant(rules.StoreAtomic, "trim-seen-alone", "commits deletes before puts, so that another handle sees only the deletes", b.newTestDriver(testDriverOptions{commitDeletesFirst: true})),
		newDriverMutant(rules.StoreAtomic, "head-in-two-reads", "reads the version and the active runs in separate transactions", b.decorateMemory(func(h *handle) {
			h.OnHead = func(ctx context.Context, conversation string) (driver.Head, error) {
				first, err := h.inner.Head(ctx, conversation)
				if err != nil {
					return first, err
				}
				second, err := h.inner.Head(ctx, conversation)
				return driver.Head{Version: first.Version, Active: second.Active}, err
			}
		})),

		newDriverMutant(rules.StoreLinearizable, "check-then-write", "checks the version and writes in two steps, under a per-handle lock",
			decorate(b.patchSQL(), func(h *handle) { checkThenWrite(h, new(sync.Mutex)) })),
		newDriverMutant(rules.StoreLinearizable, "process-local-lock", "checks the version and writes in two steps, under a lock that covers one process",
			decorate(b.patchSQL(), func(h *handle) { checkThenWrite(h, getShared[sync.Mutex](h)) })),

		newDriverMutant(rules.StoreOpen, "first-opens-race", "checks for the schema and creates it in two non-atomic steps", b.newTestDriver(testDriverOptions{skipSchemaRecheck: true})),
	}
}

// checkThenWrite checks the version and then commits unconditionally. Only callers that share
// mu are kept from writing between those two steps.
func checkThenWrite(h *handle, mu *sync.Mutex) {
	h.OnCommit = func(ctx context.Context, c driver.Change) error {
		mu.Lock()
		defer mu.Unlock()
		head, err := h.inner.Head(ctx, c.Conversation)
		if err != nil {
			return err
		}
		if head.Version != c.Expected {
			return &driver.ConflictError{Actual: head.Version}
		}
		return forceCommit(ctx, h.inner, c)
	}
}
