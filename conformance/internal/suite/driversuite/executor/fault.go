package executor

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"runtime"
	"slices"
	"time"

	"github.com/agentconform/agentconform/conformance/internal/harness"
	"github.com/agentconform/agentconform/conformance/internal/suite/driversuite/testcase"
	"github.com/agentconform/agentconform/conformance/subject"
	"github.com/agentconform/agentconform/driver"
)

// runConcurrent runs a Concurrent, Cancel or Close operation.
func (e *execution) runConcurrent(ctx context.Context, op testcase.Op) error {
	calls, err := e.prepareGroup(ctx, op.Nested)
	if err != nil {
		return err
	}
	firstCtx, injectFault, isExpectedError := ctx, func() {}, func(*call) bool { return false }
	switch op.Kind {
	case testcase.Close:
		return e.runClose(ctx, op, calls)
	case testcase.Cancel:
		op.DelayPercent = e.getDelayPercent(op)
		defer e.faultDelay.adjust(calls)
		e.env.Run.Counters.Points.Add(1)
		e.addTrace("concurrently, with the first call's context cancelled %s:", describeInjectionPoint(op))
		firstCtx, injectFault = context.WithCancel(ctx)
		defer injectFault()
		// ErrBusy is expected, since a cancelled call may release its lock shortly after it returns.
		isExpectedError = func(c *call) bool { return c.isBusy() || c == calls[0] && IsUnknownOutcome(c.response.Err) }
	default:
		e.addTrace("concurrently:")
	}
	if err := e.sendConcurrently(ctx, firstCtx, op, calls, func() error { injectFault(); return nil }); err != nil {
		return err
	}
	return e.validateGroup(ctx, calls, isExpectedError)
}

// sendConcurrently makes all calls concurrently, the first with firstCtx, and calls injectFault
// at the injection point of op. It returns when all have returned.
func (e *execution) sendConcurrently(ctx, firstCtx context.Context, op testcase.Op, calls []*call, injectFault func() error) error {
	defer e.traceGroup(calls)
	started, returned := make(chan struct{}, len(calls)), make(chan struct{}, len(calls))
	return e.env.Run.RunParallel(len(calls)+1, func(_ context.Context, i int) error {
		if i < len(calls) {
			defer func() { returned <- struct{}{} }()
			started <- struct{}{}
			if i == 0 {
				e.sendCall(firstCtx, calls[i])
			} else {
				e.sendCall(ctx, calls[i])
			}
			return nil
		}
		for range calls {
			<-started
		}
		for range min(op.AfterResponses, len(calls)) {
			<-returned
		}
		e.sleepPrecisely(e.latency * time.Duration(op.DelayPercent) / 100)
		return injectFault()
	})
}

// sleepPrecisely spins for the last 2 ms of duration, since a timer's resolution is about 1 ms.
func (e *execution) sleepPrecisely(duration time.Duration) {
	deadline := time.Now().Add(duration)
	if duration > 2*time.Millisecond {
		e.env.Run.Sleep(duration - 2*time.Millisecond)
	}
	for time.Now().Before(deadline) {
		runtime.Gosched()
	}
}

// runClose closes op's handle while calls are in flight. Close must wait for the calls that it
// accepted, so the version of each commit's conversation is read as soon as Close returns.
func (e *execution) runClose(ctx context.Context, op testcase.Op, calls []*call) error {
	closed, err := e.getHandle(ctx, op.Handle)
	if err != nil {
		return err
	}
	index := e.getHandleIndex(op.Handle)
	e.addTrace("concurrently, with handle %d closed %s:", index+1, describeInjectionPoint(op))
	var absentAtClose []*call
	if err := e.sendConcurrently(ctx, ctx, op, calls, func() error {
		if err := e.closeHandles(index); err != nil {
			return err
		}
		for _, c := range calls {
			if c.canApply && c.handle == closed {
				head, err := e.sendQuery(ctx, testcase.Op{Kind: testcase.Head, Handle: op.Handle, Conversation: c.op.Conversation})
				if err != nil {
					return err
				}
				if head.Err == nil && head.Version <= c.change.Expected {
					absentAtClose = append(absentAtClose, c)
				}
			}
		}
		return nil
	}); err != nil {
		return err
	}
	for _, c := range absentAtClose {
		if c.response.Err == nil && !e.target.Traits.Has(subject.Unconditional) {
			return harness.Mismatch(fmt.Sprintf("%s was applied only after Close had returned", c), "Close to wait for the calls that it accepted")
		}
	}
	if err := e.validateGroup(ctx, calls, func(c *call) bool {
		return c.isBusy() || c.handle == closed && errors.Is(c.response.Err, driver.ErrClosed)
	}); err != nil {
		return err
	}
	return e.verifyClosed(ctx, closed)
}

