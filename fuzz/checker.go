package fuzz

import (
	"fmt"
	"runtime/debug"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/agentconform/agentconform/reference/machine"
)

// checker applies the messages of a trace to a reducer, and checks the laws at each step.
// When a law is broken, its methods panic with a [*failure].
//
// It reduces every message on several states that share no memory: the primary, the
// replicas, and one that passes through the codec. A replica that has not yet taken the
// step shows what the primary was before it, so no deep copy of a state is needed.
type checker[S, M, C any] struct {
	spec         *Spec[S, M, C]
	machine      machine.Machine[S, M, C] // tracks the pending commands of the primary
	comparer     comparer
	coverage     Coverage
	messageCache decodeCache[M]
	stateCache   decodeCache[S]
	spare        spareCapacity
	environments []environment // to replay each trace in; empty except in a child process

	encodedStateBytes int // the total over all steps

	// These fields describe the current trace, and startTrace resets them.
	primary         machine.ReplayState[S, C]
	replicas        []S
	restored        S // encoded and decoded after every step, like a snapshot
	ended           bool
	nextTimer       *machine.Timer[M]
	events          []event[M]
	encodedMessages [][]byte // empty if the law Codec is off
	copiedMessages  []M      // decoded copies, or the originals if the law Codec is off
	steps           []Step[S, M, C]

	// checkStep takes the addresses of these values. As locals they would escape to the heap.
	message, decodedMessage M
	before, after           S
}

func newChecker[S, M, C any](spec *Spec[S, M, C]) *checker[S, M, C] {
	c := &checker[S, M, C]{
		spec: spec, machine: machine.Machine[S, M, C]{Reduce: spec.Reduce, Awaits: spec.Awaits}, comparer: newComparer(spec.Equal),
		coverage:     Coverage{Messages: map[string]int{}, Causes: map[string]int{}, States: map[string]int{}},
		messageCache: newDecodeCache[M](), stateCache: newDecodeCache[S](),
	}
	if spec.Answer == nil { // no command is ever answered, so do not accumulate them as pending
		c.machine.Awaits = func(S, C) bool { return false }
	}
	for name := range spec.States {
		c.coverage.States[name] = 0
	}
	return c
}

// startTrace returns every state to the initial one, and reuses the previous trace's buffers.
func (c *checker[S, M, C]) startTrace(replicaCount int) {
	c.coverage.Traces++
	c.primary, c.restored = machine.ReplayState[S, C]{State: c.spec.Initial(), At: epoch}, c.spec.Initial()
	c.ended, c.nextTimer = false, nil
	c.replicas, c.events, c.encodedMessages, c.steps = c.replicas[:0], c.events[:0], c.encodedMessages[:0], c.steps[:0]
	c.copiedMessages = c.copiedMessages[:0]
	for range replicaCount {
		c.replicas = append(c.replicas, c.spec.Initial())
	}
}

// checkStep reduces the message of e on every copy of the state, and checks the laws.
func (c *checker[S, M, C]) checkStep(e event[M]) {
	index := len(c.events)
	c.events = append(c.events, e)
	c.message, c.decodedMessage, c.before = e.message, e.message, c.primary.State
	if c.spec.hasLaw(Codec) {
		c.encodedMessages = append(c.encodedMessages, checkRoundTrip(c, c.messageCache, "message", &c.message, &c.decodedMessage))
	}
	c.copiedMessages = append(c.copiedMessages, c.decodedMessage)
	if c.spec.hasLaw(NoMutation) && c.spec.hasLaw(NoSharing) {
		c.spare.record(&c.before)
	}

	var commands []C
	c.primary, commands = c.machine.Advance(c.primary, e.message, e.commandID, e.at)
	c.steps = append(c.steps, Step[S, M, C]{Position: c.primary.Position, At: e.at, Message: e.message, Before: c.replicas[0], After: c.primary.State, Commands: commands})
	step := &c.steps[index]

	if c.spec.hasLaw(NoMutation) {
		c.requireEqual(NoMutation, "state", &c.before, &c.replicas[0], "after the step", "before it")
		c.requireEqual(NoMutation, "message", &c.message, &c.decodedMessage, "after the step", "before it")
		if region := c.spare.findModifiedRegion(); region != nil {
			c.fail(NoSharing, fmt.Sprintf("the step wrote past the end of state%s, where another successor would write too.\n"+
				"Append to slices.Clip of it, or to a clone.", c.spare.findPath(&c.before, region)))
		}
	}
	c.recordCoverage(e.cause, step)
	c.checkLifecycle(e.cause, step)
	if c.spec.Invariant != nil {
		c.requireInvariant(c.spec.Invariant(step.After))
	}
	if c.spec.EachStep != nil {
		c.requireInvariant(c.spec.EachStep(*step))
	}

	for i := range c.replicas {
		c.repeatStep(Deterministic, &c.replicas[i], index, "the second time")
	}
	c.after = step.After
	if c.spec.hasLaw(Snapshot) {
		c.repeatStep(Snapshot, &c.restored, index, "from a snapshot")
		c.after = c.restored
	}
	if c.spec.hasLaw(Snapshot) || c.spec.hasLaw(Codec) {
		c.encodedStateBytes += len(checkRoundTrip(c, c.stateCache, "state", &c.after, &c.restored))
	}
}

