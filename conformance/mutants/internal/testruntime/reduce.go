package testruntime

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/agentconform/agentconform/conformance/subject"
)

// kind is the type of a journal entry or a command.
type kind string

const (
	kindModel   kind = "model" // as a command, starts the handler; as an entry, holds its result
	kindSummary kind = "summary"
	kindTool    kind = "tool"

	kindBoot  kind = "boot" // entry: an instance starts or resumes the run
	kindTimer kind = "tick" // entry: a timer has fired

	kindCancelTool kind = "drop"   // command: cancel a tool's handler
	kindEvent      kind = "notify" // command: call OnEvent
	kindToolError  kind = "hook"   // command: call OnToolError
)

// command is a side effect to execute after its transition is committed.
type command struct {
	Kind   kind
	Index  int            `json:",omitzero"`
	Event  subject.Event  `json:",omitzero"`
	Call   subject.Call   `json:",omitzero"`
	Result subject.Result `json:",omitzero"`
}

func (c command) startsHandler() bool {
	return c.Kind == kindModel || c.Kind == kindSummary || c.Kind == kindTool
}

// transition accumulates the new state and the commands while one entry is reduced.
type transition struct {
	state
	bugs     bugSet
	entry    *entry
	stopWhen func(turns int) bool // nil in replay, which reads entry.Stop instead
	commands []command
}

// reduce returns the state that follows before on entry e, and the commands to execute. It
// records the result of stopWhen in e.
func (bugs bugSet) reduce(before state, e *entry, stopWhen func(int) bool) (state, []command) {
	s := transition{state: before.clone(), bugs: bugs, entry: e, stopWhen: stopWhen}
	switch e.Kind {
	case kindBoot:
		s.applyBoot()
	case kindTimer:
		s.applyTimer()
	case kindModel:
		s.applyModelResult()
	case kindSummary:
		s.applySummaryResult()
	case kindTool:
		s.applyToolResult()
	}
	if s.Phase == phaseTools {
		s.dispatchCalls()
	}
	s.Last = e.At
	if bugs.has(MapOrder) {
		commandByIndex := maps.Collect(slices.All(s.commands))
		s.commands = slices.Collect(maps.Values(commandByIndex))
	}
	return s.state, s.commands
}

func (s *transition) emit(c command) { s.commands = append(s.commands, c) }

// isDue reports whether the timestamp at is set and has been reached.
func (s *transition) isDue(at timestamp) bool { return at != 0 && s.entry.At >= at }

// recordProgress restarts the deadline and resets the crash count.
func (s *transition) recordProgress() {
	s.Progress = s.entry.At
	if !s.bugs.has(CrashesNeverCleared) {
		s.Crashes = 0
	}
}

// terminate ends the run and emits RunDone.
func (s *transition) terminate(status subject.Status, reason string) {
	s.Status, s.Reason, s.Phase = status, reason, ""
	s.emit(command{Kind: kindEvent, Event: subject.Event{Kind: subject.RunDone, Status: status}})
}

// applyBoot adopts the instance's configuration, counts a crash, and restarts the work that
// was in flight.
func (s *transition) applyBoot() {
	e, isNewRun := s.entry, s.Instructions == nil
	if isNewRun || s.bugs.has(ResumeTakesInstructions) && len(e.Instructions) > s.Stage {
		s.Instructions, s.Input = e.Instructions, e.Input
	}
	if isNewRun || !s.bugs.has(ResumeKeepsGuards) {
		s.Agent = e.Agent
	}
	if isNewRun || s.bugs.has(ElapsedRestarts) {
		s.Began = e.At
	}
	if isNewRun || !s.bugs.has(DeadlineCountsDowntime) {
		s.Progress = e.At
	}
	if s.bugs.has(ResumeClearsFailures) {
		s.Model.Failures = 0
	}
	if e.Crashed || !isNewRun && s.bugs.has(SuspensionIsCrash) {
		s.Crashes++
	}
	switch {
	case s.Crashes >= cmp.Or(s.Agent.MaxCrashes, 10) && (e.Crashed || s.bugs.has(SuspensionIsCrash)):
		s.terminate(subject.Failed, "crash_loop")
	case s.Phase == phaseTools:
		s.resumeCalls()
	case s.Phase == phaseSummary:
		s.emit(command{Kind: kindSummary})
	case s.Phase != phaseBackoff || s.isDue(s.Model.Due) || s.bugs.has(ResumeSkipsWait):
		s.requestTurn()
	}
}

// applyTimer fails the run at its deadline, or retries the model. Tool timers are handled
// by dispatchCalls.
func (s *transition) applyTimer() {
	if s.isDue(s.getDeadline(s.bugs)) {
		s.terminate(subject.Failed, "deadline")
	} else if s.isDue(s.Model.Due) {
		s.requestTurn()
	}
}

func (s *transition) requestTurn() {
	s.Phase, s.Model.Due = phaseModel, 0
	s.emit(command{Kind: kindModel})
}

