// Package runtime is about the smallest durable agent loop that passes the runtime
// suite. It saves each message of a run, and resumes from the saved ones.
package runtime

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/agentconform/agentconform/conformance/subject"
	"github.com/agentconform/agentconform/driver"
)

// Loop is one process instance of the runtime.
type Loop struct{ subject.Env }

// failedRole marks the last message of a run whose model call failed.
const failedRole subject.Role = "failed"

// Run takes one step at a time, and saves it before it takes the next.
func (l Loop) Run(ctx context.Context, r subject.Request) (subject.Outcome, error) {
	id := fmt.Sprintf("%q/%q", r.Conversation, r.Key)
	saved, err := l.loadMessages(ctx, r)
	for err == nil {
		var next subject.Message
		turn, resultCount := findLastTurn(saved)
		switch {
		case len(saved) == 0:
			next = subject.Message{Role: subject.System, Content: l.Agent.Instructions}
		case len(saved) == 1:
			next = subject.Message{Role: subject.User, Content: r.Input}
		case turn.Role == failedRole:
			return subject.Outcome{RunID: id, Status: subject.Failed, Reason: turn.Content}, errors.New(turn.Content)
		case turn.Role == subject.Assistant && len(turn.Calls) == 0:
			return subject.Outcome{RunID: id, Status: subject.Done, Output: turn.Content}, nil
		case resultCount < len(turn.Calls):
			next = l.callTool(ctx, turn.Calls[resultCount], fmt.Sprint(id, "/", len(saved)))
		default:
			next = l.callModel(ctx, saved)
		}
		err = l.saveMessage(ctx, r, len(saved)+1, next)
		if errors.Is(err, driver.ErrTooLarge) && next.Role == subject.Tool {
			next.Result = subject.Result{Tag: "malformed_result"}
			err = l.saveMessage(ctx, r, len(saved)+1, next)
		}
		saved = append(saved, next)
	}
	return subject.Outcome{RunID: id}, err
}

// findLastTurn returns the last message that is not a tool result, and how many results follow it.
func findLastTurn(saved []subject.Message) (turn subject.Message, resultCount int) {
	for _, message := range saved {
		resultCount++
		if message.Role != subject.Tool {
			turn, resultCount = message, 0
		}
	}
	return turn, resultCount
}

func (l Loop) callModel(ctx context.Context, prompt []subject.Message) subject.Message {
	turn, err := l.Model(ctx, prompt, func(string) {})
	if err != nil {
		return subject.Message{Role: failedRole, Content: err.Error()}
	}
	return subject.Message{Role: subject.Assistant, Turn: turn}
}

func (l Loop) callTool(ctx context.Context, call subject.Call, idempotencyKey string) subject.Message {
	value, err := l.Tool(ctx, call, idempotencyKey)
	result := subject.Result{Value: value}
	if tagged, ok := errors.AsType[*subject.ToolError](err); ok {
		result = subject.Result{Tag: tagged.Tag}
	} else if err != nil {
		result = subject.Result{Tag: "thrown"}
	}
	return subject.Message{Role: subject.Tool, Call: call, Result: result}
}

// loadMessages reads the run's saved messages from the log that r.Key names.
func (l Loop) loadMessages(ctx context.Context, r subject.Request) (saved []subject.Message, err error) {
	for {
		page, err := l.Store.Read(ctx, r.Conversation, r.Key, int64(len(saved)), driver.MaxPage)
		if err != nil || len(page) == 0 {
			return saved, err
		}
		for _, entry := range page {
			var message subject.Message
			if err := json.Unmarshal(entry.Data, &message); err != nil {
				return nil, err
			}
			saved = append(saved, message)
		}
	}
}

// saveMessage stores message at position, with up to 10 attempts. A retry is safe
// even if the previous commit is in doubt, because writing the same entry is idempotent.
func (l Loop) saveMessage(ctx context.Context, r subject.Request, position int, message subject.Message) error {
	data, err := json.Marshal(message)
	if err != nil {
		return err
	}
	for attempt := 1; ; attempt++ {
		head, err := l.Store.Head(ctx, r.Conversation)
		if err == nil {
			entry := driver.Entry{Log: r.Key, Position: int64(position), Data: data}
			err = l.Store.Commit(ctx, driver.Change{Conversation: r.Conversation, Expected: head.Version, Entries: []driver.Entry{entry}})
		}
		if err == nil || errors.Is(err, driver.ErrTooLarge) || attempt == 10 || ctx.Err() != nil {
			return err
		}
		l.Clock.Sleep(10 * time.Millisecond)
	}
}

// Cancel is never called, since the runtime declares that it lacks remote cancels.
func (Loop) Cancel(context.Context, string, string) (bool, error) {
	return false, errors.ErrUnsupported
}

// Close has nothing to release: the suite closes the store.
func (Loop) Close() error { return nil }
