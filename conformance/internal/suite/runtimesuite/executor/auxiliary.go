package executor

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/benbjohnson/clock"

	"github.com/agentconform/agentconform/conformance/internal/rules"
	"github.com/agentconform/agentconform/conformance/internal/suite/runtimesuite/eventlog"
	"github.com/agentconform/agentconform/conformance/internal/suite/runtimesuite/testcase"
	"github.com/agentconform/agentconform/conformance/subject"
)

// This file starts auxiliary instances: temporary ones that cancel the run under test, call Run
// concurrently with its owner, or execute another run of its conversation.

// buildBaseEnv returns an Env with no handlers, and with listeners that do nothing.
func (e *execution) buildBaseEnv(spec subject.Spec) subject.Env {
	return subject.Env{
		Location: e.env.location, Agent: spec, Store: e.env.store, Clock: clock.New(),
		StopWhen: func(int) bool { return false }, OnEvent: func(subject.Event) {}, OnChunk: func(string) {},
		OnToolError: func(subject.Call, subject.Result) {}, OnStep: func(subject.Step) {},
		Random: func() float64 {
			e.mu.Lock()
			defer e.mu.Unlock()
			return e.random.Float64()
		},
	}
}

// customClock is a clock that gets the current time from now. Its timers are unchanged.
type customClock struct {
	clock.Clock
	now func() time.Time
}

// newSkewedClock returns a clock that is ahead by hours, or behind if hours is negative.
func newSkewedClock(hours int) clock.Clock {
	return customClock{clock.New(), func() time.Time { return time.Now().Add(time.Duration(hours) * time.Hour) }}
}

func (c customClock) Now() time.Time                  { return c.now() }
func (c customClock) Since(t time.Time) time.Duration { return c.now().Sub(t) }
func (c customClock) Until(t time.Time) time.Duration { return t.Sub(c.now()) }

func (c customClock) WithDeadline(parent context.Context, t time.Time) (context.Context, context.CancelFunc) {
	return c.WithTimeout(parent, c.Until(t))
}

// buildPassiveEnv returns an Env in which a call of any handler is a violation of want.
func (e *execution) buildPassiveEnv(want string) subject.Env {
	env := e.buildBaseEnv(e.buildSpec(e.config, false))
	reject := func(handler string) error {
		e.reportViolation("the other instance called "+handler, want)
		return errScripted
	}
	env.Model = func(context.Context, []subject.Message, func(string)) (subject.Turn, error) {
		return subject.Turn{}, reject("Model")
	}
	env.Tool = func(context.Context, subject.Call, string) (string, error) { return "", reject("Tool") }
	env.Summarize = func(context.Context, []subject.Message) (string, error) { return "", reject("Summarize") }
	return env
}

// withInstance boots a temporary instance, passes it to fn, which calls the method name, and
// closes it. It does nothing if the execution has failed.
func (e *execution) withInstance(name string, env subject.Env, fn func(subject.Instance)) {
	if auxiliary := e.bootRuntime(env); auxiliary != nil {
		e.call(name, func() {
			defer func() { _ = auxiliary.Close() }() // no rule covers its error
			fn(auxiliary)
		})
	}
}

// cancelRemotely calls Cancel on an auxiliary instance. instanceNumber is that of the latest owner.
func (e *execution) cancelRemotely(instanceNumber int) {
	e.withInstance("Cancel", e.buildPassiveEnv("Cancel to start no handler ("+rules.CancelRemote+")"), func(auxiliary subject.Instance) {
		e.appendRecord(instanceNumber, eventlog.Record{Kind: eventlog.CancelCalled})
		won, err := auxiliary.Cancel(e.ctx, e.conversation, runKey)
		e.appendRecord(instanceNumber, withError(eventlog.Record{Kind: eventlog.CancelReturned, Won: won}, err))
	})
}

// startConcurrentRun calls Run for the run under test on an auxiliary instance, while i owns it.
// The returned function waits for that call, and reports a violation of want unless isExpected
// accepts its results. It does nothing if the execution had already failed.
func (i *instance) startConcurrentRun(ctx context.Context, abort <-chan struct{}, want string, isExpected func(subject.Outcome, error) bool) (checkResult func()) {
	e := i.exec
	e.addNote("another instance, with a clock skew of %d h, calls Run for the same run", i.spec.ClockSkewHours)
	env := e.buildPassiveEnv(want)
	env.Clock = newSkewedClock(i.spec.ClockSkewHours)
	auxiliary := e.bootRuntime(env)
	if auxiliary == nil {
		return func() {}
	}
	var outcome subject.Outcome
	var err error
	done := e.startCall("Run", func() {
		defer func() { _ = auxiliary.Close() }() // no rule covers its error
		outcome, err = auxiliary.Run(ctx, subject.Request{Conversation: e.conversation, Key: runKey, Input: runInput, Abort: abort})
	})
	return func() {
		// Half the timeout, because the owner's handler may be blocked here, and its Run must
		// not be reported as hung first.
		if !e.waitWithTimeout(done, e.callTimeout()/2) {
			e.reportViolation("the second Run did not return", want)
		} else if !isExpected(outcome, err) {
			e.reportViolation("the second Run returned "+describeOutcome(outcome, err), want)
		}
	}
}

