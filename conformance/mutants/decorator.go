package mutants

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/agentconform/agentconform/conformance"
	"github.com/agentconform/agentconform/conformance/internal/fault/driverfault"
	"github.com/agentconform/agentconform/driver"
)

// handle is one open handle of a decorated driver. Its methods forward to inner until a
// decorator replaces one of the interceptor's fields.
type handle struct {
	*driverfault.Interceptor
	inner  driver.Driver
	shared *sync.Map // see getShared
}

// A decorator changes the behaviour of a handle. It is called for each handle as that is opened,
// so its local variables are state of that handle.
type decorator func(h *handle)

// decorate returns base with decorators applied to every handle, the last one outermost.
func decorate(base conformance.DriverSubject, decorators ...decorator) conformance.DriverSubject {
	var sharedByLocation sync.Map
	d := base
	d.Open = func(ctx context.Context, location string) (driver.Driver, error) {
		inner, err := base.Open(ctx, location)
		if err != nil {
			return nil, err
		}
		shared, _ := sharedByLocation.LoadOrStore(location, new(sync.Map))
		for _, apply := range decorators {
			h := &handle{driverfault.Wrap(inner), inner, shared.(*sync.Map)}
			apply(h)
			inner = h
		}
		return inner, nil
	}
	d.Drop = func(ctx context.Context, location string) error {
		sharedByLocation.Delete(location)
		if base.Drop == nil {
			return nil
		}
		return base.Drop(ctx, location)
	}
	return d
}

// decorateMemory returns the memory adapter with decorators applied.
func (b bases) decorateMemory(decorators ...decorator) conformance.DriverSubject {
	return decorate(b.memory, decorators...)
}

// getShared returns the one value of type T that all handles of h's location share.
func getShared[T any](h *handle) *T {
	value, _ := h.shared.LoadOrStore((*T)(nil), new(T))
	return value.(*T)
}

// interceptCalls passes every call except Close through middleware.
func interceptCalls(middleware driverfault.Middleware) decorator {
	return func(h *handle) {
		h.Interceptor = driverfault.Around(h.inner, middleware)
		h.OnClose = h.inner.Close
	}
}

// replaceError makes every call except Close return replacement, which may be nil, instead of
// an error that matches target.
func replaceError(target, replacement error) decorator {
	return interceptCalls(func(ctx context.Context, _ driverfault.Call, invoke func(context.Context) error) error {
		if err := invoke(ctx); !errors.Is(err, target) {
			return err
		}
		return replacement
	})
}

// interceptCommit replaces Commit with commit, which gets the undecorated handle as inner.
func interceptCommit(commit func(ctx context.Context, inner driver.Driver, change driver.Change) error) decorator {
	return func(h *handle) {
		h.OnCommit = func(ctx context.Context, change driver.Change) error { return commit(ctx, h.inner, change) }
	}
}

// editChange calls edit on a copy of each change before it is committed. If the edit gives two
// records the same key, only the last is kept.
func editChange(edit func(*driver.Change)) decorator {
	return interceptCommit(func(ctx context.Context, inner driver.Driver, c driver.Change) error {
		c = cloneLists(c)
		edit(&c)
		c.Entries = keepLastPerKey(c.Entries, func(e driver.Entry) any { return [2]any{e.Log, e.Position} })
		c.Runs = keepLastPerKey(c.Runs, func(r driver.Run) any { return r.ID })
		c.Admissions = keepLastPerKey(c.Admissions, func(a driver.Admission) any { return a.Key })
		return inner.Commit(ctx, c)
	})
}

// ignoreConflictIf applies a change despite a version conflict, if shouldIgnore returns true for
// the change and the conversation's actual version.
func ignoreConflictIf(shouldIgnore func(change driver.Change, actual int64) bool) decorator {
	return interceptCommit(func(ctx context.Context, inner driver.Driver, c driver.Change) error {
		err := inner.Commit(ctx, c)
		if conflict, ok := errors.AsType[*driver.ConflictError](err); ok && shouldIgnore(c, conflict.Actual) {
			return forceCommit(ctx, inner, c)
		}
		return err
	})
}

// forceCommit commits change at the conversation's current version, whatever change.Expected is.
func forceCommit(ctx context.Context, inner driver.Driver, change driver.Change) error {
	for {
		err := inner.Commit(ctx, change)
		conflict, ok := errors.AsType[*driver.ConflictError](err)
		if !ok {
			return err
		}
		change.Expected = conflict.Actual
	}
}

// cloneLists copies the lists of c, but not the data of their records.
func cloneLists(c driver.Change) driver.Change {
	c.Trims, c.Entries, c.Runs, c.Admissions = slices.Clone(c.Trims), slices.Clone(c.Entries), slices.Clone(c.Runs), slices.Clone(c.Admissions)
	return c
}

// keepLastPerKey returns the last item with each key, at the index of the first.
func keepLastPerKey[T any](items []T, getKey func(T) any) (kept []T) {
	indexByKey := map[any]int{}
	for _, item := range items {
		if i, ok := indexByKey[getKey(item)]; ok {
			kept[i] = item
		} else {
			indexByKey[getKey(item)] = len(kept)
			kept = append(kept, item)
		}
	}
	return kept
}

// editData replaces the data of every record in c with edit(data).
func editData(c *driver.Change, edit func([]byte) []byte) {
	for i := range c.Entries {
		c.Entries[i].Data = edit(c.Entries[i].Data)
	}
	for i := range c.Runs {
		c.Runs[i].Data = edit(c.Runs[i].Data)
	}
	for i := range c.Admissions {
		c.Admissions[i].Data = edit(c.Admissions[i].Data)
	}
}
