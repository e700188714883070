package mutants

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/agentconform/agentconform/conformance"
	"github.com/agentconform/agentconform/conformance/internal/fault/driverfault"
	"github.com/agentconform/agentconform/driver"
)

// firstShard keeps go test within three minutes. .ci/run runs the second shard.
const firstShard = "1/2"

// coverage counts what the suite did to a driver, so that a test fails if waivers emptied it.
type coverage struct{ commits, conflicts, purges, historyWrites atomic.Int64 }

// count is a decorator.
func (c *coverage) count(h *handle) {
	h.OnCommit = func(ctx context.Context, change driver.Change) error {
		c.commits.Add(1)
		if change.Purge {
			c.purges.Add(1)
		}
		if slices.ContainsFunc(change.Entries, func(e driver.Entry) bool { return e.Log == "history" }) {
			c.historyWrites.Add(1)
		}
		err := h.inner.Commit(ctx, change)
		if errors.Is(err, driver.ErrConflict) {
			c.conflicts.Add(1)
		}
		return err
	}
}

// assertCovered asserts that count is positive, unless this run executes only some of the rules.
func assertCovered(t *testing.T, count *atomic.Int64, event string) {
	t.Helper()
	if !conformance.IsChild() && strings.Count(flag.Lookup("test.run").Value.String(), "/") <= strings.Count(t.Name(), "/") {
		assert.Positive(t, count.Load(), "the suite caused no %s", event)
	}
}

// A conforming variant follows the contract in an unusual way. A rule that fails one has a false positive.
func TestConformingDriversPassEveryRule(t *testing.T) {
	b := newBases()
	tiny := driver.Limits{MaxData: 16, MaxChange: 40, MaxItems: 3}
	minimum := driver.Limits{MaxData: 512, MaxChange: 1024, MaxItems: 8}
	for i, variant := range []struct {
		name   string
		driver conformance.DriverSubject
	}{
		{"short pages and scrambled scans", b.decorateMemory(shortenPages, scrambleScans())},
		{"slow commits", b.decorateMemory(slowDownCommits())},
		{"busy reads", b.decorateMemory(rejectReadsAsBusy())},
		{"tiny limits", declareLimits(b.memory, tiny, enforceLimits(tiny))},
		{"minimum limits for conversations", declareLimits(b.memory, minimum, enforceLimits(minimum))},
		{"lost responses and requests", b.decorateMemory(loseResponses(), loseRequests())},
		{"delayed requests", b.decorateMemory(delayRequests())},
		{"hashed names", b.decorateMemory(mapNames(func(name string) string { return name }))},
		{"test driver", b.newTestDriver(testDriverOptions{})},
	} {
		t.Run(variant.name, func(t *testing.T) {
			if testing.Short() && i > 0 {
				t.Skip("-short runs only the first variant")
			}
			t.Parallel()
			var covered coverage
			d := decorate(variant.driver, covered.count)
			conformance.Test(t, conformance.Options{Seed: new(seed), Shard: firstShard}, conformance.Subject{Driver: &d})
			assertCovered(t, &covered.conflicts, "version conflict")
			if d.Limits != tiny { // those waive the conversation/ rules
				assertCovered(t, &covered.historyWrites, "write to a conversation's history")
			}
		})
	}
}

func TestTraitsRestrictWhatTheSuiteCalls(t *testing.T) {
	var allTraits conformance.Traits
	singleTraits := []conformance.Traits{
		conformance.Exclusive, conformance.Lockless, conformance.NoRuns, conformance.NoTrim,
		conformance.NoPurge, conformance.NoOverwrite, conformance.Unconditional,
	}
	for _, trait := range singleTraits {
		allTraits |= trait
	}
	if testing.Short() {
		singleTraits = nil
	}
	for _, traits := range append(singleTraits, allTraits) {
		t.Run(traits.String(), func(t *testing.T) {
			t.Parallel()
			var covered coverage
			d := decorate(newRestrictedDriver(t, traits), covered.count)
			if traits == conformance.NoRuns {
				d = decorate(d, loseResponses()) // so that the suite also measures baseline errors
			}
			conformance.Test(t, conformance.Options{Seed: new(seed), Shard: firstShard, Partial: true}, conformance.Subject{Driver: &d})
			assertCovered(t, &covered.commits, "commit")
			if !traits.Has(conformance.Unconditional) {
				assertCovered(t, &covered.conflicts, "version conflict")
			}
		})
	}
}

