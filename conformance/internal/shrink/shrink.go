// Package shrink reduces a failing value to a smaller one that still fails. [Search] is
// the search, and the other functions build the candidates that it tries.
package shrink

import (
	"iter"
	"slices"
	"sync"
)

// Search describes how to shrink values of T.
type Search[T any] struct {
	Candidates func(T) iter.Seq[T] // smaller values, the largest reduction first
	Fails      func(T) bool
	ShouldStop func(best T) bool
	// Concurrency is how many candidates are tested at once; 0 means 1. It does not change
	// the result, since the first failing candidate in order is the one accepted.
	Concurrency int
}

// Minimize returns the smallest failing value that it reaches from initial, and whether
// that differs from initial. It accepts the first candidate that fails, and repeats until a
// whole pass finds none, or until ShouldStop is true.
func (s Search[T]) Minimize(initial T) (best T, isSmaller bool) {
	best = initial
	// A pass resumes at the index of the last accepted candidate, since the candidates
	// before that index were just rejected. The final pass starts at 0.
	for startIndex := 0; !s.ShouldStop(best); {
		candidate, index := s.findFailing(best, startIndex)
		switch {
		case index >= 0:
			best, isSmaller, startIndex = candidate, true, index
		case startIndex > 0:
			startIndex = 0
		default:
			return best, isSmaller
		}
	}
	return best, isSmaller
}

// findFailing returns the first failing candidate of best from startIndex on, with its index or -1.
func (s Search[T]) findFailing(best T, startIndex int) (_ T, index int) {
	next, stop := iter.Pull(s.Candidates(best))
	defer stop()
	for range startIndex {
		next()
	}
	for index = startIndex; !s.ShouldStop(best); {
		var batch []T
		for range max(1, s.Concurrency) {
			if candidate, ok := next(); ok {
				batch = append(batch, candidate)
			}
		}
		if len(batch) == 0 {
			break
		}
		fails := make([]bool, len(batch))
		var tests sync.WaitGroup
		for i, candidate := range batch {
			tests.Go(func() { fails[i] = s.Fails(candidate) })
		}
		tests.Wait()
		if i := slices.Index(fails, true); i >= 0 {
			return batch[i], index + i
		}
		index += len(batch)
	}
	return best, -1
}
