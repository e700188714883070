package executor

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/agentconform/agentconform/conformance/internal/drivertarget"
	"github.com/agentconform/agentconform/conformance/internal/harness"
	"github.com/agentconform/agentconform/conformance/internal/suite/driversuite/testcase"
	"github.com/agentconform/agentconform/conformance/subject"
	"github.com/agentconform/agentconform/driver"
)

// MaxUnknownOutcomes is how many consecutive unknown outcomes the suite tolerates as transient faults.
const MaxUnknownOutcomes = 40

// IsUnknownOutcome reports whether a commit that returned err may or may not have been applied.
func IsUnknownOutcome(err error) bool { return err != nil && !driver.Refused(err) }

// CommitWithRetry resends change until its outcome is definite, at most MaxUnknownOutcomes
// times. That is safe, since at most one commit is applied at each version.
func CommitWithRetry(ctx context.Context, env *drivertarget.Env, handle driver.Driver, change driver.Change) (wasResent bool, err error) {
	for attempt := 1; ; attempt++ {
		err = env.RetryBusy(func() error { return handle.Commit(ctx, change) })
		if !IsUnknownOutcome(err) || attempt == MaxUnknownOutcomes || ctx.Err() != nil {
			return attempt > 1, err
		}
	}
}

// CommitUncontended commits change to a conversation that has no other writer, and returns a
// violation if that fails. A conflict after a resend means that an earlier attempt was applied.
func CommitUncontended(ctx context.Context, env *drivertarget.Env, handle driver.Driver, change driver.Change) error {
	wasResent, err := CommitWithRetry(ctx, env, handle, change)
	if err == nil || wasResent && errors.Is(err, driver.ErrConflict) {
		return nil
	}
	return newMismatch(DescribeOutcome(err), "ok", WrongVersion).After(DescribeChange(change))
}

// runCommit sends a Commit operation, as several changes if it exceeds the driver's limits.
func (e *execution) runCommit(ctx context.Context, op testcase.Op) error {
	handle, err := e.getHandle(ctx, op.Handle)
	if err != nil {
		return err
	}
	traceLength := len(e.trace)
	for i, change := range e.buildChanges(op) {
		if i > 2 {
			e.trace = e.trace[:traceLength+1]
			e.addTrace("… %d more commits, each within the declared limits …", i-1)
		}
		if err := e.commitChange(ctx, handle, op, change); err != nil || e.env.Run.IsAborted() {
			return err
		}
	}
	return nil
}

// getExpectedVersion returns the Change.Expected for op: the model's version plus op.VersionOffset.
func (e *execution) getExpectedVersion(op testcase.Op) int64 {
	if e.target.Traits.Has(subject.Unconditional) {
		return e.store[op.Conversation].Version
	}
	return max(0, e.store[op.Conversation].Version+op.VersionOffset)
}

// sendCopy calls Commit once, with a deep copy of change so that the driver cannot alter the model.
func (e *execution) sendCopy(ctx context.Context, handle driver.Driver, change driver.Change) error {
	sent := cloneChange(change)
	err := handle.Commit(ctx, sent)
	if e.program.MutateBuffers {
		mutateBuffers(sent)
	}
	return err
}

// commitChange sends change until it is applied or rejected, validates the outcome, and updates the model.
func (e *execution) commitChange(ctx context.Context, handle driver.Driver, op testcase.Op, change driver.Change) error {
	callCtx := newCallContext(ctx, op)
	traceLength, mayApplyLater := len(e.trace), false
	for attempt := 1; ; attempt++ {
		change.Expected = e.getExpectedVersion(op)
		err := e.env.RetryBusy(func() error {
			start := time.Now()
			defer func() { e.latency = time.Since(start) }()
			return e.sendCopy(callCtx, handle, change)
		})
		got, want := DescribeOutcome(err), e.predictOutcome(change)
		e.trace = e.trace[:traceLength] // keep only the last attempt
		e.addTrace("%s%s → %s", DescribeChange(change), e.describeOptions(op), got)
		if op.EndedContext != "" {
			return validateContextError(callCtx, err)
		}
		if !IsUnknownOutcome(err) {
			e.unknownCount = 0
			switch {
			case got != want:
				return newMismatch(got, want, WrongVersion)
			case mayApplyLater:
				return errModelUncertain
			case err == nil:
				e.store.Apply(change)
			}
			return nil
		}

		e.unknownCount++
		if max(e.unknownCount, attempt) > MaxUnknownOutcomes || ctx.Err() != nil {
			return harness.Mismatch(err, fmt.Sprintf("%s, at least once in %d attempts", want, MaxUnknownOutcomes))
		}
		if want != "ok" {
			// A delayed commit for the next version may be applied once the head reaches it.
			mayApplyLater = mayApplyLater || change.Expected == e.store[op.Conversation].Version+1
			continue
		}
		if wasApplied, err := e.resolveOutcome(ctx, op.Handle, change); err != nil || wasApplied {
			return err
		}
		if e.program.Strict && !e.target.BaselineErrors().UnknownOutcomes {
			return harness.Mismatch(err, "ok")
		}
	}
}

// predictOutcome returns the model's outcome for change, in the format of [DescribeOutcome].
func (e *execution) predictOutcome(change driver.Change) string {
	if e.target.Limits.Check(change) != nil {
		return "ErrTooLarge"
	}
	if version := e.store[change.Conversation].Version; version != change.Expected {
		return describeConflict(version)
	}
	return "ok"
}

// resolveOutcome determines whether change, whose outcome is unknown, was applied, and updates
// the model. It first fences change with an empty commit at the same version, so that it cannot
// be applied later. The conversation must then hold all of change or none of it.
func (e *execution) resolveOutcome(ctx context.Context, handle int, change driver.Change) (wasApplied bool, err error) {
	opened, err := e.getHandle(ctx, handle)
	if err != nil {
		return false, err
	}
	before := e.store[change.Conversation]
	fence := driver.Change{Conversation: change.Conversation, Expected: before.Version}
	possibleResults := []bool{true, false}
	if !e.target.Traits.Has(subject.Unconditional) {
		wasResent, err := CommitWithRetry(ctx, e.env, opened, fence)
		got, conflict := DescribeOutcome(err), describeConflict(before.Version+1)
		e.addTrace("%s, to resolve the unknown outcome → %s", DescribeChange(fence), got)
		switch {
		case err == nil:
			possibleResults = []bool{false}
		case got != conflict:
			return false, newMismatch(got, "ok or "+conflict, WrongVersion)
		case !wasResent: // a resent fence may have conflicted with itself
			possibleResults = []bool{true}
		}
	}

	for _, wasApplied = range possibleResults {
		state := before.Apply(fence)
		if wasApplied {
			state = before.Apply(change)
		}
		err = e.verifyConversation(ctx, handle, change.Conversation, state)
		if err == nil {
			e.store[change.Conversation] = state
			return wasApplied, nil
		}
	}
	if violation, ok := errors.AsType[*harness.Violation](err); ok {
		violation.Want += " (a change is applied entirely or not at all)"
	}
	return false, err
}
