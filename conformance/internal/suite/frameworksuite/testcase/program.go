// Package testcase is a test case for a framework's store as plain data, generic over the
// interface's operation type. Every sublist of a program is a valid program.
package testcase

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/agentconform/agentconform/conformance/internal/engine"
	"github.com/agentconform/agentconform/conformance/internal/shrink"
)

// Op is what the operation type of an interface must provide.
type Op[O any] interface {
	// Validate rejects a damaged saved operation, and one that describes too much data.
	Validate() error
	// Shrink yields simpler operations, the largest reduction first.
	Shrink() iter.Seq[O]
}

// Program is a list of steps on one new location. After the last, everything is read back.
type Program[O Op[O]] struct {
	Steps []Step[O] `json:"steps"`
	// Processes gives each client a process of its own, if the store allows that.
	Processes bool `json:"processes,omitempty"`
	// Atomic also requires each call in a Race or Kill to take effect whole, at one instant.
	Atomic bool `json:"atomic,omitempty"`
	// Differences has the model also enforce the clauses that are only observed in official stores.
	Differences bool `json:"differences,omitempty"`
}

// Kind says what a step does.
type Kind string

// The kinds of step.
const (
	Call       Kind = "call"         // runs Op on Client
	Reopen     Kind = "reopen"       // closes every client; later steps open new ones
	OpenAtOnce Kind = "open-at-once" // opens the clients of Sequences' first steps concurrently, and runs nothing
	Race       Kind = "race"         // runs Sequences concurrently, each in order, and then reads everything back
	Kill       Kind = "kill"         // runs Sequences[0] in a new process, kills that during the last call, and reads everything back
)

// MaxClients limits Step.Client.
const MaxClients = 6

// Step is one step of a program. Which fields count depends on its Kind.
type Step[O Op[O]] struct {
	Kind   Kind `json:"kind"`
	Client int  `json:"client,omitempty"` // opened at first use
	// Sync prefers a Python store's synchronous method to its asynchronous twin.
	Sync      bool        `json:"sync,omitempty"`
	Op        O           `json:"op,omitzero"`
	Sequences [][]Step[O] `json:"sequences,omitempty"` // of Call steps
	// DelayPercent is the time from the start of a Kill's last call to SIGKILL, as a percentage of
	// the duration of the call before it. Make those two calls alike.
	DelayPercent int `json:"delayPercent,omitempty"`
	// AfterResponse has a Kill wait for the last call's response, and then kill at once.
	AfterResponse bool `json:"afterResponse,omitempty"`
}

// IsRacy reports whether the program's result can depend on timing.
func (p Program[O]) IsRacy() bool {
	return slices.ContainsFunc(p.Steps, func(s Step[O]) bool { return s.Sequences != nil })
}

// Validate rejects a damaged saved program.
func (p Program[O]) Validate() error {
	if len(p.Steps) == 0 {
		return errors.New("the program has no steps")
	}
	return validateSteps(p.Steps, Call, Reopen, OpenAtOnce, Race, Kill)
}

func validateSteps[O Op[O]](steps []Step[O], allowed ...Kind) error {
	for i, s := range steps {
		err := cmp.Or(engine.CheckRange("client", s.Client, 0, MaxClients-1), engine.CheckRange("delayPercent", s.DelayPercent, 0, 1000),
			engine.CheckRange("the number of sequences", len(s.Sequences), 0, 16))
		if !slices.Contains(allowed, s.Kind) {
			err = fmt.Errorf("kind is %q, want one of %q", s.Kind, allowed)
		} else if s.Kind == Call {
			err = cmp.Or(err, s.Op.Validate())
		}
		for _, sequence := range s.Sequences {
			err = cmp.Or(err, validateSteps(sequence, Call))
		}
		if err != nil {
			return fmt.Errorf("step %d: %w", i+1, err)
		}
	}
	return nil
}

// Shrink yields smaller programs, the largest reduction first.
func (p Program[O]) Shrink() iter.Seq[Program[O]] {
	return shrink.Build(p, func(b *shrink.Builder[Program[O]]) {
		steps := func(p *Program[O]) *[]Step[O] { return &p.Steps }
		isRace := func(s Step[O]) bool { return s.Kind == Race }
		if calls := slices.DeleteFunc(slices.Clone(p.Steps), isRace); len(p.Steps)-len(calls) > 1 {
			for i, step := range p.Steps { // one race is usually enough, after the calls that set it up
				if isRace(step) {
					b.Add(func(p *Program[O]) { p.Steps = append(slices.DeleteFunc(slices.Clone(p.Steps[:i]), isRace), step) })
				}
			}
		}
		for fewer := range shrink.RemoveChunks(p.Steps) {
			if len(fewer) > 0 {
				b.Add(func(p *Program[O]) { p.Steps = fewer })
			}
		}
		shrink.ClearField(b, func(p *Program[O]) *bool { return &p.Processes })
		for i, step := range p.Steps {
			if calls := slices.Concat(step.Sequences...); len(calls) > 0 { // the same calls with no race or kill
				b.Add(func(p *Program[O]) { p.Steps = slices.Concat(p.Steps[:i], calls, p.Steps[i+1:]) })
			}
		}
		shrink.ReplaceField(b, steps, shrink.EachItem(shrinkStep[O]))
	})
}

func shrinkStep[O Op[O]](s Step[O]) iter.Seq[Step[O]] {
	return shrink.Build(s, func(b *shrink.Builder[Step[O]]) {
		sequences := func(s *Step[O]) *[][]Step[O] { return &s.Sequences }
		shrink.ReplaceField(b, sequences, shrink.RemoveChunks)
		shrink.ReplaceField(b, sequences, shrink.EachItem(shrink.RemoveChunks[Step[O]]))
		shrink.ClearField(b, func(s *Step[O]) *int { return &s.Client })
		if s.Kind == Call {
			shrink.ReplaceField(b, func(s *Step[O]) *O { return &s.Op }, O.Shrink)
		}
		shrink.ReplaceField(b, sequences, shrink.EachItem(shrink.EachItem(shrinkStep[O])))
	})
}
