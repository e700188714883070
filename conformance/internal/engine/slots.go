package engine

import (
	"context"
	"runtime"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
)

const (
	// maxSlots bounds the cases, and so the child processes and connections, in use at once.
	maxSlots = 16
	// A subject whose calls take longer than computeLatency is assumed to be waiting.
	computeLatency = 2 * time.Millisecond
)

// countBaseSlots returns how many cases run at once on a CPU-bound subject. It exceeds
// the number of cores, since cases also wait for disks and other processes.
func countBaseSlots() int64 { return int64(min(2*runtime.GOMAXPROCS(0), 8)) }

// slotPool limits how many cases run at once. It serves waiters in order, so checks take turns.
type slotPool struct {
	semaphore *semaphore.Weighted
	size      int64
	// caseWeight is how many slots a Shared case takes. It starts at 1, and is raised if the
	// subject turns out not to support that many cases at once.
	caseWeight atomic.Int64
	large      *semaphore.Weighted
}

// newSlotPool returns a pool that grows with the latency of the subject's calls.
func newSlotPool(latency time.Duration) *slotPool {
	base := countBaseSlots()
	size := min(max(base*int64(latency)/int64(computeLatency), base), maxSlots)
	p := &slotPool{semaphore: semaphore.NewWeighted(size), size: size, large: semaphore.NewWeighted(1)}
	p.caseWeight.Store(1)
	return p
}

// countConcurrentCases returns how many cases with that isolation fit in the pool.
func (p *slotPool) countConcurrentCases(isolation Isolation) int {
	return int(p.size / p.getWeight(isolation))
}

// isAboveBaseConcurrency reports whether more cases run at once than on a CPU-bound subject.
func (p *slotPool) isAboveBaseConcurrency() bool {
	return p.countConcurrentCases(Shared) > int(countBaseSlots())
}

// halveConcurrency lowers the number of cases that run at once.
func (p *slotPool) halveConcurrency() { p.caseWeight.Store(2 * p.caseWeight.Load()) }

func (p *slotPool) getWeight(isolation Isolation) int64 {
	switch isolation {
	case Shared:
		return min(p.caseWeight.Load(), p.size)
	case Racing:
		return min(p.caseWeight.Load()*countBaseSlots(), p.size)
	default:
		return p.size
	}
}

// acquire waits until a case may start.
func (p *slotPool) acquire(ctx context.Context, isolation Isolation, isLarge bool) (release func(), err error) {
	var largeWeight int64
	if isLarge {
		largeWeight = 1
		if err := p.large.Acquire(ctx, largeWeight); err != nil {
			return nil, err
		}
	}
	weight := p.getWeight(isolation)
	if err := p.semaphore.Acquire(ctx, weight); err != nil {
		p.large.Release(largeWeight)
		return nil, err
	}
	return func() { p.semaphore.Release(weight); p.large.Release(largeWeight) }, nil
}