// verifyClosed requires ErrClosed from every method of a closed handle, and no error from a second Close.
func (e *execution) verifyClosed(ctx context.Context, closed driver.Driver) error {
	conversation := append(e.names.conversations, "c")[0]
	change := driver.Change{Conversation: conversation, Expected: e.store[conversation].Version}
	for _, kind := range []testcase.Kind{testcase.Commit, testcase.Head, testcase.Run, testcase.Admission, testcase.Read, testcase.Scan} {
		if !IsSupported(kind, e.target.Traits) {
			continue
		}
		c := &call{handle: closed, change: change, op: testcase.Op{Kind: kind, Conversation: conversation, Name: "a", Limit: 1}}
		err := e.env.RetryBusy(func() error {
			e.sendCall(ctx, c)
			return c.response.Err
		})
		if kind == testcase.Commit && IsUnknownOutcome(err) && e.target.BaselineErrors().UnknownOutcomes {
			_, err = CommitWithRetry(ctx, e.env, closed, change)
		}
		if !errors.Is(err, driver.ErrClosed) {
			return harness.Mismatch(DescribeOutcome(err), "ErrClosed").After(c.String() + " on the closed handle")
		}
	}
	// A Go driver may also reject a second Close with ErrClosed.
	if err := closed.Close(); err != nil && (e.target.IsCommand() || !errors.Is(err, driver.ErrClosed)) {
		return harness.Mismatch(err, "no error").After("close the closed handle again")
	}
	return nil
}

// adaptiveDelay is the DelayPercent of the next repetition of an adaptive Kill or Cancel.
// It converges on the instant of the commit, which may be a small part of a remote call's latency.
type adaptiveDelay struct{ percent, step int }

// getDelayPercent returns the DelayPercent for the current repetition of op.
func (e *execution) getDelayPercent(op testcase.Op) int {
	if e.repetition == 0 || !op.Adaptive {
		e.faultDelay = adaptiveDelay{percent: op.DelayPercent, step: 30}
	}
	return e.faultDelay.percent
}

// adjust shortens the delay if a commit among calls was applied, and otherwise lengthens it, by a decreasing step.
func (d *adaptiveDelay) adjust(calls []*call) {
	if slices.ContainsFunc(calls, func(c *call) bool { return c.wasApplied }) {
		d.percent = max(0, d.percent-d.step)
	} else {
		d.percent += d.step
	}
	d.step = max(2, d.step*3/4)
}

// runKill kills the process of op's handle while the nested calls are in flight. It then
// reopens the store in a new process, and verifies every record.
func (e *execution) runKill(ctx context.Context, op testcase.Op) error {
	if !e.target.IsMultiProcess() {
		return nil
	}
	op.DelayPercent = e.getDelayPercent(op)
	calls, newStoreSize, err := e.calibrateGroup(ctx, op)
	if err != nil {
		return err
	}

	e.env.Run.Counters.Points.Add(1)
	injectionPoint, killAtSize := describeInjectionPoint(op), int64(0)
	if op.Adaptive && newStoreSize > 0 {
		injectionPoint = fmt.Sprintf("when it has written %d%% of a new store's files", op.DelayPercent)
		killAtSize, op.DelayPercent = newStoreSize*int64(op.DelayPercent)/100, 0
	}
	e.addTrace("concurrently, with the process killed %s:", injectionPoint)
	host, processIndex := e.getHost(op.Handle), e.getProcessIndex(op.Handle)
	if err := e.sendConcurrently(ctx, ctx, op, calls, func() error {
		deadline := time.Now().Add(100*time.Millisecond + 5*e.latency)
		for killAtSize > 0 && sumFileSizes(e.location) < killAtSize && time.Now().Before(deadline) {
			runtime.Gosched()
		}
		host.Kill()
		return nil
	}); err != nil {
		return err
	}
	delete(e.hosts, processIndex)
	maps.DeleteFunc(e.handles, func(index int, _ driver.Driver) bool { return e.getProcessIndex(index) == processIndex })

	if err := e.validateGroup(ctx, calls, func(c *call) bool { return IsUnknownOutcome(c.response.Err) }); err != nil {
		return err
	}
	e.faultDelay.adjust(calls)
	if _, err := e.getHandle(ctx, op.Handle); err != nil {
		return err
	}
	return e.verifyAll(ctx, op.Handle)
}

// calibrateGroup runs op's nested commits and opens once with no fault, to measure e.latency in
// the process that will be killed. It returns the calls to make with the fault and, after an
// Open, the size in bytes of a new store's files.
func (e *execution) calibrateGroup(ctx context.Context, op testcase.Op) (calls []*call, newStoreSize int64, err error) {
	// The calibration and the real commit get different repetition numbers, and so different data.
	defer func(repetition int) { e.repetition = repetition }(e.repetition)
	e.repetition *= 2
	for _, nested := range op.Nested {
		if nested.Kind == testcase.Commit && op.AfterResponses == 0 {
			err = e.runCommit(ctx, nested)
		}
		for i := 0; nested.Kind == testcase.Open && i < 2 && err == nil; i++ { // the first Open warms up the process
			location := e.env.NewLocation()
			start := time.Now()
			_, err = OpenHandle(ctx, e.getHost(nested.Handle), location)
			e.latency, newStoreSize = time.Since(start), sumFileSizes(location)
		}
		if err != nil {
			return nil, 0, err
		}
	}
	e.repetition++
	calls, err = e.prepareGroup(ctx, op.Nested)
	return calls, newStoreSize, err
}

// sumFileSizes returns the total size of the files in directory. It skips one that is removed meanwhile.
func sumFileSizes(directory string) (size int64) {
	entries, _ := os.ReadDir(directory)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			size += info.Size()
		}
	}
	return size
}
