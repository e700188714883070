package store

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/benbjohnson/clock"

	"github.com/agentconform/agentconform/driver"
)

// BusyPolicy is a bounded retry for [driver.ErrBusy]. The zero value waits for up to 5 s
// in total, with a jittered exponential backoff from 1 ms to 100 ms.
type BusyPolicy struct {
	Timeout time.Duration // the sum of all delays; a negative value disables retries
	Clock   clock.Clock
}

// Do retries call while it returns [driver.ErrBusy], until the timeout. It returns the
// last error, or ctx's error if ctx ends first.
func (p BusyPolicy) Do(ctx context.Context, call func() error) error {
	remaining := cmp.Or(p.Timeout, 5*time.Second)
	for backoff := time.Millisecond; ; backoff = min(2*backoff, 100*time.Millisecond) {
		err := call()
		if !errors.Is(err, driver.ErrBusy) || remaining <= 0 {
			return err
		}
		delay := min(remaining, backoff/2+rand.N(backoff/2))
		if err := p.sleep(ctx, delay); err != nil {
			return err
		}
		remaining -= delay
	}
}

// sleep waits for d on the policy's clock. It returns ctx's error if ctx ends first.
func (p BusyPolicy) sleep(ctx context.Context, d time.Duration) error {
	timer := cmp.Or(p.Clock, clock.New()).Timer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// retryWhileBusy is [BusyPolicy.Do] with the store's policy, for a call that returns a value.
func retryWhileBusy[T any](ctx context.Context, s *Store, call func() (T, error)) (value T, err error) {
	err = s.busy.Do(ctx, func() error {
		value, err = call()
		return err
	})
	return value, err
}
