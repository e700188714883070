package model

import (
	"cmp"
	"math"
	"time"

	"github.com/agentconform/agentconform/conformance/internal/suite/runtimesuite/eventlog"
	"github.com/agentconform/agentconform/conformance/subject"
)

// addSuccessors adds the states that are one internal step from s.
func (v *validator) addSuccessors(s *state) {
	if s.status.Ended() {
		return
	}
	inst := v.current
	if !s.cancelStored && (v.cancellation.inFlightCount > 0 || !inst.ended && inst.aborted && v.maySave(inst.abortIndex)) {
		next := s.clone()
		next.cancelStored = true
		v.addState(next)
	}
	if inst.ended {
		return
	}
	v.addEarlyTerminations(s)
	switch {
	case s.storedSpec == nil || !s.hasStartTime:
		v.addInitialSteps(s)
	case s.phase == phaseTools:
		v.addToolSteps(s)
	case s.phase == phaseStageDone:
		v.addStageEndSteps(s)
	default:
		v.addLLMSteps(s)
	}
}

// addEarlyTerminations adds the terminal states that can interrupt a turn: cancellation,
// the deadline, and on a resume, the crash limit or a guard.
func (v *validator) addEarlyTerminations(s *state) {
	inst := v.current
	if s.cancelStored {
		v.addState(v.terminate(s.cloneForRequiredStep(), subject.Cancelled, ""))
		return
	}
	if d := inst.config.Agent.Deadline; d > 0 && v.now >= s.lastProgress.earliest+d {
		v.addState(v.terminate(s.clone(), subject.Failed, reasonDeadline))
	}
	if inst.config.Instance == 1 || inst.handlerStarted {
		return
	}
	if s.maxCrashCount >= v.getMaxCrashes() {
		v.addState(v.terminate(s.clone(), subject.Failed, reasonCrashLoop))
	}
	if s.hasStartTime && !s.hasFinalTurn() && (v.guardsChanged || s.phase != phaseTools) && (v.now == inst.config.At || !v.hasExactTiming()) {
		if status, reason := v.evaluateGuards(s); status.Ended() {
			v.addState(v.terminate(s.clone(), status, reason))
		}
	}
}

// addInitialSteps stores the instructions and the start time. They are separate steps,
// since a crash may come between them.
func (v *validator) addInitialSteps(s *state) {
	if s.storedSpec == nil {
		next := s.cloneForRequiredStep()
		next.storedSpec, next.instructions = &v.current.config.Agent, v.current.config.Agent.Instructions
		v.addState(next)
	}
	if !s.hasStartTime {
		next := s.cloneForRequiredStep()
		next.hasStartTime, next.startTime = true, v.getStepTime()
		v.addState(next)
	}
}

// addStageEndSteps ends the run after the last stage, or else starts the next one. Its
// instructions may be the stored ones or the current instance's.
func (v *validator) addStageEndSteps(s *state) {
	if s.hasFinalTurn() {
		v.addState(v.terminate(s.cloneForRequiredStep(), subject.Done, ""))
		return
	}
	if status, reason := v.evaluateGuards(s); status.Ended() {
		v.addState(v.terminate(s.cloneForRequiredStep(), status, reason))
	}
	for _, spec := range []*subject.Spec{s.storedSpec, &v.current.config.Agent} {
		next := s.cloneForRequiredStep()
		next.stage, next.instructions, next.entries = s.stage+1, spec.Stages[s.stage], nil
		v.addState(v.startNextTurn(next))
	}
}

// addLLMSteps launches the model or summary task of s, or saves its result.
func (v *validator) addLLMSteps(s *state) {
	switch t := s.getLLMTask(); t.status {
	case taskIdle:
		if v.mayLaunch(s, t) {
			next := s.cloneForRequiredStep()
			next.getLLMTask().status = taskReady
			v.addState(next)
		}
	case taskFinished:
		record := &v.log.Records[t.resultIndex]
		switch {
		case s.phase == phaseSummary && (record.Failed || record.TooLarge):
			next := s.cloneForRequiredStep() // continuing without compaction needs no commit
			next.summary, next.phase = task{}, phaseModel
			next.lastProgress.latest, next.minCrashCount = v.getStepTime(), 0
			v.addState(next)
			next = next.clone()
			next.maxCrashCount = 0
			v.addState(next)
		case !v.maySave(t.resultIndex):
		case s.phase == phaseSummary:
			v.addState(v.saveSummary(v.cloneForSave(s, t), record))
		default:
			v.addState(v.saveTurn(v.cloneForSave(s, t), record))
		}
	}
}

// maySave reports whether a commit that may have been applied was sent after the record at
// recordIndex. In real time commits are not recorded, so one always may.
func (v *validator) maySave(recordIndex int) bool {
	return !v.log.VirtualTime || v.current.maybeAppliedIndex > recordIndex
}

// mayLaunch reports whether an attempt of t may be launched now.
func (v *validator) mayLaunch(s *state, t *task) bool {
	return !s.cancelStored && !v.current.aborted && s.minCrashCount <= v.getMaxCrashes() && v.now >= t.retryAt.earliest
}

// cloneForSave copies s for the step that saves the result of t.
func (v *validator) cloneForSave(s *state, t *task) *state {
	next := s.cloneForRequiredStep()
	next.lastSavedIndex, next.lastStepAt, next.minCrashCount = max(s.lastSavedIndex, t.resultIndex), v.getStepTime(), 0
	return next
}

