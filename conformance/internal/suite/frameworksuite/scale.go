package frameworksuite

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/agentconform/agentconform/conformance/internal/engine"
	"github.com/agentconform/agentconform/conformance/internal/harness"
	"github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite/script"
	"github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite/testcase"
)

// Growth describes how the scale rule builds a history, and what it times.
type Growth[O any] struct {
	// Items is the size of the large history. The small one has a hundredth of that.
	Items int
	// Fill returns the operations that build a history of itemCount items.
	Fill func(target *Target, itemCount int) []O
	// Probes returns the operations to time on such a history, for the round with that index. Their cost should not
	// depend on itemCount. Each round must return the same kinds of operation in the same order:
	// a write, a read of the newest data, and any others.
	Probes func(target *Target, itemCount, round int) []O
	// MoveToHistory returns op for an independent history with that index, such as another thread.
	MoveToHistory func(op O, index int) O
}

// growthCase is the saved form of the scale rule's only case.
type growthCase struct {
	Items int `json:"items"`
}

// A probe breaks the rule if its lower quartile on the large history is failingRatio times that
// on the small one, in each of comparisonCount comparisons.
const (
	sizeRatio           = 100
	failingRatio        = 10
	comparisonCount     = 3
	roundsPerComparison = 7
)

var scaleClause = Clause{ID: "scale", Text: "The cost of a call does not grow with the history.", Source: "advisory; the interface does not promise it"}

func (s Suite[O]) newScaleProperty(growth Growth[O]) engine.Property[*Target] {
	return engine.Spec[*Target, growthCase]{
		Kind: "growth", Cases: 1,
		Generate: func(Draw) growthCase { return growthCase{growth.Items} },
		Validate: func(c growthCase) error { return engine.CheckRange("items", c.Items, sizeRatio, 100_000) },
		Run: func(ctx context.Context, run *harness.CaseRun, target *Target, c growthCase) error {
			sizes := [2]int{c.Items / sizeRatio, c.Items}
			var executors [2]*executor[O]
			for side, size := range sizes {
				e := s.newExecutor(ctx, run, target, testcase.Program[O]{})
				for _, op := range growth.Fill(target, size) {
					if _, err := e.runCall(e.session.getClient(0), testcase.Step[O]{Op: op}, false); err != nil {
						return e.session.explain(err)
					}
				}
				executors[side] = e
			}
			return compareCosts(executors, func(side, round int) []O { return growth.Probes(target, sizes[side], round) }, sizes)
		},
	}
}

// compareCosts times the probes on the small and the large history in turn, so that load affects both alike.
func compareCosts[O testcase.Op[O]](executors [2]*executor[O], listProbes func(side, round int) []O, sizes [2]int) error {
	probeCount := len(listProbes(0, 0))
	strikes, lastCallIDs := make([]int, probeCount), make([]int, probeCount)
	for comparison := 0; slices.Max(strikes) == comparison; comparison++ {
		durations := make([][2][]time.Duration, probeCount)
		for round := range roundsPerComparison {
			for side, e := range executors {
				for probe, op := range listProbes(side, comparison*roundsPerComparison+round) {
					event, err := e.runCall(e.session.getClient(0), testcase.Step[O]{Op: op}, false)
					if err != nil || event == nil {
						return e.session.explain(err)
					}
					durations[probe][side] = append(durations[probe][side], event.Outcome.End.Sub(event.Outcome.Start))
					lastCallIDs[probe] = event.Outcome.ID
				}
			}
		}
		for probe, samples := range durations {
			small, large := getLowerQuartile(samples[0]), getLowerQuartile(samples[1])
			if large >= failingRatio*small {
				strikes[probe]++
			}
			if strikes[probe] == comparisonCount {
				return executors[1].session.explainSlowCall(lastCallIDs[probe], small, large, sizes)
			}
		}
	}
	return nil
}

func getLowerQuartile(durations []time.Duration) time.Duration {
	slices.Sort(durations)
	return durations[len(durations)/4]
}

// explainSlowCall returns the violation for a probe that took small and large on histories of those sizes.
func (s *session) explainSlowCall(callID int, small, large time.Duration, sizes [2]int) error {
	s.statements = s.statements[:1+slices.IndexFunc(s.statements, func(statement script.Statement) bool { return statement.ID == callID })]
	violation, _ := errors.AsType[*harness.Violation](s.explain(&Mismatch{Clause: scaleClause, Expectation: script.Expectation{
		Relation: script.IsFasterThan, Selections: []script.Selection{{CallID: callID}}, Want: failingRatio * small / 2,
	}}))
	violation.Trace = []string{fmt.Sprintf("build one history of %d items, and another of %d", sizes[0], sizes[1]), violation.Trace[len(violation.Trace)-1]}
	violation.Got = fmt.Sprintf("%v on the large history and %v on the small one", large.Round(time.Microsecond), small.Round(time.Microsecond))
	violation.Want = fmt.Sprintf("under %d times the cost", failingRatio)
	return violation
}
