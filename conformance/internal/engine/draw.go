package engine

import "pgregory.net/rapid"

// Draw is the input of a generator: a seeded random source, and what the case is for.
type Draw[T any] struct {
	Rapid  *rapid.T
	Target T
	// Index numbers the property's cases from 0. A generator selects boundary values by
	// it, with [Cycle], so that every seed covers all of them.
	Index int
}

// Int draws a number from low to high, inclusive. It favours small numbers.
func (d Draw[T]) Int(low, high int) int { return rapid.IntRange(low, high).Draw(d.Rapid, "") }

// OneIn is true with a probability of about 1/n.
func (d Draw[T]) OneIn(n int) bool { return d.Percentile()*n < 100 }

// Percentile draws uniformly from 0 to 99.
func (d Draw[T]) Percentile() int {
	bit, n := rapid.Bool(), 0
	for range 10 {
		n <<= 1
		if bit.Draw(d.Rapid, "") {
			n++
		}
	}
	return n * 100 >> 10
}

// Pick draws one of choices, uniformly if there are at most 100.
func Pick[T, V any](d Draw[T], choices ...V) V {
	if len(choices) > 100 {
		return rapid.SampledFrom(choices).Draw(d.Rapid, "")
	}
	return choices[d.Percentile()*len(choices)/100]
}

// Cycle returns the choice at the case's index, wrapping around.
func Cycle[T, V any](d Draw[T], choices ...V) V { return choices[d.Index%len(choices)] }

// Shuffle draws a permutation of items.
func Shuffle[T, V any](d Draw[T], items []V) []V { return rapid.Permutation(items).Draw(d.Rapid, "") }
