package fuzz

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"runtime"
	"slices"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/agentconform/agentconform/reference/machine"
)

// Spec describes a reducer over states S, messages M and commands C. It requires Reduce,
// and at least one of Message, Start and Variants. The other fields are optional.
type Spec[S, M, C any] struct {
	// Initial returns a new copy of the first state. The default is the zero S.
	Initial func() S
	// Reduce returns the next state and the commands to perform.
	Reduce func(state S, message M, now time.Time) (S, []C)
	// Ended reports whether a state is terminal.
	Ended func(S) bool

	// Start draws the first message of every trace.
	Start func(t *rapid.T) M
	// Message draws an external message that can arrive in state.
	Message func(t *rapid.T, state S) M
	// Variants lists the concrete types of M, if M is an interface. The default codec then
	// preserves them. If Message and Start are nil, messages are drawn from the variants.
	Variants []Variant
	// Answer draws the answer to a command, either a success or a failure. It receives
	// the state that Reduce returned with the command.
	Answer func(t *rapid.T, state S, command C) M
	// Awaits reports whether an unanswered command still needs an answer. By default all do.
	Awaits func(S, C) bool
	// Timers returns a state's scheduled messages, each with its due time.
	Timers func(S) []machine.Timer[M]
	// Resume returns the first message after a restart.
	Resume func(crashed bool) M
	// Idle reports whether a state is allowed to wait only for an external message. Such a
	// state is exempt from the law Progress.
	Idle func(S) bool
	// ExactlyOnce delivers only the first answer to a command, and only while it is awaited.
	// Without it, and always in a terminal state, late and duplicate answers are delivered too.
	ExactlyOnce bool

	// Invariant must hold in every state, EachStep for every step, and WholeTrace at the
	// end of every trace, which can stop in any state.
	Invariant  func(S) error
	EachStep   func(Step[S, M, C]) error
	WholeTrace func([]Step[S, M, C]) error

	// States holds named predicates. The test fails unless some trace satisfies each one.
	States map[string]func(S) bool
	// Kind names a message's kind for [Coverage]. The default is its field Kind or Type,
	// else its value if it is an enumeration, else its type.
	Kind func(M) string

	// Off lists the laws not to check.
	Off []Law
	// InProcess stops [Reducer] from running the test again in a child process, and so from
	// varying the time zone and the environment. Set it if the test's setup must run only once.
	InProcess bool
	// Equal relaxes the comparison of states, messages and commands, as with
	// cmp.Comparer or cmpopts.EquateEmpty. By default unexported fields are compared too.
	Equal []cmp.Option
	// Marshal and Unmarshal are the codec, by default encoding/json. Both
	// receive a *S or a *M.
	Marshal   func(any) ([]byte, error)
	Unmarshal func([]byte, any) error

	plainReducer any // the function that Plain wrapped in Reduce
}

// Step is one transition of the reducer.
type Step[S, M, C any] = machine.Step[S, M, C]

// None is the command type of a reducer that has no commands.
type None struct{}

// Plain describes a reducer with no commands and no clock.
// messages can be nil if you set [Spec.Variants].
func Plain[S, M any](reduce func(S, M) S, messages *rapid.Generator[M]) Spec[S, M, None] {
	spec := Spec[S, M, None]{
		Reduce:       func(state S, message M, _ time.Time) (S, []None) { return reduce(state, message), nil },
		plainReducer: reduce,
	}
	if messages != nil {
		spec.Message = func(t *rapid.T, _ S) M { return messages.Draw(t, "message") }
	}
	return spec
}

// Machine describes m, with answer replacing its handlers. Each trace starts with an empty
// input. The spec sets ExactlyOnce, since package machine drops late and duplicate answers.
func Machine[S, M, C any](m machine.Machine[S, M, C], answer func(t *rapid.T, state S, command C) M) Spec[S, M, C] {
	return Spec[S, M, C]{
		Reduce: m.Reduce, Awaits: m.Awaits, Timers: m.Timers, Resume: m.Resume, Answer: answer, ExactlyOnce: true,
		Ended: func(state S) bool { return m.Ending(state).State != "" },
		Start: func(*rapid.T) M { return m.Start(nil) },
	}
}

// withDefaults validates s, and returns a copy with defaults for its unset functions.
func (s Spec[S, M, C]) withDefaults() (*Spec[S, M, C], error) {
	if len(s.Variants) > 0 {
		if err := s.applyVariants(); err != nil {
			return nil, err
		}
	}
	switch {
	case s.Reduce == nil:
		return nil, errors.New("fuzz: Spec.Reduce is nil")
	case s.Message == nil && s.Start == nil:
		return nil, errors.New("fuzz: Spec.Message and Spec.Start are both nil, so no message can be generated")
	case (s.Marshal == nil) != (s.Unmarshal == nil):
		return nil, errors.New("fuzz: only one of Spec.Marshal and Spec.Unmarshal is set")
	}
	for _, law := range s.Off {
		if _, known := lawStatements[law]; !known {
			return nil, fmt.Errorf("fuzz: Spec.Off contains the unknown law %q", law)
		}
	}
	if s.Initial == nil {
		s.Initial = func() (zero S) { return zero }
	}
	if s.Marshal == nil {
		s.Marshal, s.Unmarshal = json.Marshal, json.Unmarshal
	}
	if s.Kind == nil {
		s.Kind = newDefaultKindFunc[M]()
	}
	return &s, nil
}

// getName returns the spec's type and the name of its reducer.
func (s *Spec[S, M, C]) getName() string {
	reducer := s.plainReducer
	if reducer == nil {
		reducer = s.Reduce
	}
	return fmt.Sprintf("%T %s", s, runtime.FuncForPC(reflect.ValueOf(reducer).Pointer()).Name())
}

// hasLaw reports whether law is to be checked.
func (s *Spec[S, M, C]) hasLaw(law Law) bool { return !slices.Contains(s.Off, law) }
