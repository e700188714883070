package bench

import (
	"fmt"
	"math"
	"slices"

	"golang.org/x/perf/benchmath"

	"github.com/agentconform/agentconform/conformance"
)

const (
	// maxCostRatio is the largest growth of a cost that is not a regression. It is
	// about the geometric mean of no change and twice as slow.
	maxCostRatio = 1.4
	// minRoundsToCompare is the smallest sample on each side with which a
	// Mann-Whitney test can be significant at 5%.
	minRoundsToCompare = 4
	// confirmationCount is how many consecutive measurements must show a regression.
	confirmationCount = 3
	// fileGrowthBytes is the assumed increment by which a store extends its files.
	fileGrowthBytes = 64 << 10
)

// baseline holds earlier results, keyed by {workload name, current subject name}.
type baseline map[[2]string]Result

// selectBaseline returns the results of r that the given subjects and workloads
// can be compared with. It fails if a subject has none, since that comparison would
// always pass. If r and subjects each have one subject, their names need not match.
func (r *Report) selectBaseline(subjects []conformance.Subject, workloads []workload) (baseline, error) {
	if r == nil {
		return nil, nil
	}
	ignoreNames := len(subjects) == 1 && !slices.ContainsFunc(r.Results, func(old Result) bool { return old.Subject != r.Results[0].Subject })
	b := baseline{}
	for _, s := range subjects {
		before := len(b)
		for _, old := range r.Results {
			if (ignoreNames || old.Subject == s.Name) && len(old.Rounds) >= minRoundsToCompare &&
				slices.ContainsFunc(workloads, func(w workload) bool { return w.name == old.Workload }) {
				b[[2]string{old.Workload, s.Name}] = old
			}
		}
		if len(b) == before {
			return nil, fmt.Errorf("the baseline has none of these workloads for %q, with %d rounds or more", s.Name, minRoundsToCompare)
		}
	}
	return b, nil
}

// confirmRegressions calls measure, and repeats it up to confirmationCount times
// while any result has regressed in every measurement so far. This filters out
// regressions that a temporary load on the machine causes.
func (b baseline) confirmRegressions(measure func() ([]Result, error)) (results []Result, _ error) {
	hasRegression := func(r Result) bool { return r.Regression != "" }
	for attempt := 0; attempt == 0 || attempt < confirmationCount && slices.ContainsFunc(results, hasRegression); attempt++ {
		latest, err := measure()
		if err != nil {
			return nil, err
		}
		if attempt == 0 {
			results = latest
		}
		for i, r := range latest {
			if old, ok := b[[2]string{r.Workload, r.Subject}]; ok && (attempt == 0 || hasRegression(results[i])) {
				r.Regression = describeRegression(old, r)
				results[i] = r
			}
		}
	}
	return results, nil
}

// describeRegression returns how current is worse than old, or "" if it is not.
func describeRegression(old, current Result) string {
	if len(current.Rounds) == 0 {
		return ""
	}
	allocs := func(r Round) float64 { return r.Allocs + 2 } // the offset keeps a change from 0 to 1 from being an infinite ratio
	switch {
	case computeCostRatio(old, current, allocs) > maxCostRatio:
		return fmt.Sprintf("%.0f allocations per operation, up from %.0f", current.Allocs, old.Allocs)
	// Allow for one file extension, spread over the operations of a round.
	case old.DiskBytes > 0 && current.DiskBytes > maxCostRatio*old.DiskBytes+fileGrowthBytes/float64(max(1, min(old.Operations, current.Operations))):
		return fmt.Sprintf("%.0f bytes on disk per operation, up from %.0f", current.DiskBytes, old.DiskBytes)
	}

	// Load on the machine either slows some floor equally or leaves the median latency
	// unchanged. So take the smallest slowdown over all floors, of both mean and median.
	minRatio := math.Inf(1)
	for floor := range current.Rounds[0].Floors {
		if _, known := old.Rounds[0].Floors[floor]; known && floor != transactionFloor {
			minRatio = min(minRatio,
				computeCostRatio(old, current, func(r Round) float64 { return r.Floors[floor].PerSecond / r.PerSecond }),
				computeCostRatio(old, current, func(r Round) float64 { return r.P50 / r.Floors[floor].P50 }))
		}
	}
	if minRatio <= maxCostRatio || math.IsInf(minRatio, 1) {
		return ""
	}
	return fmt.Sprintf("at least %.1f times as slow against the floor", minRatio)
}

// computeCostRatio returns the median cost of current over that of old, or 1 if
// the difference is not statistically significant.
func computeCostRatio(old, current Result, cost func(Round) float64) float64 {
	before, after := old.mapRounds(cost), current.mapRounds(cost)
	comparison := benchmath.AssumeNothing.Compare(
		benchmath.NewSample(before, &benchmath.DefaultThresholds), benchmath.NewSample(after, &benchmath.DefaultThresholds))
	if comparison.P >= benchmath.DefaultThresholds.CompareAlpha {
		return 1
	}
	return computeMedian(after) / computeMedian(before)
}
