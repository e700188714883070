package store_test

// The conversation/ rules of package conformance test this package against a model.
// These tests cover what those rules cannot observe.

import (
	"context"
	"errors"
	"strconv"
	"testing"

	"github.com/benbjohnson/clock"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentconform/agentconform/adapters/memory"
	"github.com/agentconform/agentconform/driver"
	"github.com/agentconform/agentconform/reference/store"
)

const chat = "chat"

// spyDriver counts commits and reads, and can replace the error that a commit returns.
type spyDriver struct {
	driver.Driver
	commitCount, readCount, entryReadCount int
	replaceCommitErr                       func(error) error
}

func (s *spyDriver) Commit(ctx context.Context, change driver.Change) error {
	s.commitCount++
	err := s.Driver.Commit(ctx, change)
	if s.replaceCommitErr != nil {
		return s.replaceCommitErr(err)
	}
	return err
}

func (s *spyDriver) Head(ctx context.Context, conversation string) (driver.Head, error) {
	s.readCount++
	return s.Driver.Head(ctx, conversation)
}

func (s *spyDriver) Run(ctx context.Context, conversation, id string) (driver.Run, error) {
	s.readCount++
	return s.Driver.Run(ctx, conversation, id)
}

func (s *spyDriver) Admission(ctx context.Context, conversation, key string) (driver.Admission, error) {
	s.readCount++
	return s.Driver.Admission(ctx, conversation, key)
}

func (s *spyDriver) Read(ctx context.Context, conversation, log string, after int64, limit int) ([]driver.Entry, error) {
	page, err := s.Driver.Read(ctx, conversation, log, after, limit)
	s.readCount++
	s.entryReadCount += len(page)
	return page, err
}

func newStore() (*store.Store, *spyDriver) {
	d := &spyDriver{Driver: memory.Open()}
	return store.New(d, store.WithBusyPolicy(store.BusyPolicy{Clock: &autoAdvanceClock{Mock: clock.NewMock()}})), d
}

func admitAndAcquire(t *testing.T, s *store.Store, key string) *store.Lease {
	t.Helper()
	run, err := s.Admit(t.Context(), store.Admission{Conversation: chat, Key: key, Input: make([]byte, 4096)})
	require.NoError(t, err)
	lease, err := s.Acquire(t.Context(), chat, run.ID, "worker")
	require.NoError(t, err)
	return lease
}

func newCheckpoint(after int64) store.Checkpoint {
	return store.Checkpoint{After: after, Entries: [][]byte{[]byte("step")}, Snapshot: []byte("state")}
}

var (
	doneEnding = store.Ending{State: store.Done, Answer: []byte("answer"), Attachment: []byte("attached")}
	errNetwork = errors.New("connection reset")
)

func TestLeaseWriteIsOneCommitAndNoRead(t *testing.T) {
	s, d := newStore()
	lease := admitAndAcquire(t, s, "k")
	d.commitCount, d.readCount = 0, 0
	require.NoError(t, errors.Join(lease.Save(t.Context(), newCheckpoint(0)), lease.Beat(t.Context()), lease.Save(t.Context(), newCheckpoint(1)), lease.End(t.Context(), doneEnding)))
	assert.Equal(t, 4, d.commitCount)
	assert.Zero(t, d.readCount)
}

func TestNoWriteReadsTheWholeHistory(t *testing.T) {
	countReads := func(earlierRuns int) [2]int {
		s, d := newStore()
		for i := range earlierRuns {
			require.NoError(t, admitAndAcquire(t, s, strconv.Itoa(i)).End(t.Context(), doneEnding))
		}
		queue, err := s.Queue(t.Context(), chat)
		require.NoError(t, err)
		d.readCount, d.entryReadCount = 0, 0

		require.NoError(t, s.Compact(t.Context(), store.Summary{Conversation: chat, From: 3, To: queue.Version, AsOf: queue.Version}))
		lease, err := s.TakeOver(t.Context(), admitAndAcquire(t, s, "last").Run(), "other")
		require.NoError(t, err)
		_, _, err = s.RequestCancel(t.Context(), chat, lease.Run().ID)
		require.NoError(t, errors.Join(err, lease.Release(t.Context()), s.Purge(t.Context(), chat, queue.Version)))
		return [2]int{d.readCount, d.entryReadCount}
	}
	assert.Equal(t, countReads(2), countReads(100))
}

func TestActiveRunRecordStaysSmall(t *testing.T) {
	s, d := newStore()
	require.NoError(t, admitAndAcquire(t, s, "k").Save(t.Context(), store.Checkpoint{Entries: [][]byte{make([]byte, 4096)}, Snapshot: make([]byte, 4096)}))
	head, err := d.Head(t.Context(), chat)
	require.NoError(t, err)
	assert.Less(t, len(head.Active[0].Data), 256)
}

