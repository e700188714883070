package executor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"runtime"
	"runtime/debug"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/agentconform/agentconform/conformance/internal/fault/driverfault"
	"github.com/agentconform/agentconform/conformance/internal/harness"
	"github.com/agentconform/agentconform/conformance/internal/suite/runtimesuite/childprocess"
	"github.com/agentconform/agentconform/conformance/internal/suite/runtimesuite/testcase"
	"github.com/agentconform/agentconform/conformance/subject"
	"github.com/agentconform/agentconform/driver"
)

// Launcher decides where the instances of a runtime run. The rest of the suite tests only its
// capabilities, which are [testcase.VirtualTime], [testcase.SuiteStore] and [testcase.OwnProcess].
type Launcher struct {
	Lacks []subject.Feature // the capabilities that it does not provide
	// prepare sets env.location and env.boot, and env.store if it provides a store.
	prepare func(env *caseEnv) error
}

var (
	// InProcess launches each instance in this process, in virtual time and on the suite's store.
	InProcess = Launcher{Lacks: []subject.Feature{testcase.OwnProcess}, prepare: prepareInProcess}
	// ChildProcess launches each instance as a child process, in real time and on its own store.
	ChildProcess = Launcher{Lacks: []subject.Feature{testcase.VirtualTime, testcase.SuiteStore}, prepare: prepareChildProcess}
)

func prepareInProcess(env *caseEnv) error {
	driverEnv := env.target.Driver.NewEnv(env.run)
	env.location, env.boot = driverEnv.NewLocation(), env.target.Runtime.Boot
	handle, err := driverEnv.PrimaryHost().Open(env.run.Context(), env.location)
	if err == nil {
		env.store = bridgeIntoBubble(env, handle)
	}
	return err
}

func prepareChildProcess(env *caseEnv) error {
	env.location = env.run.CreateLocation(func(ctx context.Context, location string) {
		if drop := env.target.Runtime.Drop; drop != nil {
			_ = env.run.Call(ctx, "Drop", 0, func() error { return drop(ctx, location) }) // no rule covers Drop
		}
	})
	env.boot = func(ctx context.Context, instanceEnv subject.Env) (subject.Instance, error) {
		return childprocess.Boot(ctx, env.run, env.target.Runtime.ChildEnv, instanceEnv)
	}
	return nil
}

// mutexWaitPattern matches the stack header of a goroutine in a bubble that waits for a mutex.
var mutexWaitPattern = regexp.MustCompile(`\[sync\.(RW)?Mutex\.R?Lock[^\]]*synctest bubble`)

// runInBubble runs body in a synctest bubble, where time advances only while every goroutine
// waits for another or for a timer. It gives up when eventCount has not risen for timeout of real
// time, or after maxTimeouts of them. A deadlock or a panic is an error unless body has set isValidated.
func runInBubble(ctx context.Context, timeout time.Duration, body func(), isValidated *atomic.Bool, eventCount *atomic.Int64) error {
	const maxTimeouts = 10
	finished := make(chan struct{})
	var bodyPanic, bubblePanic any
	go func() {
		defer close(finished)
		// synctest panics if goroutines remain blocked at the end, as those of a crashed instance may.
		defer func() { bubblePanic = recover() }()
		// There may be no running test, and synctest uses this T only to report failures.
		synctest.Test(new(testing.T), func(*testing.T) {
			defer func() {
				if value := recover(); value != nil {
					bodyPanic = fmt.Sprintf("%v\n%s", value, debug.Stack())
				}
			}()
			body()
		})
	}()
	start := time.Now()
	for lastCount := int64(-1); eventCount.Load() > lastCount && time.Since(start) < maxTimeouts*timeout; {
		lastCount = eventCount.Load()
		select {
		case <-finished:
			if !isValidated.Load() {
				return fmt.Errorf("the execution stopped before its event log was validated: %v", cmp.Or(bodyPanic, bubblePanic))
			}
			return nil
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(timeout):
		}
	}
	stacks := make([]byte, 4<<20)
	if mutexWaitPattern.Match(stacks[:runtime.Stack(stacks, true)]) {
		return errors.New("virtual time cannot advance while a goroutine waits for a mutex: " +
			"either the runtime is deadlocked, or it sleeps with the mutex held and must be checked as Standalone")
	}
	return harness.Mismatch(fmt.Sprintf("the runtime was still running after %v of real time", time.Since(start).Round(timeout)), "it to wait for a handler or a timer, or to return")
}

// bridgeIntoBubble returns a driver that can be used inside a synctest bubble. It makes each call
// on a goroutine outside, where the timers and goroutines of handle are, so the call takes no
// virtual time. It retries ErrBusy, and saves an unexpected error in env.storeErr.
func bridgeIntoBubble(env *caseEnv, handle driver.Driver) driver.Driver {
	caseCtx := env.run.Context()
	// These channels must be created here, outside the bubble.
	caseEnded, calls, results := caseCtx.Done(), make(chan func(context.Context) error), make(chan error)
	go func() {
		for {
			select {
			case invoke := <-calls:
				results <- env.run.RetryOn(driver.ErrBusy, func() error { return invoke(caseCtx) })
			case <-caseEnded:
				return
			}
		}
	}()
	bridge := driverfault.Around(handle, func(ctx context.Context, _ driverfault.Call, invoke func(context.Context) error) error {
		if err := ctx.Err(); err != nil {
			return err
		}
		select {
		case calls <- invoke:
		case <-caseEnded:
			return driver.ErrClosed
		}
		err := <-results
		if errors.Is(err, driver.ErrBusy) || err != nil && !driver.Refused(err) && !errors.Is(err, driver.ErrNotFound) {
			env.storeErr.CompareAndSwap(nil, new(err))
		}
		return err
	})
	bridge.OnClose = func() error { return nil } // every instance of the case shares handle
	return bridge
}
