package conformance_test

import (
	"context"
	"errors"
	"os"
	"regexp"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentconform/agentconform/adapters/memory"
	"github.com/agentconform/agentconform/conformance"
	"github.com/agentconform/agentconform/conformance/report"
	"github.com/agentconform/agentconform/driver"
)

type commitFunc func(ctx context.Context, inner driver.Driver, change driver.Change) error

type wrapped struct {
	driver.Driver
	commit commitFunc
}

func (w wrapped) Commit(ctx context.Context, change driver.Change) error {
	return w.commit(ctx, w.Driver, change)
}

// newSubjectWithCommit is the memory adapter with another Commit.
func newSubjectWithCommit(commit commitFunc) conformance.Subject {
	var stores sync.Map
	return conformance.Subject{Name: "wrapped", Driver: &conformance.DriverSubject{
		Traits: conformance.Volatile | conformance.Lockless,
		Open: func(_ context.Context, location string) (driver.Driver, error) {
			store, _ := stores.LoadOrStore(location, new(memory.Store))
			return wrapped{store.(*memory.Store).Open(), commit}, nil
		},
	}}
}

func commitUnchanged(ctx context.Context, inner driver.Driver, change driver.Change) error {
	return inner.Commit(ctx, change)
}

func commitFirstTrimOnly(ctx context.Context, inner driver.Driver, change driver.Change) error {
	change.Trims = change.Trims[:min(1, len(change.Trims))]
	return inner.Commit(ctx, change)
}

func selectRules(rules string, seed int64) conformance.Options {
	return conformance.Options{Seed: &seed, Run: regexp.MustCompile(rules)}
}

func runChecks(t *testing.T, options conformance.Options, s conformance.Subject) []report.Check {
	t.Helper()
	result, err := conformance.Check(t.Context(), options, s)
	require.NoError(t, err)
	require.Empty(t, result.Subjects[0].Error)
	return result.Subjects[0].Checks
}

func TestInjectedBugShrinksAndReplays(t *testing.T) {
	for seed := range int64(10) {
		options := selectRules("^store/trim$", seed)
		options.Out = t.TempDir()
		failure := runChecks(t, options, newSubjectWithCommit(commitFirstTrimOnly))[0].Failure
		require.NotNil(t, failure, "seed %d", seed)
		assert.LessOrEqual(t, len(failure.Story), 3, failure.Story)

		file, err := os.Open(failure.File)
		require.NoError(t, err)
		saved, err := report.ReadCounterexample(file)
		require.NoError(t, errors.Join(err, file.Close()))
		for verdict, commit := range map[report.Verdict]commitFunc{report.Broken: commitFirstTrimOnly, report.Conforms: commitUnchanged} {
			result, err := conformance.Replay(t.Context(), conformance.Options{}, newSubjectWithCommit(commit), saved)
			require.NoError(t, err)
			assert.Equal(t, verdict, result.Verdict())
		}
	}
}

func TestOneSeedGivesTheSameCases(t *testing.T) {
	commits := func(seed int64) (seen []driver.Change) {
		runChecks(t, selectRules("^store/model$", seed), newSubjectWithCommit(func(ctx context.Context, inner driver.Driver, change driver.Change) error {
			seen = append(seen, change)
			return inner.Commit(ctx, change)
		}))
		return seen
	}
	first := commits(1)
	require.NotEmpty(t, first)
	assert.True(t, assert.ObjectsAreEqual(first, commits(1)))
	assert.False(t, assert.ObjectsAreEqual(first, commits(2)))
}

func TestPanicOrHangFailsOnlyItsCheck(t *testing.T) {
	testDone := make(chan struct{})
	defer close(testDone)
	for want, fault := range map[string]func(){"Commit panicked: boom": func() { panic("boom") }, "Commit hung": func() { <-testDone }} {
		options := selectRules("^store/(trim|order)$", 1)
		options.CallTimeout = time.Second
		checks := runChecks(t, options, newSubjectWithCommit(func(ctx context.Context, inner driver.Driver, change driver.Change) error {
			if len(change.Trims) > 0 {
				fault()
			}
			return inner.Commit(ctx, change)
		}))
		assert.Equal(t, report.Pass, checks[0].Status)
		require.Equal(t, report.Fail, checks[1].Status)
		assert.Contains(t, checks[1].Failure.Got, want)
	}
}

func TestARuleThatCannotRunDoesNotPass(t *testing.T) {
	_, err := conformance.Check(t.Context(), selectRules("^no-such-rule", 1), newSubjectWithCommit(commitUnchanged))
	require.ErrorContains(t, err, "no rule")

	unlocked := newSubjectWithCommit(commitUnchanged)
	unlocked.Driver.Traits = conformance.Volatile
	_, err = conformance.Check(t.Context(), conformance.Options{}, unlocked)
	require.ErrorContains(t, err, "no Lock hook")

	check := runChecks(t, selectRules("^lock/fails-fast$", 1), newSubjectWithCommit(commitUnchanged))[0]
	assert.Equal(t, report.Waived, check.Status)
	assert.Equal(t, "lockless", check.Reason)
}

func TestABrokenDriverBlocksTheRulesAboveIt(t *testing.T) {
	const rules = "^(store/trim|conversation/history)$"
	checks := runChecks(t, selectRules(rules, 1), newSubjectWithCommit(commitFirstTrimOnly))
	assert.Equal(t, report.Fail, checks[0].Status)
	assert.Equal(t, report.Waived, checks[1].Status)
	assert.Equal(t, "the driver breaks store/trim", checks[1].Reason)
	assert.True(t, checks[1].Blocked)
	assert.Zero(t, checks[1].Cases)

	assert.Equal(t, report.Pass, runChecks(t, selectRules(rules, 1), newSubjectWithCommit(commitUnchanged))[1].Status)
}

func TestEveryLocationIsNewAndIsDropped(t *testing.T) {
	var mu sync.Mutex
	live := map[string]bool{}
	s := newSubjectWithCommit(commitFirstTrimOnly)
	open := s.Driver.Open
	s.Driver.Open = func(ctx context.Context, location string) (driver.Driver, error) {
		mu.Lock()
		defer mu.Unlock()
		assert.Regexp(t, `/[a-z][a-z0-9_]{0,31}$`, location)
		live[location] = true
		return open(ctx, location)
	}
	s.Driver.Drop = func(_ context.Context, location string) error {
		mu.Lock()
		defer mu.Unlock()
		live[location] = false
		return nil
	}
	runChecks(t, selectRules("^store/(trim|reopen)$", 1), s)
	require.NotEmpty(t, live)
	for location, kept := range live {
		assert.False(t, kept, location)
		assert.NoDirExists(t, location)
	}
}
