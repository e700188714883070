package store

import (
	"context"
	"errors"
	"fmt"

	"github.com/agentconform/agentconform/driver"
)

// Recoverable returns one page of a scan over the active runs of all conversations,
// and the next cursor. A scan starts and ends at cursor "". It yields every run that
// is active throughout at least once; a page holds at most limit, and may be empty.
// With [ErrCorrupt] it still returns the rest of the page and the cursor.
func (s *Store) Recoverable(ctx context.Context, cursor string, limit int) (runs []Run, next string, err error) {
	if err := driver.ValidateLimit(limit); err != nil {
		return nil, "", err
	}
	page, err := retryWhileBusy(ctx, s, func() (driver.RecoverablePage, error) { return s.driver.Recoverable(ctx, cursor, limit) })
	if err != nil {
		return nil, "", err
	}
	var corruptErr error
	for _, ref := range page.Runs {
		switch run, err := s.Run(ctx, ref.Conversation, ref.ID); {
		case errors.Is(err, ErrCorrupt):
			corruptErr = errors.Join(corruptErr, err)
		case errors.Is(err, driver.ErrNotFound): // purged since the scan
		case err != nil:
			return nil, "", err
		case run.State.Active():
			runs = append(runs, run)
		}
	}
	return runs, page.Cursor, corruptErr
}

// Requeue fences an owner that the caller presumes dead, and puts its run back at the front
// of the queue. Work that was in flight will execute again, so replaySafe must be true.
// observed and the rejections are as in [Store.TakeOver].
func (s *Store) Requeue(ctx context.Context, observed Run, replaySafe bool) (Run, error) {
	if !replaySafe {
		return Run{}, ErrReplayUnsafe
	}
	return s.updateRun(ctx, observed.Conversation, observed.ID, nil, func(queue Queue, run Run) (Run, *writePlan, error) {
		if err := run.checkOwnerUnchanged(observed); err != nil {
			return run, nil, err
		}
		return queue.requeue(run, true)
	})
}

// Abandon ends a run that will not be resumed, if it is unchanged since observed: still
// unowned, or with the same owner and no new heartbeat. A run in state [CancelRequested]
// ends as cancelled. The rejections are as in [Store.TakeOver].
func (s *Store) Abandon(ctx context.Context, observed Run, reason string) (Run, error) {
	return s.updateRun(ctx, observed.Conversation, observed.ID, nil, func(queue Queue, run Run) (Run, *writePlan, error) {
		if run.State != Queued || observed.State != Queued || run.Token != observed.Token {
			if err := run.checkOwnerUnchanged(observed); err != nil {
				return run, nil, err
			}
		}
		ending := Ending{State: Abandoned, Reason: reason}
		if run.State == CancelRequested {
			ending.State = Cancelled
		}
		return queue.end(run, ending)
	})
}

// Purge deletes a conversation's history, runs and keys, and fences any owner.
//
// asOf is a version from [Store.Queue]. If the conversation has been purged since that
// version, Purge does nothing, so a retry never deletes data written after the first purge.
func (s *Store) Purge(ctx context.Context, conversation string, asOf int64) error {
	err := s.update(ctx, conversation, nil, func(queue Queue) (*writePlan, error) {
		if asOf < 0 || asOf > queue.Version {
			return nil, fmt.Errorf("%w: asOf is %d, must be from 0 to the conversation's version, %d", driver.ErrInvalid, asOf, queue.Version)
		}
		if err := s.checkNotPurgedSince(ctx, conversation, asOf); err != nil {
			return nil, err
		}
		return &writePlan{Purge: true, Entries: []driver.Entry{{Log: purgesLog, Position: queue.Version + 1}}}, nil
	})
	if errors.Is(err, ErrPurged) {
		return nil
	}
	return err
}
