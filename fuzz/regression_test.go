package fuzz_test

import (
	"errors"
	"math/big"
	"net/netip"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/agentconform/agentconform/fuzz"
)

func captureReport(t *testing.T, s subject) string {
	return captureFailure(t, func(t rapid.TB) { s(t) })
}

func TestLostLocationBreaksCodec(t *testing.T) {
	newYork, err := time.LoadLocation("America/New_York")
	require.NoError(t, err)
	times := rapid.Map(rapid.IntRange(1, 28), func(day int) time.Time { return time.Date(2024, 1, day, 9, 0, 0, 0, newYork) })
	report := captureReport(t, newSubject(fuzz.Plain(func(_, m time.Time) time.Time { return m.AddDate(0, 6, 0) }, times)))
	assert.Regexp(t, "^codec is broken", report)
	assert.Contains(t, report, "1. 2024-01-01T09:00:00-05:00[America/New_York]")
	assert.Contains(t, report, "before the codec: 2024-01-01T09:00:00-05:00[America/New_York]")
	assert.Contains(t, report, "after the codec: 2024-01-01T09:00:00-05:00")
}

type (
	operation interface{ isOperation() }
	deposit   struct{ Amount int8 }
	rename    string
)

func (deposit) isOperation() {}
func (*rename) isOperation() {}

func TestVariants(t *testing.T) {
	t.Parallel()
	keepLast := func(_ box[operation], m operation) box[operation] { return box[operation]{m} }
	spec := fuzz.Plain(keepLast, nil)
	spec.Variants = []fuzz.Variant{fuzz.NewVariant(rapid.Make[deposit]()), fuzz.NewVariant(rapid.Ptr(rapid.Make[rename](), false))}
	assert.Contains(t, fuzz.Reducer(t, spec).Messages, "fuzz_test.deposit")

	spec.Variants = []fuzz.Variant{fuzz.NewVariant(rapid.Int())}
	assert.Contains(t, captureReport(t, newSubject(spec)), "Spec.Variants[0] has the type int")
	assert.Contains(t, captureReport(t, newSubject(fuzz.Plain(keepLast, rapid.Just[operation](deposit{})))), "Spec.Variants")
}

func TestEnvironmentDependenceBreaksDeterministic(t *testing.T) {
	for expected, reduce := range map[string]func(int, int) int{
		"local time zone":   func(_, n int) int { return time.Unix(int64(n), 0).UTC().Local().Hour() + n },
		"FUZZ_TEST_FEATURE": func(_, n int) int { return n + strings.Count(os.Getenv("FUZZ_TEST_FEATURE"), "true") },
		"no environment":    func(_, n int) int { return n + len(os.Environ()) },
	} {
		t.Run(expected, func(t *testing.T) {
			t.Parallel()
			assert.Regexp(t, "(?s)^deterministic is broken.*"+expected, captureReport(t, newDigitSubject(reduce)))
			newDigitSubject(reduce, func(s *fuzz.Spec[int, int, fuzz.None]) { s.InProcess = true })(t)
		})
	}
}

func TestBurstsFindLongRuns(t *testing.T) {
	if testing.Short() {
		t.Skip("-short runs fewer traces, and so may draw no burst of this message")
	}
	t.Parallel()
	for limit, expected := range map[int]string{24: "24. 7\n\n", 256: "1-256. 7\n\n"} {
		assert.Contains(t, captureReport(t, newDigitSubject(func(count, n int) int {
			if n != 7 {
				return 0
			} else if count+1 == limit {
				panic("too many renewals")
			}
			return count + 1
		})), expected)
	}
}

func TestBurstsRespectStateDependentGenerators(t *testing.T) {
	newDigitSubject(func(s, n int) int { return []int{s + 1}[n-s] }, func(s *fuzz.Spec[int, int, fuzz.None]) {
		s.Message = func(_ *rapid.T, state int) int { return state }
	})(t)
}

type decimal struct{ cents int64 }

func (d *decimal) String() string { return big.NewRat(d.cents, 100).FloatString(2) }

func TestReportsUseTextMethods(t *testing.T) {
	type message struct {
		prices map[netip.Addr][]decimal
		Err    error
		time.Duration
	}
	spec := fuzz.Plain(func(int, message) int { panic("a bug") },
		rapid.Just(message{map[netip.Addr][]decimal{netip.IPv6Loopback(): {{1551}}}, errors.New("declined"), time.Second}))
	spec.Off = []fuzz.Law{fuzz.Codec}
	assert.Contains(t, captureReport(t, newSubject(spec)), "message{prices:map[Addr][]decimal{::1:[]decimal{15.51}},Err:declined,Duration:1s}")

	report := captureReport(t, newDigitSubject(func(box[decimal], int) box[decimal] { return box[decimal]{decimal{1551}} }))
	assert.Contains(t, report, "state.Value differs\n    before it: 15.51\n    after the codec: 0.00")
}

func TestSmallFlagValuesTerminate(t *testing.T) {
	t.Parallel()
	for _, flags := range []string{"-rapid.checks=4", "-rapid.checks=-1", "-rapid.checks=5 -rapid.steps=1"} {
		arguments := slices.Concat(strings.Fields(flags), []string{"-test.short", "-test.timeout=1m", "-test.run=TestCorrectReducersPass/reslices|TestLostLocation"})
		output, err := exec.Command(os.Args[0], arguments...).CombinedOutput()
		assert.NoError(t, err, "%s: %s", flags, output)
	}
}
