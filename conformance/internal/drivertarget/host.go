package drivertarget

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/agentconform/agentconform/conformance/internal/fault/driverfault"
	"github.com/agentconform/agentconform/conformance/internal/harness"
	"github.com/agentconform/agentconform/conformance/internal/process"
	"github.com/agentconform/agentconform/conformance/subject"
	"github.com/agentconform/agentconform/driver"
)

// A child needs many times the size of a change in memory. Above largeChangeBytes, the idle
// children are stopped first.
const largeChangeBytes = 12 << 20

// Host is a process in which the driver runs.
type Host struct {
	env     *Env
	hooks   subject.Driver
	process *process.Process // nil for this process
}

// Kill ends the host's child process with SIGKILL. Calls that it has not responded to then fail.
func (h *Host) Kill() {
	if h.process != nil {
		h.process.Kill()
	}
}

func (h *Host) wasKilled() bool { return h.process != nil && h.process.WasKilled() }

// Open is [Host.OpenOnce], retried while the store is busy.
func (h *Host) Open(ctx context.Context, location string) (handle driver.Driver, err error) {
	err = h.env.RetryBusy(func() error {
		handle, err = h.OpenOnce(ctx, location)
		return err
	})
	return handle, err
}

// OpenOnce returns a handle whose calls neither hang nor panic. It is closed when the case ends.
func (h *Host) OpenOnce(ctx context.Context, location string) (driver.Driver, error) {
	run := h.env.Run
	var inner driver.Driver
	if err := run.Call(ctx, "Open", 0, func() (err error) {
		inner, err = h.hooks.Open(ctx, location)
		return err
	}); err != nil {
		return nil, err
	}
	if inner == nil {
		return nil, errors.New("no handle and no error from Open")
	}
	var isClosed atomic.Bool
	run.Cleanup(func(ctx context.Context) {
		if !isClosed.Load() && !h.wasKilled() {
			_ = run.Call(ctx, "Close", 0, inner.Close) // store/close checks Close
		}
	})
	return driverfault.Around(inner, func(ctx context.Context, call driverfault.Call, invoke func(context.Context) error) error {
		byteCount := countBytes(call.Change)
		if byteCount > largeChangeBytes && h.process != nil {
			h.env.Target.pool.StopIdle()
		}
		err := run.Call(ctx, call.Method, byteCount, func() error { return invoke(ctx) })
		if err != nil && ctx.Err() == nil && !driver.Refused(err) && !errors.Is(err, driver.ErrNotFound) {
			run.RecordSubjectError()
		}
		if call.Method == "Close" {
			isClosed.Store(err == nil)
		}
		return err
	}), nil
}

// countBytes returns the size of the data in change, which may be nil.
func countBytes(change *driver.Change) (size int) {
	if change == nil {
		return 0
	}
	for _, entry := range change.Entries {
		size += len(entry.Data)
	}
	for _, run := range change.Runs {
		size += len(run.Data)
	}
	for _, admission := range change.Admissions {
		size += len(admission.Data)
	}
	return size
}

// Lock takes the write lock that covers conversation. A second unlock does nothing.
func (h *Host) Lock(ctx context.Context, location, conversation string) (unlock func() error, err error) {
	run := h.env.Run
	var release func() error
	acquire := func() error {
		return run.Call(ctx, "Lock", 0, func() (err error) {
			release, err = h.hooks.Lock(ctx, location, conversation)
			return err
		})
	}
	if h.env.Target.Traits.Has(subject.Exclusive) {
		if h.hooks.Lock == nil || acquire() != nil {
			return nil, harness.Waiver("exclusive")
		}
	} else if err := h.env.RetryBusy(acquire); err != nil {
		return nil, harness.Mismatch(err, "the Lock hook to take a lock that no call is using")
	}
	releaseOnce := sync.OnceValue(release)
	run.Cleanup(func(ctx context.Context) { _ = run.Call(ctx, "unlock", 0, releaseOnce) })
	return func() error { return run.Call(ctx, "unlock", 0, releaseOnce) }, nil
}
