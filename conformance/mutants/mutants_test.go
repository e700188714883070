package mutants

import (
	"bytes"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentconform/agentconform/conformance"
	"github.com/agentconform/agentconform/conformance/builtin"
	"github.com/agentconform/agentconform/conformance/mutants/internal/testruntime"
	"github.com/agentconform/agentconform/conformance/report"
)

const seed = int64(1)

func listAllMutants() []Mutant {
	subjects := builtin.Default()
	return All(subjects[0], subjects[1])
}

func newBases() bases {
	subjects := builtin.Default()
	return bases{memory: *subjects[0].Driver, sqlite: *subjects[1].Driver}
}

func TestEveryRuleHasAMutant(t *testing.T) {
	var want, got []string
	for _, rule := range conformance.Rules() {
		want = append(want, rule.ID)
	}
	names := map[string]bool{}
	for _, m := range listAllMutants() {
		got = append(got, m.Rule)
		assert.False(t, names[m.Subject.Name], "two mutants are named %s", m.Subject.Name)
		names[m.Subject.Name] = true
	}
	for _, v := range loadModuleVariants(t) {
		if v.rule != "" {
			got = append(got, v.rule)
		}
	}
	slices.Sort(got)
	assert.ElementsMatch(t, want, slices.Compact(got))
}

// Without allMutantsVariable, go test checks every fourth mutant, to stay within three minutes. .ci/run sets it.
const allMutantsVariable = "AGENTCONFORM_ALL_MUTANTS"

func TestEveryMutantIsCaught(t *testing.T) {
	all := listAllMutants()
	if conformance.IsChild() {
		var subjects []conformance.Subject
		for _, m := range all {
			subjects = append(subjects, m.Subject, newCorrectCounterpart(m))
		}
		_, err := conformance.Check(t.Context(), conformance.Options{}, subjects...)
		require.NoError(t, err)
	}
	for i, m := range all {
		if testing.Short() && (m.Solo || i%12 != 0) || os.Getenv(allMutantsVariable) == "" && i%4 != 0 {
			continue
		}
		t.Run(strings.TrimPrefix(m.Subject.Name, "mutant:"), func(t *testing.T) {
			if !m.Solo {
				t.Parallel()
			}
			options := conformance.Options{Seed: new(seed), Run: regexp.MustCompile("^" + m.Rule + "$"), Out: t.TempDir()}
			check := checkMutant(t, options, m.Subject)
			require.Equal(t, report.Fail, check.Status, "%s: %s %s", m.Rule, m.Mistake, check.Reason)
			if !check.Failure.Racy {
				assert.Equal(t, report.Broken, replayFile(t, m.Subject, check.Failure.File), check.Explain())
				assert.Equal(t, report.Conforms, replayFile(t, newCorrectCounterpart(m), check.Failure.File), check.Explain())
			}
		})
	}
}

// checkMutant is checkOneRule for a subject that should fail. A race is hit by chance, so after a pass
// it tries the ci profile, and accepts that profile's failure only if it depends on timing.
func checkMutant(t *testing.T, options conformance.Options, s conformance.Subject) report.Check {
	t.Helper()
	quick := checkOneRule(t, options, s)
	if quick.Status != report.Pass {
		return quick
	}
	options.Profile = conformance.CI
	if longer := checkOneRule(t, options, s); longer.Failure != nil && longer.Failure.Racy {
		t.Log("the quick profile missed the race")
		return longer
	}
	return quick
}

// checkOneRule runs the one rule that options select on s, and returns its result.
func checkOneRule(t *testing.T, options conformance.Options, s conformance.Subject) report.Check {
	t.Helper()
	result, err := conformance.Check(t.Context(), options, s)
	require.NoError(t, err)
	require.Empty(t, result.Subjects[0].Error)
	return result.Subjects[0].Checks[0]
}

// newCorrectCounterpart returns the test runtime with no bug, or a correct driver with m's traits and limits.
func newCorrectCounterpart(m Mutant) conformance.Subject {
	if m.Subject.Runtime != nil {
		return conformance.Subject{Name: "correct " + m.Subject.Name, Runtime: new(testruntime.Subject())}
	}
	b, mutated := newBases(), m.Subject.Driver
	d := b.newTestDriver(testDriverOptions{isExclusive: mutated.Traits.Has(conformance.Exclusive)})
	if mutated.Traits.Has(conformance.Volatile) {
		d = declareLimits(b.memory, mutated.Limits, enforceLimits(mutated.Limits))
	}
	return conformance.Subject{Name: "correct " + m.Subject.Name, Driver: &d}
}

// replayFile replays the counterexample saved at path on s.
func replayFile(t *testing.T, s conformance.Subject, path string) report.Verdict {
	t.Helper()
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	saved, err := report.ReadCounterexample(bytes.NewReader(text))
	require.NoError(t, err)
	result, err := conformance.Replay(t.Context(), conformance.Options{}, s, saved)
	require.NoError(t, err)
	return result.Verdict()
}
