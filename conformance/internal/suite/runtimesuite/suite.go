// Package runtimesuite checks an agent runtime against the agent/, replay/ and cancel/ rules.
//
// A generator builds a [testcase.Scenario], package executor runs it and records an event log, and
// package model validates that log against all the rules. So the checks of two rules differ
// mainly in the scenarios that they generate.
package runtimesuite

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/agentconform/agentconform/conformance/internal/drivertarget"
	"github.com/agentconform/agentconform/conformance/internal/engine"
	"github.com/agentconform/agentconform/conformance/internal/harness"
	"github.com/agentconform/agentconform/conformance/internal/rules"
	"github.com/agentconform/agentconform/conformance/internal/suite/runtimesuite/childprocess"
	"github.com/agentconform/agentconform/conformance/internal/suite/runtimesuite/executor"
	"github.com/agentconform/agentconform/conformance/internal/suite/runtimesuite/testcase"
	"github.com/agentconform/agentconform/conformance/report"
	"github.com/agentconform/agentconform/conformance/subject"
	"github.com/agentconform/agentconform/driver"
)

// Target is the runtime under test and the means to run it.
type Target = executor.Target

// ChildRolePrefix starts the role of a child process that must call [ServeChild].
const ChildRolePrefix = childprocess.RolePrefix

// NewTarget selects the launcher for runtime. An in-process runtime stores its data in store.
func NewTarget(runtime subject.Runtime, store *drivertarget.Target) *Target {
	launcher := executor.InProcess
	if runtime.Standalone {
		launcher = executor.ChildProcess
	}
	runtime.Lacks = slices.Concat(runtime.Lacks, launcher.Lacks)
	runtime.Jitter = cmp.Or(runtime.Jitter, [2]float64{0, 2})
	return &Target{Runtime: runtime, Launcher: launcher, Driver: store}
}

// Validate returns an error if runtime has no Boot hook or has an invalid field.
func Validate(runtime subject.Runtime) error {
	if runtime.Boot == nil {
		return errors.New("the runtime has no Boot hook")
	}
	if runtime.Jitter[0] < 0 || runtime.Jitter[0] > runtime.Jitter[1] {
		return fmt.Errorf("the runtime's Jitter is %v, want 0 <= Jitter[0] <= Jitter[1]", runtime.Jitter)
	}
	for _, feature := range runtime.Lacks {
		if !slices.Contains(subject.Features(), feature) {
			return fmt.Errorf("the runtime's Lacks has the unknown feature %q, want one of %v", feature, subject.Features())
		}
	}
	return nil
}

// ServeChild serves runtime to the parent process, until that closes in. When the parent sends a
// whole scenario, it runs on the memory adapter.
func ServeChild(in io.Reader, out io.Writer, runtime subject.Runtime) {
	childprocess.Serve(in, out, runtime, func(ctx context.Context, scenario testcase.Scenario, counters *harness.Counters) error {
		h, err := harness.New(harness.Config{})
		if err != nil {
			return err
		}
		defer func() { _ = h.Close() }() // its directory is also removed when this process exits
		store, err := drivertarget.Open(ctx, h, drivertarget.Memory())
		if err != nil {
			return err
		}
		return h.RunCase(ctx, harness.CaseOptions{Counters: counters}, func(ctx context.Context, run *harness.CaseRun) error {
			return executor.RunInThisProcess(ctx, run, NewTarget(runtime, store), scenario)
		})
	})
}

// Checks returns the checks in the order of the contract.
func Checks() []engine.Check[*Target] { return slices.Concat(agentChecks, replayChecks, cancelChecks) }

// minimumLimits are the driver limits that the largest scenarios need.
var minimumLimits = driver.Limits{MaxData: 1 << 20, MaxChange: 2 << 20, MaxItems: 16}

// requires lists the features without which a rule is waived.
type requires []subject.Feature

// newCheck returns the check of the rule id. usualCause names the bugs that usually violate it.
func newCheck(id, statement, usualCause string, required requires, properties ...engine.Property[*Target]) engine.Check[*Target] {
	return engine.Check[*Target]{
		Rule: report.Rule{ID: id, Statement: statement, Cause: usualCause}, DependsOn: rules.DriverPrerequisites, Properties: properties,
		Waiver: func(t *Target) string {
			reason := t.Driver.ExplainUnsuitable(minimumLimits)
			for _, feature := range required {
				if reason == "" && !t.Runtime.Has(feature) {
					reason = "lacks " + string(feature)
				}
			}
			return reason
		},
	}
}

// slowTargetDivisor reduces the case count on a disk or in child processes, where an execution
// costs many times as much as in memory.
const slowTargetDivisor = 10

// newProperty returns a property that executes caseCount scenarios from generate and validates
// their event logs. It has no cases if the runtime lacks one of required.
func newProperty(kind string, caseCount int, generate func(*builder), required ...subject.Feature) engine.Property[*Target] {
	return newPropertyWith(executor.Run, kind, caseCount, generate, required...)
}

// newPropertyWith is newProperty with run in place of [executor.Run].
func newPropertyWith(run executor.RunFunc, kind string, caseCount int, generate func(*builder), required ...subject.Feature) engine.Property[*Target] {
	return engine.Spec[*Target, testcase.Scenario]{
		Kind: kind, Run: run, Validate: testcase.Scenario.Validate, Shrink: testcase.Scenario.ShrinkCandidates, HasTies: true,
		CountCases: func(t *Target) int {
			switch {
			case !t.Runtime.Has(required...):
				return 0
			case t.Runtime.Has(testcase.OwnProcess) || !t.Driver.Traits.Has(subject.Volatile):
				return max(caseCount/slowTargetDivisor, 1)
			}
			return caseCount
		},
		Generate: func(draw engine.Draw[*Target]) testcase.Scenario { return buildScenario(draw, generate) },
	}
}
