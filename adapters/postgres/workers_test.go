package postgres_test

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/agentconform/agentconform/adapters/postgres"
	"github.com/agentconform/agentconform/internal/pgtest"
	"github.com/agentconform/agentconform/reference/agent"
	"github.com/agentconform/agentconform/reference/machine"
	"github.com/agentconform/agentconform/reference/store"
)

const (
	workerEnvVar = "POSTGRES_TEST_WORKER" // holds the schema, the number of conversations and a seed
	runSteps     = 5                      // model, tool, model, tool, model
)

// eventLog is a file that all worker processes append to, and that survives their kills.
// Each line is one write of the form "kind conversation number".
type eventLog struct{ file *os.File }

func (events eventLog) record(kind, conversation string, number int) {
	if _, err := fmt.Fprintln(events.file, kind, conversation, number); err != nil {
		panic(err)
	}
}

// defineLoggingAgent returns an agent that runs runSteps steps and records each model and
// tool call as an "effect" event. Its final output is its process ID.
func defineLoggingAgent(events eventLog) (*agent.Agent, error) {
	type stepID struct {
		Conversation string
		Step         int
	}
	performEffect := func(_ context.Context, id stepID) (int, error) {
		events.record("effect", id.Conversation, id.Step)
		time.Sleep(2 * time.Millisecond)
		return id.Step, nil
	}
	return agent.Define(agent.Config{
		Tools:      []agent.Tool{agent.NewTool("act", "Has an effect.", performEffect)},
		Cadence:    machine.Cadence{HeartbeatInterval: 200 * time.Millisecond, LeaseTimeout: time.Second},
		MaxCrashes: 100,
		Model: func(ctx context.Context, request agent.Request) (agent.Turn, error) {
			id := stepID{request.Messages[0].Content, len(request.Messages)}
			if _, err := performEffect(ctx, id); err != nil || id.Step == runSteps {
				return agent.Turn{Content: strconv.Itoa(os.Getpid())}, err
			}
			args := fmt.Sprintf(`{"Conversation":%q,"Step":%d}`, id.Conversation, id.Step+1)
			return agent.Turn{Calls: []agent.Call{{Name: "act", Args: args}}}, nil
		},
	})
}

// runWorker is the main function of a worker process. It runs every conversation to
// completion, in an order that depends on its seed.
func runWorker() error {
	var schema string
	var conversations, seed int
	if _, err := fmt.Sscan(os.Getenv(workerEnvVar), &schema, &conversations, &seed); err != nil {
		return err
	}
	go func() { // exit when the test process does, which closes stdin
		_, _ = io.Copy(io.Discard, os.Stdin)
		os.Exit(1)
	}()
	ctx, events := context.Background(), eventLog{os.Stdout}
	db, err := postgres.Open(ctx, os.Getenv(pgtest.URLEnvVar), postgres.WithSchema(schema))
	if err != nil {
		return err
	}
	a, err := defineLoggingAgent(events)
	if err != nil {
		return err
	}
	var runs errgroup.Group
	runs.SetLimit(24)
	st := store.New(db)
	for _, n := range rand.New(rand.NewPCG(1, uint64(seed))).Perm(conversations) {
		runs.Go(func() error {
			name := strconv.Itoa(n)
			result, err := a.Run(ctx, name, agent.Options{Store: st, Conversation: name, Key: "k", OnStep: func(step agent.Step) {
				events.record("saved", name, countSavedSteps(step.After))
			}, OnEvent: func(event agent.Event) {
				if event.Kind == agent.RunDone {
					events.record("done", name, 0)
				}
			}})
			if err != nil {
				return err
			}
			processID, err := strconv.Atoi(result.Output.Content)
			events.record("result", name, processID)
			return err
		})
	}
	return runs.Wait()
}

// countSavedSteps returns the number of model and tool calls whose results are in state.
func countSavedSteps(state agent.State) int {
	if state.OpenTurn != nil && state.Calls[0].Outcome == nil {
		return 2*state.Turns - 1
	}
	return 2 * state.Turns
}

