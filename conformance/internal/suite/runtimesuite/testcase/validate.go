package testcase

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/agentconform/agentconform/conformance/internal/engine"
	"github.com/agentconform/agentconform/conformance/subject"
)

const maxDuration = 2 * time.Hour

// validator keeps the first error. Messages name a field by its JSON key, since the scenario
// that fails is a file.
type validator struct{ err error }

func (v *validator) require(ok bool, format string, args ...any) {
	if !ok && v.err == nil {
		v.err = fmt.Errorf(format, args...)
	}
}

func (v *validator) requireRange(key string, value, low, high int) {
	v.err = cmp.Or(v.err, engine.CheckRange(key, value, low, high))
}

func (v *validator) requireDuration(key string, value time.Duration) {
	v.require(value >= 0 && value <= maxDuration, "%s is %v, want 0s to %v", key, value, maxDuration)
}

// Validate returns an error if s is malformed, or has no result that the model could predict.
func (s Scenario) Validate() error {
	var v validator
	v.requireRange("the length of turns", len(s.Turns), 0, 1000)
	v.requireRange("the length of lives", len(s.Instances), 0, 100)
	v.requireRange("the length of earlier", len(s.PriorRuns), 0, 100)
	v.requireRange("the length of answer.calls", len(s.FinalTurn.Calls), 0, 0)
	var hasTimeLimit, hasFanOut, hasHeartbeat bool
	for _, config := range s.configs() {
		v.checkConfig(*config)
		agent := config.Agent
		hasToolTimeout := slices.ContainsFunc(agent.Tools, func(t subject.ToolSpec) bool { return t.Timeout > 0 })
		hasTimeLimit = hasTimeLimit || hasToolTimeout || agent.MaxElapsed > 0 || agent.Deadline > 0
		hasFanOut = hasFanOut || agent.ToolConcurrency > 1
		hasHeartbeat = hasHeartbeat || agent.Beat > 0
	}
	for _, prior := range s.PriorRuns {
		v.require(slices.Contains(PriorRunKinds, prior), "earlier has the unknown value %q", prior)
	}
	for _, turn := range s.AllTurns() {
		v.checkBehavior(turn.Behavior, modelFailures, s.SmallRecordLimit)
		v.checkCalls(turn.Calls, hasFanOut, s.SmallRecordLimit)
	}
	v.checkBehavior(s.Summarizer, modelFailures, s.SmallRecordLimit)
	allIgnoreContext := !slices.ContainsFunc(s.Behaviors(), func(b *Behavior) bool { return !b.IgnoresContext })
	for i, instance := range s.Instances {
		v.checkInstance(instance)
		v.require(!s.HasNextRun || !instance.QueueFirst && !instance.HasAction(QueueRun), "lives[%d] queues a run, which cannot be combined with nextRun", i)
		v.require(len(instance.Actions) == 0 || instance.InjectionPoint > 0 || i == s.SweepIndex(),
			"lives[%d] and lives[%d] both have do without at, but only one instance can be swept", s.SweepIndex(), i)
		v.require(!instance.HasAction(SuspendConcurrentRun, AbortConcurrentRun) || allIgnoreContext && !hasTimeLimit,
			"lives[%d].do is %q, which blocks a handler: every handler must have deaf set, and there must be no time limit", i, instance.Actions)
		v.require(!hasTimeLimit || !instance.HasStoreFaults() && !instance.WaitsForLease,
			"lives[%d] has store faults or patient, which cannot be combined with maxElapsed, deadline or timeout", i)
		// A correct runtime may hold a mutex while it backs off. Virtual time could not
		// advance if another goroutine waited for that mutex.
		v.require(!instance.HasStoreFaults() || !hasFanOut && !hasHeartbeat,
			"lives[%d] has store faults, which cannot be combined with beat or with toolConcurrency above 1", i)
	}
	v.checkTotalWork(s)
	return v.err
}

// These limit the work that a scenario describes. A sweep executes its scenario several times for
// each handler call, so it has lower limits.
const (
	maxHandlerCalls, maxSweptHandlerCalls = 2000, 200
	maxOutputBytes, maxSweptOutputBytes   = 16 << 20, 1 << 20
	maxHandlerTicks                       = 60_000
)

// checkTotalWork limits the totals that the ranges of single fields do not.
func (v *validator) checkTotalWork(s Scenario) {
	const callsPerPriorRun = 4
	callCount, tickCount := callsPerPriorRun*len(s.PriorRuns), 0
	byteCount := 2 * len(s.PriorRuns) * s.FinalTurn.PaddingBytes // a prior run pads its input and its output
	for _, b := range s.Behaviors() {
		useCount := 1
		if b == &s.Summarizer {
			useCount = len(s.Turns)
		}
		attemptCount := useCount * (1 + len(b.Failures))
		callCount += attemptCount
		tickCount += attemptCount * (1 + b.ExtraTicks)
		byteCount += useCount * b.PaddingBytes
	}
	callLimit, byteLimit := maxHandlerCalls, maxOutputBytes
	if s.SweepIndex() >= 0 {
		callLimit, byteLimit = maxSweptHandlerCalls, maxSweptOutputBytes
	}
	v.requireRange("the total of handler calls", callCount, 0, callLimit)
	v.requireRange("the total of size", byteCount, 0, byteLimit)
	v.requireRange("the total of takes", tickCount, 0, maxHandlerTicks)
}

