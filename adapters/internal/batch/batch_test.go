package batch_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"

	"github.com/agentconform/agentconform/adapters/internal/batch"
	"github.com/agentconform/agentconform/driver"
)

var errOdd = errors.New("odd")

// blockingQueue is a queue whose batches each block until finishBatch is called. An item
// is its own weight, odd items fail with errOdd, and a batch that starts with 0 panics.
type blockingQueue struct {
	queue   *batch.Queue[int]
	started chan []int
	finish  chan struct{}
}

func newBlockingQueue() blockingQueue {
	q := blockingQueue{started: make(chan []int, 10), finish: make(chan struct{})}
	q.queue = batch.New(batch.Config[int]{MaxWeight: 10, Run: func(items []int) []error {
		q.started <- items
		<-q.finish
		if items[0] == 0 {
			panic("zero")
		}
		results := make([]error, len(items))
		for i, item := range items {
			if item%2 == 1 {
				results[i] = errOdd
			}
		}
		return results
	}})
	return q
}

// runUntilBlocked starts f in a goroutine, waits until it blocks or returns, and returns
// the channel that receives its result.
func runUntilBlocked(f func() error) chan error {
	result := make(chan error, 1)
	go func() { result <- f() }()
	synctest.Wait()
	return result
}

func (q blockingQueue) submitAsync(ctx context.Context, item int) chan error {
	return runUntilBlocked(func() error { return q.queue.Submit(ctx, item, item) })
}

// finishBatch unblocks the running batch, waits until every goroutine is blocked again,
// and returns the items of that batch.
func (q blockingQueue) finishBatch() []int {
	items := <-q.started
	q.finish <- struct{}{}
	synctest.Wait()
	return items
}

func TestBatchesFormInOrderUpToMaxWeight(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := newBlockingQueue()
		results := map[int]chan error{}
		for _, item := range []int{2, 3, 6, 4, 20} {
			results[item] = q.submitAsync(t.Context(), item)
		}
		for _, want := range [][]int{{2}, {3, 6}, {4}, {20}} {
			for _, item := range want {
				assert.Empty(t, results[item], "item %d returned before its batch ended", item)
			}
			assert.Equal(t, want, q.finishBatch())
		}
		assert.ErrorIs(t, <-results[3], errOdd)
		assert.NoError(t, <-results[6])
	})
}

func TestCancellationAffectsOnlyQueuedCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := newBlockingQueue()
		queuedCtx, cancelQueued := context.WithCancel(t.Context())
		runningCtx, cancelRunning := context.WithCancel(t.Context())
		q.submitAsync(t.Context(), 1)
		q.submitAsync(t.Context(), 2)
		queuedResult, runningResult := q.submitAsync(queuedCtx, 3), q.submitAsync(runningCtx, 4)
		cancelQueued()
		assert.ErrorIs(t, <-queuedResult, context.Canceled)
		q.finishBatch()
		cancelRunning()
		synctest.Wait()
		assert.Empty(t, runningResult)
		assert.Equal(t, []int{2, 4}, q.finishBatch())
		assert.NoError(t, <-runningResult)
		assert.ErrorIs(t, q.queue.Submit(runningCtx, 2, 2), context.Canceled)
	})
}

func TestPanicInRunWakesFollowersAndNextLeader(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := newBlockingQueue()
		q.submitAsync(t.Context(), 2)
		go assert.Panics(t, func() { assert.NoError(t, q.queue.Submit(t.Context(), 0, 0)) })
		synctest.Wait()
		follower, nextLeader := q.submitAsync(t.Context(), 4), q.submitAsync(t.Context(), 8)
		assert.Equal(t, [][]int{{2}, {0, 4}, {8}}, [][]int{q.finishBatch(), q.finishBatch(), q.finishBatch()})
		err := <-follower
		assert.Error(t, err)
		assert.False(t, driver.Refused(err))
		assert.NoError(t, <-nextLeader)
	})
}

func TestCloseRejectsNewCallsAndDrainsAcceptedOnes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := newBlockingQueue()
		q.submitAsync(t.Context(), 2)
		queued := q.submitAsync(t.Context(), 4)
		closed := runUntilBlocked(func() error { return q.queue.Close(func() error { return errOdd }) })
		assert.ErrorIs(t, q.queue.Submit(t.Context(), 6, 6), driver.ErrClosed)
		assert.ErrorIs(t, q.queue.Do(t.Context(), nil), driver.ErrClosed)
		q.finishBatch()
		assert.Empty(t, closed)
		q.finishBatch()
		assert.NoError(t, <-queued)
		assert.ErrorIs(t, <-closed, errOdd)
	})
}

func TestEveryCloseWaitsForTheRelease(t *testing.T) {
	q := batch.New(batch.Config[int]{})
	releaseCount := 0
	observedCounts := make(chan int)
	for range 8 {
		go func() {
			assert.NoError(t, q.Close(func() error { releaseCount++; return nil }))
			observedCounts <- releaseCount
		}()
	}
	for range 8 {
		assert.Equal(t, 1, <-observedCounts)
	}
}

func TestWeighChangeCountsDataAndRows(t *testing.T) {
	change := driver.Change{
		Trims:      []driver.Trim{{}},
		Entries:    []driver.Entry{{Data: make([]byte, 1)}},
		Runs:       []driver.Run{{Data: make([]byte, 20)}},
		Admissions: []driver.Admission{{Data: make([]byte, 300)}},
	}
	assert.Equal(t, 4*1024+321, batch.WeighChange(change))
}
