// Package bench measures store drivers and modules in interleaved rounds, and compares the
// results with a baseline. Each round is preceded by its floors: reference
// operations, such as a bare fsync, that show the speed of the machine itself.
//
// [Driver] is the call for a Go benchmark. [Run] does the same for several subjects at
// once, and returns a report.
package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agentconform/agentconform/conformance"
	"github.com/agentconform/agentconform/internal/secret"
)

// defaultRounds is enough for a rank test to distinguish two runs at the 1% level.
const defaultRounds = 6

// Options configures a run. The zero value measures every workload.
type Options struct {
	Run      *regexp.Regexp // measures only the workloads whose name it matches
	Rounds   int            // of each workload; 6 by default
	Baseline *Report        // of an earlier run, to find regressions against
	Progress func(Result)   // called with each result as soon as it is complete
}

// Run measures the subjects' drivers, or their modules. A workload's failure is recorded in its
// [Result]. Run returns an error only if an argument is invalid, a subject fails
// to start or stop, or ctx ends.
func Run(ctx context.Context, options Options, subjects ...conformance.Subject) (_ *Report, err error) {
	rounds := cmp.Or(options.Rounds, defaultRounds)
	isModule := func(s conformance.Subject) bool { return s.Module != nil }
	groups := listWorkloadGroups()
	hasModule := slices.ContainsFunc(subjects, isModule)
	if hasModule {
		groups = listModuleWorkloadGroups()
	}
	groups = selectGroups(groups, options.Run)
	switch {
	case len(subjects) == 0:
		return nil, errors.New("no subject to measure")
	case hasModule && len(slices.DeleteFunc(slices.Clone(subjects), isModule)) > 0:
		return nil, errors.New("a module and a driver have no workload in common: measure them in separate runs")
	case len(groups) == 0:
		return nil, fmt.Errorf("no workload matches %q", options.Run)
	case rounds < 1, options.Baseline != nil && rounds < minRoundsToCompare:
		return nil, fmt.Errorf("the number of rounds is %d, must be at least 1, or %d with a baseline", rounds, minRoundsToCompare)
	}
	subjects = slices.Clone(subjects)
	masker := newMasker(subjects...)
	targets := make([]target, len(subjects))
	for i := range subjects {
		var stop func() error
		if targets[i], stop, err = startTarget(ctx, subjects[i]); err != nil {
			return nil, err
		}
		defer func() { err = errors.Join(err, stop()) }()
		targets[i].name = masker.SanitizeName(targets[i].name)
		subjects[i].Name = targets[i].name
	}
	baseline, err := options.Baseline.selectBaseline(subjects, slices.Concat(groups...))
	if err != nil {
		return nil, err
	}

	report := &Report{Format: reportFormat, Machine: fmt.Sprintf("%s/%s, %d cores, %s", runtime.GOOS, runtime.GOARCH, runtime.GOMAXPROCS(0), runtime.Version())}
	for _, group := range groups {
		results, err := baseline.confirmRegressions(func() ([]Result, error) {
			return measureGroup(ctx, group, targets, func(completedRounds int) bool { return completedRounds < rounds })
		})
		if err != nil {
			return nil, err
		}
		for _, result := range results {
			result.Error = masker.Sanitize(result.Error)
			report.Results = append(report.Results, result)
			if options.Progress != nil {
				options.Progress(result)
			}
		}
	}
	return report, nil
}

// newMasker returns a masker for the credentials of the subjects' drivers.
func newMasker(subjects ...conformance.Subject) *secret.Masker {
	var childEnv, commands []string
	for _, s := range subjects {
		if s.Driver != nil {
			childEnv, commands = append(childEnv, s.Driver.ChildEnv...), append(commands, s.Driver.Command)
		}
	}
	return secret.NewMasker(childEnv, commands...)
}

// selectGroups returns the workloads whose names match pattern, or all if it is nil.
func selectGroups(groups [][]workload, pattern *regexp.Regexp) (selected [][]workload) {
	for _, group := range groups {
		group = slices.DeleteFunc(group, func(w workload) bool { return pattern != nil && !pattern.MatchString(w.name) })
		if len(group) > 0 {
			selected = append(selected, group)
		}
	}
	return selected
}

// Driver runs each workload as a sub-benchmark. An iteration is one round, and the
// metrics are per operation: the time, its median and 99th percentile, allocations,
// bytes on disk, and throughput as a multiple of each floor's.
func Driver(b *testing.B, d conformance.DriverSubject) {
	b.Helper()
	t, stop, err := startTarget(b.Context(), conformance.Subject{Name: b.Name(), Driver: &d})
	require.NoError(b, err)
	defer func() { require.NoError(b, stop()) }()
	for _, w := range slices.Concat(listWorkloadGroups()...) {
		b.Run(w.name, func(b *testing.B) {
			if reason := w.findSkipReason(t.subject); reason != "" {
				b.Skip(reason)
			}
			results, err := measureGroup(b.Context(), []workload{w}, []target{t}, func(int) bool { return b.Loop() })
			require.NoError(b, err)
			require.Empty(b, newMasker(conformance.Subject{Driver: &d}).Sanitize(results[0].Error))
			for _, m := range results[0].listMetrics() {
				b.ReportMetric(m.Value, m.Unit)
			}
		})
	}
}
