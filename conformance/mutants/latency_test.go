package mutants

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/agentconform/agentconform/conformance"
	"github.com/agentconform/agentconform/conformance/internal/fault/driverfault"
	"github.com/agentconform/agentconform/conformance/report"
)

// fullMatrixVariable is the environment variable that enables the tests that take minutes.
const fullMatrixVariable = "AGENTCONFORM_LATENCY_MATRIX"

const networkLatency = 25 * time.Millisecond

var driverRules = regexp.MustCompile("^(store|lock|sqlite)/")

// addLatency delays every call by latency: half before the call and half after it.
func addLatency(latency time.Duration) decorator {
	return func(h *handle) {
		h.Interceptor = driverfault.Around(h.inner, func(ctx context.Context, _ driverfault.Call, invoke func(context.Context) error) error {
			time.Sleep(latency / 2)
			defer time.Sleep(latency / 2)
			return invoke(ctx)
		})
	}
}

// newSlowMutant returns the driver mutant m with latency added to each call.
func newSlowMutant(m Mutant, latency time.Duration) Mutant {
	m.Subject.Name = fmt.Sprintf("%s@%v", m.Subject.Name, latency)
	m.Subject.Driver = new(decorate(*m.Subject.Driver, addLatency(latency)))
	return m
}

func skipUnlessFullMatrix(t *testing.T) {
	t.Helper()
	if os.Getenv(fullMatrixVariable) == "" {
		t.Skipf("set %s=1 to run it", fullMatrixVariable)
	}
}

func TestSampleOfSlowMutantsIsCaught(t *testing.T) {
	latencies := map[string]time.Duration{
		"mutant:space-padded":       30 * time.Millisecond,
		"mutant:process-local-lock": networkLatency,
		"mutant:busy-swallowed":     networkLatency,
		"mutant:autocommit":         5 * time.Millisecond,
	}
	var sample []Mutant
	for _, m := range listAllMutants() {
		if latency, ok := latencies[m.Subject.Name]; ok {
			sample = append(sample, newSlowMutant(m, latency))
		}
	}
	require.Len(t, sample, len(latencies))
	requireAllCaught(t, sample)
}

// TestEveryMutantIsCaught covers the latency 0.
func TestEverySlowDriverMutantIsCaught(t *testing.T) {
	skipUnlessFullMatrix(t)
	var matrix []Mutant
	for _, latency := range []time.Duration{networkLatency, 5 * time.Millisecond} {
		for _, m := range listAllMutants() {
			if driverRules.MatchString(m.Rule) {
				matrix = append(matrix, newSlowMutant(m, latency))
			}
		}
	}
	requireAllCaught(t, matrix)
}

// requireAllCaught checks each of mutants in a subtest. They mostly wait, so more run
// concurrently than there are cores.
func requireAllCaught(t *testing.T, mutants []Mutant) {
	t.Helper()
	if conformance.IsChild() {
		var subjects []conformance.Subject
		for _, m := range mutants {
			subjects = append(subjects, m.Subject)
		}
		_, err := conformance.Check(t.Context(), conformance.Options{}, subjects...)
		require.NoError(t, err)
	}
	var group errgroup.Group
	group.SetLimit(16)
	for _, m := range slices.Backward(mutants) { // the last rules take the longest
		group.Go(func() error {
			t.Run(strings.TrimPrefix(m.Subject.Name, "mutant:"), func(t *testing.T) {
				check := checkOneRule(t, conformance.Options{Seed: new(seed), Run: regexp.MustCompile("^" + m.Rule + "$")}, m.Subject)
				require.Equal(t, report.Fail, check.Status, "%s: %s %s", m.Rule, m.Mistake, check.Reason)
			})
			return nil
		})
	}
	require.NoError(t, group.Wait())
}

func TestSlowConformingDriversPass(t *testing.T) {
	skipUnlessFullMatrix(t)
	b := newBases()
	for name, d := range map[string]conformance.DriverSubject{
		"test driver":                 b.newTestDriver(testDriverOptions{}),
		"busy reads":                  b.decorateMemory(rejectReadsAsBusy()),
		"lost responses and requests": b.decorateMemory(loseResponses(), loseRequests()),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			slow := decorate(d, addLatency(networkLatency))
			conformance.Test(t, conformance.Options{Seed: new(seed), Run: driverRules}, conformance.Subject{Driver: &slow})
		})
	}
}