// runConcurrently checks that a second Run waits for the owner, and returns the same outcome.
func (i *instance) runConcurrently() {
	const want = "a second Run to start no handler while the owner is alive, and to return the owner's outcome (" + rules.ReplayOneOwner + ")"
	checkResult := i.startConcurrentRun(i.exec.ctx, nil, want, func(got subject.Outcome, _ error) bool {
		return got.Status == i.outcome.Status && got.Output == i.outcome.Output && got.RunID == i.outcome.RunID
	})
	i.exec.addFinalCheck(checkResult)
}

// signalDelay is the time that a second Run gets to start waiting for the owner.
const signalDelay = 3 * testcase.Tick

// suspendConcurrentRun checks that a second Run stops waiting when its context ends.
func (i *instance) suspendConcurrentRun() {
	const want = "a Run that waits for the owner to return the context's error when its context ends (" + rules.CancelSuspend + ")"
	ctx, suspend := context.WithCancel(i.exec.ctx)
	defer suspend()
	checkResult := i.startConcurrentRun(ctx, nil, want, func(got subject.Outcome, err error) bool {
		return got.Status == "" && errors.Is(err, context.Canceled)
	})
	time.Sleep(signalDelay)
	i.exec.addNote("the second Run's context ends")
	suspend()
	checkResult()
}

// abortConcurrentRun checks that aborting a second Run cancels the run. To the owner, and in the
// event log, that is a remote cancel.
func (i *instance) abortConcurrentRun() {
	const want = "a Run that waits for the owner to return cancelled when it is aborted (" + rules.CancelAbort + ")"
	e, abort, done := i.exec, make(chan struct{}), make(chan struct{})
	defer close(done)
	e.addFinalCheck(func() { <-done }) // the owner's Run may return before this function does
	checkResult := i.startConcurrentRun(e.ctx, abort, want, func(got subject.Outcome, err error) bool {
		return got.Status == subject.Cancelled && err == nil
	})
	time.Sleep(signalDelay)
	e.addNote("the second Run's abort signal fires")
	e.appendRecord(i.number, eventlog.Record{Kind: eventlog.CancelCalled})
	close(abort)
	checkResult()
	e.appendRecord(i.number, eventlog.Record{Kind: eventlog.CancelReturned, Won: e.isPassing()})
}

const wantQueued = "Run behind an active run to return Queued, to name that run, and to stay admitted (" + rules.ReplayOneOwner + ")"

// queueAnotherRun queues a run behind the one under test. Once that has ended, it proves that the
// queued run was admitted: by cancelling it at even injection points, and by executing it at odd ones.
func (i *instance) queueAnotherRun() {
	e := i.exec
	queued := e.queueBehind(runKey, "the-next-run")
	e.addFinalCheck(func() {
		if i.spec.InjectionPoint%2 == 1 || !e.runtime.Has(subject.RemoteCancel) {
			e.queueBehind(queued.Key, "a-later-run")
			e.runNextRun(queued)
			return
		}
		e.withInstance("Cancel", e.buildPassiveEnv(wantQueued), func(auxiliary subject.Instance) {
			if won, err := auxiliary.Cancel(e.ctx, e.conversation, queued.Key); !won {
				e.reportViolation(fmt.Sprintf("Cancel of the queued run returned won=false (error: %v)", err), wantQueued)
			}
		})
	})
}

// queueBehind calls Run for a new run with key, and checks that it is queued behind activeKey.
func (e *execution) queueBehind(activeKey, key string) subject.Request {
	e.addNote("another instance calls Run for %s of the same conversation", key)
	request := subject.Request{Conversation: e.conversation, Key: key, Input: "the input of " + key}
	e.withInstance("Run", e.buildPassiveEnv(wantQueued), func(auxiliary subject.Instance) {
		outcome, err := auxiliary.Run(e.ctx, request)
		if outcome.Status != subject.Queued || outcome.Behind != activeKey {
			e.reportViolation(describeOutcome(outcome, err), wantQueued)
		}
	})
	return request
}
