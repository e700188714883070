package model

import (
	"math"
	"slices"
	"time"

	"github.com/agentconform/agentconform/conformance/subject"
)

// never is later than any record, yet small enough that adding to it cannot overflow.
const never = time.Duration(math.MaxInt64 / 4)

// interval bounds a point in time that is not known exactly.
type interval struct{ earliest, latest time.Duration }

// state is one possible internal state of the run. Copies share every slice except calls,
// so use appendCopy to extend them.
type state struct {
	comparableFields
	entries       []entry        // the stage's conversation, without the results of calls
	calls         []toolCall     // the tool calls of the latest turn, in phaseTools
	pendingEvents []notification // must be delivered in this order
	pendingHooks  []notification // calls of OnToolError, which may come in any order
	depth         int            // the number of mandatory steps taken; only used to choose a violation
}

// comparableFields is the part of a state that == can compare.
type comparableFields struct {
	storedSpec       *subject.Spec // nil until the run has stored its instructions
	instructions     string
	hasStartTime     bool          // startTime has been stored
	startTime        time.Duration // from which MaxElapsed counts
	stage, turnCount int
	phase            phase

	model, summary       task
	compactCount         int  // the number of turns that the summary replaces
	mayUseOldConcurrency bool // a raised ToolConcurrency need not apply until a call completes

	lastProgress     interval      // from which Deadline counts
	lastStepAt       time.Duration // tool timeouts have certainly been charged up to this time
	launchTimedOutAt time.Duration // when a call timed out just as it was about to start, or 0
	lastSavedIndex   int           // of the latest HandlerFinished record that this instance saved
	minCrashCount    int           // bounds on the crashes counted since the last progress
	maxCrashCount    int

	cancelStored bool // a cancellation is stored, so the run can end only as cancelled
	status       subject.Status
	reason       string // of a failure; empty if any reason is acceptable
}

// phase is the part of the agent loop that the run is in.
type phase int

const (
	phaseModel phase = iota
	phaseSummary
	phaseTools
	phaseStageDone // the latest turn requested no tool
)

// task tracks one model, summary or tool call over all its attempts.
type task struct {
	status       taskStatus
	effectID     int // while taskRunning
	resultIndex  int // of the HandlerFinished record, while taskFinished
	failureCount int
	retryAt      interval // when the next attempt is due
}

// taskStatus is the progress of a task's current attempt.
type taskStatus int

const (
	taskIdle      taskStatus = iota
	taskReady                // its intent is committed, so the handler may start
	taskRunning              // the handler has started, and its result is still needed
	taskFinished             // the handler has returned, and its result is not saved yet
	taskDiscarded            // the handler was cancelled, or returned too late
)

// toolCall tracks one tool call of the latest turn.
type toolCall struct {
	task
	request        *subject.Call
	originalIndex  int // of the call that this one duplicates, or its own index
	hasInvalidArgs bool

	launched         bool // it holds one of the ToolConcurrency slots
	started          bool // its handler has started at least once
	atMostOnce       bool // the tool was AtMostOnce at the first launch
	mayBeInterrupted bool // the tool was AtMostOnce at some launch
	idempotencyKey   string
	timeout          time.Duration
	expiresAt        interval

	completed        bool
	completedEarlier bool // an earlier instance completed it
	result           subject.Result
}

// entry is one item of a conversation: a turn, a tool call with its result, or a summary.
type entry struct {
	turn    *subject.Turn
	call    *subject.Call
	result  subject.Result
	summary string
}

func (s *state) equal(o *state) bool {
	return s.phase == o.phase && s.model == o.model && slices.Equal(s.calls, o.calls) && s.comparableFields == o.comparableFields &&
		slices.Equal(s.pendingEvents, o.pendingEvents) && slices.Equal(s.pendingHooks, o.pendingHooks) && slices.Equal(s.entries, o.entries)
}

// clone copies s for a step that the runtime is allowed, but not required, to take.
func (s *state) clone() *state {
	n := *s
	n.calls = slices.Clone(s.calls)
	return &n
}

// cloneForRequiredStep copies s for a step that the runtime must take.
func (s *state) cloneForRequiredStep() *state {
	next := s.clone()
	next.depth++
	return next
}

// appendCopy appends to a slice that several states share, without writing to its array.
func appendCopy[T any](shared []T, more ...T) []T { return append(slices.Clip(shared), more...) }

// allTasks yields the model, summary and tool tasks of s.
func (s *state) allTasks(yield func(*task) bool) {
	if !yield(&s.model) || !yield(&s.summary) {
		return
	}
	for i := range s.calls {
		if !yield(&s.calls[i].task) {
			return
		}
	}
}

// findTask returns the task of s with the given status and effectID, or nil. Only a
// running task has an effectID other than 0.
func (s *state) findTask(status taskStatus, effectID int) *task {
	for t := range s.allTasks {
		if t.status == status && t.effectID == effectID {
			return t
		}
	}
	return nil
}

// hasTask reports whether a task of s has status, which must not be taskRunning.
func (s *state) hasTask(status taskStatus) bool { return s.findTask(status, 0) != nil }

// getLLMTask returns the summary task in phaseSummary, and otherwise the model task.
func (s *state) getLLMTask() *task {
	if s.phase == phaseSummary {
		return &s.summary
	}
	return &s.model
}

// hasFinalTurn reports whether the last turn of the last stage is saved.
func (s *state) hasFinalTurn() bool {
	return s.phase == phaseStageDone && s.stage == len(s.storedSpec.Stages)
}

// countCompletedPrefix counts the calls before the first incomplete one.
func (s *state) countCompletedPrefix() int {
	n := 0
	for n < len(s.calls) && s.calls[n].completed {
		n++
	}
	return n
}

// countUsedSlots counts the calls that are launched but not completed.
func (s *state) countUsedSlots() int {
	n := 0
	for i := range s.calls {
		if s.calls[i].launched && !s.calls[i].completed {
			n++
		}
	}
	return n
}

// buildConversation returns s.entries followed by a result for each call of the latest
// turn. An incomplete call counts as interrupted.
func (s *state) buildConversation() []entry {
	entries := slices.Grow(slices.Clip(s.entries), len(s.calls))
	for i := range s.calls {
		c := &s.calls[i]
		result := c.result
		if !c.completed {
			result.Tag = tagInterrupted
		}
		entries = append(entries, entry{call: c.request, result: result})
	}
	return entries
}

// splitTurns splits entries after the first n turns, and also returns the total number of
// turns. A summary counts as a turn.
func splitTurns(entries []entry, n int) (older, newer []entry, turns int) {
	cut := len(entries)
	for i := range entries {
		if entries[i].call == nil {
			if turns == n {
				cut = i
			}
			turns++
		}
	}
	return entries[:cut], entries[cut:], turns
}
