package conformance

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/agentconform/agentconform/conformance/internal/drivertarget"
	"github.com/agentconform/agentconform/conformance/internal/engine"
	"github.com/agentconform/agentconform/conformance/internal/harness"
	"github.com/agentconform/agentconform/conformance/internal/suite/conversationsuite"
	"github.com/agentconform/agentconform/conformance/internal/suite/driversuite"
	"github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite"
	"github.com/agentconform/agentconform/conformance/internal/suite/runtimesuite"
	"github.com/agentconform/agentconform/conformance/report"
	"github.com/agentconform/agentconform/internal/secret"
)

// targets are a subject's opened targets, one for each kind of suite. A new kind of subject
// adds a field here, and a line to bindChecks and openTargets.
type targets struct {
	harness *harness.Harness
	name    string
	traits  Traits
	latency time.Duration // of a small call
	stop    func()        // ends the subject's processes

	driver  *drivertarget.Target
	runtime *runtimesuite.Target
	module  *frameworksuite.Target
}

// bindChecks returns the checks that apply to s, in the order of the contract.
func (s Subject) bindChecks(t targets) (checks []engine.BoundCheck) {
	if s.Driver != nil {
		checks = engine.Bind(driversuite.Checks(), t.driver)
		if s.Driver.SQLite != nil {
			checks = append(checks, engine.Bind(driversuite.SQLiteChecks(), t.driver)...)
		}
		checks = append(checks, engine.Bind(conversationsuite.Checks(), t.driver)...)
	}
	if s.Runtime != nil {
		checks = append(checks, engine.Bind(runtimesuite.Checks(), t.runtime)...)
	}
	if s.Module != nil {
		checks = engine.Bind(findInterface(s.Module.Interface).Checks(), t.module)
	}
	return checks
}

// listAllChecks returns the check of every rule, bound to no target.
func listAllChecks() []engine.BoundCheck {
	checks := Subject{Driver: &DriverSubject{SQLite: &SQLiteHooks{}}, Runtime: &RuntimeSubject{}}.bindChecks(targets{})
	for _, iface := range interfaces {
		checks = append(checks, engine.Bind(iface.Checks(), nil)...)
	}
	return checks
}

// listRuleIDs returns the rules that apply to s.
func (s Subject) listRuleIDs() (ids []string) {
	for _, check := range s.bindChecks(targets{}) {
		ids = append(ids, check.Rule.ID)
	}
	return ids
}

func (s Subject) validate() (err error) {
	if s.Module != nil {
		return s.validateModule()
	}
	if s.Driver == nil && s.Runtime == nil {
		return fmt.Errorf("subject %q has no Driver, Runtime or Module", s.Name)
	}
	if s.Driver != nil {
		err = drivertarget.Validate(*s.Driver)
	}
	if s.Runtime != nil {
		err = cmp.Or(err, runtimesuite.Validate(*s.Runtime))
	}
	if err != nil {
		return fmt.Errorf("subject %q: %w", s.Name, err)
	}
	return nil
}

// openTargets starts the subject. The caller closes the result.
func (s Subject) openTargets(ctx context.Context, options Options) (t targets, err error) {
	open, command := s.openDriver, cmp.Or(s.Driver, &DriverSubject{}).Command
	if s.Module != nil {
		open, command = s.openModule, s.Module.Interpreter
	}
	t.harness, err = harness.New(harness.Config{
		CallTimeout: options.CallTimeout, Trace: options.Trace, Command: command, ChildEnv: s.getChildEnv(),
		Role: s.getRole(), ChildArgs: getChildArgs(s.testName),
	})
	if err != nil {
		return t, err
	}
	if err := open(ctx, &t); err != nil {
		return t, errors.Join(errors.New("the subject does not start: "+t.harness.Sanitize(err.Error())), t.harness.Close())
	}
	isSelected := func(id string) bool { return options.Run == nil || options.Run.MatchString(id) }
	if slices.ContainsFunc(Subject{Runtime: s.Runtime}.listRuleIDs(), isSelected) {
		if err := runtimesuite.ProbeSharedState(ctx, t.harness, t.runtime); err != nil {
			return t, errors.Join(err, t.close())
		}
	}
	t.name = t.harness.SanitizeName(cmp.Or(s.Name, t.name))
	return t, nil
}

// openDriver fills in t for a driver, a runtime or both. A runtime without a driver gets the memory adapter.
func (s Subject) openDriver(ctx context.Context, t *targets) (err error) {
	if t.driver, err = drivertarget.Open(ctx, t.harness, *cmp.Or(s.Driver, new(drivertarget.Memory()))); err != nil {
		return err
	}
	t.name, t.latency, t.stop = t.driver.Name, t.driver.MeasureLatency(ctx), t.driver.Close
	if s.Driver != nil {
		t.traits = t.driver.Traits
	}
	if s.Runtime != nil {
		runtime := *s.Runtime
		runtime.ChildEnv = s.getChildEnv() // its child repeats the driver's set-up too
		t.runtime = runtimesuite.NewTarget(runtime, t.driver)
	}
	return nil
}

// getDefaultName returns the name of a subject that has none, until it has started.
func (s Subject) getDefaultName() string {
	if s.Module != nil {
		return filepath.Base(s.Module.Path)
	}
	return "exec"
}

// getChildEnv returns the ChildEnv of the driver, followed by that of the runtime.
func (s Subject) getChildEnv() []string {
	return slices.Concat(cmp.Or(s.Driver, &DriverSubject{}).ChildEnv, cmp.Or(s.Runtime, &RuntimeSubject{}).ChildEnv)
}

// close stops the subject's processes and removes its locations.
func (t targets) close() error {
	t.stop()
	return t.harness.Close()
}

// run starts the subject, passes its checks to runChecks, and stops it.
func (s Subject) run(ctx context.Context, options Options, runChecks func(*engine.Runner, []engine.BoundCheck) []report.Check) report.Subject {
	result := report.Subject{Name: secret.NewMasker(s.getChildEnv()).SanitizeName(cmp.Or(s.Name, s.getDefaultName())), Checks: []report.Check{}}
	start := time.Now()
	t, err := s.openTargets(ctx, options)
	if err == nil {
		result.Name, result.Traits = t.name, t.traits.Names()
		result.Checks = runChecks(&engine.Runner{Harness: t.harness, SubjectName: t.name, Latency: t.latency}, s.bindChecks(t))
		err = t.close()
	}
	if err != nil {
		result.Error = err.Error()
	}
	result.Verdict, result.Seconds = computeVerdict(result), time.Since(start).Seconds()
	return result
}
