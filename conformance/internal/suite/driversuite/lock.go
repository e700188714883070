package driversuite

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/agentconform/agentconform/conformance/internal/drivertarget"
	"github.com/agentconform/agentconform/conformance/internal/engine"
	"github.com/agentconform/agentconform/conformance/internal/harness"
	"github.com/agentconform/agentconform/conformance/internal/suite/driversuite/executor"
	"github.com/agentconform/agentconform/conformance/internal/suite/driversuite/testcase"
	"github.com/agentconform/agentconform/conformance/subject"
	"github.com/agentconform/agentconform/driver"
)

// lockLatencyCase tests that a kind of call does not wait for the write lock. It alternates
// rounds of concurrent calls with and without the lock held. Load on the machine only adds
// time, so it compares the fastest round of each.
type lockLatencyCase struct {
	Kind          testcase.Kind `json:"call"`
	Shape         changeShape   `json:"shape"`               // of a commit
	Unwritten     bool          `json:"unwritten,omitempty"` // the conversation has no row to lock
	HolderInChild bool          `json:"elsewhere,omitempty"` // another process holds the lock
}

// A round that takes blockedThreshold longer than usual counts as blocked on the lock. That
// detects a wait on only some pooled connections, which the fastest round would hide.
const blockedThreshold = 400 * time.Millisecond

func newLockLatencyProperty(kinds ...testcase.Kind) engine.Spec[*drivertarget.Target, lockLatencyCase] {
	return engine.Spec[*drivertarget.Target, lockLatencyCase]{
		Kind: "timed", Cases: max(len(changeShapes), len(kinds)), Run: drivertarget.WithEnv(runLockLatency),
		Generate: func(d draw) lockLatencyCase {
			return lockLatencyCase{Kind: engine.Cycle(d, kinds...), Shape: engine.Cycle(d, changeShapes...), Unwritten: d.Index%5 == 4, HolderInChild: d.Index%7%2 == 1}
		},
		Validate: func(c lockLatencyCase) error {
			return cmp.Or(checkOneOf("call", c.Kind, kinds), checkOneOf("shape", c.Shape, changeShapes))
		},
	}
}

// lockBenchmark is the state of one run of a [lockLatencyCase].
type lockBenchmark struct {
	env         *drivertarget.Env
	kind        testcase.Kind
	shape       changeShape
	callerCount int
	location    string
	handle      driver.Driver
	lockHolder  *drivertarget.Host

	version    int64
	sawBusy    bool         // whether any call returned ErrBusy under the lock
	entryCount atomic.Int64 // for a driver that applies every commit
}

func runLockLatency(ctx context.Context, env *drivertarget.Env, c lockLatencyCase) (err error) {
	traits := env.Target.Traits
	if !executor.IsSupported(c.Kind, traits) || c.Kind == testcase.Open && traits.Has(subject.Exclusive) {
		return nil
	}
	if traits.Has(subject.Unconditional) {
		c.Shape = "an entry" // with no version to increment, another shape may write nothing
	}
	b := &lockBenchmark{env: env, kind: c.Kind, shape: c.Shape, callerCount: 8, location: env.NewLocation()}
	action, tolerance, minRoundCount := "call "+string(c.Kind), 10*time.Millisecond, 5
	switch c.Kind {
	case testcase.Open:
		b.callerCount, tolerance = 1, 50*time.Millisecond
	case testcase.Commit:
		action, minRoundCount = fmt.Sprintf(`commit %s to "c"`, c.Shape), 20
	}
	b.handle, err = executor.OpenHandle(ctx, env.PrimaryHost(), b.location)
	if err == nil && !c.Unwritten {
		b.version = 1
		err = executor.CommitUncontended(ctx, env, b.handle, driver.Change{Conversation: "c"})
	}
	if err == nil {
		b.lockHolder, err = env.GetLockHolder(ctx, b.location, c.HolderInChild)
	}
	if err != nil {
		return err
	}
	return harness.PrependTrace(b.compareLatencies(ctx, tolerance, minRoundCount),
		`another program takes the write lock on "c"`, fmt.Sprintf("%d callers %s concurrently, on one handle", b.callerCount, action))
}

