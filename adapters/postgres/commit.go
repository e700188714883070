package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/agentconform/agentconform/adapters/internal/batch"
	"github.com/agentconform/agentconform/driver"
)

// Weights are in the units of [batch.WeighChange].
const (
	// maxBatchWeight bounds a batch, and so the time that a small change waits for large ones.
	maxBatchWeight = 4 << 20
	// changeWeight is the fixed cost of a change. It limits a batch to 256 changes,
	// so that their advisory locks fit in the server's lock table.
	changeWeight = maxBatchWeight / 256
)

// commitGracePeriod is how long a batch that has been sent waits for the server's
// response after the contexts of all its callers have ended.
const commitGracePeriod = time.Second

// pendingChange is one call to Commit.
type pendingChange struct {
	change driver.Change
	ctx    context.Context // the caller's
	err    error           // the result of the call
}

// Commit applies change if the head is at change.Expected. If ctx ends while the
// change is queued, nothing is written. Once it is sent, Commit waits for the
// outcome until one second after the contexts of all changes in its batch have ended.
func (d *Driver) Commit(ctx context.Context, change driver.Change) error {
	if err := change.Validate(); err != nil {
		return err
	}
	return d.queue.Submit(ctx, &pendingChange{change: change, ctx: ctx}, changeWeight+batch.WeighChange(change))
}

// commitBatch commits changes and returns one result per change.
func (d *Driver) commitBatch(changes []*pendingChange) []error {
	callerContexts := make([]context.Context, len(changes))
	for i, p := range changes {
		callerContexts[i] = p.ctx
	}
	ctx, cancel := withGracePeriod(commitGracePeriod, callerContexts...)
	defer cancel()
	d.sendWithRetry(ctx, changes)
	results := make([]error, len(changes))
	for i, p := range changes {
		results[i] = p.err
	}
	return results
}

// sendWithRetry sends changes as one transaction and sets the err of each. A version
// conflict or a locked head does not abort the transaction: it is a result row.
//
// If the server rolls the transaction back, it is split and the parts are sent
// separately, so that only the changes that cause an error fail. A transaction
// whose outcome is unknown is never resent.
func (d *Driver) sendWithRetry(ctx context.Context, changes []*pendingChange) {
	err := d.sendTransaction(ctx, changes, minLockTimeout)
	if isInternalLockTimeout(err) {
		err = d.sendTransaction(ctx, changes, internalLockTimeout)
	}
	if err == nil {
		return
	}
	if groups := splitForRetry(changes, err); len(groups) > 1 {
		for _, group := range groups {
			d.sendWithRetry(ctx, group)
		}
		return
	}
	// Conflicts are overwritten too: one may have been with a change that is now rolled back.
	for _, p := range changes {
		p.err = fmt.Errorf("postgres: commit: %w", classifyError(err))
		if ctx.Err() != nil && errors.Is(err, context.Canceled) {
			p.err = fmt.Errorf("postgres: commit: no response from the server, outcome unknown: %w", p.ctx.Err())
		}
	}
}

// splitForRetry splits changes, whose transaction failed with err, into groups that
// can succeed or fail independently. It returns nil if they must not be resent.
func splitForRetry(changes []*pendingChange, err error) (groups [][]*pendingChange) {
	pgErr, rolledBack := asRollbackError(err)
	switch {
	case !rolledBack: // the outcome is unknown
		return nil
	case pgErr.Code != codeLockNotAvailable: // any one change may be the cause
		return slices.Collect(slices.Chunk(changes, 1))
	case pgErr.Where == "": // a table lock, which affects every change
		return nil
	}
	// A row is locked, which affects one conversation.
	groupIndex := map[string]int{}
	for _, p := range changes {
		i, ok := groupIndex[p.change.Conversation]
		if !ok {
			i = len(groups)
			groupIndex[p.change.Conversation] = i
			groups = append(groups, nil)
		}
		groups[i] = append(groups[i], p)
	}
	return groups
}

// sendTransaction sends changes as one transaction in one round trip, with lockTimeout
// as its lock_timeout. The err of each change is valid only if it returns nil.
func (d *Driver) sendTransaction(ctx context.Context, changes []*pendingChange, lockTimeout string) error {
	for _, p := range changes {
		p.err = nil
	}
	calls := append(make([]statementCall, 0, 5),
		statementCall{statement: beginStatement},
		statementCall{statement: d.sql.lockTables},
		statementCall{statement: configureWriteStatement, args: [][]byte{[]byte(lockTimeout)}})
	calls = append(d.appendChangeCalls(calls, changes), statementCall{statement: commitStatement})
	conn, err := d.pool.Acquire(ctx)
	if err != nil {
		return err
	}
	defer conn.Release()
	return runPipeline(ctx, conn.Conn().PgConn(), calls...)
}
