package testcase

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentconform/agentconform/conformance/internal/shrink"
	"github.com/agentconform/agentconform/driver"
)

func newLargeProgram() Program {
	data := Data{Bytes: []byte("long value"), PadSize: 500}
	return Program{SeparateProcesses: true, Ops: []Op{
		{Kind: Commit, Conversation: "c", Handle: 2, Repeats: 9, Purge: true, Entries: []Put{{Name: "a", Position: 70, ExtraCount: 40, Data: data}}},
		{Kind: Head, Conversation: "c", EndedContext: "expired"},
		{Kind: Concurrent, Nested: []Op{
			{Kind: Read, Conversation: "c", Name: "a", After: 3, Limit: 1},
			{Kind: Commit, Conversation: "c", VersionOffset: -1, Trims: []Trim{{Log: "a", From: 1, To: 2}}, Runs: []Put{{Name: "r"}}},
		}},
	}}
}

func TestShrinkYieldsValidCandidatesAndKeepsOriginal(t *testing.T) {
	program := newLargeProgram()
	candidates := slices.Collect(program.Shrink())
	require.NotEmpty(t, candidates)
	for _, candidate := range candidates {
		require.NoError(t, candidate.Validate())
		require.NotEqual(t, program, candidate)
	}
	assert.Equal(t, newLargeProgram(), program)
}

func TestShrinkReachesMinimalProgram(t *testing.T) {
	// The simulated bug needs a put of at least 8 entries, and a put of a run.
	fails := func(p Program) bool {
		var hasManyEntries, hasRun bool
		VisitOps(p.Ops, func(op Op) {
			hasManyEntries = hasManyEntries || len(op.Entries) > 0 && op.Entries[0].ExtraCount >= 7
			hasRun = hasRun || len(op.Runs) > 0
		})
		return hasManyEntries && hasRun
	}
	got, _ := shrink.Search[Program]{Candidates: Program.Shrink, Fails: fails, ShouldStop: func(Program) bool { return false }}.Minimize(newLargeProgram())
	encoded, err := json.Marshal(got)
	require.NoError(t, err)
	assert.JSONEq(t, `{"ops":[{"op":"commit","conversation":"c","entries":[{"name":"a","position":1,"data":{"bytes":"dzE="},"more":7}],"runs":[{"name":"r","data":{"bytes":"dzI="}}]}]}`, string(encoded))
}

func TestMergeCommitsRejectsInvalidResults(t *testing.T) {
	full := Op{Kind: Commit, Conversation: "c", Runs: []Put{{Name: "r", ExtraCount: driver.MaxItems - 1}}}
	for name, second := range map[string]Op{
		"too many puts":        full,
		"another conversation": {Kind: Commit, Conversation: "d"},
		"not a commit":         {Kind: Head, Conversation: "c"},
	} {
		_, ok := mergeCommits(full, second)
		assert.False(t, ok, name)
	}
}
