// Package driver is the contract between a durable agent runtime and its store.
//
// A driver stores opaque bytes and has no agent logic. Each conversation has a
// head version, logs of entries, run records and admission records. Every write
// is one [Change], applied atomically if the head is still at the version that
// the writer read, so no caller's code ever runs under a database lock.
package driver

import "context"

// Driver is one handle on a store. It is safe for concurrent use, and calls on
// one conversation are linearizable across all handles and processes.
//
// These rules apply to every method except Close:
//   - A call whose context is already done returns the context's error.
//   - A call made after Close returns [ErrClosed].
//   - A call may return [ErrBusy], without waiting, while another handle or
//     program uses the store. Callers that share a handle are queued instead.
//   - The driver keeps no reference to a slice that it was given or returned.
//   - Arguments outside the limits of this package may be rejected with
//     [ErrInvalid] or [ErrTooLarge].
type Driver interface {
	// Commit applies all of change, durably, if the conversation's head is at
	// change.Expected, and increments the head version by exactly 1, even for an
	// empty change or a purge. If the version is lower or higher than expected,
	// it returns a [*ConflictError] with the actual version.
	//
	// An error for which [Refused] is true guarantees that nothing was written.
	// After any other error, including the context's, the outcome is unknown:
	// the change is applied entirely or not at all, and it may still be applied
	// until the head version changes. A driver that retries internally reports
	// an unknown outcome, never a conflict with its own earlier attempt.
	Commit(ctx context.Context, change Change) error

	// Head returns the version and the active runs, from one consistent
	// snapshot. A conversation that was never written has version 0 and no runs,
	// which is not an error. A purged conversation keeps its version.
	Head(ctx context.Context, conversation string) (Head, error)

	// Run returns the run last put under id, active or not. It returns
	// [ErrNotFound] if there is none, including in an unwritten or purged conversation.
	Run(ctx context.Context, conversation, id string) (Run, error)

	// Admission returns the admission last put under key. It returns
	// [ErrNotFound] if there is none, including in an unwritten or purged conversation.
	Admission(ctx context.Context, conversation, key string) (Admission, error)

	// Read returns the first entries of log whose position is greater than after,
	// in ascending order with none skipped, from one consistent snapshot. Pass 0
	// to read from the start. It returns at most limit entries and may return
	// fewer: only an empty page marks the end. An unknown log or conversation is empty.
	Read(ctx context.Context, conversation, log string, after int64, limit int) ([]Entry, error)

	// Recoverable returns one page of a scan over the active runs of all
	// conversations, in any order. A scan starts at cursor "" and follows the
	// returned cursor, on the same handle, until that is "" again. It returns,
	// at least once, every run that was active for the whole scan, and no run that
	// was inactive for the whole scan. A page has at most limit runs, and may
	// be short or empty before the end.
	Recoverable(ctx context.Context, cursor string, limit int) (RecoverablePage, error)

	// Close rejects new calls, waits for the calls in progress, then releases the
	// store. A concurrent call either completes or returns [ErrClosed]. Close is
	// idempotent: a second call returns nil.
	Close() error
}
