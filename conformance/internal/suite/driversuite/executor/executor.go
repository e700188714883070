// Package executor runs a [testcase.Program] on a driver and on the store model, and compares
// their results. It also exports the single calls that the suite's other checks are built from.
package executor

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/agentconform/agentconform/conformance/internal/drivertarget"
	"github.com/agentconform/agentconform/conformance/internal/harness"
	"github.com/agentconform/agentconform/conformance/internal/suite/driversuite/model"
	"github.com/agentconform/agentconform/conformance/internal/suite/driversuite/testcase"
	"github.com/agentconform/agentconform/conformance/subject"
	"github.com/agentconform/agentconform/driver"
)

// errModelUncertain ends a program, as passed, when the model can no longer predict the store's state.
var errModelUncertain = errors.New("a commit with an unknown outcome may still be applied")

// execution is the state of one run of a program.
type execution struct {
	env      *drivertarget.Env
	target   *drivertarget.Target
	program  testcase.Program
	names    recordNames
	location string
	store    model.Store // the expected state

	hosts      map[int]*drivertarget.Host // by process index
	handles    map[int]driver.Driver      // the open ones, by handle index
	lockHolder *drivertarget.Host
	// mayContend is set once a second handle or a lock holder has existed, which explains ErrBusy.
	mayContend bool

	trace  []string
	indent string // of new trace lines

	repetition     int           // of the current operation, from 0
	latency        time.Duration // of the last sequential commit or calibration Open
	unknownCount   int           // consecutive commits with an unknown outcome
	savedResponses []savedResponse
	savedSize      int // the approximate memory of savedResponses, in bytes
	faultDelay     adaptiveDelay
}

// Execute runs program on a new location. It returns a violation if a response differs from the model's.
func Execute(ctx context.Context, env *drivertarget.Env, program testcase.Program) error {
	program.SeparateProcesses = program.SeparateProcesses && env.Target.IsMultiProcess() && !env.Target.Traits.Has(subject.Exclusive)
	e := &execution{
		env: env, target: env.Target, program: program, names: collectNames(program), location: env.NewLocation(),
		store: model.Store{}, hosts: map[int]*drivertarget.Host{}, handles: map[int]driver.Driver{},
	}
	if program.SeparateProcesses {
		e.addTrace("each handle is in a separate process")
	}
	if err := e.runProgram(ctx); !errors.Is(err, errModelUncertain) {
		return addFeatureTags(harness.PrependTrace(err, e.trace...), program)
	}
	return nil
}

// runProgram runs the operations, and then verifies the final state and the saved responses.
func (e *execution) runProgram(ctx context.Context) error {
	for _, op := range e.program.Ops {
		traceLength := len(e.trace)
		for e.repetition = 0; e.repetition == 0 || e.repetition <= op.Repeats && !e.env.Run.IsAborted(); e.repetition++ {
			e.trace = e.trace[:traceLength] // keep only the last repetition
			if e.repetition > 0 {
				e.addTrace("the next operation runs %d times, with its entries at higher positions each time; the last time:", e.repetition+1)
			}
			if err := e.runOp(ctx, op); err != nil {
				return err
			}
		}
	}
	if err := e.verifyAll(ctx, e.program.Ops[len(e.program.Ops)-1].Handle); err != nil {
		return err
	}
	return e.validateSavedResponses()
}

func (e *execution) runOp(ctx context.Context, op testcase.Op) error {
	e.env.Run.Counters.Operations.Add(1)
	if !IsSupported(op.Kind, e.target.Traits) {
		return nil
	}
	switch op.Kind {
	case testcase.Commit:
		return e.runCommit(ctx, op)
	case testcase.ReadAll:
		return e.verifyLog(ctx, op, e.store[op.Conversation])
	case testcase.VerifyAll:
		return e.verifyAll(ctx, op.Handle)
	case testcase.Open:
		return e.reopenHandle(ctx, op.Handle)
	case testcase.CloseAll:
		e.addTrace("close every handle")
		return e.closeHandles(slices.Sorted(maps.Keys(e.handles))...)
	case testcase.Wait:
		e.addTrace("wait %d ms", op.Milliseconds)
		e.env.Run.Sleep(time.Duration(op.Milliseconds) * time.Millisecond)
		return nil
	case testcase.Scan:
		return e.runScan(ctx, op)
	case testcase.Locked:
		return e.runLocked(ctx, op)
	case testcase.Concurrent, testcase.Cancel, testcase.Close:
		return e.runConcurrent(ctx, op)
	case testcase.Kill:
		return e.runKill(ctx, op)
	}
	return e.runQuery(ctx, op)
}

