package testcase

import (
	"encoding/json"
	"regexp"
	"slices"

	"github.com/agentconform/agentconform/conformance/subject"
)

// These capabilities come from the launcher that starts a runtime, and not from the runtime.
// They are features so that one call of [subject.Runtime.Has] can test for both.
const (
	// VirtualTime makes timing exact. Time limits need it, since on a real clock any limit
	// can expire on a slow machine.
	VirtualTime subject.Feature = "the suite's clock"
	// SuiteStore means that the runtime uses Env.Store, through which faults are injected.
	SuiteStore subject.Feature = "the suite's store"
	// OwnProcess means that each instance is a process, so a panic cannot end the suite.
	OwnProcess subject.Feature = "a process of its own"
)

// requiredFeatures has an entry for every valid action.
var requiredFeatures = map[Action][]subject.Feature{
	Crash: nil, Abort: {subject.Abort}, Cancel: {subject.RemoteCancel}, Suspend: {subject.Suspend},
	TakeOver: {subject.Ownership, VirtualTime}, ConcurrentRun: {subject.Ownership}, QueueRun: {subject.Ownership},
	SuspendConcurrentRun: {subject.Ownership, subject.Suspend}, AbortConcurrentRun: {subject.Ownership, subject.Abort, subject.RemoteCancel},
	Outage: {SuiteStore}, Busy: {SuiteStore}, LoseResponse: {SuiteStore}, LoseRequest: {SuiteStore}, MoveHead: {SuiteStore},
}

// RestrictTo returns a deep copy of s without the parts that need a feature which r lacks.
func (s Scenario) RestrictTo(r subject.Runtime) (result Scenario) {
	_ = json.Unmarshal(s.encode(), &result) // a scenario always decodes from its own encoding
	for _, config := range result.configs() {
		config.restrictTo(r)
	}
	for i := range result.Instances {
		result.Instances[i].restrictTo(r)
	}
	for i := range result.Turns {
		result.Turns[i].restrictTo(r, result.Agent.Tools)
	}
	result.FinalTurn.restrictTo(r, result.Agent.Tools)
	result.Turns = slices.DeleteFunc(result.Turns, func(t Turn) bool { return len(t.Calls) == 0 && !r.Has(subject.Stages) })
	result.PriorRuns = slices.DeleteFunc(result.PriorRuns, func(prior PriorRun) bool {
		return !r.Has(subject.History) || (prior == PriorCancelled || prior == PriorAbortedInModel) && !r.Has(subject.Abort)
	})
	clearUnless(r.Has(subject.Containment, subject.Events), &result.ListenersPanic)
	clearUnless(r.Has(subject.History), &result.HasNextRun)
	clearUnless(r.Has(SuiteStore), &result.SmallRecordLimit)
	return result
}

// IsSupportedBy reports whether r has every feature that s needs.
func (s Scenario) IsSupportedBy(r subject.Runtime) bool {
	return slices.Equal(s.encode(), s.RestrictTo(r).encode())
}

func (s Scenario) encode() []byte {
	encoded, _ := json.Marshal(s) // plain data always encodes
	return encoded
}

// clearUnless sets fields to zero if keep is false.
func clearUnless[T any](keep bool, fields ...*T) {
	for _, field := range fields {
		if !keep {
			*field = *new(T)
		}
	}
}

func (c *Config) restrictTo(r subject.Runtime) {
	agent := &c.Agent
	clearUnless(r.Has(subject.Guards), &agent.MaxTurns, &c.StopAfterTurns)
	clearUnless(r.Has(subject.Guards, VirtualTime), &agent.MaxElapsed)
	clearUnless(r.Has(subject.Deadline, VirtualTime), &agent.Deadline)
	clearUnless(r.Has(subject.Ownership, VirtualTime), &agent.Beat)
	clearUnless(r.Has(subject.CrashLoop), &agent.MaxCrashes)
	clearUnless(r.Has(subject.Retries), &agent.Retry)
	clearUnless(r.Has(subject.FanOut), &agent.ToolConcurrency)
	clearUnless(r.Has(subject.Compaction), &agent.AfterTurns, &agent.KeepTurns)
	clearUnless(r.Has(subject.Snapshots), &agent.SnapshotEvery)
	for i := range agent.Tools {
		clearUnless(r.Has(subject.ToolTimeouts, VirtualTime), &agent.Tools[i].Timeout)
		clearUnless(r.Has(subject.Retries), &agent.Tools[i].Retry)
		clearUnless(r.Has(subject.AtMostOnce), &agent.Tools[i].AtMostOnce)
	}
}

// maxRealDowntimeTicks is the longest downtime that is spent in real time.
const maxRealDowntimeTicks = 1000

func (i *Instance) restrictTo(r subject.Runtime) {
	i.Actions = slices.DeleteFunc(i.Actions, func(a Action) bool { return !r.Has(requiredFeatures[a]...) })
	clearUnless(r.Has(subject.Reconfiguring), &i.NewConfig)
	clearUnless(r.Has(subject.RemoteCancel), &i.CancelFirst)
	clearUnless(r.Has(subject.Abort), &i.AlreadyAborted)
	clearUnless(r.Has(subject.Ownership), &i.WaitsForLease, &i.QueueFirst)
	clearUnless(r.Has(VirtualTime) || i.DowntimeTicks <= maxRealDowntimeTicks, &i.DowntimeTicks)
	clearUnless(r.Has(VirtualTime), &i.WhenIdle)
	clearUnless(r.Has(VirtualTime), &i.ClockSkewHours)
	clearUnless(r.Has(SuiteStore), &i.EveryCommitFault)
}

var validArgsPattern = regexp.MustCompile(`^\{"n":\d+\}$`)

// restrictTo removes the calls that r could not handle: duplicates, calls of a tool that is
// not in tools, and calls with invalid arguments.
func (t *Turn) restrictTo(r subject.Runtime, tools []subject.ToolSpec) {
	clearUnless(r.Has(subject.Streaming), &t.Streams)
	seen := map[subject.Call]bool{}
	t.Calls = slices.DeleteFunc(t.Calls, func(c Call) bool {
		isDuplicate := seen[c.Request()]
		seen[c.Request()] = true
		if isDuplicate && c.ID == "" {
			return !r.Has(subject.IdempotencyKeys) // both run, and only their keys distinguish them
		}
		isDeclared := slices.ContainsFunc(tools, func(tool subject.ToolSpec) bool { return tool.Name == c.Name })
		return (isDuplicate || !isDeclared || !validArgsPattern.MatchString(c.Args)) && !r.Has(subject.CallChecks)
	})
	for i, call := range t.Calls {
		t.Calls[i].Failures = slices.DeleteFunc(call.Failures, func(f Failure) bool { return f == Panic && !r.Has(subject.Containment) })
	}
}
