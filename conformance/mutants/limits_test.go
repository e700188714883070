package mutants

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentconform/agentconform/conformance"
	"github.com/agentconform/agentconform/conformance/internal/fault/driverfault"
	"github.com/agentconform/agentconform/conformance/report"
	"github.com/agentconform/agentconform/driver"
)

// checkMemoryVariant runs the rules that match pattern on the decorated memory adapter.
func checkMemoryVariant(t *testing.T, pattern string, decorators ...decorator) []report.Check {
	t.Helper()
	options := conformance.Options{Seed: new(seed), Run: regexp.MustCompile(pattern), Out: t.TempDir()}
	result, err := conformance.Check(t.Context(), options, conformance.Subject{Name: "variant", Driver: new(newBases().decorateMemory(decorators...))})
	require.NoError(t, err)
	return result.Subjects[0].Checks
}

func TestEndlessScanOfSlowDriverFailsWithinSeconds(t *testing.T) {
	addLatency := interceptCalls(func(ctx context.Context, _ driverfault.Call, invoke func(context.Context) error) error {
		time.Sleep(25 * time.Millisecond)
		return invoke(ctx)
	})
	for name, shouldRepeat := range map[string]bool{"empty pages": false, "repeats": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			start := time.Now()
			check := checkMemoryVariant(t, "^store/recoverable$", extendScan(incrementCursor, shouldRepeat), addLatency)[0]
			require.Equal(t, report.Fail, check.Status)
			assert.Equal(t, "the scan to end", check.Failure.Want)
			assert.Less(t, time.Since(start), time.Minute)
		})
	}
}

func TestLongFiniteScanPasses(t *testing.T) {
	endAfter500 := func(cursor string) string {
		if cursor == "500" {
			return ""
		}
		return incrementCursor(cursor)
	}
	assert.Equal(t, report.Pass, checkMemoryVariant(t, "^store/recoverable$", extendScan(endAfter500, false))[0].Status)
}

func TestFailuresAreGroupedByBug(t *testing.T) {
	ignorePurges := editChange(func(c *driver.Change) { c.Purge = false })
	for expectedCount, bugs := range map[int][]decorator{
		1: {ignorePurges},
		2: {ignorePurges, editChange(func(c *driver.Change) { c.Trims = nil })},
	} {
		checks := checkMemoryVariant(t, "^store/(model|trim|reopen|purge)$", bugs...)
		primaries := slices.DeleteFunc(checks, func(c report.Check) bool { return c.Failure == nil || c.SameCauseAs != "" })
		assert.Len(t, primaries, expectedCount)
	}
}

func TestUnclassifiedErrorGetsNoHintAboutOrdering(t *testing.T) {
	check := checkMemoryVariant(t, "^store/order$", interceptCommit(func(context.Context, driver.Driver, driver.Change) error {
		return errors.New("out of memory")
	}))[0]
	require.Equal(t, report.Fail, check.Status)
	assert.Equal(t, "error: out of memory", check.Failure.Got)
	assert.NotContains(t, check.Cause, "Ordering")
}
