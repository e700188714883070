package engine

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/agentconform/agentconform/conformance/internal/harness"
	"github.com/agentconform/agentconform/conformance/report"
)

// Budget says which cases a run generates. They never depend on the subject's speed.
type Budget struct {
	Seed  int64
	Scale int // multiplies each property's number of cases
	// SoakTime, if set, adds further cases until the run has taken about that long.
	SoakTime time.Duration
}

// Runner runs checks on one subject.
type Runner struct {
	Harness     *harness.Harness
	SubjectName string
	Budget      Budget
	// Latency is that of a small call to the subject. The higher it is, the more cases run at once.
	Latency time.Duration
	// Regressions are replayed by their rules' checks, before any new case.
	Regressions []report.Counterexample
	// KnownFailures are checks outside this run that fail unless they are waived. They block
	// the checks that depend on them.
	KnownFailures []BoundCheck
	// OnResult is called as each check ends, and may complete the result. OnProgress is called
	// after each case, with an estimate of the finished fraction of the run. No two calls overlap.
	OnResult   func(*report.Check)
	OnProgress func(fraction float64)

	slots      *slotPool
	failures   failureGroups
	smallCases sync.WaitGroup // the searches of this phase that have cases left which are not large
	callbackMu sync.Mutex
	searches   []*search
}

// Run runs checks, and returns their results in the same order.
func (r *Runner) Run(ctx context.Context, checks []BoundCheck) []report.Check {
	r.slots = newSlotPool(r.Latency)
	for _, check := range checks {
		for _, part := range check.splitByKind() {
			r.searches = append(r.searches, r.newSearch(part))
		}
	}
	results := make([]report.Check, len(checks))
	totalWeight := sumWeights(r.searches)
	for _, phase := range r.splitIntoPhases() {
		failedRules := r.listFailedRules(results)
		soakDeadline := time.Now().Add(time.Duration(float64(r.Budget.SoakTime) * sumWeights(phase) / totalWeight))
		var group sync.WaitGroup
		r.smallCases.Add(len(phase))
		for _, s := range phase {
			s.finishSmallCases = sync.OnceFunc(r.smallCases.Done)
			group.Go(func() {
				s.run(ctx, failedRules, soakDeadline)
				s.finishSmallCases()
				r.callbackMu.Lock()
				defer r.callbackMu.Unlock()
				s.isFinished = true
				if result, ok := r.collectResult(s.check.Rule.ID); ok {
					index := slices.IndexFunc(checks, func(c BoundCheck) bool { return c.Rule.ID == result.ID })
					results[index] = result
					r.OnResult(&results[index])
				}
			})
		}
		group.Wait()
	}
	r.failures.assignPrimaries(results)
	return results
}

// collectResult returns the result for a rule, and false if one of its searches has not finished.
func (r *Runner) collectResult(ruleID string) (report.Check, bool) {
	var parts []report.Check
	for _, s := range r.searches {
		if s.check.Rule.ID != ruleID {
			continue
		}
		if !s.isFinished {
			return report.Check{}, false
		}
		parts = append(parts, s.buildResult())
	}
	return mergeParts(parts), true
}

// splitIntoPhases groups the checks that run together. Checks without dependencies come first,
// and among those the less isolated. On an I/O-bound subject, Racing joins Shared.
func (r *Runner) splitIntoPhases() [][]*search {
	const isolationCount = int(Timed) + 1
	phases := make([][]*search, 2*isolationCount)
	for _, s := range r.searches {
		index := int(s.check.isolation)
		if s.check.isolation == Racing && r.slots.countConcurrentCases(Racing) > 1 {
			index = int(Shared)
		}
		if len(s.check.dependsOn) > 0 {
			index += isolationCount
		}
		phases[index] = append(phases[index], s)
	}
	return phases
}

// getWeight estimates a check's share of the run's time, relative to a Shared check.
func (s *search) getWeight() float64 {
	if s.check.isolation == Shared {
		return 1
	}
	return float64(countBaseSlots())
}

func sumWeights(searches []*search) (total float64) {
	for _, s := range searches {
		total += s.getWeight()
	}
	return total
}

// reportProgress passes the weighted mean of the checks' progress to OnProgress.
func (r *Runner) reportProgress() {
	if len(r.searches) == 0 { // a replay
		return
	}
	var done float64
	for _, s := range r.searches {
		done += s.getWeight() * s.getProgress()
	}
	r.callbackMu.Lock()
	defer r.callbackMu.Unlock()
	r.OnProgress(done / sumWeights(r.searches))
}

func (r *Runner) listFailedRules(results []report.Check) (ids []string) {
	for _, result := range results {
		if result.Status == report.Fail {
			ids = append(ids, result.ID)
		}
	}
	for _, check := range r.KnownFailures {
		if check.getWaiver() == "" {
			ids = append(ids, check.Rule.ID)
		}
	}
	return ids
}
