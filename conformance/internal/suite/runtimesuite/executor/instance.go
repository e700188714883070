package executor

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/agentconform/agentconform/conformance/internal/rules"
	"github.com/agentconform/agentconform/conformance/internal/suite/runtimesuite/childprocess"
	"github.com/agentconform/agentconform/conformance/internal/suite/runtimesuite/eventlog"
	"github.com/agentconform/agentconform/conformance/internal/suite/runtimesuite/testcase"
	"github.com/agentconform/agentconform/conformance/subject"
	"github.com/agentconform/agentconform/driver"
)

// instance is one process instance of the runtime, with its one call of Run.
type instance struct {
	exec    *execution
	number  int // from 1
	spec    testcase.Instance
	runtime subject.Instance

	abort     context.CancelFunc // closes Request.Abort
	suspend   context.CancelFunc // cancels Run's context
	crashed   chan struct{}
	returned  chan struct{} // Run has returned
	yielded   chan struct{} // Run has returned, or the instance has crashed or is being taken over
	yieldNext func()        // closes yielded, so that the next instance can start

	commitCounts sync.Map    // from an expected version to the *atomic.Int32 count of commits sent with it
	hasConflict  atomic.Bool // a commit has conflicted, and the head has not been read since

	// exec.mu guards the rest.
	outcome           subject.Outcome
	err               error
	isStopping        bool // it was aborted or suspended
	hasStartedHandler bool // which proves that it has owned the run
	isTakenOver       bool
	lateOutputs       []string // of handlers that finished after Run had returned

	pointCount    int
	lastPointTime time.Time
	reachedPoint  bool            // it has reached spec.InjectionPoint
	pendingFault  testcase.Action // for the next commit
	isRetrying    bool            // a fault was injected into the previous commit
}

// runInstance boots an instance as spec describes and calls Run. It returns when the next
// instance can start.
func (e *execution) runInstance(spec testcase.Instance) *instance {
	previous := e.lastInstance()
	if previous != nil && !previous.isTakenOver {
		time.Sleep(time.Duration(spec.DowntimeTicks+1) * testcase.Tick)
	}
	if previous != nil && spec.QueueFirst && previous.hasLeftRunActive() {
		previous.queueAnotherRun()
	}
	if spec.CancelFirst {
		e.cancelRemotely(len(e.instances))
	}
	if spec.NewConfig != nil {
		e.config = *spec.NewConfig
		e.configVersion++
	}
	i := &instance{
		exec: e, number: len(e.instances) + 1, spec: spec, isStopping: spec.AlreadyAborted,
		crashed: make(chan struct{}), returned: make(chan struct{}), yielded: make(chan struct{}),
	}
	i.yieldNext = sync.OnceFunc(func() { close(i.yielded) })
	e.instances = append(e.instances, i)
	env := i.buildEnv()
	i.runtime = e.bootRuntime(env)
	if i.runtime != nil {
		i.run(env.Agent)
	}
	return i
}

// run calls Run and then Close on other goroutines, and waits until the next instance can start.
func (i *instance) run(agent subject.Spec) {
	e := i.exec
	ctx, suspend := context.WithCancel(e.ctx)
	abortCtx, abort := context.WithCancel(context.Background())
	e.mu.Lock()
	i.suspend, i.abort = suspend, abort
	request := subject.Request{Conversation: e.conversation, Key: runKey, Input: runInput, Abort: abortCtx.Done(), TakeOver: e.needsTakeOver && !i.spec.WaitsForLease}
	e.appendRecordLocked(i.number, eventlog.Record{
		Kind: eventlog.RunCalled, Agent: agent, StopAfterTurns: e.config.StopAfterTurns,
		TakeOver: request.TakeOver, Aborted: i.spec.AlreadyAborted, HasStoreFaults: i.spec.HasStoreFaults(),
	})
	e.mu.Unlock()
	if i.spec.AlreadyAborted {
		abort()
		e.env.run.Counters.Points.Add(1)
	}
	runDone := e.startCall("Run", func() {
		defer i.yieldNext()
		defer close(i.returned)
		i.recordReturn(i.runtime.Run(ctx, request))
	})
	closed := e.startCall("Close", func() {
		<-runDone
		_ = i.runtime.Close() // no rule covers its error
	})
	e.closeCalls = append(e.closeCalls, closed)
	if !e.waitFor(i.yielded) {
		i.record(eventlog.Record{Kind: eventlog.RunHung})
		e.reportViolation("Run did not return", "it to return")
		return
	}
	if !e.runtime.Has(testcase.VirtualTime) {
		e.waitFor(closed) // in virtual time, the downtime that follows is enough
	}
	if i.isTakenOver {
		e.addFinalCheck(func() {
			if !e.waitFor(runDone) {
				e.reportViolation("the Run that was taken over did not return", "it to return as fenced ("+rules.ReplayOneOwner+")")
			}
		})
	}
}

// recordReturn records the results of Run, unless the instance has crashed.
func (i *instance) recordReturn(outcome subject.Outcome, err error) {
	e := i.exec
	if exit, ok := errors.AsType[*childprocess.ExitError](err); ok && !isClosed(i.crashed) {
		e.fail(exit.Violation())
		return
	}
	record := withError(eventlog.Record{Kind: eventlog.RunReturned, Outcome: outcome}, err)
	e.mu.Lock()
	defer e.mu.Unlock()
	if isClosed(i.crashed) {
		return
	}
	e.appendRecordLocked(i.number, record)
	i.outcome, i.err = outcome, err
	// A Run that returns no status has surely released the run only if it was suspended
	// while its store worked.
	if outcome.Status == "" && (record.Err != eventlog.ContextError || i.spec.HasStoreFaults()) {
		e.needsTakeOver = true
	}
}

// withError returns record with its Err and ErrText set from err, which may be nil.
func withError(record eventlog.Record, err error) eventlog.Record {
	switch {
	case errors.Is(err, driver.ErrBusy):
		record.Err, record.ErrText = eventlog.BusyError, err.Error()
	case errors.Is(err, context.Canceled):
		record.Err, record.ErrText = eventlog.ContextError, err.Error()
	case err != nil:
		record.Err, record.ErrText = eventlog.OtherError, err.Error()
	}
	return record
}

// hasEndedRun reports whether Run has returned a terminal status.
func (i *instance) hasEndedRun() bool {
	i.exec.mu.Lock()
	defer i.exec.mu.Unlock()
	return i.outcome.Status.Ended()
}

// hasLeftRunActive reports whether the instance crashed or was suspended at the start of a
// handler, in which case the run cannot have ended.
func (i *instance) hasLeftRunActive() bool {
	i.exec.mu.Lock()
	defer i.exec.mu.Unlock()
	return i.reachedPoint && i.spec.AtHandlerStart && !i.spec.WhenIdle && !i.outcome.Status.Ended() &&
		len(i.spec.Actions) == 1 && i.spec.HasAction(testcase.Crash, testcase.Suspend)
}

// record adds record to the event log and returns true, unless the instance has crashed.
func (i *instance) record(record eventlog.Record) bool {
	i.exec.mu.Lock()
	defer i.exec.mu.Unlock()
	if isClosed(i.crashed) {
		return false
	}
	i.exec.appendRecordLocked(i.number, record)
	return true
}
