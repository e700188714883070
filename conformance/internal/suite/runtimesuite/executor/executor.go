// Package executor executes a [testcase.Scenario] against a runtime. It supplies the model and the
// tools, injects the scenario's faults, records an event log, and has package model validate it.
//
// A case has one caseEnv and one or more executions: a sweep has one for each injection point. An
// execution starts instances of the runtime, one after another, until the run has ended.
package executor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/agentconform/agentconform/conformance/internal/drivertarget"
	"github.com/agentconform/agentconform/conformance/internal/harness"
	"github.com/agentconform/agentconform/conformance/internal/suite/runtimesuite/childprocess"
	"github.com/agentconform/agentconform/conformance/internal/suite/runtimesuite/testcase"
	"github.com/agentconform/agentconform/conformance/subject"
	"github.com/agentconform/agentconform/driver"
)

// Target is the runtime under test and the means to run it.
type Target struct {
	// Runtime has its defaults filled in, and its Lacks includes that of Launcher.
	Runtime  subject.Runtime
	Launcher Launcher
	Driver   *drivertarget.Target
}

// caseEnv holds what the executions of one case share. Each has its own conversation.
type caseEnv struct {
	run      *harness.CaseRun
	target   *Target
	location string
	boot     func(context.Context, subject.Env) (subject.Instance, error)
	store    driver.Driver         // without injected faults; nil if the launcher lacks SuiteStore
	storeErr atomic.Pointer[error] // the first failure of the real driver, which is not the runtime's fault

	executionCount int
	keyOwners      sync.Map // from an idempotency key to a description of the run that used it first
}

// openCaseEnv prepares a location for scenario. It returns a waiver if the runtime lacks a
// feature that scenario needs, as it may for a saved counterexample.
func openCaseEnv(run *harness.CaseRun, target *Target, scenario testcase.Scenario) (*caseEnv, error) {
	if !scenario.IsSupportedBy(target.Runtime) {
		return nil, harness.Waiver("the case needs a feature that the runtime lacks")
	}
	env := &caseEnv{run: run, target: target}
	return env, target.Launcher.prepare(env)
}

// RunFunc runs one case. It returns a [*harness.Violation] if the runtime violates a rule.
type RunFunc = func(context.Context, *harness.CaseRun, *Target, testcase.Scenario) error

// Run executes scenario and validates its event log. If a scripted panic could end this
// process, it does so in a child process.
func Run(ctx context.Context, run *harness.CaseRun, target *Target, scenario testcase.Scenario) error {
	if scenario.HasPanic() && !target.Runtime.Has(testcase.OwnProcess) {
		return childprocess.RunScenario(ctx, run, target.Runtime.ChildEnv, scenario)
	}
	return RunInThisProcess(ctx, run, target, scenario)
}

// RunInThisProcess is [Run] without the protection against panics.
var RunInThisProcess = newRunFunc(func(*execution) {})

// newRunFunc returns a RunFunc that executes its scenario, once for each injection point if that
// requests a sweep. It calls extraCheck after each execution whose event log is valid.
func newRunFunc(extraCheck func(*execution)) RunFunc {
	return func(ctx context.Context, run *harness.CaseRun, target *Target, scenario testcase.Scenario) error {
		env, err := openCaseEnv(run, target, scenario)
		scenario.Instances = slices.Clone(scenario.Instances)
		sweepIndex := scenario.SweepIndex()
		for hasMore := true; hasMore && err == nil; {
			if sweepIndex >= 0 {
				scenario.Instances[sweepIndex].InjectionPoint++
			}
			var e *execution
			e, err = env.execute(ctx, scenario, func(e *execution) {
				e.runAllInstances()
				e.validateLog()
				if e.isPassing() {
					extraCheck(e)
				}
			})
			// A sweep ends with the first point that the instance does not reach.
			hasMore = err == nil && sweepIndex >= 0 && sweepIndex < len(e.instances) && e.instances[sweepIndex].reachedPoint && !run.IsAborted()
		}
		return err
	}
}

// execute calls body with a new execution of scenario, on the launcher's clock. It returns the
// execution and its error, which has a trace if it is a violation.
func (env *caseEnv) execute(ctx context.Context, scenario testcase.Scenario, body func(*execution)) (*execution, error) {
	env.executionCount++
	e := &execution{
		env: env, runtime: env.target.Runtime, scenario: scenario, conversation: fmt.Sprint("conversation-", env.executionCount),
		config: scenario.Config, configVersion: 1, notes: map[int][]string{}, script: newScriptedModel(scenario.AllTurns()),
		random: rand.New(rand.NewPCG(uint64(len(scenario.Turns)), uint64(scenario.FinalTurn.ExtraTicks))),
	}
	var isValidated atomic.Bool
	runBody := func() {
		executionCtx, cancel := context.WithCancel(context.Background())
		e.ctx, e.startTime = executionCtx, time.Now()
		defer cancel()
		body(e)
		isValidated.Store(true)
		cancel()
		for _, closed := range e.closeCalls {
			e.waitFor(closed)
		}
	}
	var err error
	if e.runtime.Has(testcase.VirtualTime) {
		err = runInBubble(ctx, env.run.CallTimeout(), runBody, &isValidated, &e.eventCount)
	} else {
		e.caseAborted = ctx.Done()
		runBody()
	}

	e.mu.Lock()
	defer e.mu.Unlock()
	env.run.Counters.Operations.Add(int64(len(e.records)))
	if storeErr := env.storeErr.Load(); storeErr != nil {
		return e, fmt.Errorf("the store under the runtime failed: %w", *storeErr)
	}
	if violation, ok := errors.AsType[*harness.Violation](cmp.Or(err, e.err)); ok {
		violation.Tags = buildTags(violation)
		return e, violation.After(e.formatTrace()...)
	}
	return e, cmp.Or(err, e.err)
}

// brokenRulePattern matches the rule ID that ends the Want of most violations.
var brokenRulePattern = regexp.MustCompile(`\((?:agent|replay|cancel)/[a-z-]+\)$`)

// buildTags identifies the cause of violation by the rule that it names, whichever check met it.
// A violation that names no rule is identified by its Want.
func buildTags(violation *harness.Violation) []string {
	return []string{cmp.Or(brokenRulePattern.FindString(violation.Want), violation.Want)}
}
