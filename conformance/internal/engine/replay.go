package engine

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/agentconform/agentconform/conformance/report"
)

// ValidateCounterexample returns an error unless saved is a valid case of one of checks.
func ValidateCounterexample(checks []BoundCheck, saved report.Counterexample) error {
	index := slices.IndexFunc(checks, func(c BoundCheck) bool { return c.Rule.ID == saved.Rule })
	if index < 0 {
		return fmt.Errorf("the counterexample names an unknown rule, %q", saved.Rule)
	}
	_, err := checks[index].decodeCase(saved)
	return err
}

// findProperty returns the index of the property of that kind, or -1.
func (c BoundCheck) findProperty(kind string) int {
	return slices.IndexFunc(c.properties, func(p boundProperty) bool { return p.kind == kind })
}

func (c BoundCheck) decodeCase(saved report.Counterexample) (testCase, error) {
	index := c.findProperty(saved.Kind)
	if index < 0 {
		return testCase{}, fmt.Errorf("rule %s has no case of kind %q", saved.Rule, saved.Kind)
	}
	decoded, err := c.properties[index].decode(saved.Case)
	if err != nil {
		return testCase{}, fmt.Errorf("the counterexample's case is damaged: %w", err)
	}
	return decoded, nil
}

// Replay runs a saved case of check.
func (r *Runner) Replay(ctx context.Context, check BoundCheck, saved report.Counterexample) report.Check {
	r.slots = newSlotPool(0)
	s := r.newSearch(check)
	s.replay(ctx, saved)
	return s.buildResult()
}

// A saved case whose result can depend on timing is run up to this many times, but a new attempt
// starts only within replayTimeout or among the first minReplayAttempts.
const (
	racyReplayAttempts = 200
	tiedReplayAttempts = 20
	minReplayAttempts  = 5
	replayTimeout      = 5 * time.Second
)

// replay runs a saved case, and records its failure without shrinking it.
func (s *search) replay(ctx context.Context, saved report.Counterexample) {
	c, err := s.check.decodeCase(saved)
	if err != nil {
		s.setFinalStatus(report.Inconclusive, err.Error())
	}
	attempts := 1
	if c.isRacy {
		attempts = racyReplayAttempts
	} else if c.hasTies {
		attempts = tiedReplayAttempts
	}
	for attempt := 0; attempt < attempts && s.isPassing() && (attempt < minReplayAttempts || s.getCaseTime() < replayTimeout); attempt++ {
		if violation := s.runCase(ctx, c, s.check.isolation); violation != nil {
			s.recordFailure(c, violation)
		}
	}
}
