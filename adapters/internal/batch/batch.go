// Package batch is a group-commit queue. Close rejects new calls and drains the accepted
// ones.
//
// The queue starts no goroutine. Each batch runs on the goroutine of its first caller, the
// leader, while the other callers, the followers, wait. An uncontended call therefore
// needs no goroutine switch.
package batch

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"sync"

	"github.com/agentconform/agentconform/driver"
)

// errRunPanicked is returned to the followers of a batch whose Config.Run panicked.
var errRunPanicked = errors.New("the batch that contained this call panicked, outcome unknown")

// Config configures how a [Queue] forms and runs batches.
type Config[T any] struct {
	// Run executes one batch, whose items are in order of arrival, and returns one result per
	// item. It must not retain items.
	Run func(items []T) []error
	// MaxWeight bounds the total weight of a batch. A heavier item runs alone.
	MaxWeight int
}

// Queue groups concurrent calls into batches and runs one batch at a time. It is safe for
// concurrent use.
type Queue[T any] struct {
	config      Config[T]
	activeCalls sync.WaitGroup
	closeOnce   sync.Once

	mu        sync.Mutex
	closed    bool
	hasLeader bool       // a batch is running or about to run
	waiting   []*call[T] // in order of arrival; empty unless hasLeader
}

// call is the state of one Submit.
type call[T any] struct {
	item     T
	weight   int
	wake     chan struct{} // closed once isLeader or err is set
	isLeader bool
	err      error
}

// New returns an open queue.
func New[T any](config Config[T]) *Queue[T] {
	return &Queue[T]{config: config}
}

// Submit adds item to a batch and returns its result once the whole batch has run.
// If ctx ends while item is queued, Submit returns ctx.Err() and Config.Run never
// receives item. Once item is in a batch, Submit ignores ctx.
func (q *Queue[T]) Submit(ctx context.Context, item T, weight int) error {
	return q.Do(ctx, func() error {
		c := &call[T]{item: item, weight: weight}
		if q.enqueueUnlessIdle(c) {
			if err := q.waitForWake(ctx, c); err != nil {
				return err
			}
			if !c.isLeader {
				return c.err
			}
			// Yield, so that the callers of the previous batch can submit again and join this one.
			runtime.Gosched()
		}
		q.runBatch(c)
		return c.err
	})
}

// Do calls f immediately, outside any batch, and makes Close wait for it. It returns
// ctx.Err() or [driver.ErrClosed] without calling f if ctx has ended or q is closed.
func (q *Queue[T]) Do(ctx context.Context, f func() error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	q.mu.Lock()
	if q.closed {
		q.mu.Unlock()
		return driver.ErrClosed
	}
	q.activeCalls.Add(1)
	q.mu.Unlock()
	defer q.activeCalls.Done()
	return f()
}

// Close rejects new calls, waits for the accepted ones and returns the result of release.
// Later calls to Close wait for the first and return nil.
func (q *Queue[T]) Close(release func() error) (err error) {
	q.closeOnce.Do(func() {
		q.mu.Lock()
		q.closed = true
		q.mu.Unlock()
		q.activeCalls.Wait()
		err = release()
	})
	return err
}

// enqueueUnlessIdle queues c behind the running batch. If no batch is running, it makes c
// the leader and returns false.
func (q *Queue[T]) enqueueUnlessIdle(c *call[T]) (queued bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if !q.hasLeader {
		q.hasLeader = true
		return false
	}
	c.wake = make(chan struct{})
	q.waiting = append(q.waiting, c)
	return true
}

// waitForWake blocks until c has a result or becomes the leader. If ctx ends while c is
// still queued, it removes c and returns ctx.Err().
func (q *Queue[T]) waitForWake(ctx context.Context, c *call[T]) error {
	select {
	case <-c.wake:
		return nil
	case <-ctx.Done():
	}
	q.mu.Lock()
	i := slices.Index(q.waiting, c)
	if i >= 0 {
		q.waiting = slices.Delete(q.waiting, i, i+1)
	}
	q.mu.Unlock()
	if i >= 0 {
		return ctx.Err()
	}
	<-c.wake
	return nil
}

// runBatch runs leader's item together with as many queued items as fit in MaxWeight. It
// wakes the followers and the next leader even if Config.Run panics.
func (q *Queue[T]) runBatch(leader *call[T]) {
	followers := q.takeWaiting(q.config.MaxWeight - leader.weight)
	items := append(make([]T, 0, 1+len(followers)), leader.item)
	for _, c := range followers {
		c.err = errRunPanicked
		items = append(items, c.item)
	}
	defer func() {
		for _, c := range followers {
			close(c.wake)
		}
		q.promoteNextLeader()
	}()
	results := q.config.Run(items)
	leader.err = results[0]
	for i, c := range followers {
		c.err = results[i+1]
	}
}

// takeWaiting dequeues the oldest calls whose total weight is at most capacity.
func (q *Queue[T]) takeWaiting(capacity int) []*call[T] {
	q.mu.Lock()
	defer q.mu.Unlock()
	n := 0
	for ; n < len(q.waiting) && q.waiting[n].weight <= capacity; n++ {
		capacity -= q.waiting[n].weight
	}
	taken := slices.Clone(q.waiting[:n])
	q.waiting = slices.Delete(q.waiting, 0, n)
	return taken
}

// promoteNextLeader wakes the oldest queued call to run the next batch, or marks the queue
// idle if there is none.
func (q *Queue[T]) promoteNextLeader() {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.waiting) == 0 {
		q.hasLeader = false
		return
	}
	next := q.waiting[0]
	q.waiting = slices.Delete(q.waiting, 0, 1)
	next.isLeader = true
	close(next.wake)
}
