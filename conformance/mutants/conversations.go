package mutants

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/agentconform/agentconform/conformance/internal/rules"
	"github.com/agentconform/agentconform/driver"
	reference "github.com/agentconform/agentconform/reference/store"
)

// listConversationMutants returns bugs of a conversation store. Each is simulated below
// reference/store, by a driver that rewrites the records that the store commits or reads.
func (b bases) listConversationMutants() []Mutant {
	newMutant := func(rule, name, bug string, d decorator) Mutant {
		return newDriverMutant(rule, name, bug, b.decorateMemory(d))
	}
	return []Mutant{
		newMutant(rules.ConversationAdmission, "receipt-dies-with-run", "looks up an admission key among the active runs only", hideReceiptsOfEndedRuns),
		newMutant(rules.ConversationAdmission, "key-checked-then-admitted", "checks the key and admits in two non-atomic steps",
			ignoreConflictIf(func(c driver.Change, _ int64) bool { return len(c.Admissions) > 0 })),

		newMutant(rules.ConversationQueue, "queue-by-key", "orders the queue by key", editRun(func(r *reference.Run) { r.Admitted = int64(r.Key[len(r.Key)-1]) })),
		newMutant(rules.ConversationQueue, "two-owners", "checks that a run is unowned and acquires it in two non-atomic steps",
			ignoreConflictIf(func(c driver.Change, _ int64) bool {
				return len(c.Runs) > 0 && decodeRun(c.Runs[0]).State == reference.Running
			})),
		newMutant(rules.ConversationQueue, "limit-counts-a-page", "counts the queue from its first 64 runs, so it is never full", func(h *handle) {
			h.OnHead = func(ctx context.Context, conversation string) (driver.Head, error) {
				head, err := h.inner.Head(ctx, conversation)
				head.Active = head.Active[:min(64, len(head.Active))]
				return head, err
			}
		}),

		newMutant(rules.ConversationFencing, "lease-by-owner-name", "keys a lease by the owner's name", fenceByOwnerName),

		newMutant(rules.ConversationTerminal, "last-ending-wins", "overwrites an earlier terminal state",
			ignoreConflictIf(func(c driver.Change, _ int64) bool { return len(c.Runs) > 0 && !decodeRun(c.Runs[0]).State.Active() })),
		newMutant(rules.ConversationTerminal, "usage-left-out", "stores a terminal state without its usage", editRun(func(r *reference.Run) { r.Usage = reference.Usage{} })),

		newMutant(rules.ConversationHistory, "input-at-admission", "orders an input in the history by its admission", editChange(func(c *driver.Change) {
			for i, entry := range c.Entries {
				if entry.Log == "history" && len(c.Runs) > 0 && c.Runs[0].Active {
					c.Entries[i].Position = decodeRun(c.Runs[0]).Admitted
				}
			}
		})),

		newMutant(rules.ConversationCompaction, "summary-beside-range", "adds a summary without deleting the range that it replaces", editChange(func(c *driver.Change) {
			c.Trims = slices.DeleteFunc(c.Trims, func(t driver.Trim) bool { return t.Log == "history" })
		})),
		newMutant(rules.ConversationCompaction, "stale-summary", "accepts a summary of a range that was compacted since", hideLog("compactions")),

		newMutant(rules.ConversationRecovery, "recovers-owned-only", "leaves queued runs out of recovery", omitQueuedRunsFromScan),
		newMutant(rules.ConversationRecovery, "beat-not-stored", "does not store heartbeats, so a live owner appears dead", editRun(func(r *reference.Run) { r.HeartbeatCount = 0 })),

		newMutant(rules.ConversationCancel, "takeover-clears-mark", "clears a cancel request when the run is taken over", editRun(func(r *reference.Run) {
			if r.Crashed && r.State == reference.CancelRequested {
				r.State = reference.Running
			}
		})),

		newMutant(rules.ConversationPurge, "late-writer-revives", "lets a late writer recreate a purged conversation", reviveAfterPurge),
		newMutant(rules.ConversationPurge, "purge-leaves-no-trace", "does not detect a concurrent purge, and retries the call", hideLog("purges")),

		newMutant(rules.ConversationLostReply, "error-yet-applied", "assumes after an error that the commit was not applied", hideLog("commits")),
		newMutant(rules.ConversationLostReply, "any-write-is-mine", "treats a conflict on a resend as proof that its own commit was applied", echoOwnNonce),
	}
}

