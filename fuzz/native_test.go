package fuzz

import (
	"errors"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestNativeFailureIsShrunk(t *testing.T) {
	spec := Plain(func(seen, n int) int { return seen | 1<<n }, rapid.IntRange(0, 5))
	input := make([]byte, 512*wordSize)
	_, _ = rand.NewChaCha8([32]byte{1}).Read(input)
	check := func() string {
		completeSpec, err := spec.withDefaults()
		require.NoError(t, err)
		return newSearch(completeSpec, nativeReplicaCount).checkInput(input)
	}
	assert.Empty(t, check())

	spec.Invariant = func(seen int) error {
		if seen&0b110 == 0b110 {
			return errors.New("both 1 and 2 were seen")
		}
		return nil
	}
	report := check()
	assert.True(t, strings.HasPrefix(report, "invariant is broken"), report)
	assert.NotContains(t, report, "  3. ", "two steps suffice")

	spec.Message = func(*rapid.T, int) int { panic("a bug") }
	assert.Contains(t, check(), "generators panicked")
}
