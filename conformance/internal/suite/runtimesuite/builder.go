package runtimesuite

import (
	"fmt"
	"slices"
	"time"

	"github.com/agentconform/agentconform/conformance/internal/engine"
	"github.com/agentconform/agentconform/conformance/internal/suite/runtimesuite/testcase"
	"github.com/agentconform/agentconform/conformance/subject"
)

// builder holds a scenario while a generator builds it. A generator may use any feature:
// buildScenario removes what the runtime lacks. Changing the order of draws changes the cases
// that a seed gives.
type builder struct {
	draw     engine.Draw[*Target]
	scenario *testcase.Scenario
	agent    *subject.Spec     // of scenario
	workTool *subject.ToolSpec // the tool "work", which about two in three calls use
}

// buildScenario calls generate on a scenario that has the tools "work" and "other" and a final turn.
func buildScenario(draw engine.Draw[*Target], generate func(*builder)) testcase.Scenario {
	scenario := &testcase.Scenario{Agent: subject.Spec{Tools: []subject.ToolSpec{{Name: "work"}, {Name: "other"}}}}
	b := &builder{draw: draw, scenario: scenario, agent: &scenario.Agent, workTool: &scenario.Agent.Tools[0]}
	scenario.FinalTurn.ExtraTicks = b.drawInt(0, 5)
	generate(b)
	result := scenario.RestrictTo(draw.Target.Runtime)
	if err := result.Validate(); err != nil {
		panic(fmt.Sprintf("generated an invalid scenario: %v", err))
	}
	return result
}

const hourTicks = int(time.Hour / testcase.Tick)

func ticks(count int) time.Duration { return time.Duration(count) * testcase.Tick }

// timeLimit adds half a tick, so that the limit never expires at the same time as a handler returns.
func timeLimit(tickCount int) time.Duration { return ticks(tickCount) + testcase.Tick/2 }

// drawInt draws uniformly from low to high, inclusive.
func (b *builder) drawInt(low, high int) int { return low + b.draw.Percentile()*(high-low+1)/100 }

// oneIn calls apply with a probability of 1/n.
func (b *builder) oneIn(n int, apply func()) {
	if b.draw.OneIn(n) {
		apply()
	}
}

// addTurns adds turnCount turns, each with from half of maxCalls to maxCalls tool calls. Call IDs
// and arguments repeat from turn to turn, as those of a real model may.
func (b *builder) addTurns(turnCount, maxCalls int) {
	for range turnCount {
		turn := testcase.Turn{ExtraTicks: b.drawInt(0, 5)}
		for i := range b.drawInt((maxCalls+1)/2, maxCalls) {
			turn.Calls = append(turn.Calls, testcase.Call{
				ExtraTicks: b.drawInt(0, 9), ID: string(rune('a' + i)), Name: engine.Pick(b.draw, "work", "work", "other"), Args: fmt.Sprintf(`{"n":%d}`, i+1),
			})
		}
		b.scenario.Turns = append(b.scenario.Turns, turn)
	}
}

// addFewTurns adds one or two turns, few enough for a sweep over every injection point.
func (b *builder) addFewTurns() { b.addTurns(engine.Cycle(b.draw, 1, 2), 2) }

// addStage inserts a turn without calls, which ends one stage and starts another.
func (b *builder) addStage() {
	b.scenario.Turns = slices.Insert(b.scenario.Turns, b.drawInt(0, len(b.scenario.Turns)), testcase.Turn{ExtraTicks: b.drawInt(0, 5)})
}

func (b *builder) addPriorRuns() {
	for range b.drawInt(1, 2) {
		prior := engine.Pick(b.draw, testcase.PriorRunKinds...)
		b.scenario.PriorRuns = append(b.scenario.PriorRuns, prior)
	}
}

// listCalls returns pointers to the tool calls of all turns.
func (b *builder) listCalls() (calls []*testcase.Call) {
	for _, turn := range b.scenario.Turns {
		for i := range turn.Calls {
			calls = append(calls, &turn.Calls[i])
		}
	}
	return calls
}

// listTurns returns pointers to the final turn and then to the others.
func (b *builder) listTurns() []*testcase.Turn {
	turns := []*testcase.Turn{&b.scenario.FinalTurn}
	for i := range b.scenario.Turns {
		turns = append(turns, &b.scenario.Turns[i])
	}
	return turns
}

func (b *builder) pickCall() *testcase.Call { return engine.Pick(b.draw, b.listCalls()...) }

