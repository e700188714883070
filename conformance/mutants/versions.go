package mutants

import (
	"context"
	"errors"
	"reflect"
	"sync"

	"github.com/agentconform/agentconform/conformance/internal/rules"
	"github.com/agentconform/agentconform/driver"
)

// listVersionMutants returns bugs in the version check, in caching, and in reporting missing records.
func (b bases) listVersionMutants() []Mutant {
	return []Mutant{
		newDriverMutant(rules.StoreModel, "head-cache", "caches each head in the handle, and misses another handle's write", b.decorateMemory(cacheHeads)),
		newDriverMutant(rules.StoreModel, "negative-cache", "remembers that an admission is missing until this handle writes", b.decorateMemory(cacheMissingAdmissions)),
		newDriverMutant(rules.StoreModel, "purge-drops-puts", "returns after the purge, without the change's puts", b.decorateMemory(editChange(func(c *driver.Change) {
			if c.Purge {
				c.Entries, c.Runs, c.Admissions = nil, nil, nil
			}
		}))),

		newDriverMutant(rules.StoreEmpty, "head-not-found", "returns ErrNotFound from Head for an unwritten conversation", b.decorateMemory(func(h *handle) {
			h.OnHead = func(ctx context.Context, conversation string) (driver.Head, error) {
				head, err := h.inner.Head(ctx, conversation)
				if err == nil && head.Version == 0 {
					err = driver.ErrNotFound
				}
				return head, err
			}
		})),
		newDriverMutant(rules.StoreEmpty, "zero-record", "returns a zero record instead of ErrNotFound", b.decorateMemory(replaceError(driver.ErrNotFound, nil))),

		newDriverMutant(rules.StoreConflict, "accepts-ahead", "rejects only versions below the head's",
			b.decorateMemory(ignoreConflictIf(func(c driver.Change, actual int64) bool { return c.Expected > actual }))),
		newDriverMutant(rules.StoreConflict, "new-unchecked", "inserts a new conversation's head without checking Expected",
			b.decorateMemory(ignoreConflictIf(func(_ driver.Change, actual int64) bool { return actual == 0 }))),
		newDriverMutant(rules.StoreConflict, "zero-means-any", "treats Expected 0 as unconditional",
			b.decorateMemory(ignoreConflictIf(func(c driver.Change, _ int64) bool { return c.Expected == 0 }))),
		newDriverMutant(rules.StoreConflict, "version-32-bits", "compares versions as 32-bit numbers",
			b.decorateMemory(ignoreConflictIf(func(c driver.Change, actual int64) bool { return int32(c.Expected) == int32(actual) }))),
		newDriverMutant(rules.StoreConflict, "version-as-text", "finds the newest version as text, so that 10 is below 9",
			b.patchSQL("?2 + 1)", "max(CAST(?2 + 1 AS TEXT), CAST(?2 AS TEXT)))")),
		newDriverMutant(rules.StoreConflict, "empty-change-skipped", "skips the commit of an empty change",
			b.decorateMemory(interceptCommit(func(ctx context.Context, inner driver.Driver, c driver.Change) error {
				if !c.Purge && len(c.Trims)+len(c.Entries)+len(c.Runs)+len(c.Admissions) == 0 {
					return nil
				}
				return inner.Commit(ctx, c)
			}))),
		newDriverMutant(rules.StoreConflict, "actual-guessed", "reports Expected + 1 as the actual version",
			b.decorateMemory(interceptCommit(func(ctx context.Context, inner driver.Driver, c driver.Change) error {
				err := inner.Commit(ctx, c)
				if errors.Is(err, driver.ErrConflict) {
					return &driver.ConflictError{Actual: c.Expected + 1}
				}
				return err
			}))),
		newDriverMutant(rules.StoreConflict, "repeat-acknowledged", "treats a change equal to the last as a retry, and acknowledges it again", b.decorateMemory(acknowledgeRepeats)),
		newDriverMutant(rules.StoreConflict, "conflict-with-itself", "resends after a lost response, and reports a conflict for a commit that was applied",
			b.decorateMemory(interceptCommit(func(ctx context.Context, inner driver.Driver, c driver.Change) error {
				if err := inner.Commit(ctx, c); err != nil || c.Expected%50 != 49 {
					return err
				}
				return inner.Commit(ctx, c)
			}))),
	}
}

// acknowledgeRepeats reports success, without committing, for a change equal to the handle's last.
func acknowledgeRepeats(h *handle) {
	var last sync.Map
	h.OnCommit = func(ctx context.Context, c driver.Change) error {
		if previous, _ := last.Load(c.Conversation); reflect.DeepEqual(previous, c) {
			return nil
		}
		err := h.inner.Commit(ctx, c)
		if err == nil {
			last.Store(c.Conversation, c)
		}
		return err
	}
}

// newHandleCache returns a cache that is cleared by commits on h, but not by those on other handles.
func newHandleCache(h *handle) *sync.Map {
	cache := new(sync.Map)
	h.OnCommit = func(ctx context.Context, c driver.Change) error {
		defer cache.Clear()
		return h.inner.Commit(ctx, c)
	}
	return cache
}

// cacheHeads serves Head from a per-handle cache.
func cacheHeads(h *handle) {
	cache := newHandleCache(h)
	h.OnHead = func(ctx context.Context, conversation string) (driver.Head, error) {
		head, err := h.inner.Head(ctx, conversation)
		if err != nil {
			return head, err
		}
		cached, _ := cache.LoadOrStore(conversation, head)
		return cached.(driver.Head), nil
	}
}

// cacheMissingAdmissions remembers, per handle, each key for which Admission returned ErrNotFound.
func cacheMissingAdmissions(h *handle) {
	missing := newHandleCache(h)
	h.OnAdmission = func(ctx context.Context, conversation, key string) (driver.Admission, error) {
		if _, ok := missing.Load([2]string{conversation, key}); ok {
			return driver.Admission{}, driver.ErrNotFound
		}
		admission, err := h.inner.Admission(ctx, conversation, key)
		if errors.Is(err, driver.ErrNotFound) {
			missing.Store([2]string{conversation, key}, true)
		}
		return admission, err
	}
}
