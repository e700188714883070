package machine

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentconform/agentconform/reference/store"
)

type (
	testCore    = core[string, string, string]
	testEvent   = event[string]
	testActions = actions[string, string, string]
)

var deadline = time.Unix(100, 0).UTC()

// newBootedCore returns a core whose state is its last message. It has commands 1 and 2
// pending and a timer at deadline. The message "done" ends it.
func newBootedCore(t *testing.T) testCore {
	t.Helper()
	commands := map[string][]string{"start": {"a", "b"}, "next": {"c", "d"}, "done": {"unused"}}
	c := testCore{machine: &Machine[string, string, string]{
		Reduce: func(_, message string, _ time.Time) (string, []string) { return message, commands[message] },
		Ending: func(state string) store.Ending {
			return map[string]store.Ending{"done": {State: store.Done}}[state]
		},
		Timers: func(state string) []Timer[string] {
			return map[string][]Timer[string]{"start": {{Due: deadline, Message: "timeout"}}}[state]
		},
	}}
	c, out := mustHandle(t, c, testEvent{kind: eventBoot, message: "start", at: time.Unix(1, 0)})
	require.Equal(t, []Pending[string]{{1, "a"}, {2, "b"}}, out.start)
	return c
}

func mustHandle(t *testing.T, c testCore, e testEvent) (testCore, testActions) {
	t.Helper()
	next, out, err := c.handleEvent(e)
	require.NoError(t, err)
	return next, out
}

// newResponse returns a response to command 1 that arrives just before deadline.
func newResponse(message string) testEvent {
	return testEvent{kind: eventResponse, commandID: 1, message: message, at: deadline.Add(-1)}
}

func TestCoreStartsOnlyNewCommandsAndKeepsItsPreviousState(t *testing.T) {
	before := newBootedCore(t)
	after, out := mustHandle(t, before, newResponse("next"))
	assert.Equal(t, []Pending[string]{{3, "c"}, {4, "d"}}, out.start)
	assert.EqualValues(t, 1, out.checkpoint.After)
	assert.Equal(t, newBootedCore(t).replay, before.replay, "the loop keeps this state if the commit fails")

	_, out = mustHandle(t, after, newResponse("duplicate"))
	assert.Empty(t, out.checkpoint.Entries)
	assert.Empty(t, out.start)
}

func TestCoreReducesADueTimerBeforeAResponse(t *testing.T) {
	response := newResponse("late")
	response.at = deadline
	c, out := mustHandle(t, newBootedCore(t), response)
	assert.Equal(t, "timeout", c.replay.State)
	require.True(t, out.redeliver)

	c, out = mustHandle(t, c, response)
	assert.Equal(t, "late", c.replay.State)
	assert.False(t, out.redeliver)
}

func TestCoreCommitsInlineResponsesInTheSameCheckpoint(t *testing.T) {
	c := newBootedCore(t)
	c.performInline = func(_, command string) (string, bool, error) { return "inline", command == "d", nil }
	_, out := mustHandle(t, c, newResponse("next"))
	assert.Len(t, out.checkpoint.Entries, 2)
	assert.Equal(t, []Pending[string]{{3, "c"}}, out.start)
}

func TestCoreStartsNoCommandAfterTheTerminalState(t *testing.T) {
	_, out := mustHandle(t, newBootedCore(t), newResponse("done"))
	assert.Equal(t, &store.Ending{State: store.Done}, out.checkpoint.Ending)
	assert.Empty(t, out.start)
}

func TestCoreReplacesAnOversizedMessageOnce(t *testing.T) {
	c, response := newBootedCore(t), newResponse("large")
	response.tooLargeCount = 1
	_, _, err := c.handleEvent(response)
	require.ErrorIs(t, err, errTooLarge, "without Machine.TooLarge")

	c.machine.TooLarge = func(string) (string, bool) { return "small", true }
	next, _ := mustHandle(t, c, response)
	assert.Equal(t, "small", next.replay.State)

	response.tooLargeCount = 2
	_, _, err = c.handleEvent(response)
	assert.ErrorIs(t, err, errTooLarge, "after the replacement was rejected too")
}

func TestCoreReturnsAHandlerFailure(t *testing.T) {
	response := newResponse("")
	response.err = errors.New("handler panicked")
	_, _, err := newBootedCore(t).handleEvent(response)
	assert.ErrorIs(t, err, response.err)
}
