package fuzz

import (
	"slices"
	"time"

	"pgregory.net/rapid"

	"github.com/agentconform/agentconform/reference/machine"
)

// cause is the reason why a message is delivered. Its values are the keys of [Coverage.Causes].
type cause string

const (
	causeStart           cause = "start"
	causeMessage         cause = "message"       // an external message, from Spec.Message
	causeAnswer          cause = "answer"        // to a pending command
	causeLateAnswer      cause = "late answer"   // to an unanswered command that is no longer awaited
	causeDuplicateAnswer cause = "second answer" // to a command that was already answered
	causeTimer           cause = "timer"
	causeRestart         cause = "restart"
)

var (
	// weightedCauses repeats the causes that advance a run, so that traces reach deep states.
	weightedCauses = []cause{
		causeAnswer, causeMessage, causeAnswer, causeTimer, causeAnswer, causeMessage,
		causeDuplicateAnswer, causeAnswer, causeLateAnswer, causeAnswer, causeRestart, causeMessage,
	}
	epoch   = time.Date(2024, time.March, 30, 12, 0, 0, 0, time.UTC) // the start of every trace
	delays  = []time.Duration{0, time.Millisecond, time.Second, time.Minute, time.Hour, 25 * time.Hour}
	choices = rapid.IntRange(0, 1<<10) // reduced modulo the number of options
)

// maxStepsAfterEnd bounds the steps that a trace spends on checking the law Final.
const maxStepsAfterEnd = 4

// event is a message for the reducer, with its cause and simulated time.
type event[M any] struct {
	cause     cause
	message   M
	commandID int64 // the command that message answers, or 0
	at        time.Time
}

// issuedCommand is a command and the state that the reducer returned with it.
type issuedCommand[S, C any] struct {
	state    S
	command  C
	answered bool
}

// simulator generates the events of one trace, on a simulated clock and without goroutines.
type simulator[S, M, C any] struct {
	spec          *Spec[S, M, C]
	checker       *checker[S, M, C]
	issued        []issuedCommand[S, C] // indexed by command ID - 1
	stepsAfterEnd int
}

// simulateTrace generates one trace and passes its events to c. It returns the failure, or nil.
// The trace has a burst unless maxBurstLength is 0.
func simulateTrace[S, M, C any](t *rapid.T, c *checker[S, M, C], maxBurstLength int) (found *failure) {
	defer func() {
		switch value := recover().(type) {
		case nil:
		case *failure:
			found = value
		default:
			panic(value) // rapid's own control flow, or a bug in a generator
		}
	}()
	sim := &simulator[S, M, C]{spec: c.spec, checker: c}
	if c.spec.Start != nil {
		sim.deliverEvent(event[M]{cause: causeStart, message: c.spec.Start(t), at: epoch})
	}
	if maxBurstLength > 0 {
		sim.simulateBurst(t, maxBurstLength)
	}
	t.Repeat(map[string]func(*rapid.T){"step": sim.simulateStep})
	defer c.convertPanic()
	c.finishTrace()
	return nil
}

// simulateStep draws an event, if one is possible, and delivers it.
func (sim *simulator[S, M, C]) simulateStep(t *rapid.T) {
	if e, ok := sim.drawEvent(t); ok {
		sim.deliverEvent(e)
	}
}

// deliverEvent has the checker take a step, and records the commands that it emits.
func (sim *simulator[S, M, C]) deliverEvent(e event[M]) {
	c := sim.checker
	defer c.convertPanic()
	if e.commandID > 0 {
		sim.issued[e.commandID-1].answered = true
	}
	if c.ended {
		sim.stepsAfterEnd++
	}
	c.checkStep(e)
	for _, command := range c.steps[len(c.steps)-1].Commands {
		sim.issued = append(sim.issued, issuedCommand[S, C]{state: c.primary.State, command: command})
	}
}

// drawEvent draws the next event, and returns false if none is possible. It starts at a
// random index of weightedCauses, and takes the first cause that is possible in this state.
func (sim *simulator[S, M, C]) drawEvent(t *rapid.T) (e event[M], ok bool) {
	spec, now, timer := sim.spec, sim.checker.primary.At, sim.checker.nextTimer
	if sim.stepsAfterEnd >= maxStepsAfterEnd {
		return e, false
	}
	if spec.Answer == nil && spec.Timers == nil && spec.Resume == nil { // only one cause, so draw no choices
		e = event[M]{cause: causeMessage, at: now.Add(time.Second)}
		ok = sim.drawMessage(t, &e, 0)
		return e, ok
	}

	firstIndex, choice := choices.Draw(t, "choice"), choices.Draw(t, "choice")
	e.at = now.Add(delays[choices.Draw(t, "choice")%len(delays)])
	for i := range weightedCauses {
		e.cause = weightedCauses[(firstIndex+i)%len(weightedCauses)]
		switch {
		case e.cause == causeRestart && spec.Resume != nil: // only downtime can delay a timer
			e.message = spec.Resume(choice%2 == 0)
			return e, true
		case timer != nil && !timer.Due.After(now): // an overdue timer precedes other messages
			return event[M]{cause: causeTimer, message: timer.Message, at: now}, true
		case timer != nil && e.cause == causeTimer:
			return event[M]{cause: causeTimer, message: timer.Message, at: timer.Due}, true
		case sim.drawMessage(t, &e, choice):
			if timer != nil && !timer.Due.After(e.at) {
				e.at = timer.Due.Add(-time.Nanosecond) // deliver it just before the timer
			}
			return e, true
		}
	}
	return e, false
}

// drawMessage sets e.message to an external message or an answer, according to e.cause.
// choice selects the command to answer. It returns false if that cause is not possible now.
func (sim *simulator[S, M, C]) drawMessage(t *rapid.T, e *event[M], choice int) bool {
	pending := sim.checker.primary.Pending
	switch {
	case e.cause == causeMessage && sim.spec.Message != nil:
		e.message = sim.spec.Message(t, sim.checker.primary.State)
		return true
	case sim.spec.Answer == nil:
	case e.cause == causeAnswer && len(pending) > 0:
		e.commandID = pending[choice%len(pending)].ID
	case (e.cause == causeLateAnswer || e.cause == causeDuplicateAnswer) && (sim.checker.ended || !sim.spec.ExactlyOnce):
		e.commandID = sim.findStaleCommand(e.cause == causeDuplicateAnswer, choice)
	}
	if e.commandID == 0 {
		return false
	}
	issued := sim.issued[e.commandID-1]
	e.message = sim.spec.Answer(t, issued.state, issued.command)
	return true
}

// findStaleCommand returns the ID of one of the last 16 commands that is not pending and
// whose answered flag equals answered, or 0 if there is none.
func (sim *simulator[S, M, C]) findStaleCommand(answered bool, choice int) int64 {
	recentCount := min(len(sim.issued), 16)
	for i := range recentCount {
		id := int64(len(sim.issued) - (choice+i)%recentCount)
		if sim.issued[id-1].answered == answered && !slices.ContainsFunc(sim.checker.primary.Pending, func(p machine.Pending[C]) bool { return p.ID == id }) {
			return id
		}
	}
	return 0
}