// getMessage returns the message of the step at index. With a codec, it shares no memory
// with the primary's message, and a reducer that works in place gets a new copy each time.
func (c *checker[S, M, C]) getMessage(index int) M {
	if !c.spec.hasLaw(NoMutation) && c.spec.hasLaw(Codec) {
		var message M
		_ = c.spec.Unmarshal(c.encodedMessages[index], &message) // checkStep has already decoded it once
		return message
	}
	return c.copiedMessages[index]
}

// repeatStep advances state by the step at index, and requires the same result as the
// primary's. A report labels the differing value with label.
func (c *checker[S, M, C]) repeatStep(law Law, state *S, index int, label string) {
	step := &c.steps[index]
	var commands []C
	*state, commands = c.spec.Reduce(*state, c.getMessage(index), step.At)
	if c.spec.hasLaw(law) {
		c.requireEqual(law, "state", state, &step.After, label, "the first time")
		c.requireEqualCommands(law, commands, step.Commands, label)
	}
}

// checkLifecycle updates c.ended and c.nextTimer, and checks the laws Final and Progress.
func (c *checker[S, M, C]) checkLifecycle(cause cause, step *Step[S, M, C]) {
	spec, wasEnded := c.spec, c.ended
	c.ended, c.nextTimer = spec.Ended != nil && spec.Ended(step.After), nil
	if spec.Timers != nil && !c.ended {
		if timers := spec.Timers(step.After); len(timers) > 0 {
			c.nextTimer = new(slices.MinFunc(timers, func(a, b machine.Timer[M]) int { return a.Due.Compare(b.Due) }))
		}
	}
	switch checkFinal := wasEnded && spec.hasLaw(Final); {
	case checkFinal && !c.ended:
		c.fail(Final, "the step left a terminal state: "+c.comparer.describeDifference("state", &step.After, &step.Before, "after the step", "before it"))
	case checkFinal && len(step.Commands) > 0:
		c.fail(Final, "the state is terminal, but the step emits "+formatValue(step.Commands))
	case c.ended || !spec.hasLaw(Progress):
	case cause == causeTimer && c.nextTimer != nil && len(step.Commands) == 0 && c.comparer.equal(&step.After, &step.Before):
		c.fail(Progress, "the timer changed nothing, so it would fire forever in the state "+formatValue(step.After))
	case spec.Ended != nil && spec.Answer != nil && c.nextTimer == nil && len(c.primary.Pending) == 0 && (spec.Idle == nil || !spec.Idle(step.After)):
		c.fail(Progress, "no command or timer is pending in the state "+formatValue(step.After))
	}
}

// finishTrace runs the checks that need the whole trace.
func (c *checker[S, M, C]) finishTrace() {
	if c.spec.WholeTrace != nil {
		c.requireInvariant(c.spec.WholeTrace(c.steps))
	}
	if c.spec.hasLaw(Deterministic) && len(c.steps) > 0 {
		c.replayWithFakeClock()
		for _, e := range c.environments {
			c.replayInEnvironment(e)
		}
	}
}

