package fuzz

import "pgregory.net/rapid"

const (
	maxPrefixLength = 8 // steps before a burst
	// maxBurstBytes bounds the total size of the states that one burst encodes, since a state
	// that grows with every step makes the cost quadratic.
	maxBurstBytes = 256 << 10
)

var (
	burstSeeds   = rapid.Int()
	burstLengths = rapid.IntRange(1, 1<<30) // clamped to the limit, so that many bursts reach it
)

// simulateBurst delivers a few random events and then a burst: up to maxLength events that are
// all drawn from one seed. It draws each one again rather than repeating the first, since a
// generator may depend on the state, and a reducer may retain a message's memory.
func (sim *simulator[S, M, C]) simulateBurst(t *rapid.T, maxLength int) {
	rapid.SliceOfN(rapid.Custom(func(t *rapid.T) bool {
		rapid.Bool().Draw(t, "") // rapid.Custom requires at least one draw
		sim.simulateStep(t)
		return true
	}), 0, maxPrefixLength).Draw(t, "prefix")

	events := rapid.Custom(func(t *rapid.T) *event[M] {
		rapid.Bool().Draw(t, "")
		if e, ok := sim.drawEvent(t); ok {
			return &e
		}
		return nil
	})
	seed, byteLimit := burstSeeds.Draw(t, "burst seed"), sim.checker.encodedStateBytes+maxBurstBytes
	for range min(burstLengths.Draw(t, "burst length"), maxLength) {
		e := drawExample(events, seed)
		if e == nil || sim.checker.encodedStateBytes > byteLimit {
			return
		}
		sim.deliverEvent(*e)
	}
}

// drawExample returns generator's value for seed, or nil if generator skips every attempt.
func drawExample[T any](generator *rapid.Generator[*T], seed int) *T {
	defer func() { _ = recover() }()
	return generator.Example(seed)
}
