package fuzz

import (
	"flag"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

// wordSize is the number of input bytes that rapid consumes for each random choice.
const wordSize = 8

// Native makes f a coverage-guided fuzz target for spec, with a small seed corpus.
//
// Native shrinks failures itself. Unless -fuzzminimizetime is set, it therefore disables Go's
// minimizer, which would spend a minute on each input that adds coverage.
func Native[S, M, C any](f *testing.F, spec Spec[S, M, C]) {
	f.Helper()
	completeSpec, err := spec.withDefaults()
	require.NoError(f, err)
	if minimize := flag.Lookup("test.fuzzminimizetime"); minimize.Value.String() == minimize.DefValue {
		require.NoError(f, minimize.Value.Set("0x"))
	}
	random := rand.NewChaCha8([32]byte{})
	for range 8 {
		seed := make([]byte, 512*wordSize)
		_, _ = random.Read(seed) // never fails
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		if report := newSearch(completeSpec, nativeReplicaCount).checkInput(input); report != "" {
			t.Fatal(report)
		}
	})
}

// checkInput runs the trace that input encodes. If it fails, checkInput shrinks the input and
// returns the failure's report. Otherwise it returns "".
func (s *search[S, M, C]) checkInput(input []byte) string {
	if !s.findShorterFailure(input) {
		return ""
	}
	// Try deleting ranges of the input. Their length halves down to 24 words, then drops by 1.
	for wordCount := len(input) / wordSize / 2; wordCount > 0; wordCount = min(wordCount-1, max(wordCount/2, 24)) {
		for offset := 0; offset+wordCount*wordSize <= len(input); {
			if shorter := slices.Concat(input[:offset], input[offset+wordCount*wordSize:]); s.findShorterFailure(shorter) {
				input = shorter
			} else {
				offset += max(wordCount/8, 1) * wordSize
			}
		}
	}
	return s.describeFailure()
}

// findShorterFailure runs the trace that input encodes, and reports whether it fails in no more
// steps than any trace so far. It pads the input with zeros, which make rapid end the trace.
func (s *search[S, M, C]) findShorterFailure(input []byte) bool {
	previous, done := s.failure, make(chan struct{})
	discardT := new(testing.T) // rapid logs each draw to it, and exits the goroutine on failure
	go func() {
		defer close(done)
		rapid.MakeFuzz(s.runTrace)(discardT, slices.Concat(input, make([]byte, 256*wordSize)))
	}()
	<-done
	if discardT.Failed() && s.failure == nil {
		s.failure = &failure{law: NoPanic, detail: "One of the spec's generators panicked or failed. Run the spec with fuzz.Reducer for details."}
	}
	return s.failure != previous
}