// saveSummary replaces the compacted turns of s with the summary in record.
func (v *validator) saveSummary(s *state, record *eventlog.Record) *state {
	_, kept, _ := splitTurns(s.entries, s.compactCount)
	s.entries = append([]entry{{summary: record.Summary}}, kept...)
	s.summary, s.phase = task{}, phaseModel
	v.recordProgress(s)
	return s
}

// saveTurn applies the model's result in record to s: it appends the turn, schedules a
// retry, or fails the run.
func (v *validator) saveTurn(s *state, record *eventlog.Record) *state {
	if record.Failed && v.scheduleRetry(&s.model, v.current.config.Agent.Retry, record) {
		return s
	}
	s.model = task{}
	if record.Failed || record.TooLarge {
		return v.terminate(s, subject.Failed, "")
	}
	s.turnCount++
	s.entries = appendCopy(s.entries, entry{turn: &record.Reply})
	s.phase, s.calls = phaseStageDone, newToolCalls(record.Reply.Calls)
	if len(s.calls) > 0 {
		s.phase = phaseTools
	}
	v.recordProgress(s)
	v.enqueue(&s.pendingEvents, notification{kind: subject.TurnSettled, turn: &record.Reply})
	return s
}

// scheduleRetry counts a failure of t, and reports whether policy allows another attempt.
// If so, it sets t.retryAt to the bounds that the declared jitter permits.
func (v *validator) scheduleRetry(t *task, policy subject.Retry, failure *eventlog.Record) bool {
	*t = task{failureCount: t.failureCount + 1}
	if t.failureCount >= policy.MaxAttempts {
		return false
	}
	nominal := min(float64(policy.Cap), float64(policy.Base)*math.Pow(policy.Factor, float64(t.failureCount-1)))
	t.retryAt = interval{failure.At + time.Duration(nominal*v.log.Runtime.Jitter[0]) - v.getTolerance(), never}
	if v.hasExactTiming() {
		t.retryAt.latest = failure.At + time.Duration(nominal*v.log.Runtime.Jitter[1]) + v.getTolerance()
	}
	return true
}

// recordProgress restarts the deadline of s and resets its crash count.
func (v *validator) recordProgress(s *state) {
	now := v.getStepTime()
	s.lastProgress, s.lastStepAt = interval{now, now}, now
	s.minCrashCount, s.maxCrashCount = 0, 0
}

// startNextTurn applies the checks that precede a model call: the guards, then compaction.
func (v *validator) startNextTurn(s *state) *state {
	s.phase = phaseModel
	if status, reason := v.evaluateGuards(s); status.Ended() {
		return v.terminate(s, status, reason)
	}
	return v.planCompaction(s)
}

// evaluateGuards returns the status and reason of the first guard that trips in s, or empty
// strings.
func (v *validator) evaluateGuards(s *state) (subject.Status, string) {
	switch inst := v.current; {
	case inst.config.Agent.MaxTurns > 0 && s.turnCount >= inst.config.Agent.MaxTurns:
		return subject.Failed, reasonTurnLimit
	case inst.config.Agent.MaxElapsed > 0 && v.now-s.startTime >= inst.config.Agent.MaxElapsed:
		return subject.Failed, reasonElapsedLimit
	case inst.config.StopAfterTurns > 0 && s.turnCount >= inst.config.StopAfterTurns:
		return subject.Cancelled, ""
	}
	return "", ""
}

// planCompaction moves s to phaseSummary if it has reached AfterTurns and at least two
// turns can be compacted, and otherwise to phaseModel.
func (v *validator) planCompaction(s *state) *state {
	spec := &v.current.config.Agent
	s.phase, s.compactCount = phaseModel, 0
	if _, _, turns := splitTurns(s.entries, 0); spec.AfterTurns > 0 && turns >= spec.AfterTurns && turns-spec.KeepTurns >= 2 {
		s.phase, s.compactCount = phaseSummary, turns-spec.KeepTurns
	}
	return s
}

// terminate ends the run in s and queues its last events. A stored cancellation overrides
// status.
func (v *validator) terminate(s *state, status subject.Status, reason string) *state {
	if s.cancelStored {
		status, reason = subject.Cancelled, ""
	}
	s.status, s.reason = status, reason
	if s.phase == phaseTools { // results queued behind an incomplete call may be delivered now or never
		s.pendingHooks = markOptional(s.pendingHooks)
		for i := s.countCompletedPrefix(); i < len(s.calls); i++ {
			v.enqueueToolSettled(s, i, true)
		}
	}
	cancelledExternally := status == subject.Cancelled && (v.cancellation.requested || !v.current.handlerStarted)
	v.enqueue(&s.pendingEvents, notification{kind: subject.RunDone, status: status, optional: cancelledExternally})
	return s
}

// getMaxCrashes returns the crash count at which the run must fail with crash_loop.
func (v *validator) getMaxCrashes() int {
	if !v.log.Runtime.Has(subject.CrashLoop) {
		return math.MaxInt
	}
	return cmp.Or(v.current.config.Agent.MaxCrashes, 10)
}

// The values of Outcome.Reason that the rules define.
const (
	reasonTurnLimit    = "turn_limit"
	reasonElapsedLimit = "elapsed_limit"
	reasonDeadline     = "deadline"
	reasonCrashLoop    = "crash_loop"
)
