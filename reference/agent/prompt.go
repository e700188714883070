package agent

import (
	"context"
	"slices"
	"sync"

	"github.com/agentconform/agentconform/driver"
	"github.com/agentconform/agentconform/reference/store"
)

// Role identifies the author of a message.
type Role string

// The roles of a prompt's messages.
const (
	SystemRole    Role = "system"
	UserRole      Role = "user"
	AssistantRole Role = "assistant"
	ToolRole      Role = "tool"
)

// Message is one message of a prompt. A [Model] converts it to its provider's format.
type Message struct {
	Role    Role
	Content string // set for every role but ToolRole

	// An assistant message is a turn, or a summary of earlier turns.
	Calls    []Call
	Provider []byte
	Summary  bool

	// A tool message is the outcome of one of the turn's calls.
	Call    Call
	Outcome Outcome
}

// Render returns the prompt for a state: the instructions, the conversation's earlier
// history, the input, then each turn with one outcome for each call. It omits empty
// instructions, history items and input.
func Render(s State, history []store.Item) []Message {
	return appendExchanges(renderPrefix(s, history), s.Conversation()...)
}

// renderPrefix returns the messages that precede the stage's first turn.
func renderPrefix(s State, history []store.Item) []Message {
	messages := []Message{{Role: SystemRole, Content: s.currentStage().Instructions}}
	for _, item := range history {
		message := Message{Role: AssistantRole, Content: string(item.Data), Provider: item.Attachment, Summary: item.Kind == store.SummaryItem}
		if item.Kind == store.Input {
			message.Role = UserRole
		}
		messages = append(messages, message)
	}
	messages = append(messages, Message{Role: UserRole, Content: s.Input})
	return slices.DeleteFunc(messages, func(m Message) bool { return m.Content == "" })
}

// appendExchanges appends, for each exchange, an assistant message and one tool message per call.
func appendExchanges(messages []Message, exchanges ...Exchange) []Message {
	for _, e := range exchanges {
		turn := e.Turn.clone()
		messages = append(messages, Message{Role: AssistantRole, Content: turn.Content, Calls: turn.Calls, Provider: turn.Provider, Summary: e.Summary})
		for i, call := range e.Turn.Calls {
			messages = append(messages, Message{Role: ToolRole, Call: call, Outcome: e.Outcomes[i]})
		}
	}
	return messages
}

const summaryInstruction = "Summarise the work so far for your own later use. Keep every fact, result and open task that the rest of the job needs. Call no tool."

// renderSummaryPrompt returns the prompt that requests a summary of the oldest exchangeCount exchanges.
func renderSummaryPrompt(s State, exchangeCount int) []Message {
	messages := appendExchanges(renderPrefix(s, nil), slices.Collect(s.Exchanges.From(0))[:exchangeCount]...)
	return append(messages, Message{Role: UserRole, Content: summaryInstruction})
}

// promptCache keeps the last prompt of a run and appends only the new exchanges, so that
// the cost of a turn does not grow with the length of the run.
type promptCache struct {
	history []store.Item

	mu          sync.Mutex // an abandoned model call can overlap with the next one
	messages    []Message
	stageIndex  int // of the state that messages was rendered from
	compactions int // of that state too
	rendered    int // the number of exchanges in messages
}

// render returns the same prompt as [Render], for a state that has no open turn. A new
// stage or a compaction invalidates the cache.
func (p *promptCache) render(s State) []Message {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.messages == nil || p.stageIndex != len(s.Outputs) || p.compactions != s.Compactions {
		p.messages, p.rendered = renderPrefix(s, p.history), 0
		p.stageIndex, p.compactions = len(s.Outputs), s.Compactions
	}
	for exchange := range s.Exchanges.From(p.rendered) {
		p.messages = appendExchanges(p.messages, exchange)
		p.rendered++
	}
	return slices.Clip(p.messages)
}

// readHistory returns the conversation's history before run's input. That part cannot change
// while the run is active, so it is read once per session.
func readHistory(ctx context.Context, st *store.Store, run store.Run) (history []store.Item, err error) {
	for after := int64(0); ; {
		page, err := st.History(ctx, run.Conversation, after, driver.MaxPage)
		if err != nil || len(page) == 0 {
			return history, err
		}
		for _, item := range page {
			if item.Position >= run.Position {
				return history, nil
			}
			history, after = append(history, item), item.Position
		}
	}
}