// compareLatencies runs pairs of rounds until it has a result. The calls pass if their fastest
// locked round is within tolerance of their fastest unlocked one, and they are rarely blocked.
func (b *lockBenchmark) compareLatencies(ctx context.Context, tolerance time.Duration, minRoundCount int) error {
	var unlocked, locked []time.Duration
	for blockedCount, start := 0, time.Now(); ; {
		latency, _, err := b.runRound(ctx, false)
		if err != nil {
			return err
		}
		unlocked = append(unlocked, latency)
		timeout := blockedThreshold + 5*slices.Max(unlocked)
		if latency, err = b.runLockedRound(ctx, timeout); err != nil {
			return err
		}
		locked = append(locked, latency)
		if latency >= timeout {
			blockedCount++
		}
		allowance := tolerance + slices.Min(unlocked)/20 // a longer round varies more
		roundCount, elapsed, isFast := len(locked), time.Since(start), slices.Min(locked) <= slices.Min(unlocked)+allowance
		switch {
		case blockedCount >= 3 && blockedCount*10 >= roundCount:
			return harness.Mismatch(fmt.Sprintf("calls still waiting for the lock after %v, in %d of %d rounds", blockedThreshold, blockedCount, roundCount), "a response without waiting")
		case isFast && roundCount >= minRoundCount && (blockedCount*20 <= roundCount || elapsed > 3*time.Second):
			if b.kind == testcase.Commit && !b.sawBusy {
				return harness.Mismatch("never ErrBusy", "ErrBusy")
			}
			return nil
		case !isFast && roundCount >= 10 && elapsed > 1500*time.Millisecond:
			return harness.Mismatch(
				fmt.Sprintf("%v in the fastest of %d rounds", slices.Min(locked).Round(time.Microsecond), roundCount),
				fmt.Sprintf("at most %v more than the %v that it takes without the lock", allowance.Round(time.Microsecond), slices.Min(unlocked).Round(time.Microsecond)))
		}
	}
}

// runLockedRound runs a round with the lock held, validates the outcomes, and returns the
// latency. After timeout it releases the lock, so that blocked calls return, and returns timeout.
func (b *lockBenchmark) runLockedRound(ctx context.Context, timeout time.Duration) (time.Duration, error) {
	unlock, err := b.lockHolder.Lock(ctx, b.location, "c")
	if err != nil {
		return 0, err
	}
	timer := time.AfterFunc(timeout, func() { _ = unlock() }) // the unlock below returns the same error
	latency, outcomes, err := b.runRound(ctx, true)
	if !timer.Stop() && ctx.Err() == nil {
		// The lock was released, so any outcome is valid, and a commit may have been applied.
		head := executor.QueryWithRetry(ctx, b.env, b.handle, headQuery)
		b.version, err, latency = head.Version, head.Err, timeout
	} else if err == nil {
		err = b.validateLockedOutcomes(outcomes)
	}
	if unlockErr := unlock(); err == nil && unlockErr != nil {
		return 0, fmt.Errorf("the Lock hook did not unlock: %w", unlockErr)
	}
	return latency, err
}

// runRound makes one call for each caller, concurrently, and returns the time until the last
// has returned. Without the lock, a commit is sent at a wrong version, so that it is rejected too.
func (b *lockBenchmark) runRound(ctx context.Context, isLocked bool) (latency time.Duration, outcomes []error, err error) {
	traits := b.env.Target.Traits
	outcomes = make([]error, b.callerCount)
	var opened driver.Driver
	start := time.Now()
	err = b.env.Run.RunParallel(b.callerCount, func(_ context.Context, i int) error {
		switch b.kind {
		case testcase.Commit:
			change := b.shape.buildChange(traits, b.version)
			if traits.Has(subject.Unconditional) { // every commit is applied, so each needs its own entry
				change = b.shape.buildChange(traits, b.entryCount.Add(1))
			} else if !isLocked {
				change.Expected += 1000
			}
			outcomes[i] = b.handle.Commit(ctx, change)
		case testcase.Open:
			opened, outcomes[i] = b.env.PrimaryHost().OpenOnce(ctx, b.location)
		default:
			outcomes[i] = executor.Query(ctx, b.handle, testcase.Op{Kind: b.kind, Conversation: "c", Name: "a", Limit: 10}).Err
		}
		return nil
	})
	latency = time.Since(start)
	b.env.Run.Counters.Operations.Add(int64(b.callerCount))
	if opened != nil {
		_ = opened.Close() // store/close checks Close
	}
	return latency, outcomes, err
}

// validateLockedOutcomes requires ErrBusy from a commit, and ErrBusy or a result from another call.
func (b *lockBenchmark) validateLockedOutcomes(outcomes []error) error {
	isCommit := b.kind == testcase.Commit
	if isCommit && slices.Contains(outcomes, nil) {
		return harness.Mismatch("ok: the driver ignores the lock, or the Lock hook takes another one", "ErrBusy")
	}
	for _, err := range outcomes {
		switch {
		case errors.Is(err, driver.ErrBusy):
			b.sawBusy = true
		case !isCommit && (err == nil || errors.Is(err, driver.ErrNotFound)):
		case isCommit && executor.IsUnknownOutcome(err) && b.env.Target.BaselineErrors().UnknownOutcomes:
		default:
			return harness.Mismatch(executor.DescribeOutcome(err), "ErrBusy")
		}
	}
	return nil
}