// replayTrace reduces the whole trace again, and requires the same commands and last state.
func (c *checker[S, M, C]) replayTrace(label string) {
	state := c.spec.Initial()
	for i, step := range c.steps {
		var commands []C
		state, commands = c.spec.Reduce(state, c.getMessage(i), step.At)
		c.requireEqualCommands(Deterministic, commands, step.Commands, label)
	}
	c.requireEqual(Deterministic, "state", &state, &c.primary.State, label, "the first time")
}

// replayWithFakeClock detects a reducer that reads the system clock too coarsely for
// consecutive calls to differ, as with time.Now().Year(). It replays the trace under
// synctest, whose clock starts in the year 2000, at an offset that varies between traces.
func (c *checker[S, M, C]) replayWithFakeClock() {
	var panicValue any
	// Synctest only reports to its T, and this function reports nothing, so a zero T suffices.
	synctest.Test(new(testing.T), func(*testing.T) {
		defer func() { panicValue = recover() }()
		time.Sleep(time.Duration(len(c.steps)) * (11*24*time.Hour + 7*time.Hour + 13*time.Minute))
		c.replayTrace("with a different system clock")
	})
	if panicValue != nil {
		panic(panicValue) // synctest ran the replay on another goroutine
	}
}

// convertPanic, when deferred, turns a panic in the user's code into a failure of the law
// NoPanic. If that law is off it panics with a nil *failure, which only ends the trace.
func (c *checker[S, M, C]) convertPanic() {
	switch value := recover().(type) {
	case nil:
	case *failure:
		panic(value)
	default:
		if !c.spec.hasLaw(NoPanic) {
			panic((*failure)(nil))
		}
		c.fail(NoPanic, fmt.Sprintf("panic: %v\n%s", value, extractUserFrames(debug.Stack())))
	}
}

// requireInvariant fails if err, the result of one of the spec's invariants, is not nil.
func (c *checker[S, M, C]) requireInvariant(err error) {
	if err != nil && c.spec.hasLaw(invariant) {
		c.fail(invariant, fmt.Sprintf("%v\nin the state %s", err, formatValue(c.primary.State)))
	}
}

// requireEqual fails law if got differs from want. See describeDifference for the labels.
func (c *checker[S, M, C]) requireEqual(law Law, name string, got, want any, gotLabel, wantLabel string) {
	if !c.comparer.equal(got, want) {
		c.fail(law, c.comparer.describeDifference(name, got, want, gotLabel, wantLabel))
	}
}

// requireEqualCommands is requireEqual for commands, where nil and empty are equal.
func (c *checker[S, M, C]) requireEqualCommands(law Law, got, want []C, gotLabel string) {
	if len(got)+len(want) > 0 {
		c.requireEqual(law, "commands", got, want, gotLabel, "the first time")
	}
}

// fail ends the trace by panicking with a [*failure] that lists its steps.
func (c *checker[S, M, C]) fail(law Law, detail string) {
	if law == Deterministic || law == Snapshot || law == NoPanic {
		if loss := c.describeCodecLoss(); loss != "" {
			law, detail = Codec, loss
		}
	}
	if law == Snapshot && c.spec.hasLaw(Deterministic) {
		// Rare nondeterminism also makes a snapshot differ. If that is the cause, a replay reports it.
		for range shrinkReplicaCount {
			c.replayTrace("in a replay")
		}
	}
	f := &failure{law: law, detail: detail}
	for i, e := range c.events {
		if i < len(c.copiedMessages) && !c.comparer.equal(new(e.message), new(c.getMessage(i))) {
			e.message = c.getMessage(i) // the reducer has modified the original
		}
		line := formatValue(e.message)
		if e.cause != causeMessage && e.cause != causeStart {
			line = fmt.Sprintf("%s: %s", e.cause, line)
		}
		if c.spec.Timers != nil {
			line = fmt.Sprintf("at %v, %s", e.at.Sub(epoch), line)
		}
		if i < len(c.steps) && len(c.steps[i].Commands) > 0 {
			line += " → " + formatValue(c.steps[i].Commands)
		}
		f.steps = append(f.steps, line)
	}
	panic(f)
}
