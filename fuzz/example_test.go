package fuzz_test

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/agentconform/agentconform/fuzz"
)

func ExampleReducer() {
	highest := func(state, message int) int { return max(state, message) }

	// In a file of tests this is TestHighest.
	_ = func(t *testing.T) {
		fuzz.Reducer(t, fuzz.Plain(highest, rapid.Int()))
	}
}
