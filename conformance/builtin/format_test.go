package builtin_test

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentconform/agentconform/adapters/cgo"
	"github.com/agentconform/agentconform/adapters/modernc"
	"github.com/agentconform/agentconform/adapters/sqlite"
	"github.com/agentconform/agentconform/conformance"
	"github.com/agentconform/agentconform/conformance/builtin"
	"github.com/agentconform/agentconform/conformance/mutants"
	"github.com/agentconform/agentconform/conformance/report"
	"github.com/agentconform/agentconform/reference/agent"
	"github.com/agentconform/agentconform/reference/store"
)

// The files in testdata/format1 were written by the first release, and are never rewritten.

// Conversation "chat" has the ended run "first", then "second", which has a snapshot and was
// suspended in its third tool call, and "third" in its queue. The owner of "crashed" died
// at the same point, with its last steps still in the table recent.
func TestFirstFormatResumes(t *testing.T) {
	bindings := []sqlite.Binding{modernc.Binding()}
	if cgo.Available {
		bindings = append(bindings, cgo.Binding())
	}
	for _, binding := range bindings {
		dir := t.TempDir()
		require.NoError(t, os.CopyFS(dir, os.DirFS("testdata/format1")))
		db, err := sqlite.Open(t.Context(), binding, filepath.Join(dir, "suspended.db"))
		require.NoError(t, err)

		var calls []string
		a, err := agent.Define(agent.Config{
			Tools: []agent.Tool{{Name: "count", Func: func(_ context.Context, call agent.Call) (string, error) {
				calls = append(calls, call.Args)
				return "new " + call.Args, nil
			}}},
			Model: func(_ context.Context, request agent.Request) (answer agent.Turn, _ error) {
				for _, m := range request.Messages {
					answer.Content += m.Content + string(m.Provider) + m.Outcome.Result + "|"
				}
				return answer, nil
			},
		})
		require.NoError(t, err)
		run := func(conversation, key string) string {
			result, err := a.Run(t.Context(), key, agent.Options{Store: store.New(db), Conversation: conversation, Key: key, TakeOver: true})
			require.NoError(t, err)
			return result.Output.Content
		}

		const turns = "turn 1 sig|old 1|turn 2 sig|old 2|turn 3 sig|new 3|"
		assert.Equal(t, "hello", run("chat", "first"))
		second := run("chat", "second")
		assert.Equal(t, "Count.|first|hello|second|"+turns, second)
		assert.Equal(t, "first|hello|second|"+second+"|third|", run("chat", "third"))
		assert.Equal(t, "Count.|only|"+turns, run("crashed", "only"))
		assert.Equal(t, []string{"3", "3"}, calls)
		require.NoError(t, db.Close())
	}
}

func TestFirstCounterexampleReplays(t *testing.T) {
	saved, err := report.ReadCounterexampleFile("testdata/format1/prefix-purge.json")
	require.NoError(t, err)
	correct := builtin.Default()
	all := mutants.All(correct[0], correct[1])
	broken := all[slices.IndexFunc(all, func(m mutants.Mutant) bool { return m.Subject.Name == saved.Subject })].Subject
	for want, s := range map[report.Status]conformance.Subject{report.Pass: correct[0], report.Fail: broken} {
		result, err := conformance.Replay(t.Context(), conformance.Options{}, s, saved)
		require.NoError(t, err)
		assert.Equal(t, want, result.Subjects[0].Checks[0].Status)
	}
}
