package bench

import (
	"context"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

// A round has a fixed duration rather than a fixed operation count, so that a
// slow store takes no longer to measure.
const (
	roundDuration = 70 * time.Millisecond
	floorDuration = 20 * time.Millisecond
)

// meter records the latencies and allocations of one round.
type meter struct {
	duration  time.Duration // how long timeLoop keeps starting operations
	elapsed   time.Duration
	allocs    uint64
	latencies []time.Duration
}

// operationFunc performs one timed operation. Both indexes start at 0.
type operationFunc func(worker, iteration int) error

// timeWorkers calls work concurrently for each worker index below workerCount.
// Each call returns the latencies of its own operations.
func (m *meter) timeWorkers(ctx context.Context, workerCount int, work func(ctx context.Context, worker int) ([]time.Duration, error)) error {
	latencies := make([][]time.Duration, workerCount)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	group, ctx := errgroup.WithContext(ctx)
	start := time.Now()
	for worker := range workerCount {
		group.Go(func() (err error) {
			latencies[worker], err = work(ctx, worker)
			return err
		})
	}
	err := group.Wait()
	m.elapsed = time.Since(start)
	runtime.ReadMemStats(&after)
	m.allocs = after.Mallocs - before.Mallocs
	m.latencies = slices.Concat(latencies...)
	return err
}

// timeLoop has each worker repeat operation until m.duration has passed: at
// least once, and at most maxIterations times.
func (m *meter) timeLoop(ctx context.Context, workerCount, maxIterations int, operation operationFunc) error {
	deadline := time.Now().Add(m.duration)
	return m.timeWorkers(ctx, workerCount, func(ctx context.Context, worker int) (latencies []time.Duration, _ error) {
		for start := time.Now(); ; {
			err := operation(worker, len(latencies))
			end := time.Now()
			latencies = append(latencies, end.Sub(start))
			if err != nil || len(latencies) >= maxIterations || !end.Before(deadline) || ctx.Err() != nil {
				return latencies, err
			}
			start = end
		}
	})
}

// computeTiming summarizes the recorded operations. There must be at least one.
func (m *meter) computeTiming() Timing {
	slices.Sort(m.latencies)
	n := len(m.latencies)
	return Timing{
		Operations: n, PerSecond: float64(n) / m.elapsed.Seconds(),
		P50: m.latencies[n/2].Seconds(), P99: m.latencies[n*99/100].Seconds(), Allocs: float64(m.allocs) / float64(n),
	}
}
