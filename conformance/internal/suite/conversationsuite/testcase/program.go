// Package testcase defines the cases of the conversation/ rules: programs of calls to a
// conversation store. A case is plain data that can be saved as JSON, validated and shrunk.
package testcase

import (
	"cmp"
	"fmt"
	"iter"
	"slices"

	"github.com/agentconform/agentconform/conformance/internal/engine"
	"github.com/agentconform/agentconform/conformance/internal/shrink"
	"github.com/agentconform/agentconform/driver"
)

// maxStepCount bounds the time and memory of a saved program.
const maxStepCount = 1000

// Program is a test case. Every subsequence of its steps is also a valid one.
type Program struct {
	Steps []Step `json:"steps"`
}

// Step is a group of calls on one conversation. It reopens, runs its ops and scans, in that order.
type Step struct {
	// Reopen closes every handle and opens it again. The actors keep their leases.
	Reopen       bool `json:"reopen,omitempty"`
	Conversation int  `json:"conversation,omitempty"`
	// Ops run concurrently, unless InjectAt is set. Then the first is paused at that point
	// while the others run in order.
	Ops      []Op           `json:"ops,omitempty"`
	InjectAt InjectionPoint `json:"at,omitempty"`
	// Fault, if set, applies to the first commit of the first op.
	Fault CommitFault `json:"lose,omitempty"`
	// ScanPageSize, if set, scans for recoverable runs with that page size.
	ScanPageSize int `json:"scan,omitempty"`
}

// InjectionPoint is a point between the driver calls that one store call makes.
type InjectionPoint string

// If the first op of a step never reaches its injection point, the others run after it.
const (
	AfterFirstRead  InjectionPoint = "after its first read"
	AfterSecondRead InjectionPoint = "after its second read"
	BeforeCommit    InjectionPoint = "before its commit"
	AfterCommit     InjectionPoint = "before the reply to its commit"
)

// CommitFault is what happens to a commit whose caller gets a network error.
type CommitFault string

// The caller cannot tell these apart.
const (
	ResponseLost   CommitFault = "landed"        // the driver gets the commit
	RequestLost    CommitFault = "never arrived" // the driver never gets it
	RequestDelayed CommitFault = "arrived late"  // the driver gets it before the caller's next commit, or when the step ends
)

// Every injection point and every fault.
var (
	InjectionPoints = []InjectionPoint{AfterFirstRead, AfterSecondRead, BeforeCommit, AfterCommit}
	CommitFaults    = []CommitFault{ResponseLost, RequestLost, RequestDelayed}
)

// IsRace reports whether the step's ops run concurrently.
func (s Step) IsRace() bool { return len(s.Ops) > 1 && s.InjectAt == "" }

// IsRacy reports whether the program's results depend on thread timing.
func (p Program) IsRacy() bool { return slices.ContainsFunc(p.Steps, Step.IsRace) }

// ListFeatures returns the kinds of the program's ops, and its uses of reopening, overlap and faults.
func (p Program) ListFeatures() (features []string) {
	for _, step := range p.Steps {
		features = append(features, TextIf(step.Reopen, "reopen"), TextIf(len(step.Ops) > 1, "overlap"), TextIf(step.Fault != "", "fault"))
		for _, op := range step.Ops {
			features = append(features, string(op.Kind))
		}
	}
	slices.Sort(features)
	return slices.DeleteFunc(slices.Compact(features), func(feature string) bool { return feature == "" })
}

// Validate returns an error if the program, which may come from an edited file, cannot be run.
func (p Program) Validate() error {
	if err := engine.CheckRange("the number of steps", len(p.Steps), 0, maxStepCount); err != nil {
		return err
	}
	for i, step := range p.Steps {
		if err := step.validate(); err != nil {
			return fmt.Errorf("step %d: %w", i+1, err)
		}
	}
	return nil
}

// validate returns the step's first validation error. Messages name fields by their JSON keys.
func (s Step) validate() error {
	err := cmp.Or(
		engine.CheckRange("conversation", s.Conversation, 0, ConversationCount-1),
		engine.CheckRange("the number of ops", len(s.Ops), 0, ActorCount),
		engine.CheckRange("scan", s.ScanPageSize, 0, driver.MaxPage),
		checkOneOf("at", cmp.Or(s.InjectAt, BeforeCommit), InjectionPoints...), // both may be empty
		checkOneOf("lose", cmp.Or(s.Fault, ResponseLost), CommitFaults...),
	)
	for i, op := range s.Ops {
		err = cmp.Or(err, op.validate())
		if len(s.Ops) > 1 && !op.CanOverlap(i > 0 && !s.IsRace()) {
			err = cmp.Or(err, fmt.Errorf("do is %q, which cannot overlap other calls", op.Kind))
		}
		for j, other := range s.Ops[:i] {
			if other.Actor == op.Actor && (j == 0 || s.IsRace()) {
				err = cmp.Or(err, fmt.Errorf("actor %d makes two calls at once", op.Actor))
			}
		}
	}
	return err
}

func (o Op) validate() (err error) {
	switch {
	case o.describeCall() == "":
		err = fmt.Errorf("do is %q, which is not a known operation", o.Kind)
	case o.Kind == Finish:
		err = checkOneOf("state", o.State, Done, Failed, Cancelled, Abandoned)
	case o.Kind == Acquire, o.Kind == TakeOver, o.Kind == Save:
		err = driver.ValidateNames(o.Text)
	}
	return cmp.Or(err,
		engine.CheckRange("actor", o.Actor, 0, ActorCount-1), engine.CheckRange("key", o.Key, 0, KeyCount-1),
		engine.CheckRange("n", o.Count, 0, 2*QueueLimit), engine.CheckRange("the length of text", len(o.Text), 0, 16),
	)
}

func checkOneOf[T ~string](field string, value T, allowed ...T) error {
	if !slices.Contains(allowed, value) {
		return fmt.Errorf("%s is %q, want one of %q", field, value, allowed)
	}
	return nil
}

// Shrink yields programs with fewer steps, and then programs with one simpler step.
func (p Program) Shrink() iter.Seq[Program] {
	return shrink.Build(p, func(b *shrink.Builder[Program]) {
		steps := func(p *Program) *[]Step { return &p.Steps }
		shrink.ReplaceField(b, steps, shrink.RemoveChunks[Step])
		shrink.ReplaceField(b, steps, shrink.EachItem(shrinkStep))
	})
}

// shrinkStep first tries to make a race deterministic, and then removes one feature at a time.
func shrinkStep(step Step) iter.Seq[Step] {
	return shrink.Build(step, func(b *shrink.Builder[Step]) {
		if step.IsRace() {
			b.Add(func(s *Step) { s.InjectAt = BeforeCommit })
		}
		for ops := range shrink.RemoveChunks(step.Ops) {
			smaller := step
			smaller.Ops = ops
			if smaller.validate() == nil {
				b.Add(func(s *Step) { *s = smaller })
			}
		}
		shrink.ClearField(b, func(s *Step) *bool { return &s.Reopen })
		shrink.ClearField(b, func(s *Step) *CommitFault { return &s.Fault })
		shrink.ClearField(b, func(s *Step) *int { return &s.ScanPageSize })
		shrink.ReplaceField(b, func(s *Step) *[]Op { return &s.Ops }, shrink.EachItem(shrinkOp))
	})
}

func shrinkOp(op Op) iter.Seq[Op] {
	return shrink.Build(op, func(b *shrink.Builder[Op]) {
		shrink.ClearField(b, func(op *Op) *bool { return &op.Flag })
		shrink.LowerField(b, 0, func(op *Op) *int { return &op.Count })
	})
}
