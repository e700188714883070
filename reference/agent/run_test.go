package agent_test

import (
	"context"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/agentconform/agentconform/driver"
	"github.com/agentconform/agentconform/reference/agent"
	"github.com/agentconform/agentconform/reference/machine"
	"github.com/agentconform/agentconform/reference/store"
)

func readJournal(t *testing.T, options agent.Options) []machine.Entry {
	t.Helper()
	run, err := options.Store.Find(t.Context(), options.Conversation, options.Key)
	require.NoError(t, err)
	entries, err := machine.ReadJournal(t.Context(), options.Store, run)
	require.NoError(t, err)
	return entries
}

func TestMachineRunsAndReplays(t *testing.T) {
	s, options := newWorkScript(2), newStoredOptions()
	m := defineAgent(t, agent.Config{Model: s.model, Tools: newWorkTools(0)}).Machine(agent.Options{})
	live, err := m.Run(t.Context(), []byte("go"), machine.Options{Store: options.Store, Conversation: "c", Key: "k"})
	require.NoError(t, err)
	assert.Equal(t, "done", string(live.Run.Answer))
	var replayed agent.State
	for step, err := range m.Replay(readJournal(t, options)) {
		require.NoError(t, err)
		replayed = step.After
	}
	assert.Equal(t, live.State, replayed)
	assert.Len(t, s.requests, 3)
}

func TestResumedRunKeepsItsOriginalInstructions(t *testing.T) {
	runWithStore(t, func(t *testing.T, options agent.Options) {
		first := runAndSuspend(t, defineAgent(t, agent.Config{Model: newWorkScript(1).model, Tools: newWorkTools(time.Hour), Instructions: "old"}), options)
		s, start := newScript(), time.Now()
		second := runUntilStatus(t, defineAgent(t, agent.Config{Model: s.model, Tools: newWorkTools(0), Instructions: "new"}), options, agent.Done)
		assert.Equal(t, first.RunID, second.RunID)
		assert.Equal(t, []string{"system:old", "user:go", "assistant:t1", "tool:work"}, s.lastPrompt())
		assert.Zero(t, time.Since(start))
	})
}

func TestLoadReportsTheStatus(t *testing.T) {
	runWithStore(t, func(t *testing.T, options agent.Options) {
		a := defineAgent(t, agent.Config{Model: newWorkScript(1).model, Tools: newWorkTools(time.Minute)})
		load := func() agent.Result {
			loaded, err := a.Load(t.Context(), options.Store, "c", "k")
			assert.NoError(t, err)
			return loaded
		}
		_, err := a.Load(t.Context(), options.Store, "c", "k")
		require.ErrorIs(t, err, driver.ErrNotFound)
		runAndSuspend(t, a, options)
		assert.Equal(t, store.Queued, load().Status)
		during := make(chan agent.Status, 1)
		time.AfterFunc(time.Second, func() { during <- load().Status })
		result := runUntilStatus(t, a, options, agent.Done)
		assert.Equal(t, store.Running, <-during)
		assert.Equal(t, result, load())
	})
}

func TestSnapshotEvery(t *testing.T) {
	for every, position := range map[int]int64{0: 0, 3: 6, 5: 5} {
		runWithStore(t, func(t *testing.T, options agent.Options) {
			s := newWorkScript(3)
			s.turns = append(s.turns, newToolTurn("slow")) // this turn is journal entry 8, the last before the suspension
			a := defineAgent(t, agent.Config{Model: s.model, Tools: append(newWorkTools(0), newSleepTool("slow", time.Minute)), Cadence: machine.Cadence{SnapshotEvery: every}})
			live := runAndSuspend(t, a, options)
			snapshot, err := options.Store.Snapshot(t.Context(), "c", live.RunID)
			require.NoError(t, err)
			assert.Equal(t, position, snapshot.Position)
			loaded, err := a.Load(t.Context(), options.Store, "c", "k")
			require.NoError(t, err)
			assert.Equal(t, live.State, loaded.State)
		})
	}
}

func TestAbortEndsTheRunWithoutWaitingForATool(t *testing.T) {
	runWithAndWithoutStore(t, func(t *testing.T, options agent.Options) {
		var transcript agent.Transcript
		options.OnEvent, options.Abort = transcript.OnEvent, abortAfter(time.Second)
		ignoresContext := newTestTool("work", func(context.Context) (string, error) {
			time.Sleep(time.Minute)
			return "late", nil
		})
		start := time.Now()
		result := runUntilStatus(t, defineAgent(t, agent.Config{Model: newWorkScript(1).model, Tools: []agent.Tool{ignoresContext}}), options, agent.Cancelled)
		assert.Equal(t, time.Second, time.Since(start))
		assert.Len(t, result.State.Conversation(), 1)
		time.Sleep(time.Hour)
		assert.Equal(t, []string{"turn_settled:t1", "run_done:cancelled"}, formatEvents(transcript.Events()))
	})
}

