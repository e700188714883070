package fuzz_test

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/agentconform/agentconform/reference/agent"
	"github.com/agentconform/agentconform/reference/machine"
	"github.com/agentconform/agentconform/reference/store"
)

// FuzzJournal checks that the journal decoder either round-trips or rejects arbitrary bytes,
// that it detects a flipped bit, and that no three decodable messages make the agent panic.
func FuzzJournal(f *testing.F) {
	const start = `{"boot":{"policy":{"maxCrashes":2,"concurrency":2,"afterTurns":1,"consults":true},"stages":[{"name":"a"}]}}`
	turn := []byte(`{"to":{"kind":"model"},"turn":{"calls":[{"id":"a","name":"t"},{"id":"a","name":"t"}]}}`)
	f.Add(machine.Entry{Position: 1, At: time.Unix(1, 0), Message: []byte(start)}.Encode(), []byte(start), turn, []byte(`{"to":{"kind":"tool","turn":1},"outcome":{"tag":"thrown"}}`))
	f.Add([]byte{1, 0, 0, 0, 0}, []byte(start), turn, []byte(`{"boot":{"crashed":true}}`))
	m := newAgentMachine(f)
	f.Fuzz(func(t *testing.T, stored, first, second, third []byte) {
		if entry, err := machine.DecodeEntry(store.Entry{Position: 1, Data: stored}); err == nil {
			require.Equal(t, stored, entry.Encode())
		} else {
			require.ErrorIs(t, err, store.ErrCorrupt)
		}

		var replayed machine.ReplayState[agent.State, agent.Command]
		for i, message := range [][]byte{first, second, third} {
			written := machine.Entry{Position: int64(i + 1), At: time.Unix(int64(i), 0).UTC(), Message: message}
			data := written.Encode()
			entry, err := machine.DecodeEntry(store.Entry{Position: written.Position, Data: data})
			require.NoError(t, err)
			require.Equal(t, string(message), string(entry.Message))

			data[len(stored)%len(data)] ^= 1 << (len(first) % 8)
			_, err = machine.DecodeEntry(store.Entry{Position: written.Position, Data: data})
			require.ErrorIs(t, err, store.ErrCorrupt, "a flipped bit")

			var signal agent.Signal
			if json.Unmarshal(message, &signal) == nil {
				replayed, _ = m.Advance(replayed, signal, 0, written.At)
				m.Ending(replayed.State)
				m.Timers(replayed.State)
				agent.Render(replayed.State, nil)
			}
		}
	})
}
