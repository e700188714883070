package fuzz_test

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/agentconform/agentconform/fuzz"
)

// TestMain sets default flags that make the tests reproducible. The command line overrides them.
func TestMain(m *testing.M) {
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.nofailfile", "true"), flag.Set("test.fuzzminimizetime", "100x")); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

// recorder is a fake test that records its errors instead of failing the real one.
type recorder struct {
	rapid.TB
	errors []string
}

func (r *recorder) Errorf(format string, args ...any) {
	r.errors = append(r.errors, fmt.Sprintf(format, args...))
}
func (r *recorder) Logf(string, ...any) {}
func (r *recorder) Log(...any)          {}
func (r *recorder) Failed() bool        { return len(r.errors) > 0 }
func (r *recorder) FailNow()            { runtime.Goexit() }

// captureFailure runs test and returns its errors. It uses a goroutine because FailNow exits it.
func captureFailure(t *testing.T, test func(rapid.TB)) string {
	r, done := &recorder{TB: t}, make(chan struct{})
	go func() {
		defer close(done)
		test(r)
	}()
	<-done
	return strings.Join(r.errors, "\n")
}

// stepLine matches one numbered step of a failure report.
var stepLine = regexp.MustCompile(`(?m)^ +\d+\. `)

func TestInjectedBugsAreDetectedAndShrunk(t *testing.T) {
	for _, bug := range injectedBugs {
		t.Run(bug.name, func(t *testing.T) {
			failure := captureFailure(t, func(t rapid.TB) { bug.subject(t) })
			t.Log(failure)
			require.Regexp(t, "^"+bug.law+" is broken", failure)
			assert.Contains(t, failure, bug.wantText)
			assert.Contains(t, failure, "-rapid.seed=")
			assert.LessOrEqual(t, len(stepLine.FindAllString(failure, -1)), 5)
		})
	}
}

func TestEachLawCanBeTurnedOff(t *testing.T) {
	t.Parallel()
	done := map[fuzz.Law]bool{"invariant": true}
	for _, bug := range injectedBugs {
		if !done[bug.law] {
			done[bug.law] = true
			assert.NotContains(t, captureFailure(t, func(t rapid.TB) { bug.subject(t, bug.law) }), bug.law+" is broken", bug.name)
		}
	}
	assert.Len(t, done, 9, "the eight laws and the invariants")
}

func TestCorrectReducersPass(t *testing.T) {
	t.Parallel()
	for name, subject := range correctReducers {
		t.Run(name, func(t *testing.T) { subject(t) })
	}
}

func TestSimulatorGeneratesEveryCause(t *testing.T) {
	spec := newJobSpec(noBug)
	spec.Awaits = func(s jobState, attempt int) bool { return attempt != 2 } // makes the answer to attempt 2 a late answer
	spec.Off = []fuzz.Law{fuzz.Progress}
	coverage := fuzz.Reducer(t, spec)
	for _, cause := range []string{"start", "answer", "late answer", "second answer", "timer", "restart"} {
		assert.Positive(t, coverage.Causes[cause], cause)
	}
	assert.Len(t, coverage.Messages, 5)
}

func TestExactlyOnceDeliversNoStaleAnswers(t *testing.T) {
	spec := newJobSpec(acceptsStaleAnswer)
	spec.ExactlyOnce = true
	assert.Positive(t, fuzz.Reducer(t, spec).Causes["answer"])
}

func TestVacuousRunFails(t *testing.T) {
	assert.Contains(t, captureFailure(t, func(t rapid.TB) { newDigitSubject(func(s, _ int) int { return s })(t) }), "nothing was checked")

	spec := fuzz.Plain(func(s, n int) int { return s + n }, rapid.IntRange(0, 9))
	spec.States = map[string]func(int) bool{"negative": func(s int) bool { return s < 0 }, "large": func(s int) bool { return s > 20 }}
	assert.Contains(t, captureFailure(t, func(t rapid.TB) { fuzz.Reducer(t, spec) }), `no trace reached the states ["negative"]`)
}

func TestInvariantsOverStepsAndTraces(t *testing.T) {
	type step = fuzz.Step[int, int, fuzz.None]
	overStep := fuzz.Plain(func(s, n int) int { return (s + n) % 12 }, rapid.IntRange(0, 9))
	overTrace := overStep
	overStep.EachStep = func(s step) error {
		if s.After < s.Before {
			return errors.New("the state decreased")
		}
		return nil
	}
	overTrace.WholeTrace = func(steps []step) error {
		if len(steps) > 2 && steps[len(steps)-1].After > 0 {
			return errors.New("the last state is positive")
		}
		return nil
	}
	assert.Contains(t, captureFailure(t, func(t rapid.TB) { fuzz.Reducer(t, overStep) }), "the state decreased")
	assert.Contains(t, captureFailure(t, func(t rapid.TB) { fuzz.Reducer(t, overTrace) }), "the last state is positive")
}

func TestInvalidSpecIsRejected(t *testing.T) {
	type spec = fuzz.Spec[int, int, fuzz.None]
	for want, edit := range map[string]func(*spec){
		"Spec.Reduce is nil":          func(s *spec) { s.Reduce = nil },
		"Spec.Message and Spec.Start": func(s *spec) { s.Message = nil },
		"only one of Spec.Marshal":    func(s *spec) { s.Unmarshal = func([]byte, any) error { return nil } },
		`"codecs"`:                    func(s *spec) { s.Off = []fuzz.Law{"codecs"} },
		"a generator's bug":           func(s *spec) { s.Message = func(*rapid.T, int) int { panic("a generator's bug") } },
	} {
		assert.Contains(t, captureFailure(t, func(t rapid.TB) { newDigitSubject(func(s, n int) int { return s + n }, edit)(t) }), want)
	}
}

type account struct {
	Balance int
	Frozen  bool
}

type transfer struct {
	Kind   string
	Amount int
}

var transfers = func() *rapid.Generator[transfer] {
	kinds, amounts := rapid.SampledFrom([]string{"deposit", "withdraw", "freeze"}), rapid.IntRange(1, 100)
	return rapid.Custom(func(t *rapid.T) transfer { return transfer{kinds.Draw(t, "kind"), amounts.Draw(t, "amount")} })
}()

// applyTransfer is a minimal reducer, so that the benchmark measures the fuzzer's overhead.
func applyTransfer(a account, t transfer) account {
	switch {
	case t.Kind == "freeze":
		a.Frozen = !a.Frozen
	case t.Kind == "deposit":
		a.Balance += t.Amount
	case !a.Frozen && a.Balance >= t.Amount:
		a.Balance -= t.Amount
	}
	return a
}

func BenchmarkReducer(b *testing.B) {
	measure := func(name, steps string, run func(rapid.TB) fuzz.Coverage) {
		b.Run(name, func(b *testing.B) {
			require.NoError(b, flag.Set("rapid.steps", steps))
			total, start := 0, time.Now()
			for b.Loop() {
				total += run(&recorder{TB: b}).Steps
			}
			b.ReportMetric(float64(total)/time.Since(start).Seconds(), "steps/s")
		})
	}
	small := func(t rapid.TB) fuzz.Coverage { return fuzz.Reducer(t, fuzz.Plain(applyTransfer, transfers)) }
	measure("small/steps=30", "30", small)
	measure("small/steps=300", "300", small)
	measure("map/steps=30", "30", func(t rapid.TB) fuzz.Coverage {
		return fuzz.Reducer(t, fuzz.Plain(histogram.increment, rapid.IntRange(0, 3)))
	})
	measure("agent/steps=30", "30", func(t rapid.TB) fuzz.Coverage { return fuzz.Reducer(t, newAgentSpec(b)) })
}
