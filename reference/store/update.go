package store

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/agentconform/agentconform/driver"
)

const (
	maxAttempts = 1000 // of an update whose commits conflict
	maxResends  = 20   // of a commit whose response is lost
	nonceSize   = 8
)

// errHeadMoved is returned by update's decide function if its reads span more than one
// head version. update then reads the head again and retries.
var errHeadMoved = errors.New("the head version changed between two reads")

// writePlan is a change to commit. An idempotent change is harmless if applied twice, so it
// stores no nonce. Heartbeats are idempotent, and therefore do not grow the store.
type writePlan struct {
	driver.Change
	isIdempotent bool
}

// update reads the conversation's queue, commits the change that decide returns, if any, and
// retries after each conflict. cachedQueue, if not nil, replaces the first read.
func (s *Store) update(ctx context.Context, conversation string, cachedQueue *Queue, decide func(Queue) (*writePlan, error)) error {
	var queue Queue
	var firstVersion int64
	for attempt := range maxAttempts {
		var err error
		if attempt == 0 && cachedQueue != nil {
			queue = *cachedQueue
		} else if queue, err = s.Queue(ctx, conversation); err != nil {
			return err
		}
		if attempt == 0 {
			firstVersion = queue.Version
		} else if err := s.checkNotPurgedSince(ctx, conversation, firstVersion); err != nil {
			return err
		}

		change, err := decide(queue)
		// A cached queue may be stale, so a rejection based on it is retried with a fresh one.
		if errors.Is(err, errHeadMoved) || err != nil && attempt == 0 && cachedQueue != nil {
			continue
		}
		if err != nil || change == nil {
			return err
		}
		change.Conversation, change.Expected = conversation, queue.Version
		if err := s.commit(ctx, *change); !errors.Is(err, driver.ErrConflict) {
			return err
		}
	}
	return fmt.Errorf("%w: concurrent writers changed conversation %q in %d consecutive attempts", driver.ErrBusy, conversation, maxAttempts)
}

// checkNotPurgedSince returns [ErrPurged] if the conversation was purged after version.
func (s *Store) checkNotPurgedSince(ctx context.Context, conversation string, version int64) error {
	purges, err := s.readLog(ctx, conversation, purgesLog, version, 1)
	if len(purges) > 0 {
		return ErrPurged
	}
	return err
}

// commit sends change to the driver, and resolves a lost response by resending it. It
// returns [driver.ErrConflict] only if the change was not applied and never will be, or is
// idempotent. It returns [ErrInDoubt] if the outcome stays unknown.
func (s *Store) commit(ctx context.Context, change writePlan) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	var nonceEntry driver.Entry
	if !change.isIdempotent {
		nonceEntry = addNonce(&change.Change)
	}
	send := func() error { return s.busy.Do(ctx, func() error { return s.driver.Commit(ctx, change.Change) }) }
	err := send()
	if err == nil || driver.Refused(err) {
		return err
	}
	// The outcome is unknown. Resending is safe, since the expected version can match only once.
	for resends := 0; err != nil && !driver.Refused(err) && resends < maxResends; resends++ {
		if ctx.Err() != nil || resends > 1 && s.busy.sleep(ctx, time.Duration(resends)*10*time.Millisecond) != nil {
			return fmt.Errorf("%w: %w", ErrInDoubt, ctx.Err())
		}
		err = send()
	}
	if errors.Is(err, driver.ErrConflict) {
		if change.isIdempotent {
			return err
		}
		// Either an earlier send or a concurrent writer took the version. The nonce shows which.
		data, readErr := s.readEntryData(ctx, change.Conversation, nonceEntry.Log, nonceEntry.Position)
		if bytes.HasPrefix(data, nonceEntry.Data[:nonceSize]) {
			return nil
		}
		if readErr == nil {
			return err
		}
		err = readErr
	}
	if driver.Refused(err) {
		// err is not wrapped: a definite failure would imply that the first send wrote nothing.
		return fmt.Errorf("%w: %s", ErrInDoubt, err.Error())
	}
	if err != nil {
		return fmt.Errorf("%w: %w", ErrInDoubt, err)
	}
	return nil
}

// addNonce writes a random nonce to the start of an entry of change that no later commit
// overwrites, and returns that entry. A journal entry reserves space for the nonce, so a step
// needs no extra entry. Any other change gets one in commitsLog. So does the step that ends
// a run, since another process may drop the journal as soon as that step is committed.
func addNonce(change *driver.Change) driver.Entry {
	endsRun := len(change.Runs) > 0 && !change.Runs[0].Active
	if endsRun || len(change.Entries) == 0 || !strings.HasPrefix(change.Entries[0].Log, journalLogName("")) {
		nonceEntry := driver.Entry{Log: commitsLog, Position: change.Expected + 1, Data: make([]byte, nonceSize)}
		change.Entries = append([]driver.Entry{nonceEntry}, change.Entries...)
	}
	binary.LittleEndian.PutUint64(change.Entries[0].Data, rand.Uint64())
	return change.Entries[0]
}

// updateRun is update for a decision about the run with that id. It returns the updated run.
func (s *Store) updateRun(ctx context.Context, conversation, id string, cachedQueue *Queue, decide func(Queue, Run) (Run, *writePlan, error)) (run Run, err error) {
	err = s.update(ctx, conversation, cachedQueue, func(queue Queue) (change *writePlan, err error) {
		if run, err = s.findRunInQueue(ctx, queue, conversation, id); err != nil {
			return nil, err
		}
		run, change, err = decide(queue, run)
		return change, err
	})
	if err != nil {
		return Run{}, err
	}
	return run, nil
}

// findRunInQueue returns an active run from queue, or reads an ended run, whose record never
// changes. An active run that is not in queue was admitted later, which gives errHeadMoved.
func (s *Store) findRunInQueue(ctx context.Context, queue Queue, conversation, id string) (Run, error) {
	for _, run := range queue.Runs {
		if run.ID == id {
			return run, nil
		}
	}
	run, err := s.Run(ctx, conversation, id)
	if err == nil && run.State.Active() {
		return Run{}, errHeadMoved
	}
	return run, err
}
