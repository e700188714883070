package harness

import (
	"slices"
	"time"
)

// MeasureLatency returns the shortest duration of five calls of call, which load inflates least, or 0 if one fails.
func MeasureLatency(call func(index int) error) time.Duration {
	durations := make([]time.Duration, 5)
	for index := range durations {
		start := time.Now()
		if call(index) != nil {
			return 0
		}
		durations[index] = time.Since(start)
	}
	return slices.Min(durations)
}
