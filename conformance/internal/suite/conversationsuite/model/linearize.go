package model

import (
	"slices"

	tc "github.com/agentconform/agentconform/conformance/internal/suite/conversationsuite/testcase"
)

// Linearize tries every order in which step's ops could have taken effect. It returns the final
// state of each order that gives responses, where responses[i] is the response to step.Ops[i].
//
// A call that overlaps a purge may return [Purged] whether or not it wrote before that purge.
func (c Conversation) Linearize(step tc.Step, responses []string) (finalStates []Conversation) {
	// search extends an order. The order is valid only if it ends with at least minPurgeCount purges.
	var search func(state Conversation, isApplied []bool, minPurgeCount int)
	search = func(state Conversation, isApplied []bool, minPurgeCount int) {
		if !slices.Contains(isApplied, false) && state.purgeCount >= minPurgeCount {
			finalStates = append(finalStates, state)
		}
		for i, op := range step.Ops {
			// Unless the ops race, ops 1 and up ran in order, while op 0 was paused.
			if isApplied[i] || !step.IsRace() && i > 1 && !isApplied[i-1] {
				continue
			}
			isApplied := slices.Clone(isApplied)
			isApplied[i] = true
			next, expected := state.Apply(op)
			if responses[i] == expected {
				// The paused op began before any purge in this step, so it must not write after one.
				writesAfterPurge := i == 0 && !step.IsRace() && state.purgeCount != c.purgeCount && !next.HasSameData(state)
				if !writesAfterPurge {
					search(next, isApplied, minPurgeCount)
				}
			} else if responses[i] == Purged && op.Kind != tc.Purge {
				search(state, isApplied, max(minPurgeCount, c.purgeCount+1)) // it wrote nothing
				next.actors = state.actors
				search(next, isApplied, state.purgeCount+1) // it wrote, and a later purge erased that
			}
		}
	}
	search(c, make([]bool, len(step.Ops)), 0)
	return finalStates
}
