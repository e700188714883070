package conformance

import (
	"context"
	"fmt"
	"slices"

	"github.com/agentconform/agentconform/conformance/internal/engine"
	"github.com/agentconform/agentconform/conformance/report"
)

// Check runs the suite on each subject in turn.
//
// What a subject does wrong is in the report. An error is the caller's: invalid
// options, a missing hook, or a filter that matches nothing. If ctx ends, Check
// cleans up and reports the remaining checks as inconclusive. If a file
// cannot be written, it returns the report with the error.
//
// To crash and race a store that is not [Volatile], and to crash a runtime or make it
// panic, Check runs this program again with the same arguments, or in a test binary the
// same test. There it must be called with a subject of the same name, which it then
// serves; see [IsChild].
func Check(ctx context.Context, options Options, subjects ...Subject) (*report.Report, error) {
	if IsChild() {
		return nil, serveAsChild(subjects)
	}
	p, err := newPlan(options, subjects)
	if err != nil {
		return nil, err
	}
	return p.run(ctx)
}

// Replay runs one saved counterexample on s. An error means that the
// counterexample is damaged, or cannot be run on such a subject.
func Replay(ctx context.Context, options Options, s Subject, saved report.Counterexample) (*report.Report, error) {
	if IsChild() {
		return nil, serveAsChild([]Subject{s})
	}
	if err := s.validate(); err != nil {
		return nil, err
	}
	if err := engine.ValidateCounterexample(listAllChecks(), saved); err != nil {
		return nil, err
	}
	index := slices.Index(s.listRuleIDs(), saved.Rule)
	if index < 0 {
		return nil, fmt.Errorf("rule %s does not apply to %s", saved.Rule, s.Name)
	}
	result := &report.Report{Subjects: []report.Subject{s.run(ctx, options, func(runner *engine.Runner, checks []engine.BoundCheck) []report.Check {
		return []report.Check{runner.Replay(ctx, checks[index], saved)}
	})}}
	result.Gate = computeGate(result, true) // a replay is about one case, not whether the store can host the runtime
	return result, nil
}
