package agent

import (
	"slices"
	"sync"
)

// Transcript records a run's turns and tool results, which the state discards when a stage
// completes. The zero value is ready for a new run. It is safe for concurrent use.
type Transcript struct {
	mu     sync.Mutex
	events []Event
}

// NewTranscript returns a transcript for a run that is about to be resumed. It starts with
// events for the conversation in s, a state from [Agent.Load]. A summary counts as one turn.
func NewTranscript(s State) *Transcript {
	t := new(Transcript)
	exchanges := s.Conversation()
	if s.OpenTurn != nil { // the resumed run will emit the events of the remaining calls
		open := &exchanges[len(exchanges)-1]
		open.Outcomes = open.Outcomes[:countCompletedPrefix(s.Calls)]
	}
	for _, exchange := range exchanges {
		t.OnEvent(Event{Kind: TurnSettled, Turn: exchange.Turn.clone()})
		for i, outcome := range exchange.Outcomes {
			if !outcome.Failed() {
				t.OnEvent(Event{Kind: ToolSettled, Call: exchange.Turn.Calls[i], Outcome: outcome})
			}
		}
	}
	return t
}

// OnEvent records event. Assign it to [Options.OnEvent].
func (t *Transcript) OnEvent(event Event) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.events = append(t.events, event)
}

// Events returns the events recorded so far. If the run has ended, the last is [RunDone].
func (t *Transcript) Events() []Event {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.events)
}
