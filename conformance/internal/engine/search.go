package engine

import (
	"context"
	"errors"
	"iter"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/agentconform/agentconform/conformance/internal/harness"
	"github.com/agentconform/agentconform/conformance/report"
)

// maxCaseAttempts is how often a case is run before its check is called inconclusive.
const maxCaseAttempts = 3

// search is one check's search for a failing case on one subject.
type search struct {
	runner           *Runner
	check            BoundCheck
	plannedCaseCount int // how many cases the profile runs
	counters         harness.Counters
	finishSmallCases func() // marks this search done in Runner.smallCases, once
	isFinished       bool   // guarded by Runner.callbackMu

	mu                 sync.Mutex
	result             report.Check
	caseTime           time.Duration // the total of all cases
	completedCaseCount int           // how many of the planned cases have passed
}

// newSearch returns the search for check, which has already ended if the check is waived.
func (r *Runner) newSearch(check BoundCheck) *search {
	s := &search{runner: r, check: check, result: report.Check{Rule: check.Rule, Status: report.Pass}}
	if reason := check.getWaiver(); reason != "" {
		s.setFinalStatus(report.Waived, reason)
		return s
	}
	for _, property := range check.properties {
		s.plannedCaseCount += property.countCases() * r.Budget.Scale
	}
	return s
}

func (s *search) isPassing() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.result.Status == report.Pass
}

func (s *search) getCaseTime() time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.caseTime
}

// getProgress returns the finished fraction of the check.
func (s *search) getProgress() float64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.result.Status != report.Pass || s.completedCaseCount >= s.plannedCaseCount {
		return 1
	}
	return float64(s.completedCaseCount) / float64(s.plannedCaseCount)
}

// setFinalStatus ends the check as Waived, Skipped or Inconclusive, unless it has ended already.
func (s *search) setFinalStatus(status report.Status, reason string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.result.Status == report.Pass {
		s.result.Status, s.result.Reason = status, s.runner.Harness.Sanitize(reason)
	}
}

// buildResult returns the result, once no case is running.
func (s *search) buildResult() report.Check {
	result := s.result
	result.Operations, result.Points = int(s.counters.Operations.Load()), int(s.counters.Points.Load())
	result.Seconds = s.caseTime.Seconds()
	if result.Status == report.Inconclusive {
		result.CasesLeft = max(0, s.plannedCaseCount-s.completedCaseCount)
	}
	return result
}

// run replays the check's regressions, and then searches for a new failure. It does neither if
// the check depends on one of failedRules.
func (s *search) run(ctx context.Context, failedRules []string, soakDeadline time.Time) {
	if i := slices.IndexFunc(failedRules, func(id string) bool { return slices.Contains(s.check.dependsOn, id) }); i >= 0 && s.isPassing() {
		s.setFinalStatus(report.Waived, "the driver breaks "+failedRules[i])
		s.result.Blocked = true
	}
	for _, saved := range s.runner.Regressions {
		if saved.Rule == s.check.Rule.ID && s.check.findProperty(saved.Kind) >= 0 && s.isPassing() {
			s.replay(ctx, saved)
			s.mu.Lock()
			if s.result.Status == report.Waived { // the case is for another kind of subject
				s.result.Status, s.result.Reason = report.Pass, ""
			}
			s.mu.Unlock()
		}
	}
	if s.plannedCaseCount == 0 {
		s.setFinalStatus(report.Waived, "none of its cases applies")
	}
	for s.isPassing() {
		wasAboveBase := s.runner.slots.isAboveBaseConcurrency()
		c, violation := s.findFailingCase(ctx, soakDeadline)
		if violation == nil {
			return
		}
		if wasAboveBase && s.isOverloadSuspected(ctx, c, violation) {
			// Search again with fewer cases at once. At base concurrency, every violation counts.
			s.runner.slots.halveConcurrency()
			continue
		}
		s.shrinkAndRecord(ctx, c, violation)
	}
}

// isOverloadSuspected reports whether violation could come from running too many cases at once, for
// example from a server that is out of connections. To find out, it runs c again with no other case.
func (s *search) isOverloadSuspected(ctx context.Context, c testCase, violation *harness.Violation) bool {
	isKnownCause := s.runner.failures.findCause(s.check.Rule, violation) != ""
	return violation.MayBeEnvironmental && !isKnownCause && s.runCase(ctx, c, Timed) == nil
}

