package main

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/agentconform/agentconform/fuzz"
)

// Without Clip, two successors of one cart can share memory, and the test fails.
func add(cart []string, item string) []string { return append(slices.Clip(cart), item) }

func TestReducer(t *testing.T) { fuzz.Reducer(t, fuzz.Plain(add, rapid.String())) }
