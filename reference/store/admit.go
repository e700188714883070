package store

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"

	"github.com/agentconform/agentconform/driver"
)

// Admission is a request to queue a run.
type Admission struct {
	Conversation string
	Key          string // idempotency key: a conversation has at most one run for each
	Input        []byte
	Kind         string // optional: names the program that can execute the run, in a shared store
	Urgent       bool   // queues it before the runs that have not started
}

// computeDigest hashes Kind and Input, to detect a key that is reused with other values.
func (a Admission) computeDigest() []byte {
	hash := sha256.New()
	hash.Write([]byte(a.Kind + "\x00"))
	hash.Write(a.Input)
	return hash.Sum(nil)
}

// Admit queues a run, and stores its input and a receipt, in one commit. For a key that is
// already admitted it returns the current record of that run, or [ErrKeyReused] if the input
// or the kind differs. A conversation with [MaxQueue] active runs gives [ErrQueueFull].
func (s *Store) Admit(ctx context.Context, a Admission) (run Run, err error) {
	if err := driver.ValidateNames(a.Conversation, a.Key, cmp.Or(a.Kind, "any")); err != nil {
		return Run{}, fmt.Errorf("conversation %.40q, key %.40q or kind %.40q: %w", a.Conversation, a.Key, a.Kind, err)
	}
	err = s.update(ctx, a.Conversation, nil, func(queue Queue) (change *writePlan, err error) {
		var firstReceipt receipt
		firstReceipt, run, err = s.readAdmission(ctx, a.Conversation, a.Key)
		switch {
		case errors.Is(err, driver.ErrNotFound):
			if run, change, err = queue.admit(a, rand.Text()); err != nil {
				// A purge after queue was read may have deleted the key and emptied the queue.
				err = s.confirmRejection(ctx, a.Conversation, queue, err)
			}
		case err == nil && !bytes.Equal(firstReceipt.Digest, a.computeDigest()):
			err = fmt.Errorf("%w: %q", ErrKeyReused, a.Key)
		}
		return change, err
	})
	if err != nil {
		return Run{}, err
	}
	return run, nil
}

// readAdmission returns the receipt stored under key, and the run that it names. A purge
// between the two reads gives [driver.ErrNotFound], which is then correct for the key too.
func (s *Store) readAdmission(ctx context.Context, conversation, key string) (receipt, Run, error) {
	if err := driver.ValidateNames(conversation, key); err != nil {
		return receipt{}, Run{}, fmt.Errorf("conversation %.40q or key %.40q: %w", conversation, key, err)
	}
	stored, err := retryWhileBusy(ctx, s, func() (driver.Admission, error) { return s.driver.Admission(ctx, conversation, key) })
	if err != nil {
		return receipt{}, Run{}, err
	}
	firstReceipt, err := decodeRecord[receipt](stored.Data, fmt.Sprintf("the receipt for %q", key))
	if err != nil {
		return receipt{}, Run{}, err
	}
	run, err := s.Run(ctx, conversation, firstReceipt.Run)
	return firstReceipt, run, err
}

// Find returns the run that was admitted under key.
func (s *Store) Find(ctx context.Context, conversation, key string) (Run, error) {
	_, run, err := s.readAdmission(ctx, conversation, key)
	return run, err
}

// Run returns a run by its ID.
func (s *Store) Run(ctx context.Context, conversation, id string) (Run, error) {
	if err := driver.ValidateNames(conversation, id); err != nil {
		return Run{}, fmt.Errorf("conversation %.40q or run ID %.40q: %w", conversation, id, err)
	}
	stored, err := retryWhileBusy(ctx, s, func() (driver.Run, error) { return s.driver.Run(ctx, conversation, id) })
	if err != nil {
		return Run{}, err
	}
	return decodeRun(conversation, stored)
}

// Queue returns a conversation's version and active runs.
func (s *Store) Queue(ctx context.Context, conversation string) (Queue, error) {
	if err := driver.ValidateNames(conversation); err != nil {
		return Queue{}, fmt.Errorf("conversation %.40q: %w", conversation, err)
	}
	head, err := retryWhileBusy(ctx, s, func() (driver.Head, error) { return s.driver.Head(ctx, conversation) })
	if err != nil {
		return Queue{}, err
	}
	runs := make([]Run, len(head.Active))
	for i, stored := range head.Active {
		if runs[i], err = decodeRun(conversation, stored); err != nil {
			return Queue{}, err
		}
	}
	return newQueue(head.Version, runs), nil
}
