package engine

import (
	"context"
	"encoding/json"
	"errors"
	"iter"
	"time"

	"github.com/agentconform/agentconform/conformance/internal/harness"
	"github.com/agentconform/agentconform/conformance/internal/shrink"
	"github.com/agentconform/agentconform/conformance/report"
)

const (
	shrinkTimeout = 3500 * time.Millisecond
	// briefShrinkTimeout is for a racy case, and for finding out whether a cause is a new one.
	briefShrinkTimeout = time.Second
	racyAttempts       = 5 // for each candidate that is racy
	maxShrinkSlots     = 8
)

// shrinkAndRecord shrinks a failing case and makes it the check's result. It spends less time on
// a failure whose cause was reported before.
func (s *search) shrinkAndRecord(ctx context.Context, c testCase, violation *harness.Violation) {
	failures := &s.runner.failures
	failures.shrinkMu.Lock()
	defer failures.shrinkMu.Unlock()
	if cause := context.Cause(ctx); cause != nil && !failures.isEmpty() { // too late to tell whether it is another bug
		s.setFinalStatus(report.Inconclusive, report.StoppedPrefix+cause.Error())
		return
	}
	if failures.isEmpty() {
		failures.firstShrink.Lock()
		defer failures.firstShrink.Unlock()
	} else if !violation.IsMalfunction() {
		c, violation = s.shrinkCase(ctx, c, violation, briefShrinkTimeout)
	}
	if failures.findCause(s.check.Rule, violation) == "" {
		c, violation = s.shrinkCase(ctx, c, violation, max(shrinkTimeout, c.getRacyShrinkTime()))
	}
	s.recordFailure(c, violation)
}

func (c testCase) getRacyShrinkTime() time.Duration {
	if c.isRacy {
		return c.racyShrinkTime
	}
	return 0
}

// shrinkCase returns the smallest failing case that it finds within timeout. Candidates run
// with short call timeouts, so it keeps the result only if that also fails with the full ones.
func (s *search) shrinkCase(ctx context.Context, original testCase, violation *harness.Violation, timeout time.Duration) (testCase, *harness.Violation) {
	findViolation := func(ctx context.Context, c testCase, options harness.CaseOptions, attempts int) *harness.Violation {
		if !c.isRacy && (options.ShortTimeouts || !c.hasTies) {
			attempts = 1
		}
		for range attempts {
			// A wrong result must not shrink into an unrelated error, or into a short timeout.
			found, ok := errors.AsType[*harness.Violation](s.runner.Harness.RunCase(ctx, options, c.run))
			if ok && (violation.IsMalfunction() || !found.IsMalfunction()) {
				return found
			}
		}
		return nil
	}
	start := time.Now()
	searchCtx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	search := shrink.Search[testCase]{
		Candidates: func(c testCase) iter.Seq[testCase] { return c.candidates },
		Fails: func(c testCase) bool {
			return findViolation(searchCtx, c, harness.CaseOptions{ShortTimeouts: true}, racyAttempts) != nil
		},
		ShouldStop: func(best testCase) bool {
			return searchCtx.Err() != nil || best.isRacy && time.Since(start) >= best.racyShrinkTime
		},
	}
	if slots := s.runner.slots; slots.isAboveBaseConcurrency() && !original.isLarge {
		search.Concurrency = min(slots.countConcurrentCases(s.check.isolation), maxShrinkSlots)
	}
	if best, isSmaller := search.Minimize(original); isSmaller {
		if confirmed := findViolation(ctx, best, harness.CaseOptions{}, 4*racyAttempts); confirmed != nil {
			return best, confirmed
		}
	}
	return original, violation
}

// recordFailure makes c the check's counterexample.
func (s *search) recordFailure(c testCase, violation *harness.Violation) {
	encoded, err := json.Marshal(c.value)
	if err != nil {
		panic(err) // cases are plain data
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.result.Status, s.result.Reason = report.Fail, ""
	if s.check.Rule.Advisory {
		s.result.Status = report.Warn
	}
	s.result.SameCauseAs = s.runner.failures.findCause(s.check.Rule, violation)
	if s.result.SameCauseAs == "" {
		s.runner.failures.addCause(s.check.Rule, violation)
	}
	switch {
	case violation.Unresponsive:
		s.result.Cause = "The subject stopped responding, which fails whichever rule is being checked: a panic, a deadlock, or a line on standard output that breaks the protocol."
	case violation.IsMalfunction():
		s.result.Cause = "The subject returned an error where the rule allows none. Its message names the cause."
	}
	s.result.Failure = &report.Failure{
		Story: violation.Trace, Got: violation.Got, Want: violation.Want, Log: violation.Log, Picture: violation.Diagram,
		Clause: violation.Clause, Script: violation.Script, ScriptExtension: violation.ScriptExtension,
		Racy: c.isRacy, Seconds: s.caseTime.Seconds(),
		Counterexample: report.Counterexample{
			Format: report.CounterexampleFormat, Rule: s.check.Rule.ID, Subject: s.runner.SubjectName,
			Story: violation.Trace, Kind: c.kind, Case: encoded,
		},
	}
}