func TestAbortBeforeStartSkipsTheModelAndIsPersisted(t *testing.T) {
	s, abort, options := newScript(), make(chan struct{}), newStoredOptions()
	close(abort)
	a := defineAgent(t, agent.Config{Model: s.model})
	runUntilStatus(t, a, agent.Options{Abort: abort}, agent.Cancelled)
	options.Abort = abort
	runUntilStatus(t, a, options, agent.Cancelled)
	options.Abort = nil // the stored run stays cancelled
	runUntilStatus(t, a, options, agent.Cancelled)
	assert.Empty(t, s.requests)
}

func TestCancelStopsTheOwnerAtItsNextHeartbeat(t *testing.T) {
	runWithStore(t, func(t *testing.T, options agent.Options) {
		start := time.Now()
		time.AfterFunc(1500*time.Millisecond, func() {
			won, err := agent.Cancel(t.Context(), options.Store, "c", "k")
			assert.NoError(t, err)
			assert.True(t, won)
		})
		runUntilStatus(t, defineAgent(t, agent.Config{Model: newWorkScript(1).model, Tools: newWorkTools(time.Hour)}), options, agent.Cancelled)
		assert.Equal(t, 2*time.Second, time.Since(start))
	})
}

func TestCancelDoesNotChangeAFinishedRun(t *testing.T) {
	a, options := defineAgent(t, agent.Config{Model: newScript().model}), newStoredOptions()
	_, err := agent.Cancel(t.Context(), options.Store, "c", "k")
	require.ErrorIs(t, err, driver.ErrNotFound)
	runUntilStatus(t, a, options, agent.Done)
	won, err := agent.Cancel(t.Context(), options.Store, "c", "k")
	require.NoError(t, err)
	assert.False(t, won)
	runUntilStatus(t, a, options, agent.Done)
}

func TestRecoverResumesRunsInQueueOrder(t *testing.T) {
	runWithStore(t, func(t *testing.T, options agent.Options) {
		a := defineAgent(t, agent.Config{Model: newWorkScript(1).model, Tools: newWorkTools(time.Minute)})
		runAndSuspend(t, a, options)
		for _, key := range []string{"z", "a", "urgent"} {
			_, err := a.Run(t.Context(), key, agent.Options{Store: options.Store, Conversation: "c", Key: key, Urgent: key == "urgent"})
			require.ErrorIs(t, err, store.ErrQueued)
		}
		options.Conversation = "other-conversation"
		runAndSuspend(t, defineAgent(t, agent.Config{Name: "other", Model: newWorkScript(1).model, Tools: newWorkTools(time.Minute)}), options)

		results, err := agent.Recover(t.Context(), agent.Options{Store: options.Store}, a)
		require.NoError(t, err)
		var order []string
		for _, result := range results {
			order = append(order, result.Key+":"+result.State.Input+":"+result.Output.Content)
		}
		assert.Equal(t, []string{"k:go:done", "urgent:urgent:done", "z:z:done", "a:a:done"}, order)
	})
}

func TestRecoverRejectsInvalidArguments(t *testing.T) {
	a := defineAgent(t, agent.Config{Model: failingModel})
	_, err := agent.Recover(t.Context(), agent.Options{}, a)
	require.ErrorContains(t, err, "Store")
	_, err = agent.Recover(t.Context(), newStoredOptions(), a, a)
	require.ErrorContains(t, err, `Name "agent"`)
}

// 1,000 runs block in the model. Then a third complete, a third are aborted and a third
// are suspended. Each input is the status that its run should end with.
func TestConcurrentRunsLeakNoGoroutines(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	const runs = 1000
	var waiting, returned sync.WaitGroup
	waiting.Add(runs)
	answer, abort, st := make(chan struct{}), make(chan struct{}), newStoredOptions().Store
	a := defineAgent(t, agent.Config{Deadline: time.Hour, Model: func(ctx context.Context, request agent.Request) (agent.Turn, error) {
		waiting.Done()
		if request.Messages[0].Content == string(agent.Done) {
			<-answer
		} else {
			<-ctx.Done()
		}
		return agent.Turn{Content: "done"}, nil
	}})
	suspended, stop := context.WithCancel(t.Context())
	for i := range runs {
		returned.Go(func() {
			ctx, options := t.Context(), agent.Options{Store: st, Conversation: strconv.Itoa(i), Key: "k"}
			want, wantErr := agent.Done, error(nil)
			switch i % 3 {
			case 1:
				options.Abort, want = abort, agent.Cancelled
			case 2:
				ctx, want, wantErr = suspended, store.Queued, context.Canceled
			}
			result, err := a.Run(ctx, string(want), options)
			assert.ErrorIs(t, err, wantErr)
			assert.Equal(t, want, result.Status)
		})
	}
	waiting.Wait()
	close(answer)
	close(abort)
	stop()
	returned.Wait()
}
