package executor

import (
	"context"
	"errors"

	"github.com/agentconform/agentconform/conformance/internal/drivertarget"
	"github.com/agentconform/agentconform/conformance/internal/fault/driverfault"
	tc "github.com/agentconform/agentconform/conformance/internal/suite/conversationsuite/testcase"
)

var errInjected = errors.New("network error injected by the suite")

// injector intercepts the driver calls of one actor. It retries ErrBusy, and injects the
// concurrent ops and the commit fault of the current step. With only env set, it injects nothing.
type injector struct {
	env    *drivertarget.Env
	step   tc.Step
	runOps func() // called at step.InjectAt, and then set to nil

	readCount         int
	wasFaultInjected  bool
	sendDelayedCommit func(context.Context) error
}

// intercept is a [driverfault.Middleware].
func (j *injector) intercept(ctx context.Context, call driverfault.Call, invoke func(context.Context) error) error {
	send := func(ctx context.Context) error { return j.env.RetryBusy(func() error { return invoke(ctx) }) }
	if call.Method != "Commit" {
		j.readCount++
		switch j.readCount {
		case 1:
			defer j.reachPoint(tc.AfterFirstRead)
		case 2:
			defer j.reachPoint(tc.AfterSecondRead)
		}
		return send(ctx)
	}

	j.reachPoint(tc.BeforeCommit)
	j.flushDelayedCommit(ctx)
	defer j.reachPoint(tc.AfterCommit)
	if j.step.Fault == "" || j.wasFaultInjected {
		return send(ctx)
	}
	j.wasFaultInjected = true
	switch j.step.Fault {
	case tc.ResponseLost:
		_ = send(ctx)
	case tc.RequestDelayed:
		j.sendDelayedCommit = send
	}
	return errInjected
}

// reachPoint calls runOps the first time that point is the step's injection point.
func (j *injector) reachPoint(point tc.InjectionPoint) {
	if runOps := j.runOps; runOps != nil && point == j.step.InjectAt {
		j.runOps = nil
		runOps()
	}
}

// flushDelayedCommit sends the delayed commit, if any. Its caller has already got errInjected,
// so the result is discarded.
func (j *injector) flushDelayedCommit(ctx context.Context) {
	if j.sendDelayedCommit != nil {
		_ = j.sendDelayedCommit(ctx)
		j.sendDelayedCommit = nil
	}
}