func (e *execution) addTrace(format string, args ...any) {
	e.trace = append(e.trace, e.indent+fmt.Sprintf(format, args...))
}

// describeOptions returns the suffix of op's trace line: its handle, context and buffer mutation.
func (e *execution) describeOptions(op testcase.Op) (suffix string) {
	if index := e.getHandleIndex(op.Handle); index != 0 {
		suffix = fmt.Sprintf(" on handle %d", index+1)
	}
	if op.EndedContext != "" {
		suffix += " with its context already " + op.EndedContext
	}
	if e.program.MutateBuffers {
		suffix += ", then overwrite its slices"
	}
	return suffix
}

// getHandleIndex maps an Op.Handle to a key of e.handles. An exclusive driver has only one handle.
func (e *execution) getHandleIndex(handle int) int {
	if e.target.Traits.Has(subject.Exclusive) {
		return 0
	}
	return handle
}

// getProcessIndex maps an Op.Handle to a key of e.hosts.
func (e *execution) getProcessIndex(handle int) int {
	if e.program.SeparateProcesses {
		return handle
	}
	return 0
}

// getHost returns the host of an Op.Handle. It is a child process if the program needs
// separate processes or kills one.
func (e *execution) getHost(handle int) *drivertarget.Host {
	index := e.getProcessIndex(handle)
	if e.hosts[index] == nil {
		e.hosts[index] = GetHost(e.env, e.program.SeparateProcesses || e.program.HasKind(testcase.Kill) && e.target.IsMultiProcess())
	}
	return e.hosts[index]
}

// GetHost returns a new child process if inChild is set, and otherwise the primary host.
func GetHost(env *drivertarget.Env, inChild bool) *drivertarget.Host {
	if inChild {
		return env.NewChildHost()
	}
	return env.PrimaryHost()
}

// OpenHandle opens location on host, and returns a violation if that fails.
func OpenHandle(ctx context.Context, host *drivertarget.Host, location string) (driver.Driver, error) {
	handle, err := host.Open(ctx, location)
	if err != nil {
		return nil, harness.Mismatch(DescribeOutcome(err), "a handle").After("Open")
	}
	return handle, nil
}

// getHandle returns the driver of an Op.Handle, and opens it if it is closed.
func (e *execution) getHandle(ctx context.Context, handle int) (driver.Driver, error) {
	index := e.getHandleIndex(handle)
	if e.handles[index] == nil {
		opened, err := OpenHandle(ctx, e.getHost(handle), e.location)
		if err != nil {
			return nil, err
		}
		e.handles[index] = opened
		e.mayContend = e.mayContend || len(e.handles) > 1
	}
	return e.handles[index], nil
}

func (e *execution) reopenHandle(ctx context.Context, handle int) error {
	if index := e.getHandleIndex(handle); e.handles[index] == nil {
		e.addTrace("open handle %d", index+1)
	} else {
		e.addTrace("close handle %d and open it again", index+1)
		if err := e.closeHandles(index); err != nil {
			return err
		}
	}
	_, err := e.getHandle(ctx, handle)
	return err
}

func (e *execution) closeHandles(indexes ...int) error {
	for _, index := range indexes {
		handle := e.handles[index]
		delete(e.handles, index)
		if err := e.env.RetryBusy(handle.Close); err != nil {
			return harness.Mismatch(DescribeOutcome(err), "Close to succeed")
		}
	}
	return nil
}

// newCallContext returns ctx, or a context that has already ended if op.EndedContext is set.
func newCallContext(ctx context.Context, op testcase.Op) context.Context {
	cancel := func() {}
	switch op.EndedContext {
	case "cancelled":
		ctx, cancel = context.WithCancel(ctx)
	case "expired":
		ctx, cancel = context.WithDeadline(ctx, time.Time{})
	}
	cancel()
	return ctx
}

// validateContextError returns a violation unless err matches the error of endedCtx.
func validateContextError(endedCtx context.Context, err error) error {
	if !errors.Is(err, endedCtx.Err()) {
		return harness.Mismatch(DescribeOutcome(err), "an error that matches "+endedCtx.Err().Error())
	}
	return nil
}
