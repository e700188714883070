package store

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/agentconform/agentconform/driver"
)

// Lease is the ownership of one run. It is safe for concurrent use.
//
// Once the run has another owner, has ended or was purged, every write returns an
// error that matches [ErrFenced], and holds a [*RunError] if the run still exists.
// While nobody else writes to the conversation, a write is one commit and no read.
type Lease struct {
	store *Store

	mu            sync.Mutex
	run           Run
	version       int64 // the head version after the lease's last write
	journalLength int64
	inDoubtErr    error // from a checkpoint whose journal entries may or may not be stored
}

// Acquire makes owner the owner of the queued run at the front of its conversation.
// The first time, the run's input enters the history. A rejection is a [*RunError]
// with [ErrQueued], [ErrOwned] or [ErrEnded].
func (s *Store) Acquire(ctx context.Context, conversation, id, owner string) (*Lease, error) {
	return s.createLease(ctx, conversation, id, owner, func(queue Queue, run Run) (Run, *writePlan, error) {
		var input []byte
		if run.State == Queued && !run.Started() && queue.Runs[0].ID == id {
			var err error
			if input, err = s.readEntryData(ctx, conversation, inputLogName(id), 1); err != nil {
				return run, nil, err
			}
			if input == nil {
				return run, nil, s.confirmRejection(ctx, conversation, queue, fmt.Errorf("%w: run %s has no input", ErrCorrupt, id))
			}
		}
		return queue.acquire(run, owner, input)
	})
}

// confirmRejection returns rejection if the head is still at queue.Version. Otherwise the
// reads behind the rejection may be inconsistent, and errHeadMoved makes update retry.
func (s *Store) confirmRejection(ctx context.Context, conversation string, queue Queue, rejection error) error {
	current, err := s.Queue(ctx, conversation)
	if err != nil {
		return err
	}
	if current.Version != queue.Version {
		return errHeadMoved
	}
	return rejection
}

// TakeOver replaces and fences an owner that the caller presumes dead. observed is the
// run's record as the caller last read it. A rejection is a [*RunError]: [ErrOwned] if that
// owner has sent a heartbeat since, [ErrFenced] if it is no longer the owner, or [ErrEnded].
// A cancel request is preserved.
func (s *Store) TakeOver(ctx context.Context, observed Run, owner string) (*Lease, error) {
	return s.createLease(ctx, observed.Conversation, observed.ID, owner, func(queue Queue, run Run) (Run, *writePlan, error) {
		return queue.takeOver(run, observed, owner)
	})
}

// createLease commits the change of ownership that decide returns, and returns its lease.
func (s *Store) createLease(ctx context.Context, conversation, id, owner string, decide func(Queue, Run) (Run, *writePlan, error)) (*Lease, error) {
	if err := driver.ValidateNames(owner); err != nil {
		return nil, fmt.Errorf("owner %.40q: %w", owner, err)
	}
	run, err := s.updateRun(ctx, conversation, id, nil, decide)
	if err != nil {
		return nil, err
	}
	// The token is the head version that the acquisition committed.
	return &Lease{store: s, run: run, version: run.Token, journalLength: run.Steps}, nil
}

// Run returns the run's record as of the lease's last write.
func (l *Lease) Run() Run {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.run
}

// updateOwnedRun commits the change that decide returns, or returns [ErrFenced] if the
// lease no longer owns the run. The caller must hold l.mu.
func (l *Lease) updateOwnedRun(ctx context.Context, decide func(Queue, Run) (Run, *writePlan, error)) error {
	var nextVersion int64
	next, err := l.store.updateRun(ctx, l.run.Conversation, l.run.ID, &Queue{l.version, []Run{l.run}}, func(queue Queue, run Run) (Run, *writePlan, error) {
		if !run.State.Owned() || run.Token != l.run.Token {
			return run, nil, &RunError{ErrFenced, run}
		}
		nextVersion = queue.Version + 1
		return decide(queue, run)
	})
	if errors.Is(err, ErrPurged) || errors.Is(err, driver.ErrNotFound) {
		return fmt.Errorf("%w: %w", ErrFenced, ErrPurged)
	}
	if err == nil {
		l.run, l.version = next, nextVersion
	}
	return err
}

// Checkpoint is one step of a run.
type Checkpoint struct {
	// Entries are appended to the run's journal, from position After+1.
	After   int64
	Entries [][]byte
	// Snapshot, if set, replaces the run's snapshot. It is the state after the last entry.
	Snapshot []byte
	// Ending, if set, ends the run in the same commit.
	Ending *Ending
}

// Save commits a checkpoint. Once a cancel is requested it returns [ErrCancelRequested],
// unless the checkpoint has no entries and ends the run as cancelled. After [ErrInDoubt]
// it rejects entries and snapshots: release the run and read its journal again.
func (l *Lease) Save(ctx context.Context, c Checkpoint) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	journalLength := l.journalLength
	if len(c.Entries) > 0 || c.Snapshot != nil {
		if l.inDoubtErr != nil {
			return l.inDoubtErr
		}
		if c.After < l.journalLength {
			return fmt.Errorf("%w: Checkpoint.After is %d, must be at least the journal's length, %d", driver.ErrInvalid, c.After, l.journalLength)
		}
		journalLength = c.After + int64(len(c.Entries))
		if journalLength < 1 || journalLength > driver.MaxPosition {
			return fmt.Errorf("%w: Checkpoint.After plus len(Entries) is %d, must be from 1 to driver.MaxPosition", driver.ErrInvalid, journalLength)
		}
	}
	err := l.updateOwnedRun(ctx, func(queue Queue, run Run) (Run, *writePlan, error) { return queue.save(run, c, journalLength) })
	if err == nil {
		l.journalLength = journalLength
	} else if errors.Is(err, ErrInDoubt) {
		l.inDoubtErr = err
	}
	return err
}

// End ends the run. If concurrent calls try to end it, one succeeds, and the others return
// a [*RunError] with the terminal state that was committed.
func (l *Lease) End(ctx context.Context, ending Ending) error {
	return l.Save(ctx, Checkpoint{Ending: &ending})
}

// Beat sends a heartbeat, which shows other processes that the owner is alive. Once a
// cancel is requested it returns [ErrCancelRequested] and writes nothing.
func (l *Lease) Beat(ctx context.Context) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.updateOwnedRun(ctx, func(_ Queue, run Run) (Run, *writePlan, error) { return planHeartbeat(run, l.journalLength) })
}

// Release requeues the run, so that it can be acquired again without a timeout. If a
// cancel has been requested, it ends the run as cancelled instead.
func (l *Lease) Release(ctx context.Context) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.updateOwnedRun(ctx, func(queue Queue, run Run) (Run, *writePlan, error) {
		run.Steps = l.journalLength
		return queue.requeue(run, false)
	})
}
