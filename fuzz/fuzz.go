// Package fuzz finds bugs in a reducer. It simulates message sequences, checks each step
// against the [Law]s that durable execution requires and against your own invariants, and
// reports the shortest sequence that breaks one.
//
// Describe the reducer with [Plain], [Machine] or your own [Spec], and pass the result to
// [Reducer] in a test or to [Native] in a fuzz target. [Journals] replays recorded runs
// against the current reducer.
package fuzz

import (
	"fmt"
	"strings"
	"sync"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

// Reducer checks spec on at least 1,000 traces, or 200 under -short, and logs and returns
// their coverage. It uses [rapid.Check], so rapid's flags apply: -rapid.checks sets more
// traces, -rapid.steps longer ones, and -rapid.seed repeats a run.
//
// Unless spec.InProcess is set, Reducer also runs the current test in a child process, where
// it varies the time zone and the environment. It changes neither in this process.
//
// It also fails if no message had any effect, or if no trace reached one of spec.States.
func Reducer[S, M, C any](t rapid.TB, spec Spec[S, M, C]) Coverage {
	t.Helper()
	completeSpec, err := spec.withDefaults()
	require.NoError(t, err)
	testName := t.Name()
	callID := newCallID(testName, completeSpec.getName())
	waitForChild := func() (report string, err error) { return "", nil }
	if childDirectory != "" {
		if coverage, ok := serveChildRequest(t, completeSpec, callID); ok {
			return coverage
		}
	} else if !spec.InProcess && spec.hasLaw(Deterministic) && strings.HasPrefix(testName, "Test") {
		waitForChild = sync.OnceValues(func() (string, error) { return checkEnvironments(testName, callID) })
		go func() { _, _ = waitForChild() }()
	}
	var result *Coverage
	defer func() {
		_, _ = waitForChild() // the child must not outlive a failed test
		recordResult(testName, callID, result)
	}()

	s := newSearch(completeSpec, searchReplicaCount)
	s.runPhases(t, defaultPhases)
	if report, err := waitForChild(); err != nil {
		t.Logf("fuzz: the time zone and the environment were not varied: %v", err)
	} else if report != "" {
		t.Errorf("%s", report)
		t.FailNow()
	}
	coverage := s.checker.coverage
	t.Log(coverage)
	require.NoError(t, coverage.validate())
	result = &coverage
	return coverage
}

// reporter wraps a test, and replaces rapid's list of draws with the report of a broken law.
type reporter struct {
	rapid.TB
	describeFailure func() string
}

// Logf passes on rapid's log only if the test failed without a broken law. The fault is
// then in a generator, and the draws are what explains it.
func (r reporter) Logf(format string, args ...any) {
	if r.describeFailure() == "" && r.Failed() {
		r.TB.Logf(format, args...)
	}
}

// Errorf reports the broken law, if any, with the flags from rapid's message that reproduce it.
func (r reporter) Errorf(format string, args ...any) {
	r.Helper()
	text := fmt.Sprintf(format, args...)
	if report := r.describeFailure(); report != "" {
		_, flags, _ := strings.Cut(text, "reproduce, specify ")
		flags, _, _ = strings.Cut(flags, "\n")
		text = report + "\n\n  reproduce: go test " + flags
	}
	r.TB.Errorf("%s", text)
}
