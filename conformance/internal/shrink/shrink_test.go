package shrink_test

import (
	"iter"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/agentconform/agentconform/conformance/internal/shrink"
)

type sample struct {
	Numbers []int
	Limit   int
	Verbose bool
}

func listCandidates(s sample) iter.Seq[sample] {
	return shrink.Build(s, func(b *shrink.Builder[sample]) {
		numbers := func(s *sample) *[]int { return &s.Numbers }
		shrink.ReplaceField(b, numbers, shrink.RemoveChunks)
		shrink.ClearField(b, func(s *sample) *bool { return &s.Verbose })
		shrink.LowerField(b, 1, func(s *sample) *int { return &s.Limit })
		shrink.ReplaceField(b, numbers, shrink.EachItem(func(n int) iter.Seq[int] { return shrink.Bisect(0, n) }))
	})
}

func minimize(initial sample, concurrency int, fails func(sample) bool) (sample, bool) {
	return shrink.Search[sample]{
		Candidates: listCandidates, Fails: fails, ShouldStop: func(sample) bool { return false }, Concurrency: concurrency,
	}.Minimize(initial)
}

func TestMinimizeReachesTheBoundaryOfEachField(t *testing.T) {
	initial := sample{Numbers: []int{3, 900, 7, 41, 12, 5}, Limit: 80, Verbose: true}
	for _, concurrency := range []int{1, 3, 100} {
		best, isSmaller := minimize(initial, concurrency, func(s sample) bool {
			return s.Limit >= 17 && slices.ContainsFunc(s.Numbers, func(n int) bool { return n >= 100 })
		})
		assert.True(t, isSmaller)
		assert.Equal(t, sample{Numbers: []int{100}, Limit: 17}, best)
	}
	assert.Equal(t, []int{3, 900, 7, 41, 12, 5}, initial.Numbers, "candidates must not share edits with the input")
}

// The list can shrink only after Limit has, and its candidates come before Limit's.
func TestMinimizeRetriesEarlierCandidates(t *testing.T) {
	best, _ := minimize(sample{Numbers: make([]int, 8), Limit: 8}, 1, func(s sample) bool { return len(s.Numbers) >= s.Limit })
	assert.Equal(t, sample{Numbers: []int{0}, Limit: 1}, best)
}

func TestMinimizeKeepsAValueWithNoFailingCandidate(t *testing.T) {
	initial := sample{Numbers: []int{1, 2}, Limit: 3}
	best, isSmaller := minimize(initial, 1, func(sample) bool { return false })
	assert.False(t, isSmaller)
	assert.Equal(t, initial, best)
}

func TestMinimizeStopsWhenAsked(t *testing.T) {
	runCount := 0
	shrink.Search[sample]{
		Candidates: listCandidates,
		Fails:      func(sample) bool { runCount++; return false },
		ShouldStop: func(sample) bool { return runCount == 3 },
	}.Minimize(sample{Numbers: make([]int, 100)})
	assert.Equal(t, 3, runCount)
}

func TestCandidatesStartWithTheLargestReduction(t *testing.T) {
	assert.Equal(t, []int{0, 4, 6, 7}, slices.Collect(shrink.Bisect(0, 8)))
	assert.Empty(t, slices.Collect(shrink.Bisect(5, 5)))
	assert.Equal(t, [][]int{nil, {1, 2}, {3, 4}, {1, 2, 3}, {1, 2, 4}, {1, 3, 4}, {2, 3, 4}}, slices.Collect(shrink.RemoveChunks([]int{1, 2, 3, 4})))
}
