// Package engine schedules checks, generates their cases, shrinks the first case that fails,
// and replays saved ones. It is generic over the target, the value through which a suite
// reaches its subject, and knows nothing about any kind of subject.
package engine

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"hash/fnv"
	"iter"
	"runtime/debug"
	"time"

	"pgregory.net/rapid"

	"github.com/agentconform/agentconform/conformance/internal/harness"
	"github.com/agentconform/agentconform/conformance/report"
)

// Check is a rule and the properties that test it on a target of type T.
type Check[T any] struct {
	Rule       report.Rule
	Properties []Property[T]

	Isolation Isolation
	// DependsOn lists rule IDs. The check runs after those, and is waived if one of them
	// fails, since it would only report the same bug again.
	DependsOn []string
	// ReportsEachKind continues the search with the other properties after one has failed, so that
	// a bug that is easy to hit does not hide the others.
	ReportsEachKind bool
	// Waiver, if set, returns why the rule cannot apply to the target, or "" if it can.
	Waiver func(T) string
}

// Isolation says what may run at the same time as one case of a check.
type Isolation int

// The kinds of isolation, from least to most.
const (
	Shared Isolation = iota // any other cases
	Racing                  // the case races the subject and needs the cores: others only if the subject is I/O-bound
	Timed                   // the case measures latency: no other case
)

// Property is a [Spec] with any type of case.
type Property[T any] interface {
	bind(target T) boundProperty
}

// Spec is a property whose cases are values of C, which must round-trip through JSON.
type Spec[T, C any] struct {
	Kind       string      // unique within a rule; saved in a counterexample
	Cases      int         // how many the quick profile runs
	CountCases func(T) int // optional: replaces Cases; 0 if the property does not apply
	Generate   func(Draw[T]) C
	Run        func(context.Context, *harness.CaseRun, T, C) error
	Validate   func(C) error       // rejects a damaged saved case
	Shrink     func(C) iter.Seq[C] // optional: smaller cases, the largest reduction first
	IsRacy     func(C) bool        // optional: whether a failure depends on thread timing
	IsLarge    func(C) bool        // optional: whether it sends many megabytes; such cases run one at a time
	// RacyShrinkTime replaces the default time for shrinking a racy case, if one run takes long.
	RacyShrinkTime time.Duration
	// HasTies is set if events at one instant may come in either order, so that a failing
	// case that is not racy can still pass occasionally.
	HasTies bool
}

// BoundCheck is a [Check] together with its target. Checks of different suites, whose targets
// differ in type, can be scheduled together in this form.
type BoundCheck struct {
	Rule report.Rule

	isolation       Isolation
	reportsEachKind bool
	dependsOn       []string
	getWaiver       func() string
	properties      []boundProperty
}

// Bind binds checks to target. It does not use target yet, so checks that will only be listed,
// or used to validate a counterexample, may be bound to the zero value.
func Bind[T any](checks []Check[T], target T) []BoundCheck {
	bound := make([]BoundCheck, len(checks))
	for i, check := range checks {
		bound[i] = BoundCheck{Rule: check.Rule, isolation: check.Isolation, dependsOn: check.DependsOn, reportsEachKind: check.ReportsEachKind, getWaiver: func() string {
			if check.Waiver == nil {
				return ""
			}
			return check.Waiver(target)
		}}
		for _, property := range check.Properties {
			bound[i].properties = append(bound[i].properties, property.bind(target))
		}
	}
	return bound
}

// boundProperty is a [Spec] with its target supplied and its types erased.
type boundProperty struct {
	kind       string
	countCases func() int
	generate   func(seed int64, ruleID string, index int) (testCase, error)
	decode     func(json.RawMessage) (testCase, error)
}

// testCase is one case of a bound property.
type testCase struct {
	kind                     string
	racyShrinkTime           time.Duration
	value                    any
	isRacy, isLarge, hasTies bool
	run                      func(context.Context, *harness.CaseRun) error
	candidates               iter.Seq[testCase] // for shrinking
}

func (s Spec[T, C]) bind(target T) boundProperty {
	return boundProperty{
		kind: s.Kind,
		countCases: func() int {
			if s.CountCases != nil {
				return s.CountCases(target)
			}
			return s.Cases
		},
		generate: func(seed int64, ruleID string, index int) (_ testCase, err error) {
			hash := fnv.New64a()
			_, _ = fmt.Fprintln(hash, seed, ruleID, s.Kind, index)
			value := rapid.Custom(func(t *rapid.T) C {
				rapid.Bool().Draw(t, "") // rapid rejects a generator that draws nothing
				defer func() {           // Example would hide the panic, and try other random values
					if cause := recover(); cause != nil {
						err = fmt.Errorf("internal error: the generator of %q panicked in case %d: %v\n%s", s.Kind, index, cause, debug.Stack())
					}
				}()
				return s.Generate(Draw[T]{Rapid: t, Target: target, Index: index})
			}).Example(int(hash.Sum64() >> 1))
			if err != nil {
				return testCase{}, err
			}
			return s.newTestCase(target, value), nil
		},
		decode: func(saved json.RawMessage) (testCase, error) {
			var value C
			decoder := json.NewDecoder(bytes.NewReader(saved))
			decoder.DisallowUnknownFields()
			if err := decoder.Decode(&value); err != nil {
				return testCase{}, err
			}
			return s.newTestCase(target, value), s.Validate(value)
		},
	}
}

func (s Spec[T, C]) newTestCase(target T, value C) testCase {
	return testCase{
		kind: s.Kind, value: value, isRacy: s.IsRacy != nil && s.IsRacy(value), hasTies: s.HasTies, racyShrinkTime: cmp.Or(s.RacyShrinkTime, briefShrinkTimeout),
		isLarge: s.IsLarge != nil && s.IsLarge(value),
		run:     func(ctx context.Context, run *harness.CaseRun) error { return s.Run(ctx, run, target, value) },
		candidates: func(yield func(testCase) bool) {
			if s.Shrink != nil {
				s.Shrink(value)(func(candidate C) bool { return yield(s.newTestCase(target, candidate)) })
			}
		},
	}
}

// AlwaysRacy is a [Spec.IsRacy] for a property whose cases all depend on timing.
func AlwaysRacy[C any](C) bool { return true }

// CheckRange is for [Spec.Validate]: it returns an error unless low <= value <= high.
func CheckRange[N int | int64](field string, value, low, high N) error {
	if value < low || value > high {
		return fmt.Errorf("%s is %d, want %d to %d", field, value, low, high)
	}
	return nil
}
