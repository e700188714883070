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

// call is one member of a group: the nested calls of a Locked, Concurrent, Cancel, Close or Kill
// operation, which are validated after all have returned. At most one commit of a group can apply
// to each conversation, so a conversation has only two states: before the group and after it.
type call struct {
	op         testcase.Op
	host       *drivertarget.Host
	handle     driver.Driver
	change     driver.Change
	canApply   bool // it is a commit that the model accepts
	wasApplied bool
	response   Response
}

func (c *call) String() string {
	switch c.op.Kind {
	case testcase.Commit:
		return DescribeChange(c.change)
	case testcase.Open:
		return "Open"
	case testcase.Close:
		return "Close"
	}
	return DescribeQuery(c.op)
}

func (c *call) isBusy() bool { return errors.Is(c.response.Err, driver.ErrBusy) }

// prepareGroup converts ops to calls, and opens their handles. It omits unsupported calls, and
// commits that could be the second to apply to their conversation.
func (e *execution) prepareGroup(ctx context.Context, ops []testcase.Op) (calls []*call, err error) {
	isWritten := map[string]bool{}
	for _, op := range ops {
		op.EndedContext = ""
		c := &call{op: op, host: e.getHost(op.Handle)}
		if !IsSupported(op.Kind, e.target.Traits) || op.Kind == testcase.Open && e.target.Traits.Has(subject.Exclusive) && len(e.handles) > 0 {
			continue
		}
		if op.Kind == testcase.Commit {
			c.change = e.buildChanges(op)[0]
			c.change.Expected = e.getExpectedVersion(op)
			c.canApply = e.predictOutcome(c.change) == "ok"
			if c.canApply && !addKey(isWritten, op.Conversation) || c.change.Expected == e.store[op.Conversation].Version+1 {
				continue
			}
		}
		if op.Kind != testcase.Open {
			if c.handle, err = e.getHandle(ctx, op.Handle); err != nil {
				return nil, err
			}
		}
		calls = append(calls, c)
	}
	e.env.Run.Counters.Operations.Add(int64(len(calls)))
	return calls, nil
}

// sendCall makes c once, and stores its response in it.
func (e *execution) sendCall(ctx context.Context, c *call) {
	switch c.op.Kind {
	case testcase.Commit:
		c.response.Err = e.sendCopy(ctx, c.handle, c.change)
	case testcase.Open:
		c.handle, c.response.Err = c.host.OpenOnce(ctx, e.location)
	case testcase.Close:
		c.response.Err = c.handle.Close()
	default:
		c.response = Query(ctx, c.handle, c.op)
	}
}

func (e *execution) traceGroup(calls []*call) {
	for _, c := range calls {
		e.addTrace("  %s%s → %s", c, e.describeOptions(c.op), DescribeOutcome(c.response.Err))
	}
}

// validateGroup applies the group's commits to the model, and validates each response, except
// the errors for which isExpectedError is true.
func (e *execution) validateGroup(ctx context.Context, calls []*call, isExpectedError func(*call) bool) (err error) {
	before := maps.Clone(e.store)
	// Acknowledged commits enter the model first, since resolveOutcome compares the store with it.
	for _, c := range calls {
		if c.canApply && c.response.Err == nil {
			c.wasApplied = true
			e.store.Apply(c.change)
		}
	}
	for _, c := range calls {
		if c.canApply && IsUnknownOutcome(c.response.Err) {
			if c.wasApplied, err = e.resolveOutcome(ctx, c.op.Handle, c.change); err != nil {
				return err
			}
		}
	}
	for _, c := range calls {
		if c.response.Err != nil && (isExpectedError(c) || e.isTransientError(c)) {
			continue
		}
		if violation := e.validateCall(c, before); violation != nil {
			violation.Got += ", from " + c.String()
			return violation
		}
	}
	return nil
}

// validateCall accepts a response that is valid either in the state before the group or in the current one.
func (e *execution) validateCall(c *call, before model.Store) *harness.Violation {
	switch c.op.Kind {
	case testcase.Open, testcase.Close:
		return nil
	case testcase.Commit:
		allowed := []string{"ok"}
		if !c.canApply {
			allowed = []string{e.predictOutcome(c.change), describeConflict(before[c.op.Conversation].Version)}
		}
		if got := DescribeOutcome(c.response.Err); !slices.Contains(allowed, got) {
			return harness.Mismatch(got, allowed[0])
		}
		return nil
	case testcase.Scan:
		validator := newScanValidator(before)
		validator.addState(e.store)
		return validator.validatePage(c.response.Page, c.response.Err, c.op.Limit)
	}
	if ValidateResponse(c.op, c.response, e.store[c.op.Conversation], e.target.Traits) == nil {
		return nil
	}
	return ValidateResponse(c.op, c.response, before[c.op.Conversation], e.target.Traits)
}

// isTransientError reports whether c's error is one that the contract allows at any time. A
// strict program tolerates it only under contention, or if the driver has it at baseline.
func (e *execution) isTransientError(c *call) bool {
	err, isCommit := c.response.Err, c.op.Kind == testcase.Commit
	switch {
	case c.isBusy():
		return e.mayContend || !e.program.Strict || isCommit && e.target.BaselineErrors().BusyCommits || !isCommit && e.target.BaselineErrors().BusyReads
	case isCommit && IsUnknownOutcome(err):
		return !e.program.Strict || !errors.Is(err, context.Canceled) && e.target.BaselineErrors().UnknownOutcomes
	}
	return false
}

// lockWaitTimeout is how long a call may block, beyond three times a commit's latency, before
// runLocked releases the lock. Blocking is not a violation here: the timed checks of
// lock/fails-fast and lock/reads report it.
const lockWaitTimeout = 50 * time.Millisecond

// runLocked makes op's nested calls in order while another program holds the write lock.
func (e *execution) runLocked(ctx context.Context, op testcase.Op) error {
	if e.target.Traits.Has(subject.Lockless) {
		return nil
	}
	if _, err := e.getHandle(ctx, op.Handle); err != nil { // the Lock hook must follow an Open
		return err
	}
	calls, err := e.prepareGroup(ctx, op.Nested)
	if err == nil && e.lockHolder == nil {
		e.lockHolder, err = e.env.GetLockHolder(ctx, e.location, e.program.SeparateProcesses)
	}
	if err != nil {
		return err
	}
	e.mayContend = true
	e.addTrace("another program takes the write lock on %s, and while it holds it:", quoteName(op.Conversation))
	unlock, err := e.lockHolder.Lock(ctx, e.location, op.Conversation)
	if err != nil {
		return err
	}
	for _, c := range calls {
		timer := time.AfterFunc(lockWaitTimeout+3*e.latency, func() { _ = unlock() }) // the unlock below returns the same error
		e.sendCall(ctx, c)
		timer.Stop()
	}
	e.traceGroup(calls)
	e.addTrace("the lock is released")
	if err := unlock(); err != nil {
		return fmt.Errorf("the Lock hook did not unlock: %w", err)
	}
	for _, c := range calls {
		if c.op.Kind != testcase.Open || c.isBusy() {
			continue
		}
		if c.response.Err != nil {
			return harness.Mismatch(c.response.Err, "Open to return a handle or ErrBusy")
		}
		if index := e.getHandleIndex(c.op.Handle); e.handles[index] == nil {
			e.handles[index] = c.handle
		}
	}
	return e.validateGroup(ctx, calls, func(c *call) bool {
		return c.isBusy() || c.op.Kind == testcase.Commit && IsUnknownOutcome(c.response.Err)
	})
}
