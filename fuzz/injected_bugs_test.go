package fuzz_test

import (
	"encoding/json"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"github.com/agentconform/agentconform/fuzz"
	"github.com/agentconform/agentconform/reference/machine"
)

// subject fuzzes one spec with the given laws off. It hides the spec's type parameters.
type subject func(t rapid.TB, off ...fuzz.Law)

// newSubject returns a subject for spec, after applying edits to it.
func newSubject[S, M, C any](spec fuzz.Spec[S, M, C], edits ...func(*fuzz.Spec[S, M, C])) subject {
	for _, edit := range edits {
		edit(&spec)
	}
	return func(t rapid.TB, off ...fuzz.Law) {
		spec := spec
		spec.Off = slices.Concat(spec.Off, off)
		fuzz.Reducer(t, spec)
	}
}

// newDigitSubject returns a subject for a reducer whose messages are the digits 0 to 9.
func newDigitSubject[S any](reduce func(S, int) S, edits ...func(*fuzz.Spec[S, int, fuzz.None])) subject {
	return newSubject(fuzz.Plain(reduce, rapid.IntRange(0, 9)), edits...)
}

type box[T any] struct{ Value T }

type withUnexported struct {
	Total int
	last  int
}

// seconds is a time whose JSON encoding loses the fraction of a second.
type seconds time.Time

func (s seconds) MarshalJSON() ([]byte, error) { return json.Marshal(time.Time(s).Unix()) }
func (s seconds) Equal(other seconds) bool     { return time.Time(s).Equal(time.Time(other)) }

func (s *seconds) UnmarshalJSON(text []byte) error {
	n, err := strconv.ParseInt(string(text), 10, 64)
	*s = seconds(time.Unix(n, 0))
	return err
}

type histogram struct {
	Counts map[int]int
	Order  []int
}

func (t histogram) increment(key int) histogram {
	counts := map[int]int{}
	maps.Copy(counts, t.Counts)
	counts[key]++
	return histogram{Counts: counts}
}

var (
	global   int
	constant = []string{"a", "b", "c", "d", "e", "f", "g", "h", "i", "j"}
	eastern  = time.FixedZone("EST", -5*3600)
)

