package conformance

import (
	"context"
	"fmt"
	"iter"
	"slices"

	"github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite"
	"github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite/adk"
	"github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite/langgraph"
	"github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite/openaiagents"
)

// interfaces are the framework interfaces that a module can implement, in the order of the contract.
var interfaces = []*frameworksuite.Interface{
	&langgraph.Interface,
	&adk.Interface,
	&openaiagents.Interface,
}

// findInterface returns the interface with that name, or nil.
func findInterface(name string) *frameworksuite.Interface {
	if i := slices.IndexFunc(interfaces, func(iface *frameworksuite.Interface) bool { return iface.Name == name }); i >= 0 {
		return interfaces[i]
	}
	return nil
}

func (s Subject) validateModule() error {
	if s.Driver != nil || s.Runtime != nil {
		return fmt.Errorf("subject %q has a Module, so it cannot have a Driver or a Runtime", s.Name)
	}
	if findInterface(s.Module.Interface) == nil {
		var names []string
		for _, iface := range interfaces {
			names = append(names, iface.Name)
		}
		return fmt.Errorf("the interface is %q, want one of %q", s.Module.Interface, names)
	}
	return frameworksuite.Validate(*s.Module)
}

// openModule fills in t for a module.
func (s Subject) openModule(ctx context.Context, t *targets) (err error) {
	if t.module, err = frameworksuite.Open(ctx, t.harness, *findInterface(s.Module.Interface), *s.Module); err == nil {
		t.name, t.traits, t.latency, t.stop = s.getDefaultName(), t.module.Traits, t.module.Latency, t.module.Close
	}
	return err
}

// ModuleWorkload selects the calls that [ModuleConnection.Measure] times.
type ModuleWorkload = frameworksuite.Workload

// ModuleRound is one timed interval of a [ModuleWorkload].
type ModuleRound = frameworksuite.Round

// ErrWrongData is wrapped by the error of a benchmark round in which the store returned wrong data.
var ErrWrongData = frameworksuite.ErrWrongData

// ModuleConnection is a running module, for package bench.
type ModuleConnection struct {
	Name   string
	Traits Traits

	targets targets
}

// ConnectModule starts a subject's module. The caller closes the connection.
func ConnectModule(ctx context.Context, s Subject) (*ModuleConnection, error) {
	if s.Module == nil {
		return nil, fmt.Errorf("subject %q has no Module", s.Name)
	}
	if err := s.validateModule(); err != nil {
		return nil, err
	}
	t, err := s.openTargets(ctx, Options{})
	if err != nil {
		return nil, err
	}
	return &ModuleConnection{Name: t.name, Traits: t.traits, targets: t}, nil
}

// Measure yields rounds of w on a new store, until the caller stops or a round fails.
func (c *ModuleConnection) Measure(ctx context.Context, w ModuleWorkload) iter.Seq2[ModuleRound, error] {
	return c.targets.module.Measure(ctx, w)
}

// Close stops the module's processes.
func (c *ModuleConnection) Close() error { return c.targets.close() }
