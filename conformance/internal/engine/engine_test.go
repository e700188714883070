package engine_test

import (
	"context"
	"errors"
	"iter"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentconform/agentconform/conformance/internal/engine"
	"github.com/agentconform/agentconform/conformance/internal/harness"
	"github.com/agentconform/agentconform/conformance/internal/shrink"
	"github.com/agentconform/agentconform/conformance/report"
)

type (
	check = engine.Check[struct{}]
	spec  = engine.Spec[struct{}, int]
)

const caseCount = 40

// newCheck returns a check whose cases are the numbers from 0 to caseCount-1.
func newCheck(id string, run func(number int) error) check {
	return check{Rule: report.Rule{ID: id, Cause: "the usual bug"}, Properties: []engine.Property[struct{}]{newSpec("number", run)}}
}

func newSpec(kind string, run func(number int) error) spec {
	return spec{
		Kind: kind, Cases: caseCount,
		Generate: func(d engine.Draw[struct{}]) int { return d.Index },
		Run:      func(_ context.Context, _ *harness.CaseRun, _ struct{}, number int) error { return run(number) },
		Shrink:   func(number int) iter.Seq[int] { return shrink.Bisect(0, number) },
	}
}

// runChecks runs checks on a subject that declares that latency.
func runChecks(t *testing.T, latency time.Duration, checks ...check) []report.Check {
	h, err := harness.New(harness.Config{})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, h.Close()) })
	runner := engine.Runner{Harness: h, Budget: engine.Budget{Scale: 1}, Latency: latency, OnResult: func(*report.Check) {}, OnProgress: func(float64) {}}
	return runner.Run(t.Context(), engine.Bind(checks, struct{}{}))
}

// failFrom returns a case function that fails for every number from first on, with a trace of that length.
func failFrom(first int, tags ...string) func(int) error {
	return func(number int) error {
		if number < first {
			return nil
		}
		return &harness.Violation{Trace: make([]string, number), Got: "wrong", Tags: tags}
	}
}

func TestEveryCaseRunsOnceAtAnyLatency(t *testing.T) {
	for _, latency := range []time.Duration{0, time.Second} {
		var runCounts [caseCount]atomic.Int32
		result := runChecks(t, latency, newCheck("a", func(number int) error { runCounts[number].Add(1); return nil }))[0]
		assert.Equal(t, report.Pass, result.Status)
		for number := range runCounts {
			assert.EqualValues(t, 1, runCounts[number].Load())
		}
	}
}

// The first ten cases return only once all ten have started.
func TestCasesOverlapOnASubjectThatWaits(t *testing.T) {
	var started sync.WaitGroup
	started.Add(10)
	result := runChecks(t, time.Second, newCheck("a", func(number int) error {
		if number < 10 {
			started.Done()
			started.Wait()
		}
		return nil
	}))[0]
	assert.Equal(t, report.Pass, result.Status)
}

// countOverlap returns a case function that fails with an error if more than limit cases run at once.
func countOverlap(running *atomic.Int32, limit int32) func(int) error {
	return func(int) error {
		defer running.Add(-1)
		count := running.Add(1)
		time.Sleep(2 * time.Millisecond)
		if count > limit {
			return harness.Mismatch(errors.New("too many connections"), "a handle")
		}
		return nil
	}
}

func TestATimedCaseRunsAlone(t *testing.T) {
	var running atomic.Int32
	timed := newCheck("timed", func(int) error {
		if err := countOverlap(&running, 1)(0); err != nil {
			return harness.Mismatch("overlap", "none")
		}
		return nil
	})
	timed.Isolation = engine.Timed
	for _, result := range runChecks(t, time.Second, timed, newCheck("shared", countOverlap(&running, 100))) {
		assert.Equal(t, report.Pass, result.Status)
	}
}

func TestAnOverloadedSubjectIsRetriedWithFewerCases(t *testing.T) {
	var running atomic.Int32
	result := runChecks(t, time.Second, newCheck("a", countOverlap(&running, 8)))[0]
	assert.Equal(t, report.Pass, result.Status)
	assert.Greater(t, result.Cases, caseCount, "the overload did not take place")
}

func TestFailuresWithOneCauseReferToTheSmallest(t *testing.T) {
	results := runChecks(t, 0,
		newCheck("large", failFrom(9, "extra entry", "trim", "reopen")),
		newCheck("small", failFrom(3, "extra entry", "trim")),
		newCheck("other", failFrom(1, "wrong version")))
	assert.Equal(t, []string{"small", "", ""}, []string{results[0].SameCauseAs, results[1].SameCauseAs, results[2].SameCauseAs})
	for _, result := range results {
		assert.Equal(t, report.Fail, result.Status)
	}
}

func TestAnErrorGetsNoHintAboutAWrongResult(t *testing.T) {
	newFailing := func(id, message string) check {
		return newCheck(id, func(int) error { return harness.Mismatch(errors.New(message), "a page") })
	}
	results := runChecks(t, 0, newFailing("a", "OOM at 17 bytes"), newFailing("b", "OOM at 4096 bytes"))
	assert.NotContains(t, results[0].Cause, "usual bug")
	assert.NotEqual(t, results[0].SameCauseAs == "", results[1].SameCauseAs == "")
}

func TestStatusesOtherThanPassAndFail(t *testing.T) {
	advisory := newCheck("advisory", failFrom(5))
	advisory.Rule.Advisory = true
	panicking := newSpec("number", failFrom(caseCount))
	panicking.Generate = func(d engine.Draw[struct{}]) int { return 100 / (d.Index - 7) % 5 }
	results := runChecks(t, 0, advisory,
		newCheck("skipped", func(int) error { return harness.Skip("install it") }),
		newCheck("broken case", func(int) error { return errors.New("no pipe") }),
		check{Rule: report.Rule{ID: "broken generator"}, Properties: []engine.Property[struct{}]{panicking}})

	assert.Equal(t, report.Warn, results[0].Status)
	assert.JSONEq(t, "5", string(results[0].Failure.Counterexample.Case))
	assert.Equal(t, report.Skipped, results[1].Status)
	assert.Equal(t, report.Inconclusive, results[2].Status)
	assert.Equal(t, caseCount, results[2].CasesLeft)
	assert.Equal(t, report.Inconclusive, results[3].Status)
	assert.Contains(t, results[3].Reason, `internal error: the generator of "number" panicked in case 7`)
}