// scheduleRetry counts a failure, and reports whether policy allows another attempt. If so,
// it sets t.Due.
func (s *transition) scheduleRetry(t *retryState, policy subject.Retry) bool {
	t.Failures++
	if t.Failures >= policy.MaxAttempts {
		return false
	}
	if s.bugs.has(FailureIsProgress) {
		s.Progress = s.entry.At
	}
	nominal := min(float64(policy.Cap), float64(policy.Base)*math.Pow(policy.Factor, float64(t.Failures-1)))
	t.Due = s.entry.At + time.Duration(math.Ceil(nominal*(1+s.entry.Random*jitter/2)))
	return true
}

// applyModelResult saves the turn, schedules a retry, or fails the run.
func (s *transition) applyModelResult() {
	switch e := s.entry; {
	case e.TooLarge:
		s.terminate(subject.Failed, "turn_too_large")
	case !e.Failed:
		s.completeTurn(e.Turn)
	case s.scheduleRetry(&s.Model, s.Agent.Retry):
		s.Phase = phaseBackoff
	default:
		s.terminate(subject.Failed, "model_error")
	}
}

// completeTurn continues with the tool calls of t. If it has none, the next stage starts or
// the run is done.
func (s *transition) completeTurn(t subject.Turn) {
	s.TurnCount++
	s.recordProgress()
	if !s.bugs.has(FailuresSurviveSuccess) {
		s.Model = retryState{}
	}
	s.emit(command{Kind: kindEvent, Event: subject.Event{Kind: subject.TurnSettled, Turn: t}})
	switch {
	case len(t.Calls) > 0 && (t.Content == "" || !s.bugs.has(TextEndsStage)):
		s.Phase, s.Turns = phaseTools, append(s.Turns, turn{Turn: t, CallStates: make([]callState, len(t.Calls))})
	case s.Stage+1 < len(s.Instructions):
		s.Stage++
		if !s.bugs.has(StageKeepsTurns) {
			s.Turns = nil
		}
		if s.bugs.has(StagesUnguarded) || s.applyGuards() {
			s.requestTurn()
		}
	case !s.bugs.has(GuardsApplyToOutput) || s.applyGuards():
		s.Output = t.Content
		if !s.bugs.has(DoneKeepsTurns) {
			s.Turns = nil
		}
		s.terminate(subject.Done, "")
	}
}

// applyGuards ends the run if a guard trips, and reports whether the run continues.
func (s *transition) applyGuards() bool {
	turns := s.TurnCount
	if s.bugs.has(TurnsCountedInPrompt) {
		turns = len(s.Turns)
	}
	turnLimitReached := s.Agent.MaxTurns > 0 && turns >= s.Agent.MaxTurns
	timeLimitReached := s.Agent.MaxElapsed > 0 && s.isDue(s.Began+s.Agent.MaxElapsed)
	switch {
	case s.bugs.has(StopBeforeLimits) && s.evaluateStopWhen():
		s.terminate(subject.Cancelled, "")
	case turnLimitReached && (!timeLimitReached || !s.bugs.has(ElapsedBeforeTurns)):
		s.terminate(subject.Failed, "turn_limit")
	case timeLimitReached:
		s.terminate(subject.Failed, "elapsed_limit")
	case s.evaluateStopWhen():
		s.terminate(subject.Cancelled, "")
	}
	return !s.Status.Ended()
}

// evaluateStopWhen calls StopWhen and records its result, or in replay returns the recorded
// one.
func (s *transition) evaluateStopWhen() bool {
	if s.stopWhen != nil {
		s.entry.Stop = s.stopWhen(s.TurnCount)
	}
	return s.entry.Stop
}

// startNextTurn applies the guards after a turn's calls have completed, and requests a
// summary or the next turn.
func (s *transition) startNextTurn() {
	if !s.applyGuards() {
		return
	}
	compactCount := len(s.Turns) - s.Agent.KeepTurns
	if s.Agent.AfterTurns > 0 && len(s.Turns) >= s.Agent.AfterTurns && (compactCount >= 2 || compactCount == 1 && s.bugs.has(CompactsOneTurn)) {
		s.Phase, s.CompactCount = phaseSummary, compactCount
		s.emit(command{Kind: kindSummary})
		return
	}
	s.requestTurn()
}

// applySummaryResult replaces the compacted turns with the summary, unless it failed, and
// requests the next turn.
func (s *transition) applySummaryResult() {
	if e := s.entry; !e.Failed && !e.TooLarge || s.bugs.has(FailedSummaryCompacts) {
		compacted := slices.Concat([]turn{{Turn: e.Turn, Summary: true}}, s.Turns[s.CompactCount:])
		for i := 1; i < len(compacted) && s.bugs.has(OutcomesLoseTurn); i++ {
			// The results keep their old turn index, while compaction shifts the turns.
			stale := s.Turns[i].CallStates
			compacted[i].CallStates = stale[:min(len(stale), len(compacted[i].Calls))]
		}
		s.Turns = compacted
	}
	s.CompactCount = 0
	s.recordProgress()
	s.requestTurn()
}
