package fuzz

import (
	"flag"
	"math/rand/v2"
	"regexp"
	"testing"

	"pgregory.net/rapid"
)

// phase is a number of traces with the same limit on their bursts.
type phase struct {
	traceCount     int
	maxBurstLength int // 0 for no burst
}

// Traces without bursts come first, since rapid cannot shrink the messages of a burst.
var (
	defaultPhases = []phase{{1000, 0}, {150, 70}, {50, 300}, {20, 1100}}
	childPhases   = []phase{{100, 0}, {10, 70}}
)

// shortDivisor divides the number of traces under -short, here and in rapid.
const shortDivisor = 5

func getFlag[T any](name string) T { return flag.Lookup(name).Value.(flag.Getter).Get().(T) }

// runPhases runs the traces of each phase until t fails. If -rapid.checks exceeds the traces of
// the first default phase, every phase grows in proportion.
func (s *search[S, M, C]) runPhases(t rapid.TB, phases []phase) {
	t.Helper()
	checkCount, divisor, baseCount := getFlag[int]("rapid.checks"), 1, defaultPhases[0].traceCount
	if testing.Short() {
		divisor = shortDivisor
	}
	round := 0
	for _, p := range phases {
		s.maxBurstLength = p.maxBurstLength
		remaining := int(float64(p.traceCount) * float64(max(checkCount, baseCount)) / float64(baseCount*divisor))
		if checkCount/divisor < 1 && !t.Failed() { // rapid.Check would run no trace
			s.runRandomInputs(t, remaining)
			continue
		}
		for ; remaining > 0 && !t.Failed(); round++ {
			rapid.Check(reporter{t, s.describeFailure}, func(t *rapid.T) {
				if remaining <= 0 && s.failure == nil {
					return
				}
				for range round { // shift the random stream, or a fixed seed would repeat the first round
					rapid.Bool().Draw(t, "")
				}
				s.runTrace(t)
				remaining--
			})
		}
	}
}

// runRandomInputs runs traceCount traces without rapid.Check, in the manner of [Native].
func (s *search[S, M, C]) runRandomInputs(t rapid.TB, traceCount int) {
	t.Helper()
	seed := getFlag[uint64]("rapid.seed")
	if seed == 0 {
		seed = rand.Uint64()
	}
	random, input := rand.New(rand.NewPCG(seed, uint64(s.maxBurstLength))), make([]byte, 1024*wordSize)
	for range traceCount {
		for i := range input {
			input[i] = byte(random.Uint32())
		}
		if report := s.checkInput(input); report != "" {
			t.Errorf("%s\n\n  reproduce: go test -run=%q -short=%t -rapid.checks=0 -rapid.seed=%d", report, regexp.QuoteMeta(t.Name()), testing.Short(), seed)
			t.FailNow()
			return
		}
	}
}
