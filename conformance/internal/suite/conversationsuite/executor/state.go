package executor

import (
	"context"
	"errors"
	"fmt"

	"github.com/agentconform/agentconform/conformance/internal/suite/conversationsuite/model"
	tc "github.com/agentconform/agentconform/conformance/internal/suite/conversationsuite/testcase"
	"github.com/agentconform/agentconform/reference/store"
)

const (
	readPageSize = 5    // small, so that histories and journals span several pages
	maxPages     = 5000 // far more than the data of any program fills
)

var (
	errEndlessPages = errors.New("pagination does not end")
	allKeys         = []int{0, 1, 2, 3, 4}
)

// storedState is what was read from the store about one conversation.
type storedState struct {
	observations []observation
	runIDs       [tc.KeyCount]string
}

// observation is one formatted value from the store, and how to get the same value from a model.
type observation struct {
	name, got   string
	getExpected func(model.Conversation) string
}

// readState reads the queue and history of the conversation, and the runs under keys. If there
// are several keys it also reads their journals. A failed read is recorded as the value.
func readState(ctx context.Context, s *store.Store, conversation string, keys []int) (state storedState) {
	record := func(name, got string, err error, getExpected func(model.Conversation) string) {
		state.observations = append(state.observations, observation{name, formatResponse(got, err), getExpected})
	}
	queue, err := s.Queue(ctx, conversation)
	record("the queue of "+conversation, model.FormatList(model.FormatEach(queue.Runs, formatRun)), err, model.Conversation.DescribeQueue)
	history, err := readHistory(ctx, s, conversation)
	items := model.FormatEach(history, func(i store.Item) string { return model.FormatItem(string(i.Kind), string(i.Data)) })
	record("the history of "+conversation, model.FormatList(items), err, model.Conversation.DescribeHistory)

	for _, keyIndex := range keys {
		key := tc.FormatKey(keyIndex)
		run, err := s.Find(ctx, conversation, key)
		record("the run under "+key+" in "+conversation, formatRun(run), err,
			func(m model.Conversation) string { run, _ := m.DescribeRun(key); return run })
		state.runIDs[keyIndex] = run.ID
		if err == nil && len(keys) > 1 {
			journal, journalErr := readJournal(ctx, s, run)
			snapshot, snapshotErr := s.Snapshot(ctx, conversation, run.ID)
			entries := model.FormatEach(journal, func(e store.Entry) string { return string(e.Data) })
			record("the journal of "+key+" in "+conversation, model.FormatJournal(entries, string(snapshot.Data)), errors.Join(journalErr, snapshotErr),
				func(m model.Conversation) string { _, journal := m.DescribeRun(key); return journal })
		}
	}
	return state
}

// compareWith returns a violation for the first observation that differs from expected.
func (s storedState) compareWith(expected model.Conversation) error {
	for _, o := range s.observations {
		if want := o.getExpected(expected); o.got != want {
			return newMismatch(o.got, want, wrongState).After("read " + o.name)
		}
	}
	return nil
}

func readHistory(ctx context.Context, s *store.Store, conversation string) ([]store.Item, error) {
	return readAllPages(func(after int64) ([]store.Item, error) { return s.History(ctx, conversation, after, readPageSize) },
		func(item store.Item) int64 { return item.Position })
}

func readJournal(ctx context.Context, s *store.Store, run store.Run) ([]store.Entry, error) {
	return readAllPages(func(after int64) ([]store.Entry, error) {
		return s.Journal(ctx, run.Conversation, run.ID, after, readPageSize)
	},
		func(entry store.Entry) int64 { return entry.Position })
}

// readAllPages calls readPage with the position of the last item so far, until a page is empty.
func readAllPages[T any](readPage func(after int64) ([]T, error), getPosition func(T) int64) (all []T, err error) {
	var after int64
	for range maxPages {
		page, err := readPage(after)
		if err != nil || len(page) == 0 {
			return all, err
		}
		if position := getPosition(page[len(page)-1]); position <= after {
			return nil, fmt.Errorf("%w: the page after position %d ends at position %d", errEndlessPages, after, position)
		}
		all, after = append(all, page...), getPosition(page[len(page)-1])
	}
	return nil, fmt.Errorf("%w: more entries after %d pages", errEndlessPages, maxPages)
}

func formatRun(run store.Run) string { return toModelRun(run).String() }
