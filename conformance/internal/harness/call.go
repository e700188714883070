package harness

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"runtime/debug"
	"time"
)

// cleanupKey marks the context of calls that must run even after the case was aborted.
type cleanupKey struct{}

// HasShortTimeouts reports whether the case runs with [CaseOptions.ShortTimeouts].
func (r *CaseRun) HasShortTimeouts() bool { return r.options.ShortTimeouts }

// CallTimeout returns how long one call may take before it counts as a hang. Once the
// subject has hung, and so failed, it is shorter: later checks do not each wait in full.
func (r *CaseRun) CallTimeout() time.Duration {
	timeout := r.Harness.config.CallTimeout
	switch {
	case r.options.ShortTimeouts:
		return min(timeout, 500*time.Millisecond)
	case r.Harness.hasHung.Load():
		return min(timeout, 2*time.Second)
	}
	return timeout
}

type extraTimeoutKey struct{}

// WithExtraTimeout returns a context in which [CaseRun.Call] waits that much longer, for work that is not the subject's.
func WithExtraTimeout(ctx context.Context, extra time.Duration) context.Context {
	return context.WithValue(ctx, extraTimeoutKey{}, extra)
}

// Call runs code, which calls the subject's method name with byteCount bytes of data. If it
// panics or hangs, the case is aborted with a violation. code may then still be running, so
// after an error the caller must not read what code writes.
func (r *CaseRun) Call(ctx context.Context, name string, byteCount int, code func() error) error {
	aborted := r.ctx.Done()
	if ctx.Value(cleanupKey{}) != nil {
		aborted = nil
	} else if r.ctx.Err() != nil {
		return context.Cause(r.ctx)
	}

	r.sentBytes.Add(int64(byteCount))
	result := make(chan error, 1)
	r.runOnWorker(func() {
		var err error
		returned := false
		defer func() {
			if !returned {
				violation := Mismatch(fmt.Sprintf("%s panicked: %v", name, recover()), "it to return")
				violation.Log = string(debug.Stack())
				r.Abort(violation)
				err = violation
			}
			result <- err
		}()
		err = code()
		returned = true
	})

	extra, _ := ctx.Value(extraTimeoutKey{}).(time.Duration)
	timeout := r.CallTimeout() + extra + time.Duration(byteCount>>20)*time.Second
	timer := time.NewTimer(timeout)
	defer timer.Stop()
	select {
	case err := <-result:
		return err
	case <-aborted:
		return context.Cause(r.ctx)
	case <-timer.C:
		if !r.options.ShortTimeouts && aborted != nil {
			r.Harness.hasHung.Store(true)
		}
		violation := Mismatch(fmt.Sprintf("%s hung: no response in %v", name, timeout), "it to return")
		r.Abort(violation)
		return violation
	}
}

// runOnWorker runs call on another goroutine. It reuses an idle one if it can, whose stack
// has already grown to the depth of the subject's calls.
func (r *CaseRun) runOnWorker(call func()) {
	select {
	case r.calls <- call:
	default:
		go func() {
			debug.SetPanicOnFault(true)
			for {
				call()
				select {
				case call = <-r.calls:
				case <-r.ctx.Done():
					return
				}
			}
		}()
	}
}

// For spinDuration a rejected call is retried with no pause, so that it is in progress when
// a concurrent writer releases its lock. That is when a check-then-write race shows.
const spinDuration = 5 * time.Millisecond

// RetryOn repeats call while it returns the error retryable. It gives up only when both the
// elapsed time and the number of attempts are high, so that a stalled machine is not enough.
func (r *CaseRun) RetryOn(retryable error, call func() error) error {
	timeout := r.Harness.config.CallTimeout / 3
	if r.options.ShortTimeouts || r.Harness.hasHung.Load() {
		timeout = 100 * time.Millisecond
	}
	start := time.Now()
	for pauseCount := 0; ; {
		err := call()
		if !errors.Is(err, retryable) || r.ctx.Err() != nil {
			return err
		}
		switch elapsed := time.Since(start); {
		case elapsed < spinDuration:
			runtime.Gosched()
		case elapsed > timeout && pauseCount > 50, elapsed > 4*timeout && pauseCount > 3:
			return fmt.Errorf("%w, still after %v", err, elapsed.Round(time.Millisecond))
		default:
			pauseCount++
			r.Sleep(rand.N(time.Duration(min(pauseCount, 20)) * 200 * time.Microsecond))
		}
	}
}
