package bench

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentconform/agentconform/conformance"
)

// syntheticCosts describes a fake measurement. driver and machine are relative time
// costs, and newResult adds noise of up to 20% to each round.
type syntheticCosts struct{ driver, machine, allocs, disk float64 }

func (m syntheticCosts) newResult(random *rand.Rand) Result {
	newTiming := func(cost float64) Timing {
		cost *= 1e-4 * (0.8 + 0.4*random.Float64())
		return Timing{Operations: 1000, PerSecond: 1 / cost, P50: cost, P99: 3 * cost, Allocs: m.allocs}
	}
	r := Result{Workload: "busy", Subject: "s", DiskBytes: m.disk}
	for range defaultRounds {
		r.Rounds = append(r.Rounds, Round{newTiming(m.driver * m.machine), map[string]Timing{cpuFloor: newTiming(m.machine), fsyncFloor: newTiming(m.machine)}})
	}
	return r.summarizeRounds()
}

func TestRegressionDetection(t *testing.T) {
	original := syntheticCosts{driver: 1, machine: 1, allocs: 30, disk: 400}
	for name, c := range map[string]struct {
		measurements []syntheticCosts // one for each measurement; the last repeats
		want         string
	}{
		"the same":            {[]syntheticCosts{original}, ""},
		"machine 3x slower":   {[]syntheticCosts{{1, 3, 30, 400}}, ""},
		"one outlier":         {[]syntheticCosts{{3, 1, 30, 400}, original}, ""},
		"faster":              {[]syntheticCosts{{0.3, 1, 3, 300}}, ""},
		"twice as slow":       {[]syntheticCosts{{2, 1, 30, 400}}, "times as slow"},
		"on a faster machine": {[]syntheticCosts{{2, 0.4, 30, 400}}, "times as slow"},
		"more allocations":    {[]syntheticCosts{{1, 1, 60, 400}}, "60 allocations per operation, up from 30"},
		"more bytes":          {[]syntheticCosts{{1, 1, 30, 800}}, "800 bytes on disk per operation, up from 400"},
	} {
		t.Run(name, func(t *testing.T) {
			for seed := range uint64(50) {
				random, measurements := rand.New(rand.NewPCG(seed, 1)), c.measurements
				old := baseline{{"busy", "s"}: original.newResult(random)}
				results, err := old.confirmRegressions(func() ([]Result, error) {
					r := measurements[0].newResult(random)
					measurements = measurements[min(1, len(measurements)-1):]
					return []Result{r}, nil
				})
				require.NoError(t, err)
				assert.Equal(t, c.want == "", results[0].Regression == "", "seed %d: %s", seed, results[0].Regression)
				assert.Contains(t, results[0].Regression, c.want)
			}
		})
	}
}

func TestBaselineWithNoComparableResultIsRejected(t *testing.T) {
	old := &Report{Results: []Result{syntheticCosts{1, 1, 1, 1}.newResult(rand.New(rand.NewPCG(1, 1)))}}
	busy, renamed := []workload{{name: "busy"}}, []conformance.Subject{{Name: "renamed"}}

	matched, err := old.selectBaseline(renamed, busy)
	require.NoError(t, err)
	assert.Len(t, matched, 1)
	_, err = old.selectBaseline(renamed, []workload{{name: "page/under-writes"}})
	assert.ErrorContains(t, err, "none of these workloads")
	_, err = old.selectBaseline(append(renamed, conformance.Subject{Name: "s"}), busy)
	assert.ErrorContains(t, err, `for "renamed"`)
}
