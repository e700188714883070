package mutants

import (
	"context"
	"slices"
	"sync"

	"github.com/agentconform/agentconform/conformance/internal/rules"
	"github.com/agentconform/agentconform/conformance/mutants/internal/testruntime"
	"github.com/agentconform/agentconform/conformance/subject"
)

// endedRun is what a runtime with a full history knows about an earlier run.
type endedRun struct {
	input     string
	outcome   subject.Outcome
	turns     []subject.Message // its turns with calls, and their results
	lastChunk string            // of a model call that returned no turn, or whose turn was not stored
}

// renderRun returns the history of run with its tool calls. It omits the input of a run that
// failed before its first turn.
func renderRun(run endedRun) []subject.Message {
	if run.outcome.Status == subject.Failed && len(run.turns) == 0 {
		return nil
	}
	messages := slices.Concat([]subject.Message{{Role: subject.User, Content: run.input}}, run.turns)
	if run.outcome.Output != "" {
		messages = append(messages, subject.Message{Role: subject.Assistant, Content: run.outcome.Output})
	}
	return messages
}

// conversationRuns records the runs of one conversation, across boots.
type conversationRuns struct {
	mu     sync.Mutex
	inputs []string            // in the order in which the runs started
	runs   map[string]endedRun // by input
}

// updateRun applies edit to the record of the run with input, unless that run has ended.
func (c *conversationRuns) updateRun(input string, edit func(*endedRun)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	run, exists := c.runs[input]
	if !exists {
		c.inputs, run.input = append(c.inputs, input), input
	}
	if !run.outcome.Status.Ended() {
		edit(&run)
		c.runs[input] = run
	}
}

// renderHistory returns the messages of the runs that precede the one with input.
func (c *conversationRuns) renderHistory(input string, render func(endedRun) []subject.Message) (history []subject.Message) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, earlier := range c.inputs[:slices.Index(c.inputs, input)] {
		history = append(history, render(c.runs[earlier])...)
	}
	return history
}

// splitPrompt returns the index of input in prompt, and the turns that follow it.
func splitPrompt(prompt []subject.Message, input string) (inputIndex int, turns []subject.Message) {
	inputIndex = slices.IndexFunc(prompt, func(m subject.Message) bool { return m.Content == input })
	return inputIndex, slices.Clone(prompt[inputIndex+1:])
}

// withHistory returns the correct test runtime, with a history that render builds from each earlier run.
func withHistory(render func(endedRun) []subject.Message) subject.Runtime {
	var conversations sync.Map // from a location and a conversation to its *conversationRuns
	runtime := testruntime.Subject()
	runtime.Boot = func(_ context.Context, env subject.Env) (subject.Instance, error) {
		inner := testruntime.New(env)
		run := func(ctx context.Context, request subject.Request) (subject.Outcome, error) {
			value, _ := conversations.LoadOrStore(env.Location+request.Conversation, &conversationRuns{runs: map[string]endedRun{}})
			runs, runEnv := value.(*conversationRuns), env
			runEnv.Model = func(ctx context.Context, prompt []subject.Message, stream func(string)) (subject.Turn, error) {
				inputIndex, turns := splitPrompt(prompt, request.Input)
				runs.updateRun(request.Input, func(r *endedRun) { r.turns, r.lastChunk = turns, "" })
				return env.Model(ctx, slices.Concat(prompt[:1], runs.renderHistory(request.Input, render), prompt[inputIndex:]), func(chunk string) {
					runs.updateRun(request.Input, func(r *endedRun) { r.lastChunk = chunk })
					stream(chunk)
				})
			}
			outcome, err := testruntime.New(runEnv).Run(ctx, request)
			if outcome.Status.Ended() {
				runs.updateRun(request.Input, func(r *endedRun) {
					if r.outcome = outcome; outcome.Status != subject.Done {
						_, r.turns = splitPrompt(outcome.Kept, request.Input)
					}
				})
			}
			return outcome, err
		}
		return &wrappedInstance{Runtime: inner, run: run, cancel: inner.Cancel}, nil
	}
	return runtime
}

func listHistoryMutants() []Mutant {
	type messages = []subject.Message
	// newMutant applies edit to the correct history of each run that isAffected accepts.
	newMutant := func(name, description string, isAffected func(endedRun) bool, edit func(endedRun, messages) messages) Mutant {
		return newRuntimeMutant(rules.AgentPrompt, name, description, withHistory(func(run endedRun) messages {
			if isAffected(run) {
				return edit(run, renderRun(run))
			}
			return renderRun(run)
		}))
	}
	hasTurns := func(run endedRun) bool { return len(run.turns) > 2 }
	appendChunk := func(run endedRun, m messages) messages {
		return append(m, subject.Message{Role: subject.Assistant, Content: run.lastChunk})
	}
	return []Mutant{
		newMutant("history-empty-after-abort", "stores an empty assistant message when it is aborted before the first token",
			func(r endedRun) bool {
				return r.outcome.Status == subject.Cancelled && len(r.turns) == 0 && r.lastChunk == ""
			}, appendChunk),
		newMutant("history-partial-turn", "stores the chunks of a cancelled model call as a turn",
			func(r endedRun) bool { return r.outcome.Status == subject.Cancelled && r.lastChunk != "" }, appendChunk),
		newMutant("history-empty-after-guard", "stores an empty assistant message when a run reaches MaxTurns",
			func(r endedRun) bool { return r.outcome.Reason == "turn_limit" && r.lastChunk == "" }, appendChunk),
		newMutant("history-orphaned-call", "keeps an earlier run's open call without a result", hasTurns, func(_ endedRun, m messages) messages {
			return slices.DeleteFunc(m, func(m subject.Message) bool { return m.Result.Tag == "interrupted" })
		}),
		newMutant("history-orphaned-result", "keeps an earlier run's results without their calls", hasTurns,
			func(_ endedRun, m messages) messages { return slices.Delete(m, 1, 2) }),
		newMutant("history-duplicate-result", "repeats a result of an earlier run", hasTurns,
			func(_ endedRun, m messages) messages { return slices.Insert(m, 2, m[2]) }),
		newMutant("history-duplicate-turn", "repeats the turns of an earlier run", hasTurns,
			func(r endedRun, m messages) messages { return slices.Insert(m, 1, r.turns...) }),
		newMutant("history-results-reordered", "swaps two results of an earlier run", hasTurns,
			func(_ endedRun, m messages) messages { m[2], m[3] = m[3], m[2]; return m }),
		newMutant("history-result-lost", "renders an earlier run's stored result as interrupted", hasTurns,
			func(_ endedRun, m messages) messages { m[2].Result = subject.Result{Tag: "interrupted"}; return m }),
		newMutant("history-failed-run-omitted", "omits a run that failed after its first turn",
			func(r endedRun) bool { return r.outcome.Status == subject.Failed }, func(endedRun, messages) messages { return nil }),
	}
}