// generateCases yields the profile's cases, then more until soakDeadline. It interleaves the
// properties in proportion to their case counts.
func (s *search) generateCases(soakDeadline time.Time) iter.Seq2[testCase, error] {
	properties := slices.DeleteFunc(slices.Clone(s.check.properties), func(p boundProperty) bool { return p.countCases() == 0 })
	return func(yield func(testCase, error) bool) {
		generatedCounts := make([]int, len(properties))
		for total := 0; total < s.plannedCaseCount || time.Now().Before(soakDeadline); total++ {
			next := 0
			for i, p := range properties {
				if generatedCounts[i]*properties[next].countCases() < generatedCounts[next]*p.countCases() {
					next = i
				}
			}
			if !yield(properties[next].generate(s.runner.Budget.Seed, s.check.Rule.ID, generatedCounts[next])) {
				return
			}
			generatedCounts[next]++
		}
	}
}

var errSearchEnded = errors.New("another case of the check has ended the search")

// findFailingCase runs the check's cases until one has a violation. They run in order, unless
// the subject is I/O-bound.
func (s *search) findFailingCase(ctx context.Context, soakDeadline time.Time) (failing testCase, violation *harness.Violation) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var group errgroup.Group
	group.SetLimit(1)
	if slots := s.runner.slots; slots.isAboveBaseConcurrency() {
		group.SetLimit(slots.countConcurrentCases(s.check.isolation))
	}
	s.mu.Lock()
	s.completedCaseCount = 0
	s.mu.Unlock()
	start := func(c testCase) {
		group.Go(func() error {
			found := s.runCase(ctx, c, s.check.isolation)
			defer s.runner.reportProgress()
			s.mu.Lock()
			defer s.mu.Unlock()
			if found != nil && violation == nil {
				failing, violation = c, found
			}
			if found != nil || s.result.Status != report.Pass {
				stop(errSearchEnded)
			} else {
				s.completedCaseCount++
			}
			return nil
		})
	}
	hasEnded := func() bool { return !s.isPassing() || errors.Is(context.Cause(ctx), errSearchEnded) }
	// With many cases at once, the large ones wait for the end of the phase, which bounds the memory in use.
	var deferred []testCase
	for c, err := range s.generateCases(soakDeadline) {
		if err != nil {
			s.setFinalStatus(report.Inconclusive, err.Error())
		}
		if hasEnded() {
			break
		}
		if c.isLarge && s.runner.slots.isAboveBaseConcurrency() {
			deferred = append(deferred, c)
		} else {
			start(c)
		}
	}
	_ = group.Wait() // the cases return no error
	if len(deferred) > 0 && !hasEnded() {
		s.finishSmallCases()
		s.runner.smallCases.Wait()
		for _, c := range deferred {
			start(c)
		}
		_ = group.Wait()
	}
	return failing, violation
}

// runCase runs c and returns its violation, if any. It ends the check if the case is waived,
// skipped or repeatedly inconclusive, or if the run is stopped.
func (s *search) runCase(ctx context.Context, c testCase, isolation Isolation) *harness.Violation {
	var err error
	for range maxCaseAttempts {
		err = s.runInSlot(ctx, c, isolation)
		if cause := context.Cause(ctx); cause != nil {
			if !errors.Is(cause, errSearchEnded) {
				s.setFinalStatus(report.Inconclusive, report.StoppedPrefix+cause.Error())
			}
			return nil
		}
		if waiver, ok := errors.AsType[harness.Waiver](err); ok {
			s.setFinalStatus(report.Waived, string(waiver))
			return nil
		}
		if skip, ok := errors.AsType[harness.Skip](err); ok {
			s.setFinalStatus(report.Skipped, string(skip))
			return nil
		}
		if violation, ok := errors.AsType[*harness.Violation](err); ok || err == nil {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.result.Cases++
			return violation
		}
	}
	s.setFinalStatus(report.Inconclusive, err.Error())
	return nil
}

// runInSlot waits until c may start, and runs it once.
func (s *search) runInSlot(ctx context.Context, c testCase, isolation Isolation) error {
	release, err := s.runner.slots.acquire(ctx, isolation, c.isLarge)
	if err != nil {
		return err
	}
	defer release()
	s.runner.failures.waitForFirstShrink()
	start := time.Now()
	err = s.runner.Harness.RunCase(ctx, harness.CaseOptions{Counters: &s.counters}, c.run)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.caseTime += time.Since(start)
	return err
}
