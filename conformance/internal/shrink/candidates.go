package shrink

import (
	"iter"
	"slices"
)

// RemoveChunks yields copies of list with one chunk removed: all of it, then each half,
// each quarter and so on, down to single items.
func RemoveChunks[T any](list []T) iter.Seq[[]T] {
	return func(yield func([]T) bool) {
		for size := len(list); size > 0; size /= 2 {
			for end := len(list); end > 0; end -= size {
				if !yield(slices.Concat(list[:max(0, end-size)], list[end:])) {
					return
				}
			}
		}
	}
}

// Bisect yields numbers from floor up to n-1, halving the distance to n each time.
// Bisect(0, 8) yields 0, 4, 6 and 7.
func Bisect[N ~int | ~int64](floor, n N) iter.Seq[N] {
	return func(yield func(N) bool) {
		for step := n - floor; step > 0; step /= 2 {
			if !yield(n - step) {
				return
			}
		}
	}
}

// EachItem turns the candidates of an item into those of a list: it replaces one item at a time.
func EachItem[T any](candidates func(T) iter.Seq[T]) func([]T) iter.Seq[[]T] {
	return func(list []T) iter.Seq[[]T] {
		return func(yield func([]T) bool) {
			for index, item := range list {
				for replacement := range candidates(item) {
					candidate := slices.Clone(list)
					candidate[index] = replacement
					if !yield(candidate) {
						return
					}
				}
			}
		}
	}
}

// Builder yields candidates that each differ from one value by one edit.
type Builder[T any] struct {
	value   T
	yield   func(T) bool
	stopped bool
}

// Build returns the candidates that propose adds to a builder for value. Propose should
// add the largest reductions first.
func Build[T any](value T, propose func(*Builder[T])) iter.Seq[T] {
	return func(yield func(T) bool) { propose(&Builder[T]{value: value, yield: yield}) }
}

// Add yields a shallow copy of the value, changed by edit.
func (b *Builder[T]) Add(edit func(*T)) {
	if !b.stopped {
		candidate := b.value
		edit(&candidate)
		b.stopped = !b.yield(candidate)
	}
}

// ReplaceField adds the value with field replaced by each of that field's candidates.
func ReplaceField[T, F any](b *Builder[T], field func(*T) *F, candidates func(F) iter.Seq[F]) {
	for replacement := range candidates(*field(&b.value)) {
		if b.stopped {
			return
		}
		b.Add(func(candidate *T) { *field(candidate) = replacement })
	}
}

// LowerField adds the value with a numeric field reduced toward floor.
func LowerField[T any, N ~int | ~int64](b *Builder[T], floor N, field func(*T) *N) {
	ReplaceField(b, field, func(n N) iter.Seq[N] { return Bisect(floor, n) })
}

// ClearField adds the value with field set to zero, unless it is zero already.
func ClearField[T any, F comparable](b *Builder[T], field func(*T) *F) {
	var zero F
	if *field(&b.value) != zero {
		b.Add(func(candidate *T) { *field(candidate) = zero })
	}
}
