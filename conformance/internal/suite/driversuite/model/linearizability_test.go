package model

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentconform/agentconform/conformance/internal/harness"
	"github.com/agentconform/agentconform/conformance/internal/suite/driversuite/testcase"
)

// Each call of these helpers starts at start and lasts 5 ns.
func newCommit(start, changeID, expected int64, outcome Outcome) Call {
	return Call{Kind: testcase.Commit, Start: start, End: start + 5, ChangeID: changeID, Expected: expected, Outcome: outcome}
}

func newConflict(start, expected, actual int64) Call {
	return Call{Kind: testcase.Commit, Start: start, End: start + 5, ChangeID: 9, Expected: expected, Outcome: Conflict, Version: actual}
}

func newHead(start, version, changeID int64) Call {
	return Call{Kind: testcase.Head, Start: start, End: start + 5, Version: version, ChangeID: changeID}
}

func newRead(start, after int64, changeIDs ...int64) Call {
	return Call{Kind: testcase.Read, Start: start, End: start + 5, After: after, ChangeIDs: changeIDs}
}

func newFinalRead(changeIDs ...int64) Call {
	return Call{Kind: testcase.Read, Start: 100, End: 105, ChangeIDs: changeIDs, ReachedEnd: true}
}

func TestValidateClassifiesHistories(t *testing.T) {
	first, second, unknown := newCommit(0, 1, 0, OK), newCommit(10, 2, 1, OK), newCommit(0, 1, 0, Unknown)
	for _, test := range []struct {
		name       string
		calls      []Call
		appliedIDs []int64
		isValid    bool
	}{
		{"one of two concurrent commits succeeds", []Call{first, newConflict(1, 0, 1)}, []int64{1}, true},
		{"two commits succeed at one version", []Call{first, newCommit(1, 2, 0, OK)}, []int64{1, 2}, false},
		{"conflict at the current version", []Call{first, newConflict(10, 1, 1)}, []int64{1}, false},
		{"conflict with a wrong actual version", []Call{first, newConflict(10, 0, 2)}, []int64{1}, false},
		{"old head during a commit", []Call{first, newHead(1, 0, 0)}, []int64{1}, true},
		{"old head after a commit", []Call{first, newHead(10, 0, 0)}, []int64{1}, false},
		{"new version with an old run", []Call{first, newHead(1, 1, 0)}, []int64{1}, false},
		{"stale run", []Call{first, second, {Kind: testcase.Run, Start: 20, End: 25, ChangeID: 1}}, []int64{1, 2}, false},
		{"short page", []Call{first, second, newRead(20, 0, 1), newRead(30, 1, 2)}, []int64{1, 2}, true},
		{"page that skips an entry", []Call{first, second, newRead(20, 0, 2)}, []int64{1, 2}, false},
		{"empty page before the end", []Call{first, newRead(20, 0)}, []int64{1}, false},
		{"lost commit", []Call{first, second}, []int64{1}, false},
		{"entry of no commit", []Call{first}, []int64{1, 2}, false},
		{"unknown outcome, never applied", []Call{unknown, newHead(10, 0, 0)}, nil, true},
		{"unknown outcome, applied after it returned", []Call{unknown, newHead(10, 0, 0), newHead(20, 1, 1)}, []int64{1}, true},
		{"unknown outcome, visible and then lost", []Call{unknown, newHead(10, 1, 1)}, nil, false},
	} {
		t.Run(test.name, func(t *testing.T) {
			err := Linearizability{HasRegisters: true}.Validate(test.calls, newFinalRead(test.appliedIDs...))
			if test.isValid {
				assert.NoError(t, err)
			} else {
				assert.ErrorAs(t, err, new(*harness.Violation))
			}
		})
	}
}

func TestIgnoresVersionsAcceptsCommitsAtOneVersion(t *testing.T) {
	calls := []Call{newCommit(0, 1, 0, OK), newCommit(1, 2, 0, OK), newHead(10, 7, 0)}
	assert.NoError(t, Linearizability{IgnoresVersions: true}.Validate(calls, newFinalRead(1, 2)))
}

func TestViolationShowsOnlyRelevantCalls(t *testing.T) {
	calls := []Call{newCommit(0, 1, 0, OK), newHead(10, 1, 0), newCommit(20, 2, 1, OK), newHead(30, 1, 0), newHead(40, 2, 0)}
	var violation *harness.Violation
	require.ErrorAs(t, Linearizability{}.Validate(calls, newFinalRead(1, 2)), &violation)
	require.Len(t, violation.Trace, 2)
	assert.Contains(t, violation.Trace[0], "Commit(change 2 at version 1) → ok")
	assert.Contains(t, violation.Trace[1], "Head → version 1")
	assert.Contains(t, violation.Diagram, "<html")
}