// injectedBugs lists reducers with one bug each, and the law that must detect it.
var injectedBugs = []struct {
	name     string
	law      fuzz.Law
	wantText string // a substring of the failure report
	subject  subject
}{
	{"map order", fuzz.Deterministic, "state.Order[", newDigitSubject(func(s histogram, n int) histogram {
		s = s.increment(n)
		s.Order = slices.Collect(maps.Keys(s.Counts))
		return s
	})},
	{"fine clock", fuzz.Deterministic, "state.Value", newDigitSubject(func(box[int64], int) box[int64] { return box[int64]{time.Now().UnixNano()} })},
	{"coarse clock", fuzz.Deterministic, "system clock", newDigitSubject(func(s box[int], n int) box[int] { return box[int]{s.Value + n*time.Now().Year()} })},
	{"random source", fuzz.Deterministic, "state.Value", newDigitSubject(func(s box[int], n int) box[int] { return box[int]{s.Value + n/7*rand.IntN(3)} })},
	{"global", fuzz.Deterministic, "state.Value", newDigitSubject(func(box[int], int) box[int] {
		global++
		return box[int]{global}
	})},

	{"writes to a map", fuzz.NoMutation, "state.Counts[", newDigitSubject(func(s histogram, n int) histogram {
		if s.Counts == nil {
			s.Counts = map[int]int{}
		}
		s.Counts[n]++
		return s
	})},
	{"deletes in place", fuzz.NoMutation, "state.Value[", newDigitSubject(func(s box[[]int], n int) box[[]int] {
		if i := slices.Index(s.Value, n); i >= 0 {
			return box[[]int]{slices.Delete(s.Value, i, i+1)}
		}
		return box[[]int]{append(slices.Clip(s.Value), n)}
	})},
	{"sorts the message", fuzz.NoMutation, "message[", newSubject(fuzz.Plain(func(s int, m []int) int {
		slices.Sort(m)
		return s + len(m)
	}, rapid.SliceOf(rapid.IntRange(0, 9))))},

	{"appends", fuzz.NoSharing, "state.Value,", newDigitSubject(func(s box[[]int], n int) box[[]int] { return box[[]int]{append(s.Value, n)} })},
	{"appends inside a map", fuzz.NoSharing, `state["log"]`, newDigitSubject(func(s map[string][]byte, n int) map[string][]byte {
		return map[string][]byte{"log": append(s["log"], byte(n))}
	})},

	{"unexported field", fuzz.Codec, "state.last", newDigitSubject(func(s withUnexported, n int) withUnexported { return withUnexported{s.Total + n, n} })},
	{"large integer", fuzz.Codec, "900719925474099", newSubject(fuzz.Plain(func(_ box[any], n int64) box[any] { return box[any]{n} }, rapid.Int64()),
		func(s *fuzz.Spec[box[any], int64, fuzz.None]) {
			s.Equal = []cmp.Option{cmp.Comparer(func(a, b box[any]) bool { return toInt64(a.Value) == toInt64(b.Value) })}
		})},
	{"empty becomes nil", fuzz.Codec, "state.Items", newDigitSubject(func(_ withOmitEmpty, n int) withOmitEmpty { return withOmitEmpty{make([]int, n)} })},
	{"time truncated to seconds", fuzz.Codec, "message", newSubject(fuzz.Plain(func(n int, _ seconds) int { return n + 1 },
		rapid.Map(rapid.Int64Range(0, 1e12), func(n int64) seconds { return seconds(time.UnixMilli(n)) })))},

	{"cache that equality ignores", fuzz.Snapshot, "state.Total", newDigitSubject(func(s withUnexported, n int) withUnexported { return withUnexported{s.Total + s.last, n} },
		func(s *fuzz.Spec[withUnexported, int, fuzz.None]) {
			s.Equal = []cmp.Option{cmpopts.IgnoreUnexported(withUnexported{})}
		})},
	{"time zone name", fuzz.Snapshot, "state.Label", newDigitSubject(func(s meeting, n int) meeting {
		if n > 5 {
			return meeting{At: time.Unix(int64(n), 0).In(eastern)}
		}
		return meeting{s.At, s.At.Format("15:04 MST")}
	})},

	{"pops an empty stack", fuzz.NoPanic, "injected_bugs_test.go", newDigitSubject(func(s []int, n int) []int {
		if n == 7 {
			return s[:len(s)-1]
		}
		return append(slices.Clip(s), n)
	})},

	{"a duplicate answer leaves the terminal state", fuzz.Final, "second answer", newSubject(newJobSpec(leavesTerminalState))},
	{"emits a command after the end", fuzz.Final, "emits", newSubject(newJobSpec(emitsAfterEnd))},
	{"ignores a failure", fuzz.Progress, "no command or timer is pending", newSubject(newJobSpec(ignoresFailure))},
	{"drops its timer at a restart", fuzz.Progress, "restart", newSubject(newJobSpec(dropsTimerOnRestart))},
	{"ignores its timer", fuzz.Progress, "forever", newSubject(newJobSpec(ignoresTimer))},
	{"accepts a stale answer", "invariant", "attempt", newSubject(newJobSpec(acceptsStaleAnswer))},
}

type withOmitEmpty struct {
	Items []int `json:",omitempty"`
}

type meeting struct {
	At    time.Time
	Label string
}

// toInt64 converts a number to int64, whether or not JSON has decoded it as a float64.
func toInt64(number any) int64 {
	if float, ok := number.(float64); ok {
		return int64(float)
	}
	n, _ := number.(int64)
	return n
}