func (v *validator) checkConfig(c Config) {
	agent := c.Agent
	for key, count := range map[string]int{
		"stopAt": c.StopAfterTurns, "maxTurns": agent.MaxTurns, "maxCrashes": agent.MaxCrashes, "toolConcurrency": agent.ToolConcurrency,
		"afterTurns": agent.AfterTurns, "keepTurns": agent.KeepTurns, "snapshotEvery": agent.SnapshotEvery,
	} {
		v.require(count >= 0, "%s is %d, must be at least 0", key, count)
	}
	v.requireDuration("maxElapsed", agent.MaxElapsed)
	v.requireDuration("deadline", agent.Deadline)
	v.requireDuration("beat", agent.Beat)
	v.require(agent.Beat == 0 || agent.Beat >= Tick, "beat is %v, must be 0 or at least %v", agent.Beat, Tick)
	v.require(agent.AfterTurns > 0 || agent.KeepTurns == 0, "keepTurns is %d, but afterTurns is not set", agent.KeepTurns)
	v.checkRetry(agent.Retry)
	seen := map[string]bool{}
	for _, tool := range agent.Tools {
		v.require(tool.Name != "" && !seen[tool.Name], "the tool name %q is empty or a duplicate", tool.Name)
		seen[tool.Name] = true
		v.require(!tool.AtMostOnce || tool.Retry == subject.Retry{}, "tool %q has both atMostOnce and retry", tool.Name)
		v.requireDuration("timeout", tool.Timeout)
		v.checkRetry(tool.Retry)
	}
}

func (v *validator) checkRetry(r subject.Retry) {
	v.require(r == subject.Retry{} || r.MaxAttempts >= 1 && r.Base > 0 && r.Cap > 0 && r.Cap <= time.Minute && r.Factor >= 1,
		"retry is %+v, want maxAttempts and factor of at least 1, a positive base, and a positive cap of at most 1m", r)
}

// The summarizer can fail in the same ways as the model.
var (
	modelFailures = []Failure{PlainError, CanceledError, DeadlineError}
	toolFailures  = []Failure{PlainError, CanceledError, DeadlineError, TaggedError, Panic}
)

func (v *validator) checkBehavior(b Behavior, allowed []Failure, smallRecordLimit bool) {
	v.requireRange("takes", b.ExtraTicks, 0, 10_000)
	v.requireRange("size", b.PaddingBytes, 0, 1<<20)
	v.requireRange("the length of fails", len(b.Failures), 0, 100)
	for _, failure := range b.Failures {
		v.require(slices.Contains(allowed, failure), "fails has %q, want one of %q for this handler", failure, allowed)
	}
	v.require(!smallRecordLimit || b.PaddingBytes <= SafeOutputBytes || b.PaddingBytes > RecordLimitBytes,
		"size is %d, but with cramped it must be at most %d or above %d", b.PaddingBytes, SafeOutputBytes, RecordLimitBytes)
}

// checkCalls validates the calls of one turn.
func (v *validator) checkCalls(calls []Call, hasFanOut, smallRecordLimit bool) {
	seen := map[subject.Call]bool{}
	for _, call := range calls {
		request := call.Request()
		v.checkBehavior(call.Behavior, toolFailures, smallRecordLimit)
		v.require(call.Name != "", "the call %+v has no name", request)
		v.require(!seen[request] || call.ID != "" || !hasFanOut, "the call %+v is a duplicate without an id, which needs toolConcurrency of at most 1", request)
		seen[request] = true
	}
}

func (v *validator) checkInstance(i Instance) {
	for _, action := range i.Actions {
		_, isKnown := requiredFeatures[action]
		v.require(isKnown, "do has the unknown action %q", action)
		v.require(!action.IsCommitFault() || !i.WhenIdle && !i.AtHandlerStart, "do has %q, which needs a commit and so excludes late and working", action)
	}
	v.requireRange("downtime", i.DowntimeTicks, 0, int(maxDuration/Tick))
	v.requireRange("at", i.InjectionPoint, 0, 100_000)
	v.requireRange("skew", i.ClockSkewHours, -1000, 1000)
	v.require(i.EveryCommitFault == "" || i.EveryCommitFault.IsCommitFault(), "flaky is %q, which is not a fault of one commit", i.EveryCommitFault)
	v.require(!i.HasAction(TakeOver) || i.WhenIdle && (len(i.Actions) == 1 || slices.Equal(i.Actions, []Action{TakeOver, Suspend})),
		"do is %q, but take-over needs late, and can be followed only by suspend", i.Actions)
	v.require(!i.HasAction(ConcurrentRun, SuspendConcurrentRun, AbortConcurrentRun, QueueRun) || i.AtHandlerStart && !i.WhenIdle && len(i.Actions) == 1,
		"do is %q, but a concurrent Run must be the only action, with working and without late", i.Actions)
}
