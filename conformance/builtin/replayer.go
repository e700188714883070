package builtin

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/agentconform/agentconform/conformance/subject"
	"github.com/agentconform/agentconform/reference/agent"
	"github.com/agentconform/agentconform/reference/machine"
)

func (i *instance) Replay(ctx context.Context, options subject.Fold) ([]subject.Step, error) {
	run, err := i.options.Store.Find(ctx, options.Conversation, options.Key)
	if err != nil {
		return nil, err
	}
	journal, err := machine.ReadJournal(ctx, i.options.Store, run)
	if err != nil {
		return nil, err
	}
	var steps []subject.Step
	var state machine.ReplayState[agent.State, agent.Command]
	for _, entry := range journal {
		m := i.agent.Machine(i.options)
		if reduce := m.Reduce; int(entry.Position) == options.ChangeAt {
			m.Reduce = func(s agent.State, signal agent.Signal, now time.Time) (agent.State, []agent.Command) {
				s, commands := reduce(s, signal, now)
				return s, append(slices.Clip(commands), agent.Command{Kind: agent.CallModel})
			}
		}
		var step agent.Step
		if state, step, err = m.Apply(state, entry); err != nil {
			return nil, err
		}
		steps = append(steps, convertStep(step))
		if int(entry.Position) == options.SnapshotAt {
			snapshot := encodeJSON(state)
			state = machine.ReplayState[agent.State, agent.Command]{}
			if err := json.Unmarshal([]byte(snapshot), &state); err != nil {
				return nil, err
			}
		}
	}
	return steps, nil
}

func (i *instance) JournalLog(ctx context.Context, conversation, key string) (string, error) {
	run, err := i.options.Store.Find(ctx, conversation, key)
	return "journal/" + run.ID, err
}

func convertStep(step agent.Step) subject.Step {
	return subject.Step{Position: int(step.Position), State: encodeJSON(step.After), Commands: encodeJSON(step.Commands)}
}

func encodeJSON(value any) string {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err) // a machine's types round-trip through JSON
	}
	return string(text)
}
