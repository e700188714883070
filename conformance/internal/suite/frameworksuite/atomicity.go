package frameworksuite

import (
	"slices"

	"github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite/script"
	"github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite/value"
)

// maxSearchSteps bounds an orderSearch. Six overlapping calls need at most 76,000.
const maxSearchSteps = 100_000

// orderSearch looks for a sequential order of overlapping calls that explains their results and
// the reads that followed them.
type orderSearch[O any] struct {
	reads     []Event[O]
	stepsLeft int
}

// findOrder reports whether the remaining events can be applied to model in some order that respects real
// time. An event that was not acknowledged may have had its whole effect, or none.
func (s *orderSearch[O]) findOrder(model Model[O], remaining []Event[O]) bool {
	s.stepsLeft--
	if s.stepsLeft <= 0 {
		return false
	}
	if len(remaining) == 0 {
		model = model.Clone()
		return !slices.ContainsFunc(s.reads, func(read Event[O]) bool { return model.Apply(read) != nil })
	}
	for i, event := range remaining {
		if slices.ContainsFunc(remaining, func(other Event[O]) bool { return other.Outcome.End.Before(event.Outcome.Start) }) {
			continue
		}
		others := slices.Delete(slices.Clone(remaining), i, i+1)
		if !event.Outcome.IsAcknowledged() {
			if s.findOrder(model, others) {
				return true
			}
			event.Outcome = Outcome{ID: event.Outcome.ID, Unseen: true}
		}
		if next := model.Clone(); next.Apply(event) == nil && s.findOrder(next, others) {
			return true
		}
	}
	return false
}

var atomicClause = Clause{
	ID: "atomicity", Text: "Each call takes effect whole, at one instant between its start and its end.",
	Source: "advisory; the interface does not promise it",
}

// newAtomicityMismatch shows the results of events, which no order explains.
func newAtomicityMismatch[O any](events []Event[O]) *Mismatch {
	mismatch := &Mismatch{Clause: atomicClause, Note: "the results of these calls in some order, each call whole or absent"}
	var results value.List
	for _, event := range events {
		if !value.IsNothing(event.Outcome.Value) {
			results = append(results, event.Outcome.Value)
			mismatch.Expectation.Selections = append(mismatch.Expectation.Selections, script.Selection{CallID: event.Outcome.ID})
		}
	}
	mismatch.Got = results
	return mismatch
}
