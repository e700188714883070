package fuzz

import "pgregory.net/rapid"

// The number of replicas that reduce a trace alongside the primary state. A map with two
// entries iterates in the less common order only one time in eight, so it takes many
// replicas to reproduce such a failure reliably enough for shrinking.
const (
	searchReplicaCount = 1
	nativeReplicaCount = 8
	shrinkReplicaCount = 100
)

// search runs traces against a spec, and keeps the shortest failure.
type search[S, M, C any] struct {
	checker        *checker[S, M, C]
	replicaCount   int
	maxBurstLength int
	failure        *failure
}

// newSearch takes a spec from [Spec.withDefaults].
func newSearch[S, M, C any](spec *Spec[S, M, C], replicaCount int) *search[S, M, C] {
	return &search[S, M, C]{checker: newChecker(spec), replicaCount: replicaCount}
}

// runTrace is the property that rapid checks. After the first failure it ignores failures
// of other laws, and always fails at the same line with the same text, since rapid's
// shrinker would otherwise take a smaller case for a different bug.
func (s *search[S, M, C]) runTrace(t *rapid.T) {
	s.checker.startTrace(s.replicaCount)
	found := simulateTrace(t, s.checker, s.maxBurstLength)
	if found == nil || s.failure != nil && found.law != s.failure.law {
		return
	}
	if s.failure == nil || len(found.steps) <= len(s.failure.steps) {
		s.failure = found
	}
	if found.law == Deterministic {
		s.replicaCount = shrinkReplicaCount
	}
	t.Fatalf("%s is broken", found.law)
}

// describeFailure returns the report of the shortest failure, or "" if there is none.
func (s *search[S, M, C]) describeFailure() string {
	if s.failure == nil {
		return ""
	}
	return s.failure.String()
}
