package store

import (
	"errors"
	"fmt"
)

// Match these with [errors.Is]. A missing run is [driver.ErrNotFound].
var (
	ErrKeyReused       = errors.New("the key was admitted with a different input")
	ErrQueueFull       = errors.New("the conversation's queue is full")
	ErrQueued          = errors.New("the run is queued behind another run")
	ErrOwned           = errors.New("the run has an owner")
	ErrEnded           = errors.New("the run has ended")
	ErrActive          = errors.New("the run has not ended")
	ErrFenced          = errors.New("the lease no longer owns the run")
	ErrCancelRequested = errors.New("the run can only end as cancelled")
	ErrNotRequested    = errors.New("no cancel has been requested")
	ErrReplayUnsafe    = errors.New("the run may be requeued only if replay is safe")
	ErrPinned          = errors.New("an active run has pinned the history")
	ErrHistoryChanged  = errors.New("the history has changed since it was read")
	ErrPurged          = errors.New("the conversation was purged")
	ErrCorrupt         = errors.New("a stored record is corrupt")
	// ErrInDoubt means that a write may or may not have been applied.
	ErrInDoubt = errors.New("the outcome of a commit is unknown")
)

// RunError is a rejection with the current record of a run: the run at the front of the
// queue for [ErrQueued] and [ErrPinned], and otherwise the run that the call was about.
type RunError struct {
	Err error
	Run Run
}

func (e *RunError) Error() string {
	return fmt.Sprintf("%v: run %s (key %q) is %s", e.Err, e.Run.ID, e.Run.Key, e.Run.State)
}

func (e *RunError) Unwrap() error { return e.Err }
