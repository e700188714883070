package harness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// CaseOptions configure one run of a case.
type CaseOptions struct {
	// ShortTimeouts is for shrinking, whose result is then confirmed with the full timeouts.
	ShortTimeouts bool
	// Counters, if set, receives the case's counts.
	Counters *Counters
}

// Counters count the work of a check.
type Counters struct {
	Operations atomic.Int64 // calls to the subject
	Points     atomic.Int64 // crashes and cancels that were injected
}

// CaseRun is one run of one case. Whatever it opens is released when it ends.
type CaseRun struct {
	Harness  *Harness
	Counters *Counters

	options         CaseOptions
	ctx             context.Context // cancelled by Abort
	abort           context.CancelCauseFunc
	calls           chan func() // to idle call goroutines
	sawSubjectError atomic.Bool
	sentBytes       atomic.Int64

	mu       sync.Mutex
	cleanups []func(context.Context)
	children []child
}

// RunCase runs body as one case, and cleans up. If the case is aborted, as it is when the
// subject hangs or panics, body's context ends and the cause overrides body's error.
func (h *Harness) RunCase(ctx context.Context, options CaseOptions, body func(context.Context, *CaseRun) error) error {
	r := &CaseRun{Harness: h, Counters: cmp.Or(options.Counters, new(Counters)), options: options, calls: make(chan func())}
	r.ctx, r.abort = context.WithCancelCause(ctx)
	defer r.abort(nil)
	defer r.cleanUp()

	var bodyErr error
	r.recoverPanic(func() { bodyErr = body(r.ctx, r) })
	r.checkChildren()
	r.killChildrenIfAborted() // a child's log is complete only once it has exited
	err := cmp.Or(context.Cause(r.ctx), bodyErr)
	violation, ok := errors.AsType[*Violation](err)
	if !ok {
		return err
	}
	result := *violation
	result.Unresponsive = r.ctx.Err() != nil
	if traced, ok := errors.AsType[*Violation](bodyErr); ok {
		result.Trace = traced.Trace
	} else if traced, ok := errors.AsType[*TraceError](bodyErr); ok {
		result.Trace = traced.Trace
	}
	result.Log = cmp.Or(result.Log, r.readChildLogs())
	result.MayBeEnvironmental = result.IsMalfunction() || r.sawSubjectError.Load()
	if result.MayBeEnvironmental {
		if err := h.checkFreeSpace(); err != nil {
			return fmt.Errorf("%w; the subject failed with: %s", err, result.Got)
		}
	}
	return result.sanitize(h)
}

// Context returns the context of the case's body.
func (r *CaseRun) Context() context.Context { return r.ctx }

// Abort ends the case with cause as its result, unless it was aborted before.
func (r *CaseRun) Abort(cause error) { r.abort(cause) }

// RecordSubjectError notes that a call returned an error that its contract does not classify.
func (r *CaseRun) RecordSubjectError() { r.sawSubjectError.Store(true) }

// recoverPanic runs the suite's own code, and aborts the case if that panics.
func (r *CaseRun) recoverPanic(work func()) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		switch value := recover().(type) {
		case nil:
		case interface{ Addr() uintptr }:
			r.Abort(Mismatch("a memory fault on a slice that the subject returned", "a copy that the caller owns"))
		default:
			r.Abort(fmt.Errorf("the suite panicked: %v\n%s", value, debug.Stack()))
		}
	}()
	work()
}

// RunParallel starts work(0) to work(count-1) together, waits for all, and returns the first
// error. That error also cancels stop, to signal to the others that they may return early.
func (r *CaseRun) RunParallel(count int, work func(stop context.Context, index int) error) error {
	stop, fail := context.WithCancelCause(r.ctx)
	defer fail(nil)
	start := make(chan struct{})
	var group sync.WaitGroup
	for index := range count {
		group.Go(func() {
			<-start
			r.recoverPanic(func() {
				if err := work(stop, index); err != nil {
					fail(err)
				}
			})
		})
	}
	close(start)
	group.Wait()
	return context.Cause(stop)
}

// Cleanup registers release to be called when the case ends, last registered first. Calls
// made with the context that it gets run even if the case was aborted.
func (r *CaseRun) Cleanup(release func(context.Context)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.cleanups = append(r.cleanups, release)
}

func (r *CaseRun) cleanUp() {
	ctx := context.WithValue(context.WithoutCancel(r.ctx), cleanupKey{}, true)
	defer r.releaseChildren()
	r.mu.Lock()
	cleanups := r.cleanups
	r.mu.Unlock()
	for _, release := range slices.Backward(cleanups) {
		release(ctx)
	}
}

// CreateLocation returns a new, empty directory. When the case ends, drop is called to
// remove the data that the subject keeps outside it, and then the directory is removed.
func (r *CaseRun) CreateLocation(drop func(ctx context.Context, location string)) string {
	h := r.Harness
	location := filepath.Join(h.rootDirectory, fmt.Sprintf("%s_%d", h.locationPrefix, h.locationCount.Add(1)))
	if err := os.Mkdir(location, 0o700); err != nil {
		r.Abort(fmt.Errorf("cannot create a location: %w", err))
	}
	r.Cleanup(func(ctx context.Context) {
		drop(ctx, location)
		_ = os.RemoveAll(location) // Harness.Close tries again, and reports the error
	})
	return location
}

// IsAborted reports whether the case was aborted, so that its loops should return.
func (r *CaseRun) IsAborted() bool { return r.ctx.Err() != nil }

// Sleep waits for duration, or until the case is aborted.
func (r *CaseRun) Sleep(duration time.Duration) {
	select {
	case <-time.After(duration):
	case <-r.ctx.Done():
	}
}