func (b *builder) pickTurn() *testcase.Turn { return engine.Pick(b.draw, b.listTurns()...) }

func (b *builder) drawRetry(maxAttempts int) subject.Retry {
	base := ticks(engine.Pick(b.draw, 4, 10))
	return subject.Retry{MaxAttempts: maxAttempts, Base: base, Cap: base * engine.Pick[*Target, time.Duration](b.draw, 1, 4, 100), Factor: engine.Pick(b.draw, 1.0, 3, 5)}
}

// drawFailures draws count failures from extraKinds and those that any handler can have.
func (b *builder) drawFailures(count int, extraKinds ...testcase.Failure) (failures []testcase.Failure) {
	kinds := append(extraKinds, testcase.PlainError, testcase.PlainError, testcase.CanceledError, testcase.DeadlineError)
	for range count {
		failures = append(failures, engine.Pick(b.draw, kinds...))
	}
	return failures
}

// addModelRetry makes one model call fail once, under a policy that retries it.
func (b *builder) addModelRetry() {
	if b.draw.Target.Runtime.Has(subject.Retries) {
		b.agent.Retry = b.drawRetry(b.drawInt(2, 3))
		b.pickTurn().Failures = b.drawFailures(1)
	}
}

// addToolFailures makes about a third of the calls fail, from 1 to maxAttempts times each. Only
// the tool "work" gets a retry policy, so some failures are retried and some are final.
func (b *builder) addToolFailures(maxAttempts int) {
	if maxAttempts > 1 {
		b.workTool.Retry = b.drawRetry(maxAttempts)
	}
	for range 1 + len(b.listCalls())/3 {
		b.pickCall().Failures = b.drawFailures(b.drawInt(1, maxAttempts), testcase.TaggedError)
	}
}

// invalidArgs are not a JSON object with an integer "n".
var invalidArgs = []string{`{"n":"one"}`, `{"n":`, `{}`, `{"n":1.5}`, `{"n":null}`, `[1]`, `null`, ``, `{"n":1}}`}

// invalidateCall gives one call an undeclared tool or invalid arguments.
func (b *builder) invalidateCall() {
	call := b.pickCall()
	if b.draw.OneIn(3) {
		call.Name = "missing"
	} else {
		call.Args = engine.Pick(b.draw, invalidArgs...)
	}
}

func (b *builder) enableFanOut() { b.agent.ToolConcurrency = b.drawInt(2, 4) }

// reverseCompletionOrder enables fan-out, and makes the later calls of each turn finish first.
func (b *builder) reverseCompletionOrder() {
	b.enableFanOut()
	for _, turn := range b.scenario.Turns {
		for i := range turn.Calls {
			turn.Calls[i].ExtraTicks = 3 * (len(turn.Calls) - i)
		}
	}
}

// enableCompaction has every two turns replaced by a summary.
func (b *builder) enableCompaction() {
	b.agent.AfterTurns, b.agent.KeepTurns, b.scenario.Summarizer.ExtraTicks = 2, 0, b.drawInt(0, 5)
}

func (b *builder) enableStreaming() {
	for _, turn := range b.listTurns() {
		turn.Streams = true
	}
}

// ignoreContexts makes every handler keep running after its context ends.
func (b *builder) ignoreContexts() {
	for _, behavior := range b.scenario.Behaviors() {
		behavior.IgnoresContext = true
	}
}

// varyOutputs gives some outputs a form that is easily lost in storage or in a prompt: opaque
// bytes, special characters, or no text at all.
func (b *builder) varyOutputs() {
	for _, turn := range b.listTurns() {
		turn.HasProviderData, turn.Streams, turn.NoContent = b.draw.OneIn(2), b.draw.OneIn(2), len(turn.Calls) > 0 && b.draw.OneIn(4)
	}
	for _, behavior := range b.scenario.Behaviors() {
		behavior.SpecialCharacters = b.draw.OneIn(4)
	}
	for _, call := range b.listCalls() {
		call.EmptyResult = b.draw.OneIn(8)
	}
}

