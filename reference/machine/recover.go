package machine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/agentconform/agentconform/driver"
	"github.com/agentconform/agentconform/reference/store"
)

// maxConcurrentConversations is how many conversations Recover resumes at once.
const maxConcurrentConversations = 1000

// Recover finds the store's active runs whose Kind is in names, and passes each to resume,
// which normally calls [Machine.Continue]. Conversations are resumed concurrently, and the
// runs of one conversation in queue order. An error, or another machine's run at the front
// of the queue, stops only that conversation. Recover returns all errors, joined.
func Recover(ctx context.Context, st *store.Store, names []string, resume func(context.Context, store.Run) error) error {
	var mu sync.Mutex
	var errs []error
	recordError := func(err error) {
		mu.Lock()
		defer mu.Unlock()
		errs = append(errs, err)
	}
	var group errgroup.Group
	group.SetLimit(maxConcurrentConversations)
	isStarted := map[string]bool{}
	for cursor, hasMore := "", true; hasMore; hasMore = cursor != "" {
		runs, next, err := st.Recoverable(ctx, cursor, driver.MaxPage)
		recordError(err)
		for _, run := range runs {
			if !isStarted[run.Conversation] && slices.Contains(names, run.Kind) {
				isStarted[run.Conversation] = true
				group.Go(func() error {
					if err := resumeConversation(ctx, st, run.Conversation, names, resume); err != nil {
						recordError(fmt.Errorf("conversation %q: %w", run.Conversation, err))
					}
					return nil
				})
			}
		}
		cursor = next
	}
	_ = group.Wait() // the goroutines report through recordError
	return errors.Join(errs...)
}

// resumeConversation resumes the run at the front of the queue, repeatedly, until every
// run in the first queue that it read, with a Kind in names, has ended.
func resumeConversation(ctx context.Context, st *store.Store, conversation string, names []string, resume func(context.Context, store.Run) error) error {
	queue, err := st.Queue(ctx, conversation)
	for asOf := queue.Version; err == nil; queue, err = st.Queue(ctx, conversation) {
		needsResume := func(run store.Run) bool { return run.Admitted <= asOf && slices.Contains(names, run.Kind) }
		if !slices.ContainsFunc(queue.Runs, needsResume) {
			return nil
		}
		front := queue.Runs[0]
		if !slices.Contains(names, front.Kind) {
			return &store.RunError{Err: store.ErrQueued, Run: front}
		}
		if err := resume(ctx, front); err != nil && !errors.Is(err, store.ErrQueued) {
			return err
		}
	}
	return err
}