// correctReducers lists reducers that resemble the buggy ones, and must cause no false positive.
var correctReducers = map[string]subject{
	"job": newSubject(newJobSpec(noBug)),
	"sorted keys": newDigitSubject(func(s histogram, n int) histogram {
		s = s.increment(n)
		s.Order = slices.Sorted(maps.Keys(s.Counts))
		return s
	}),
	"clipped append":        newDigitSubject(func(s []int, n int) []int { return append(slices.Clip(s), n) }),
	"reslices a constant":   newDigitSubject(func(_ []string, n int) []string { return constant[:n] }),
	"keeps the message":     newSubject(fuzz.Plain(func(_ []int, m []int) []int { return m }, rapid.SliceOf(rapid.Int()))),
	"local times":           newDigitSubject(func(_ meeting, n int) meeting { return meeting{At: time.Unix(int64(n), 5)} }),
	"nil or empty, equated": newDigitSubject(func(_ withOmitEmpty, n int) withOmitEmpty { return withOmitEmpty{make([]int, n)} }, func(s *fuzz.Spec[withOmitEmpty, int, fuzz.None]) { s.Equal = []cmp.Option{cmpopts.EquateEmpty()} }),
	"in place": newSubject(fuzz.Plain(func(s *box[[]int], m []int) *box[[]int] {
		if len(s.Value) == 0 {
			s.Value = m
		} else {
			s.Value[0]++
		}
		return s
	}, rapid.SliceOf(rapid.Int())), func(s *fuzz.Spec[*box[[]int], []int, fuzz.None]) {
		s.Initial, s.Off = func() *box[[]int] { return new(box[[]int]) }, []fuzz.Law{fuzz.NoMutation}
	}),
	"custom codec": newDigitSubject(func(s withUnexported, n int) withUnexported { return withUnexported{s.Total + s.last, n} }, func(s *fuzz.Spec[withUnexported, int, fuzz.None]) {
		s.Marshal = func(value any) ([]byte, error) {
			if h, ok := value.(*withUnexported); ok {
				value = [2]int{h.Total, h.last}
			}
			return json.Marshal(value)
		}
		s.Unmarshal = func(text []byte, value any) error {
			if h, ok := value.(*withUnexported); ok {
				value = &[2]*int{&h.Total, &h.last}
			}
			return json.Unmarshal(text, value)
		}
	}),
}

// jobBug selects the bug that newJobSpec injects.
type jobBug int

const (
	noBug jobBug = iota
	leavesTerminalState
	emitsAfterEnd
	ignoresFailure
	dropsTimerOnRestart
	ignoresTimer
	acceptsStaleAnswer
)

// jobState is the state of a job that retries a payment, one minute after each failure.
type jobState struct {
	Attempt int
	RetryAt time.Time
	PaidIn  int // the attempt that succeeded
}

type jobMessage struct {
	Kind    string
	Attempt int
}

// newJobSpec describes the payment job with bug injected. Each command is an attempt number.
func newJobSpec(bug jobBug) fuzz.Spec[jobState, jobMessage, int] {
	return fuzz.Spec[jobState, jobMessage, int]{
		Reduce: func(s jobState, m jobMessage, now time.Time) (jobState, []int) {
			switch current := m.Attempt == s.Attempt && s.RetryAt.IsZero(); {
			case s.PaidIn > 0 && bug == leavesTerminalState && m.Kind == "failed":
				return jobState{Attempt: s.Attempt, RetryAt: now}, nil
			case s.PaidIn > 0 && bug == emitsAfterEnd && m.Kind == "restart":
				return s, []int{s.Attempt}
			case s.PaidIn > 0, m.Kind == "due" && bug == ignoresTimer:
			case m.Kind == "start", m.Kind == "due":
				return jobState{Attempt: s.Attempt + 1}, []int{s.Attempt + 1}
			case m.Kind == "restart" && bug == dropsTimerOnRestart:
				s.RetryAt = time.Time{}
			case m.Kind == "paid" && (current || bug == acceptsStaleAnswer):
				s.PaidIn = m.Attempt
			case m.Kind == "failed" && current && bug != ignoresFailure:
				s.RetryAt = now.Add(time.Minute)
			}
			return s, nil
		},
		Ended:  func(s jobState) bool { return s.PaidIn > 0 },
		Start:  func(*rapid.T) jobMessage { return jobMessage{Kind: "start"} },
		Resume: func(bool) jobMessage { return jobMessage{Kind: "restart"} },
		Answer: func(t *rapid.T, _ jobState, attempt int) jobMessage {
			return jobMessage{outcomes.Draw(t, "outcome"), attempt}
		},
		Timers: func(s jobState) []machine.Timer[jobMessage] {
			if s.RetryAt.IsZero() {
				return nil
			}
			return []machine.Timer[jobMessage]{{Due: s.RetryAt, Message: jobMessage{Kind: "due"}}}
		},
		Invariant: func(s jobState) error {
			if s.PaidIn > 0 && s.PaidIn != s.Attempt {
				return errors.New("the job was paid by an outdated attempt")
			}
			return nil
		},
	}
}

var outcomes = rapid.SampledFrom([]string{"failed", "paid"})