func TestDropJournalKeepsTheTerminalState(t *testing.T) {
	s, _ := newStore()
	ctx, lease := t.Context(), admitAndAcquire(t, s, "k")
	id := lease.Run().ID
	require.NoError(t, lease.Save(ctx, newCheckpoint(0)))
	require.ErrorIs(t, s.DropJournal(ctx, chat, id), store.ErrActive)
	require.NoError(t, errors.Join(lease.End(ctx, doneEnding), s.DropJournal(ctx, chat, id)))

	journal, err1 := s.Journal(ctx, chat, id, 0, 10)
	snapshot, err2 := s.Snapshot(ctx, chat, id)
	run, err3 := s.Find(ctx, chat, "k")
	history, err4 := s.History(ctx, chat, 0, 10)
	require.NoError(t, errors.Join(err1, err2, err3, err4))
	assert.Empty(t, journal)
	assert.Zero(t, snapshot)
	assert.Equal(t, doneEnding, run.Ending)
	require.Len(t, history, 2)
	assert.Equal(t, doneEnding.Attachment, history[1].Attachment)
}

func TestFinalCommitIsConfirmedAfterItsJournalIsDropped(t *testing.T) {
	s, d := newStore()
	lease := admitAndAcquire(t, s, "k")
	id, last := lease.Run().ID, newCheckpoint(0)
	d.replaceCommitErr = func(error) error {
		d.replaceCommitErr = nil
		require.NoError(t, s.DropJournal(t.Context(), chat, id))
		return errNetwork
	}
	last.Ending = &doneEnding
	assert.NoError(t, lease.Save(t.Context(), last))
}

func TestLeaseInDoubtRejectsEntries(t *testing.T) {
	s, d := newStore()
	lease := admitAndAcquire(t, s, "k")
	d.replaceCommitErr = func(error) error { return errNetwork }
	require.ErrorIs(t, lease.Save(t.Context(), newCheckpoint(0)), store.ErrInDoubt)
	d.replaceCommitErr = nil
	require.ErrorIs(t, lease.Save(t.Context(), newCheckpoint(0)), store.ErrInDoubt)
	assert.NoError(t, lease.Release(t.Context()))
}

func TestUnreadableRecordsAreErrCorrupt(t *testing.T) {
	for _, corruptData := range []string{"", "2{}", "1{"} {
		s, d := newStore()
		ctx, data := t.Context(), []byte(corruptData)
		healthy := admitAndAcquire(t, s, "k").Run()
		require.NoError(t, d.Commit(ctx, driver.Change{
			Conversation: "bad", Runs: []driver.Run{{ID: "r", Active: true, Data: data}},
			Admissions: []driver.Admission{{Key: "k", Data: data}}, Entries: []driver.Entry{{Log: "history", Position: 1, Data: data}},
		}))
		for _, err := range []error{
			getError(s.Queue(ctx, "bad")), getError(s.Run(ctx, "bad", "r")), getError(s.Find(ctx, "bad", "k")), getError(s.History(ctx, "bad", 0, 1)),
			getError(s.Admit(ctx, store.Admission{Conversation: "bad", Key: "new"})),
		} {
			assert.ErrorIs(t, err, store.ErrCorrupt, "%q", corruptData)
		}
		runs, _, err := s.Recoverable(ctx, "", 10)
		require.ErrorIs(t, err, store.ErrCorrupt)
		assert.Equal(t, []store.Run{healthy}, runs)
	}
}

func TestInvalidArgumentsWriteNothing(t *testing.T) {
	s, d := newStore()
	ctx, lease := t.Context(), admitAndAcquire(t, s, "k")
	require.ErrorIs(t, lease.Save(ctx, store.Checkpoint{Snapshot: []byte("of no entry")}), driver.ErrInvalid)
	require.NoError(t, lease.Save(ctx, newCheckpoint(0)))
	_, _, scanErr := s.Recoverable(ctx, "", 0)
	for name, err := range map[string]error{
		"no key":             getError(s.Admit(ctx, store.Admission{Conversation: chat})),
		"NUL in a kind":      getError(s.Admit(ctx, store.Admission{Conversation: chat, Key: "k", Kind: "\x00"})),
		"no conversation":    getError(s.Queue(ctx, "")),
		"no run ID":          getError(s.Acquire(ctx, chat, "", "worker")),
		"no owner":           getError(s.TakeOver(ctx, lease.Run(), "")),
		"page limit 0":       getError(s.History(ctx, chat, 0, 0)),
		"scan limit 0":       scanErr,
		"From above To":      s.Compact(ctx, store.Summary{Conversation: chat, From: 2, To: 1}),
		"a future version":   s.Purge(ctx, chat, 99),
		"non-terminal state": lease.End(ctx, store.Ending{State: store.Running}),
		"an overwrite":       lease.Save(ctx, newCheckpoint(0)),
		"above MaxPosition":  lease.Save(ctx, newCheckpoint(driver.MaxPosition)),
	} {
		assert.ErrorIs(t, err, driver.ErrInvalid, name)
	}
	assert.Equal(t, 3, d.commitCount, "the admission, the acquisition and one step")
}

func getError[T any](_ T, err error) error { return err }
