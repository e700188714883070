package store

import "context"

// RequestCancel ends an unowned run as cancelled. It sets an owned run to [CancelRequested],
// which the owner detects at its next write. It returns the updated run, and won is true
// if that run has ended as cancelled or can now end in no other way.
func (s *Store) RequestCancel(ctx context.Context, conversation, id string) (run Run, won bool, err error) {
	run, err = s.updateRun(ctx, conversation, id, nil, Queue.requestCancel)
	return run, run.State == Cancelled || run.State == CancelRequested, err
}

// FinishCancel ends a run in state [CancelRequested] as cancelled, which fences its owner.
// Any process may call it. A rejection is a [*RunError] with [ErrEnded] or [ErrNotRequested].
func (s *Store) FinishCancel(ctx context.Context, conversation, id string, usage Usage) (Run, error) {
	return s.updateRun(ctx, conversation, id, nil, func(queue Queue, run Run) (Run, *writePlan, error) {
		if run.State == Queued || run.State == Running {
			return run, nil, &RunError{ErrNotRequested, run}
		}
		return queue.end(run, Ending{State: Cancelled, Usage: usage})
	})
}
