package sqlite

import (
	"context"
	"errors"
	"slices"

	"github.com/agentconform/agentconform/adapters/internal/batch"
	"github.com/agentconform/agentconform/driver"
)

// Weights are in the units of [batch.WeighChange].
const (
	// maxBatchWeight bounds a batch, and so the time that a small change waits for large ones.
	maxBatchWeight = 4 << 20
	// changeWeight is the fixed cost of a change: the update of its head.
	changeWeight = 1 << 10
)

// Commit applies change if the head is at change.Expected. If ctx ends while the
// change is queued, Commit returns ctx.Err() and writes nothing. Once its
// transaction has begun, Commit ignores ctx and waits for the outcome.
func (d *Driver) Commit(ctx context.Context, change driver.Change) error {
	if err := change.Validate(); err != nil {
		return err
	}
	return d.queue.Submit(ctx, change, changeWeight+batch.WeighChange(change))
}

// commitBatch applies changes in one transaction and returns one result per change.
// A version conflict writes nothing, so the transaction continues without a savepoint.
// Any other error rolls the transaction back, and each change is then retried in a
// transaction of its own, so that only the changes that cause an error fail.
func (d *Driver) commitBatch(changes []driver.Change) []error {
	if len(changes) == 1 {
		if handled, err := d.tryAppendRecent(changes[0]); handled {
			return []error{err}
		}
	}
	results := make([]error, len(changes))
	reachedCommit := false
	err := d.pool.withWriteTransaction(func(c *conn) error {
		if err := flushRecent(c); err != nil {
			return err
		}
		for i, change := range changes {
			results[i] = applyChange(c, change)
			if results[i] != nil && !errors.Is(results[i], driver.ErrConflict) {
				return results[i]
			}
		}
		reachedCommit = true
		return nil
	})
	if err == nil {
		return results
	}
	// All results are discarded, conflicts included: a conflict may have been with a
	// change that is now rolled back. Separate retries cannot help if the file is
	// locked, or if COMMIT failed for a reason other than the size of the batch.
	if len(changes) == 1 || errors.Is(err, driver.ErrBusy) || (reachedCommit && !errors.Is(err, ErrDiskFull)) {
		return slices.Repeat([]error{err}, len(changes))
	}
	for i := range changes {
		results[i] = d.commitBatch(changes[i : i+1])[0]
		if reachedCommit && driver.Refused(results[i]) {
			results[i] = err // not a definite failure: the failed COMMIT may have written the change
		}
	}
	return results
}

// applyChange executes the statements of change in c's open transaction.
func applyChange(c *conn, change driver.Change) error {
	conversation := any([]byte(change.Conversation))
	if err := incrementVersion(c, conversation, change.Expected); err != nil {
		return err
	}
	// exec skips every statement after the first error. SQLite may have rolled the
	// transaction back, and a later statement would then autocommit.
	var err error
	exec := func(query string, args ...any) {
		if err == nil {
			err = c.exec(query, args...)
		}
	}
	if change.Purge {
		exec(purgeEntriesSQL, conversation)
		exec(purgeRunsSQL, conversation)
		exec(purgeAdmissionsSQL, conversation)
	}
	for _, trim := range change.Trims {
		exec(trimEntriesSQL, conversation, []byte(trim.Log), trim.From, trim.To)
	}
	for _, entry := range change.Entries {
		exec(putEntrySQL, conversation, []byte(entry.Log), entry.Position, entry.Data)
	}
	for _, run := range change.Runs {
		exec(putRunSQL, conversation, []byte(run.ID), run.Active, run.Data)
	}
	for _, admission := range change.Admissions {
		exec(putAdmissionSQL, conversation, []byte(admission.Key), admission.Data)
	}
	return err
}

// incrementVersion compares the conversation's version with expected and increments it, in
// one statement. If they differ, it returns a [driver.ConflictError].
func incrementVersion(c *conn, conversation any, expected int64) error {
	var rowCount int64
	var err error
	if expected == 0 {
		rowCount, err = c.execCountRows(createHeadSQL, conversation)
	} else {
		rowCount, err = c.execCountRows(incrementVersionSQL, conversation, expected)
	}
	if err != nil || rowCount == 1 {
		return err
	}
	conflict := &driver.ConflictError{}
	if _, err := c.queryFirstRow(selectVersionSQL, []any{conversation}, &conflict.Actual); err != nil {
		return err
	}
	return conflict
}