// mixSequentialFeatures enables a random subset of the features that involve neither concurrency
// nor a time limit, and so can be combined with store faults.
func (b *builder) mixSequentialFeatures() {
	b.varyOutputs()
	b.oneIn(3, b.addModelRetry)
	b.oneIn(2, func() { b.addToolFailures(b.drawInt(1, 3)) })
	b.oneIn(5, b.invalidateCall)
	b.oneIn(3, b.enableCompaction)
	b.oneIn(5, b.addPriorRuns)
	b.oneIn(4, func() { b.agent.SnapshotEvery = b.drawInt(1, 3) })
	b.oneIn(5, func() { b.agent.Tools[1].AtMostOnce = true })
	b.oneIn(5, b.addStage)
}

// mixAllFeatures is mixSequentialFeatures plus fan-out, heartbeats and time limits.
func (b *builder) mixAllFeatures() {
	b.mixSequentialFeatures()
	b.oneIn(2, b.enableFanOut)
	b.oneIn(6, func() { b.agent.Beat = ticks(7) })
	b.oneIn(5, func() { b.workTool.Timeout = timeLimit(b.drawInt(4, 30)) })
	b.oneIn(8, func() { b.agent.Deadline = timeLimit(b.drawInt(8, 40)) })
}

// addFewMixedTurns is addFewTurns with mixAllFeatures. A property's first case stays plain, so
// that a basic bug is found in a simple scenario.
func (b *builder) addFewMixedTurns() {
	b.addFewTurns()
	if b.draw.Index > 0 {
		b.mixAllFeatures()
	}
}

// cycleTerminalState makes the run end, depending on the case's index, with a model error, at
// MaxTurns, by StopWhen, or normally.
func (b *builder) cycleTerminalState() {
	switch b.draw.Index % 5 {
	case 1:
		b.scenario.FinalTurn.Failures = b.drawFailures(1)
	case 2:
		b.agent.MaxTurns = 1
	case 3:
		b.scenario.StopAfterTurns = 1
	}
}

// addInstance appends instance. If it has Actions and no InjectionPoint, it is swept.
func (b *builder) addInstance(instance testcase.Instance) {
	b.scenario.Instances = append(b.scenario.Instances, instance)
}

// sweep adds an instance that gets actions at each injection point in turn. Every third case
// uses the waits instead.
func (b *builder) sweep(actions ...testcase.Action) {
	b.addInstance(testcase.Instance{Actions: actions, WhenIdle: b.draw.Index%3 == 2})
}

// sweepWaits adds an instance that gets actions during each of its waits in turn.
func (b *builder) sweepWaits(actions ...testcase.Action) {
	b.addInstance(testcase.Instance{Actions: actions, WhenIdle: true})
}

// injectAtRandomPoint adds an instance that gets action at one injection point.
func (b *builder) injectAtRandomPoint(action testcase.Action) {
	instance := testcase.Instance{Actions: []testcase.Action{action}, InjectionPoint: b.drawInt(1, 24), DowntimeTicks: b.drawDowntime(), WhenIdle: b.draw.OneIn(2)}
	if instance.WhenIdle || !b.draw.Target.Runtime.Has(testcase.SuiteStore) { // there are fewer points
		instance.InjectionPoint = b.drawInt(1, 6)
	}
	b.addInstance(instance)
}

// injectAtHandler adds an instance that gets action as its nth handler starts.
func (b *builder) injectAtHandler(n int, action testcase.Action) {
	b.addInstance(testcase.Instance{Actions: []testcase.Action{action}, InjectionPoint: n, AtHandlerStart: true})
}

// drawDowntime returns up to an hour of ticks in virtual time, and 0 in real time.
func (b *builder) drawDowntime() int {
	if !b.draw.Target.Runtime.Has(testcase.VirtualTime) {
		return 0
	}
	return engine.Pick(b.draw, 0, 2, 20, hourTicks)
}

// drawInterruption draws an action that stops an instance and leaves its run resumable.
func (b *builder) drawInterruption() testcase.Action {
	return engine.Pick(b.draw, testcase.Crash, testcase.Crash, testcase.Suspend)
}

// cloneConfig returns a copy of the initial config, for [testcase.Instance.NewConfig].
func (b *builder) cloneConfig() *testcase.Config {
	config := b.scenario.Config
	config.Agent.Tools = slices.Clone(config.Agent.Tools)
	return &config
}

// sumDurations returns how long the first turnCount turns and their calls take, without
// failures or fan-out.
func (b *builder) sumDurations(turnCount int) (total time.Duration) {
	for _, turn := range b.scenario.AllTurns()[:turnCount] {
		total += turn.Duration()
		for _, call := range turn.Calls {
			total += call.Duration()
		}
	}
	return total
}
