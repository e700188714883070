package conformance

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentconform/agentconform/conformance/report"
)

// Driver checks a driver in the quick profile, with a subtest for each rule, such
// as TestX/store/trim.
//
// These environment variables set the [Options] of their names: AGENTCONFORM_SEED,
// _PROFILE, _TIMEOUT, _SHARD, _OUT, _REGRESSIONS, _KNOWN_FAILURES and, with the value 1,
// _UPDATE_KNOWN_FAILURES, _STRICT and _FAIL_FAST. AGENTCONFORM_REPORTS is a directory that gets every report,
// named after the test.
func Driver(t *testing.T, s DriverSubject) {
	t.Helper()
	Test(t, Options{}, Subject{Driver: &s})
}

// Runtime is [Driver] for an agent runtime, which it checks on the memory adapter.
func Runtime(t *testing.T, s RuntimeSubject) {
	t.Helper()
	Test(t, Options{}, Subject{Runtime: &s})
}

// Test is [Driver] for any subject and with options, which the environment
// variables override.
func Test(t *testing.T, options Options, s Subject) {
	t.Helper()
	s.Name = cmp.Or(s.Name, t.Name())
	s.testName, s.ordinal = t.Name(), nextOrdinal(t)
	if IsChild() {
		_ = serveAsChild([]Subject{s}) // returns if the child is for a later call
		return
	}
	options, err := options.withEnvironment(s)
	require.NoError(t, err)
	p, err := newPlan(options, []Subject{s})
	require.NoError(t, err)
	if p.Reproduce == nil {
		p.Reproduce = func(_ string, check report.Check) string {
			pattern := strings.ReplaceAll(buildTestPattern(t.Name()+"/"+check.ID), "'", `'\''`)
			return fmt.Sprintf("AGENTCONFORM_SEED=%d go test -run '%s'", *p.Seed, pattern)
		}
	}

	// Each subtest starts and then waits for its result. That shows which rules -run and
	// -skip select, while the engine still runs them concurrently.
	var subtests sync.WaitGroup
	var selected []string
	results := map[string]report.Check{}
	checked := make(chan struct{})
	release := sync.OnceFunc(func() { close(checked); subtests.Wait() })
	defer release()
	for _, id := range p.ruleIDs[0] {
		isSelected := make(chan bool, 2)
		subtests.Go(func() {
			t.Run(id, func(t *testing.T) {
				isSelected <- true
				<-checked
				reportToTest(t, results[id], *p.Seed)
			})
			isSelected <- false
		})
		if <-isSelected {
			selected = append(selected, id)
		}
	}
	if len(selected) == 0 {
		return
	}

	p.ruleIDs[0] = selected
	p.Progress = func(progress Progress) {
		if check := progress.Check; check.FailsGate() && check.SameCauseAs == "" && testing.Verbose() {
			t.Log(check.Explain()) // the subtests report only when the run has ended
		}
		if options.Progress != nil {
			options.Progress(progress)
		}
	}
	result, err := p.run(t.Context())
	assert.NoError(t, err)
	checkedSubject := result.Subjects[0]
	for _, check := range checkedSubject.Checks {
		results[check.ID] = check
	}
	release()
	if checkedSubject.Error != "" {
		assert.Fail(t, checkedSubject.Error)
	}
	if result.Gate == report.Partial {
		assert.Fail(t, "partial: cannot host the runtime", "Set Options.Partial to accept that.")
	}
}

var ordinals sync.Map // of *testing.T to *atomic.Int64

// nextOrdinal numbers the subjects of one test. A child process assigns the same numbers.
func nextOrdinal(t *testing.T) int {
	counter, known := ordinals.LoadOrStore(t, new(atomic.Int64))
	if !known {
		t.Cleanup(func() { ordinals.Delete(t) })
	}
	return int(counter.(*atomic.Int64).Add(1))
}

// reportToTest passes, fails or skips a rule's subtest.
func reportToTest(t *testing.T, check report.Check, seed int64) {
	switch {
	case check.FailsGate(), check.LacksVerdict():
		assert.Fail(t, check.Explain())
	case check.Status == report.Pass:
		t.Logf("cases: %d, operations: %d, seed: %d", check.Cases, check.Operations, seed)
	case check.Status == report.Fail:
		t.Skip("known failure: " + check.Explain())
	case check.Status == report.Warn:
		t.Skip("warn: " + check.Explain())
	case check.Status == report.Waived, check.Status == report.Skipped:
		t.Skip(string(check.Status) + ": " + check.Reason)
	default:
		t.Skip("not checked") // the parent test says why
	}
}

func (o Options) withEnvironment(s Subject) (_ Options, err error) {
	env := func(name string) string { return os.Getenv("AGENTCONFORM_" + name) }
	if text := env("SEED"); text != "" {
		o.Seed = new(int64)
		if *o.Seed, err = strconv.ParseInt(text, 10, 64); err != nil {
			return o, fmt.Errorf("AGENTCONFORM_SEED: %w", err)
		}
	}
	if text := env("TIMEOUT"); text != "" {
		if o.Timeout, err = time.ParseDuration(text); err != nil {
			return o, fmt.Errorf("AGENTCONFORM_TIMEOUT: %w", err)
		}
	}
	o.Profile, o.Shard, o.Out = cmp.Or(Profile(env("PROFILE")), o.Profile), cmp.Or(env("SHARD"), o.Shard), cmp.Or(env("OUT"), o.Out)
	o.Regressions, o.KnownFailures = cmp.Or(env("REGRESSIONS"), o.Regressions, o.Out), cmp.Or(env("KNOWN_FAILURES"), o.KnownFailures)
	o.UpdateKnownFailures = o.UpdateKnownFailures || env("UPDATE_KNOWN_FAILURES") == "1" && o.KnownFailures != ""
	o.Strict, o.FailFast = o.Strict || env("STRICT") == "1", o.FailFast || env("FAIL_FAST") == "1"
	if dir := env("REPORTS"); dir != "" {
		base := filepath.Join(dir, fmt.Sprint(unsafeInFileName.ReplaceAllString(s.testName, "-"), "-", s.ordinal))
		o.Reports = report.Files{JSON: base + ".json", JUnit: base + ".xml", Markdown: base + ".md", HTML: base + ".html"}
		err = os.MkdirAll(dir, 0o777)
	}
	return o, err
}
