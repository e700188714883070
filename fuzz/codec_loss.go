package fuzz

import (
	"fmt"
	"reflect"
	"sort"
)

// describeCodecLoss explains a failure by a message that equals its decoded copy but has another
// effect, such as a time that lost its location. It returns "" if no message is the cause.
func (c *checker[S, M, C]) describeCodecLoss() string {
	stepCount := len(c.steps)
	if !c.spec.hasLaw(Codec) || stepCount < len(c.events) || c.matchesPrimary(stepCount) {
		return ""
	}
	for range shrinkReplicaCount { // a nondeterministic reducer does not give these results every time
		if !c.matchesPrimary(0) || c.matchesPrimary(stepCount) {
			return ""
		}
	}
	index := sort.Search(stepCount, func(i int) bool { return !c.matchesPrimary(i + 1) })
	if index == stepCount {
		return ""
	}
	before, after := formatPair(reflect.ValueOf(&c.steps[index].Message).Elem(), reflect.ValueOf(new(c.getMessage(index))).Elem())
	return fmt.Sprintf("message %d differs, and so does the reducer's result\n  before the codec: %s\n  after the codec: %s", index+1, before, after)
}

// matchesPrimary replays the trace with decoded copies of its first decodedCount messages and the
// originals of the rest. It reports whether the replay has the primary's commands and last state.
func (c *checker[S, M, C]) matchesPrimary(decodedCount int) bool {
	defer func() { _ = recover() }() // a panic is a mismatch
	state := c.spec.Initial()
	for i, step := range c.steps {
		if i < decodedCount {
			step.Message = c.getMessage(i)
		}
		var commands []C
		state, commands = c.spec.Reduce(state, step.Message, step.At)
		if len(commands)+len(step.Commands) > 0 && !c.comparer.equal(commands, step.Commands) {
			return false
		}
	}
	return c.comparer.equal(&state, &c.primary.State)
}