func TestDriverWithoutTransactionsPasses(t *testing.T) {
	oneItem := driver.Limits{MaxItems: 1}.OrDefault()
	checkPurgeIsAlone := interceptCommit(func(ctx context.Context, inner driver.Driver, c driver.Change) error {
		itemCount := len(c.Trims) + len(c.Entries) + len(c.Runs) + len(c.Admissions)
		assert.False(t, c.Purge && itemCount > 0, "a change has Purge set and %d other items", itemCount)
		if itemCount == 0 && !c.Purge {
			return nil
		}
		return inner.Commit(ctx, c)
	})
	var covered coverage
	d := declareLimits(newRestrictedDriver(t, conformance.Unconditional|conformance.NoOverwrite), oneItem, checkPurgeIsAlone, enforceLimits(oneItem), covered.count)
	conformance.Test(t, conformance.Options{Seed: new(seed), Partial: true, Run: regexp.MustCompile("store/(purge|atomic)|fails-fast")}, conformance.Subject{Driver: &d})
	assertCovered(t, &covered.purges, "purge")
}

// newSampler returns a seeded function that is true about once in n calls.
func newSampler(n int) func() bool {
	var mu sync.Mutex
	source := rand.New(rand.NewPCG(uint64(seed), uint64(n)))
	return func() bool {
		mu.Lock()
		defer mu.Unlock()
		return source.IntN(n) == 0
	}
}

// shortenPages returns at most 1 to 37 entries from Read, whatever its limit is.
func shortenPages(h *handle) {
	h.OnRead = func(ctx context.Context, conversation, log string, after int64, limit int) ([]driver.Entry, error) {
		return h.inner.Read(ctx, conversation, log, after, min(limit, 1+int(after%37)))
	}
}

// scrambleScans lists the active runs when a scan starts, and returns them in reverse order,
// with repeated pages and empty pages.
func scrambleScans() decorator {
	shouldBeEmpty, shouldRepeat := newSampler(3), newSampler(4)
	return func(h *handle) {
		var cursors sync.Map
		var cursorCount atomic.Int64
		h.OnRecoverable = func(ctx context.Context, cursor string, limit int) (page driver.RecoverablePage, err error) {
			var remaining []driver.RunRef
			if saved, ok := cursors.Load(cursor); ok {
				remaining = saved.([]driver.RunRef)
				_, err = h.inner.Recoverable(ctx, "", 1)
			} else {
				remaining, err = listActiveRuns(ctx, h.inner)
				slices.Reverse(remaining)
			}
			if err != nil {
				return page, err
			}
			if !shouldBeEmpty() {
				page.Runs = slices.Clone(remaining[:min(len(remaining), (limit+1)/2)])
				if !shouldRepeat() {
					remaining = remaining[len(page.Runs):]
				}
			}
			if len(remaining) > 0 || shouldBeEmpty() {
				page.Cursor = strconv.FormatInt(cursorCount.Add(1), 10)
				cursors.Store(page.Cursor, remaining)
			}
			return page, nil
		}
	}
}

// slowDownCommits sleeps before and after some commits.
func slowDownCommits() decorator {
	isSlow := newSampler(40)
	return interceptCommit(func(ctx context.Context, inner driver.Driver, c driver.Change) error {
		if isSlow() {
			time.Sleep(2 * time.Millisecond)
			defer time.Sleep(2 * time.Millisecond)
		}
		return inner.Commit(ctx, c)
	})
}

// rejectReadsAsBusy returns ErrBusy from some reads.
func rejectReadsAsBusy() decorator {
	isBusy := newSampler(6)
	return interceptCalls(func(ctx context.Context, call driverfault.Call, invoke func(context.Context) error) error {
		if call.Method != "Commit" && ctx.Err() == nil && isBusy() {
			return driver.ErrBusy
		}
		return invoke(ctx)
	})
}

var errNetwork = errors.New("connection reset")

// loseResponses replaces the result of some commits with a network error.
func loseResponses() decorator {
	isLost := newSampler(9)
	return interceptCommit(func(ctx context.Context, inner driver.Driver, c driver.Change) error {
		if err := inner.Commit(ctx, c); ctx.Err() != nil || !isLost() {
			return err
		}
		return errNetwork
	})
}

// loseRequests returns a network error from some commits, without applying them.
func loseRequests() decorator {
	isLost := newSampler(11)
	return interceptCommit(func(ctx context.Context, inner driver.Driver, c driver.Change) error {
		if ctx.Err() == nil && isLost() {
			return errNetwork
		}
		return inner.Commit(ctx, c)
	})
}

// delayRequests returns a network error from some commits, and applies them up to 1 ms later.
func delayRequests() decorator {
	isDelayed, isDelayShort := newSampler(10), newSampler(2)
	return interceptCommit(func(ctx context.Context, inner driver.Driver, c driver.Change) error {
		if head, err := inner.Head(ctx, c.Conversation); err != nil || head.Version != c.Expected || !isDelayed() {
			return inner.Commit(ctx, c)
		}
		c = cloneLists(c)
		editData(&c, bytes.Clone)
		delay := time.Millisecond
		if isDelayShort() {
			delay = 5 * time.Microsecond
		}
		time.AfterFunc(delay, func() { _ = inner.Commit(context.WithoutCancel(ctx), c) })
		return errNetwork
	})
}