// Three worker processes compete for the same conversations while random workers are
// killed and replaced. No step may run again once it is saved, and every run must finish
// exactly once, with one result.
func TestKilledWorkersRepeatNoSavedStep(t *testing.T) {
	conversations, kills := 200, 12
	if testing.Short() {
		conversations, kills = 40, 2
	}
	f := newFixture(t)
	st := store.New(f.open())
	file, err := os.OpenFile(filepath.Join(t.TempDir(), "events.log"), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	require.NoError(t, err)
	defer func() { assert.NoError(t, file.Close()) }()
	events := eventLog{file}
	a, err := defineLoggingAgent(events)
	require.NoError(t, err)
	readEvents := func() string {
		text, err := os.ReadFile(file.Name())
		assert.NoError(t, err)
		return string(text)
	}

	startCount := 0
	startWorker := func() *exec.Cmd {
		startCount++
		cmd := exec.CommandContext(t.Context(), os.Args[0])
		cmd.Env = append(os.Environ(), pgtest.URLEnvVar+"="+f.url, fmt.Sprintf("%s=%s %d %d", workerEnvVar, f.schema, conversations, startCount))
		cmd.Stdout, cmd.Stderr = file, os.Stderr
		require.NoError(t, getError(cmd.StdinPipe()))
		require.NoError(t, cmd.Start())
		return cmd
	}
	workers := []*exec.Cmd{startWorker(), startWorker(), startWorker()}
	random, effectsPerKill := rand.New(rand.NewPCG(1, 2)), conversations*runSteps/(kills+1)
	killedCount := 0
	for kill := range kills {
		killAfter := kill*effectsPerKill + 1 + random.IntN(effectsPerKill)
		require.Eventually(t, func() bool { return strings.Count(readEvents(), "effect") >= killAfter }, testTimeout, 5*time.Millisecond)
		target := random.IntN(len(workers))
		require.NoError(t, workers[target].Process.Kill())
		_ = workers[target].Wait()                   // the exit status is checked below
		if !workers[target].ProcessState.Success() { // a late kill can find the worker already finished
			killedCount++
		}
		// The worker may have been killed between saving a step and recording the event.
		active, _, err := st.Recoverable(t.Context(), "", conversations)
		require.NoError(t, err)
		for _, run := range active {
			stored, err := a.Load(t.Context(), st, run.Conversation, run.Key)
			require.NoError(t, err)
			events.record("saved", run.Conversation, countSavedSteps(stored.State))
		}
		workers[target] = startWorker()
	}
	require.Positive(t, killedCount, "every worker finished before it was killed")
	for _, worker := range workers {
		require.NoError(t, worker.Wait())
	}

	type progress struct{ lastSaved, lastEffect, doneEventCount, processID int }
	records, effects := make([]progress, conversations), 0
	for line := range strings.Lines(readEvents()) {
		var kind string
		var conversation, number int
		require.NoError(t, getError(fmt.Sscan(line, &kind, &conversation, &number)))
		switch r := &records[conversation]; kind {
		case "effect":
			assert.Greater(t, number, r.lastSaved, "a saved step ran again: %s", line)
			assert.Contains(t, []int{r.lastEffect, r.lastEffect + 1}, number, "a step out of order: %s", line)
			r.lastEffect, effects = number, effects+1
		case "saved":
			r.lastSaved = max(r.lastSaved, number)
		case "done":
			r.doneEventCount++
		case "result":
			assert.Contains(t, []int{0, number}, r.processID, "two different results: %s", line)
			r.processID = number
		}
	}
	for conversation, r := range records {
		assert.Equal(t, runSteps, r.lastEffect)
		assert.LessOrEqual(t, r.doneEventCount, 1)
		history, err := st.History(t.Context(), strconv.Itoa(conversation), 0, 10)
		require.NoError(t, err)
		require.Len(t, history, 2, "one input and one output")
		assert.Equal(t, strconv.Itoa(r.processID), string(history[1].Data))
	}
	t.Logf("%d kills; %d steps were in flight and ran again", killedCount, effects-conversations*runSteps)
}
