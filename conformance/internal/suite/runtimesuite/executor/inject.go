package executor

import (
	"slices"
	"time"

	"github.com/agentconform/agentconform/conformance/internal/suite/runtimesuite/childprocess"
	"github.com/agentconform/agentconform/conformance/internal/suite/runtimesuite/eventlog"
	"github.com/agentconform/agentconform/conformance/internal/suite/runtimesuite/testcase"
)

// pointKind is a kind of injection point. Its value describes the point in a trace.
type pointKind string

const (
	beforeCommit pointKind = "just before a commit"
	afterCommit  pointKind = "just after a commit, before its response"
	handlerStart pointKind = "as that handler starts"
	handlerEnd   pointKind = "as a handler is about to return"
	duringEvent  pointKind = "during that event"
	whenIdle     pointKind = "while the runtime waits"
)

// idleDelay lets every goroutine block before an action is performed. It is not a multiple of
// half a tick, so the action does not coincide with a scripted event.
const idleDelay = 310 * time.Microsecond

// passPoint is called at each injection point. At the one that i.spec selects, it performs the actions.
func (i *instance) passPoint(kind pointKind) {
	if !i.countPoint(kind) {
		return
	}
	if i.spec.WhenIdle {
		time.AfterFunc(idleDelay, func() { i.performActions(whenIdle) })
	} else {
		i.performActions(kind)
	}
}

// countPoint counts a point, unless i.spec excludes it, and reports whether it is the selected one.
func (i *instance) countPoint(kind pointKind) bool {
	i.exec.mu.Lock()
	defer i.exec.mu.Unlock()
	switch {
	case len(i.spec.Actions) == 0, i.reachedPoint, isClosed(i.returned),
		i.spec.AtHandlerStart && kind != handlerStart,
		slices.ContainsFunc(i.spec.Actions, testcase.Action.IsCommitFault) && kind != beforeCommit,
		i.spec.WhenIdle && time.Now().Equal(i.lastPointTime):
		return false
	}
	i.pointCount++
	i.lastPointTime = time.Now()
	i.reachedPoint = i.pointCount == i.spec.InjectionPoint
	return i.reachedPoint
}

// performActions performs i.spec.Actions in order, unless Run has returned.
func (i *instance) performActions(kind pointKind) {
	e := i.exec
	if isClosed(i.returned) {
		return
	}
	e.addNote("%s:", kind)
	if i.spec.HasAction(testcase.Crash, testcase.Abort, testcase.Cancel, testcase.Suspend, testcase.TakeOver) {
		e.env.run.Counters.Points.Add(1)
	}
	// These actions call the runtime, whose handlers need e.mu.
	auxiliaryCalls := map[testcase.Action]func(){
		testcase.Cancel: func() { e.cancelRemotely(i.number) }, testcase.QueueRun: i.queueAnotherRun,
		testcase.ConcurrentRun: i.runConcurrently, testcase.SuspendConcurrentRun: i.suspendConcurrentRun, testcase.AbortConcurrentRun: i.abortConcurrentRun,
	}
	// Consecutive signals are sent under one lock, so that nothing is recorded between them.
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, action := range i.spec.Actions {
		switch call := auxiliaryCalls[action]; {
		case call != nil:
			e.mu.Unlock()
			call()
			e.mu.Lock()
		case i.isTakenOver: // wait until the next instance owns the run
			time.AfterFunc(idleDelay, func() {
				e.mu.Lock()
				defer e.mu.Unlock()
				i.injectLocked(action)
			})
		case !isClosed(i.crashed) && !isClosed(i.returned):
			i.injectLocked(action)
		}
	}
}

// injectLocked sends the signal, or arms the store fault, that action names.
func (i *instance) injectLocked(action testcase.Action) {
	e := i.exec
	record := func(kind eventlog.Kind) { e.appendRecordLocked(i.number, eventlog.Record{Kind: kind}) }
	switch action {
	case testcase.Crash:
		record(eventlog.Crashed)
		close(i.crashed)
		if child, ok := i.runtime.(*childprocess.Instance); ok {
			child.Kill()
		}
		e.needsTakeOver = true
		i.suspend() // so that its goroutines end
		i.yieldNext()
	case testcase.Abort:
		record(eventlog.Aborted)
		i.abort()
		i.isStopping = true
	case testcase.Suspend:
		record(eventlog.Suspended)
		i.suspend()
		i.isStopping = true
	case testcase.TakeOver:
		e.needsTakeOver, i.isTakenOver = true, true
		i.yieldNext()
	case testcase.Outage:
		record(eventlog.OutageStarted)
		i.pendingFault = action
	default:
		i.pendingFault = action
	}
}
