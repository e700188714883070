package mutants

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/agentconform/agentconform/conformance"
	"github.com/agentconform/agentconform/driver"
)

// newRestrictedDriver returns a driver that declares traits and lacks the features that they
// exclude. It fails t if the suite uses one of those.
func newRestrictedDriver(t *testing.T, traits conformance.Traits) conformance.DriverSubject {
	var firstMisuse atomic.Pointer[string]
	t.Cleanup(func() {
		if use := firstMisuse.Load(); use != nil {
			assert.Fail(t, "the suite used a feature that the traits exclude", *use)
		}
	})
	recordMisuse := func(feature string) error {
		firstMisuse.CompareAndSwap(nil, &feature)
		return fmt.Errorf("%w: %s", errors.ErrUnsupported, feature)
	}

	d := newBases().decorateMemory(func(h *handle) {
		writeMu := getShared[sync.Mutex](h)
		h.OnCommit = func(ctx context.Context, c driver.Change) error {
			writeMu.Lock()
			defer writeMu.Unlock()
			head, err := h.inner.Head(ctx, c.Conversation)
			if traits.Has(conformance.Unconditional) {
				c.Expected = head.Version
			}
			switch {
			case err != nil:
				return err
			case traits.Has(conformance.NoRuns) && len(c.Runs)+len(c.Admissions) > 0:
				return recordMisuse("a put of a run or an admission")
			case traits.Has(conformance.NoTrim) && len(c.Trims) > 0:
				return recordMisuse("a trim")
			case traits.Has(conformance.NoPurge) && c.Purge:
				return recordMisuse("a purge")
			case traits.Has(conformance.NoOverwrite) && c.Expected == head.Version && overwritesRecord(ctx, h.inner, c):
				return recordMisuse("an overwrite")
			}
			return h.inner.Commit(ctx, c)
		}
		if traits.Has(conformance.Unconditional) {
			h.OnHead = func(ctx context.Context, conversation string) (driver.Head, error) {
				head, err := h.inner.Head(ctx, conversation)
				return driver.Head{Active: head.Active}, err
			}
		}
		if traits.Has(conformance.NoRuns) {
			h.OnRun = func(context.Context, string, string) (driver.Run, error) { return driver.Run{}, recordMisuse("Run") }
			h.OnAdmission = func(context.Context, string, string) (driver.Admission, error) {
				return driver.Admission{}, recordMisuse("Admission")
			}
			h.OnRecoverable = func(context.Context, string, int) (driver.RecoverablePage, error) {
				return driver.RecoverablePage{}, recordMisuse("Recoverable")
			}
		}
	})
	d.Traits |= traits
	if traits.Has(conformance.Lockless | conformance.Exclusive) {
		d.Lock = nil
	}
	if traits.Has(conformance.Exclusive) {
		return allowOneHandle(d)
	}
	return d
}

// overwritesRecord reports whether c puts an entry, run or admission that d already stores.
func overwritesRecord(ctx context.Context, d driver.Driver, c driver.Change) bool {
	return !c.Purge && (slices.ContainsFunc(c.Entries, func(e driver.Entry) bool {
		page, _ := d.Read(ctx, c.Conversation, e.Log, e.Position-1, 1)
		trimmed := slices.ContainsFunc(c.Trims, func(t driver.Trim) bool { return t.Log == e.Log && t.From <= e.Position && e.Position <= t.To })
		return len(page) > 0 && page[0].Position == e.Position && !trimmed
	}) || slices.ContainsFunc(c.Runs, func(r driver.Run) bool {
		_, err := d.Run(ctx, c.Conversation, r.ID)
		return err == nil
	}) || slices.ContainsFunc(c.Admissions, func(a driver.Admission) bool {
		_, err := d.Admission(ctx, c.Conversation, a.Key)
		return err == nil
	}))
}

// allowOneHandle makes Open return ErrBusy while another handle on the location is open.
func allowOneHandle(base conformance.DriverSubject) conformance.DriverSubject {
	var openLocations sync.Map
	d := base
	d.Open = func(ctx context.Context, location string) (driver.Driver, error) {
		if _, isOpen := openLocations.LoadOrStore(location, true); isOpen {
			return nil, driver.ErrBusy
		}
		return decorate(base, func(h *handle) {
			h.OnClose = sync.OnceValue(func() error {
				defer openLocations.Delete(location)
				return h.inner.Close()
			})
		}).Open(ctx, location)
	}
	return d
}
