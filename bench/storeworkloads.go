package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"golang.org/x/sync/errgroup"

	"github.com/agentconform/agentconform/conformance"
	"github.com/agentconform/agentconform/driver"
)

const (
	pageSize      = 100      // entries in each read of page/under-writes
	pageCount     = 10       // distinct pages that it cycles through
	maxRoundBytes = 16 << 20 // written in one round of a commit workload
)

// newCommitWorkload times commits of one entry of entryBytes. In each round,
// each of writerCount writers appends to a new conversation.
func newCommitWorkload(writerCount int, sizeLabel string, entryBytes int) workload {
	setUp := func(_ context.Context, f *fixture) (roundFunc, error) {
		data, conversationCount := newPayload(entryBytes), 0
		return func(ctx context.Context, m *meter) (func() error, error) {
			writers := make([]*logWriter, writerCount)
			for i := range writers {
				conversationCount++
				writers[i] = f.newLogWriter(strconv.Itoa(conversationCount), data)
			}
			err := m.timeLoop(ctx, writerCount, maxRoundBytes/entryBytes/writerCount, func(worker, _ int) error {
				return writers[worker].appendEntries(ctx, 1)
			})
			return func() error { return verifyAndPurge(ctx, writers) }, err
		}, nil
	}
	name := fmt.Sprintf("commit/writers=%d/size=%s", writerCount, sizeLabel)
	return workload{name: name, workerCount: writerCount, writeBytes: entryBytes, setUp: setUp}
}

// verifyAndPurge verifies each writer's whole log. It purges conversations of
// large entries, which would otherwise fill the disk over many rounds.
func verifyAndPurge(ctx context.Context, writers []*logWriter) (err error) {
	for _, w := range writers {
		err = cmp.Or(err, w.verifyEntries(ctx, 0, w.entryCount))
		if len(w.data) > smallEntryBytes && !w.fixture.subject.Traits.Has(conformance.NoPurge) {
			err = cmp.Or(err, w.commitChange(ctx, driver.Change{Purge: true}))
		}
	}
	return err
}

// readHead reads the head, which must list the run that newReadWorkload stored.
func readHead(ctx context.Context, w *logWriter, _ int) error {
	head, err := w.fixture.db.Head(ctx, w.conversation)
	if err == nil && len(head.Active) != 1 {
		return fmt.Errorf("%w: %d active runs, want 1", errDataLost, len(head.Active))
	}
	return err
}

// readPage reads and verifies one of the pages that newReadWorkload stored.
func readPage(ctx context.Context, w *logWriter, iteration int) error {
	return w.verifyEntries(ctx, int64(iteration%pageCount*pageSize), pageSize)
}

// newReadWorkload times read on a conversation while another goroutine commits to it.
func newReadWorkload(name string, excludedBy conformance.Traits, read func(ctx context.Context, w *logWriter, iteration int) error) workload {
	setUp := func(ctx context.Context, f *fixture) (roundFunc, error) {
		w := f.newLogWriter("c", newPayload(smallEntryBytes))
		err := w.appendEntries(ctx, pageCount*pageSize)
		if err == nil && !f.subject.Traits.Has(conformance.NoRuns) {
			err = w.commitChange(ctx, driver.Change{Runs: []driver.Run{{ID: "r", Active: true, Data: w.data}}})
		}
		return func(ctx context.Context, m *meter) (func() error, error) {
			writerCtx, stopWriter := context.WithCancel(ctx)
			countBefore := w.entryCount
			var background errgroup.Group
			background.Go(func() (err error) {
				for err == nil && writerCtx.Err() == nil {
					err = w.appendEntries(ctx, 1) // ctx, so that stopWriter leaves no commit in doubt
				}
				return err
			})
			err := m.timeLoop(ctx, 1, math.MaxInt, func(_, iteration int) error { return read(ctx, w, iteration) })
			stopWriter()
			m.allocs = 0 // not reported, since the count includes the writer's
			return func() error { return w.verifyEntries(ctx, countBefore, w.entryCount-countBefore) }, cmp.Or(background.Wait(), err)
		}, err
	}
	return workload{name: name, workerCount: 2, excludedBy: excludedBy, setUp: setUp}
}