// decodeRun decodes a run record of reference/store, which is a format byte followed by JSON.
func decodeRun(stored driver.Run) (run reference.Run) {
	_ = json.Unmarshal(bytes.TrimPrefix(stored.Data, []byte("1")), &run) // records that other suites write are not JSON, and give the zero run
	return run
}

// editRun calls edit on each run that reference/store commits.
func editRun(edit func(*reference.Run)) decorator {
	return editChange(func(c *driver.Change) {
		for i, stored := range c.Runs {
			if run := decodeRun(stored); run.Key != "" {
				edit(&run)
				text, _ := json.Marshal(run) // it is plain data
				c.Runs[i].Data = append([]byte("1"), text...)
			}
		}
	})
}

// hideLog makes the log named hiddenLog read as empty.
func hideLog(hiddenLog string) decorator {
	return func(h *handle) {
		h.OnRead = func(ctx context.Context, conversation, log string, after int64, limit int) ([]driver.Entry, error) {
			if log == hiddenLog {
				return nil, nil
			}
			return h.inner.Read(ctx, conversation, log, after, limit)
		}
	}
}

// hideReceiptsOfEndedRuns finds an admission only while its run is active.
func hideReceiptsOfEndedRuns(h *handle) {
	h.OnAdmission = func(ctx context.Context, conversation, key string) (driver.Admission, error) {
		head, err := h.inner.Head(ctx, conversation)
		if err == nil && !slices.ContainsFunc(head.Active, func(r driver.Run) bool { return decodeRun(r).Key == key }) {
			return driver.Admission{}, driver.ErrNotFound
		}
		return h.inner.Admission(ctx, conversation, key)
	}
}

// fenceByOwnerName accepts a journal write at a stale version if the run's owner has the same
// name now as it had at that version.
func fenceByOwnerName(h *handle) {
	type versionKey struct {
		conversation string
		version      int64
	}
	owners := getShared[sync.Map](h)
	h.OnCommit = func(ctx context.Context, c driver.Change) error {
		head, err := h.inner.Head(ctx, c.Conversation)
		if err != nil {
			return err
		}
		for _, stored := range head.Active {
			if run := decodeRun(stored); run.State == reference.Running {
				owners.Store(versionKey{c.Conversation, head.Version}, run.Owner)
				ownerAtExpected, _ := owners.Load(versionKey{c.Conversation, c.Expected})
				if ownerAtExpected == run.Owner && len(c.Entries) > 0 && strings.HasSuffix(c.Entries[0].Log, stored.ID) {
					c.Expected = head.Version
				}
			}
		}
		return h.inner.Commit(ctx, c)
	}
}

// omitQueuedRunsFromScan removes queued runs from each page of Recoverable.
func omitQueuedRunsFromScan(h *handle) {
	h.OnRecoverable = func(ctx context.Context, cursor string, limit int) (driver.RecoverablePage, error) {
		page, err := h.inner.Recoverable(ctx, cursor, limit)
		page.Runs = slices.DeleteFunc(page.Runs, func(ref driver.RunRef) bool {
			stored, err := h.inner.Run(ctx, ref.Conversation, ref.ID)
			return err == nil && decodeRun(stored).State == reference.Queued
		})
		return page, err
	}
}

// reviveAfterPurge skips the version check if the conversation's last write was a purge.
func reviveAfterPurge(h *handle) {
	ignoreConflictIf(func(c driver.Change, actual int64) bool {
		purges, _ := h.inner.Read(context.Background(), c.Conversation, "purges", max(0, actual-1), 1)
		return len(purges) > 0
	})(h)
}

// echoOwnNonce makes the "commits" log, in which the store looks for its nonce after a conflict,
// always return the nonce that this handle last sent.
func echoOwnNonce(h *handle) {
	var sent atomic.Pointer[driver.Entry]
	h.OnCommit = func(ctx context.Context, c driver.Change) error {
		if len(c.Entries) > 0 {
			sent.Store(new(c.Entries[0]))
		}
		return h.inner.Commit(ctx, c)
	}
	h.OnRead = func(ctx context.Context, conversation, log string, after int64, limit int) ([]driver.Entry, error) {
		if entry := sent.Load(); entry != nil && log == "commits" {
			return []driver.Entry{*entry}, nil
		}
		return h.inner.Read(ctx, conversation, log, after, limit)
	}
}