// setUpRecoveryScans stores 100 conversations, each with one active run among
// 1,000 ended ones. An operation is a complete scan for the active runs.
func setUpRecoveryScans(ctx context.Context, f *fixture) (roundFunc, error) {
	const conversationCount = 100
	data, runs := []byte("run"), make([]driver.Run, 1001)
	for i := range runs {
		runs[i] = driver.Run{ID: strconv.Itoa(i), Active: i == len(runs)/2, Data: data}
	}
	for conversation := range conversationCount {
		w := f.newLogWriter(strconv.Itoa(conversation), data)
		for batch := range slices.Chunk(runs, w.getBatchSize()) {
			if err := w.commitChange(ctx, driver.Change{Runs: batch}); err != nil {
				return nil, err
			}
		}
	}
	return func(ctx context.Context, m *meter) (func() error, error) {
		err := m.timeLoop(ctx, 1, math.MaxInt, func(int, int) error { return scanActiveRuns(ctx, f.db, conversationCount) })
		return func() error { return nil }, err // each scan verifies its own result
	}, nil
}

// scanActiveRuns reads every page of Recoverable, which must list wantCount distinct runs.
func scanActiveRuns(ctx context.Context, db driver.Driver, wantCount int) error {
	found := map[driver.RunRef]bool{}
	for cursor, hasMore := "", true; hasMore; hasMore = cursor != "" {
		page, err := db.Recoverable(ctx, cursor, driver.MaxPage)
		if err != nil {
			return err
		}
		for _, run := range page.Runs {
			found[run] = true
		}
		cursor = page.Cursor
	}
	if len(found) != wantCount {
		return fmt.Errorf("%w: the scan found %d active runs, want %d", errDataLost, len(found), wantCount)
	}
	return nil
}

// setUpBusyCommits times commits that fail with ErrBusy because the subject's
// Lock hook holds the write lock.
func setUpBusyCommits(ctx context.Context, f *fixture) (roundFunc, error) {
	w := f.newLogWriter("c", newPayload(smallEntryBytes))
	return func(ctx context.Context, m *meter) (func() error, error) {
		unlock, err := f.subject.Lock(ctx, f.location, w.conversation)
		if err != nil {
			return nil, err
		}
		err = m.timeLoop(ctx, 1, math.MaxInt, func(int, int) error {
			if err := w.appendEntries(ctx, 1); !errors.Is(err, driver.ErrBusy) {
				return cmp.Or(err, errors.New("a commit succeeded while the write lock was held, want ErrBusy"))
			}
			return nil
		})
		// The next commit fails with a conflict if a rejected one was applied.
		return func() error { return w.appendEntries(ctx, 1) }, errors.Join(err, unlock())
	}, w.appendEntries(ctx, 1)
}

// newGrowthWorkload times a Head, a Commit and a Read of 10 entries at the end of
// a log of entryCount entries. A round lengthens the log by at most 2%.
func newGrowthWorkload(entryCount int) workload {
	setUp := func(ctx context.Context, f *fixture) (roundFunc, error) {
		w := f.newLogWriter("c", newPayload(smallEntryBytes))
		return func(ctx context.Context, m *meter) (func() error, error) {
			err := m.timeLoop(ctx, 1, entryCount/50, func(int, int) error {
				_, err := f.db.Head(ctx, w.conversation)
				return errors.Join(err, w.appendEntries(ctx, 1), w.verifyEntries(ctx, w.entryCount-10, 10))
			})
			return func() error { return w.verifyEntries(ctx, w.entryCount-1, 1) }, err
		}, w.appendEntries(ctx, entryCount)
	}
	return workload{name: fmt.Sprint("growth/entries=", entryCount), workerCount: 1, writeBytes: smallEntryBytes, setUp: setUp}
}
