package driversuite

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/agentconform/agentconform/conformance/internal/drivertarget"
	"github.com/agentconform/agentconform/conformance/internal/engine"
	"github.com/agentconform/agentconform/conformance/internal/harness"
	"github.com/agentconform/agentconform/conformance/internal/shrink"
	"github.com/agentconform/agentconform/conformance/internal/suite/driversuite/executor"
	"github.com/agentconform/agentconform/conformance/internal/suite/driversuite/model"
	"github.com/agentconform/agentconform/conformance/internal/suite/driversuite/testcase"
	"github.com/agentconform/agentconform/conformance/subject"
	"github.com/agentconform/agentconform/driver"
)

// topology says what concurrent callers share. Saved counterexamples hold its values.
type topology string

const (
	sharedHandle      topology = "one handle"
	separateHandles   topology = "a handle each"
	separateProcesses topology = "a process each"
)

var topologies = []topology{separateProcesses, separateHandles, sharedHandle}

func (t topology) validate() error { return checkOneOf("spread", t, topologies) }

// restrictProcesses returns t, or separateHandles if t needs processes that target cannot have.
func (t topology) restrictProcesses(target *drivertarget.Target) topology {
	if t == separateProcesses && !target.IsMultiProcess() {
		return separateHandles
	}
	return t
}

// restrictTo returns the topology closest to t in which target can have all handles open together.
func (t topology) restrictTo(target *drivertarget.Target) topology {
	if target.Traits.Has(subject.Exclusive) {
		return sharedHandle
	}
	return t.restrictProcesses(target)
}

// openHandles returns a handle for each of callerCount callers, on one new location.
func (t topology) openHandles(ctx context.Context, env *drivertarget.Env, callerCount int) (handles []driver.Driver, err error) {
	t, location := t.restrictTo(env.Target), env.NewLocation()
	for range callerCount {
		handle, err := executor.OpenHandle(ctx, executor.GetHost(env, t == separateProcesses), location)
		if err != nil || t == sharedHandle {
			return slices.Repeat([]driver.Driver{handle}, callerCount), err
		}
		handles = append(handles, handle)
	}
	return handles, nil
}

// changeShape is a kind of change for which a driver may have a separate code path. Saved
// counterexamples hold its values.
type changeShape string

var changeShapes = []changeShape{"nothing", "an entry", "a purge", "a trim", "a run", "an admission"}

// buildChange returns a change of this shape to "c" at version. It is empty if traits exclude the shape.
func (s changeShape) buildChange(traits subject.Traits, version int64) driver.Change {
	change, name := driver.Change{Conversation: "c", Expected: version}, fmt.Sprint("a", version)
	switch {
	case s == "an entry":
		change.Entries = []driver.Entry{{Log: "a", Position: version + 1}}
	case s == "a purge" && !traits.Has(subject.NoPurge):
		change.Purge = true
	case s == "a trim" && !traits.Has(subject.NoTrim):
		change.Trims = []driver.Trim{{Log: "a", From: 1, To: 9}}
	case s == "a run" && !traits.Has(subject.NoRuns):
		change.Runs = []driver.Run{{ID: name}}
	case s == "an admission" && !traits.Has(subject.NoRuns):
		change.Admissions = []driver.Admission{{Key: name}}
	}
	return change
}

// headQuery reads the head of "c", the conversation of the cases that use only one.
var headQuery = testcase.Op{Kind: testcase.Head, Conversation: "c"}

// commitRaceCase tests compare-and-swap. In each round three callers concurrently send the same
// change at the same version, and exactly one must succeed.
type commitRaceCase struct {
	Topology   topology    `json:"spread"`
	Shape      changeShape `json:"shape"`
	RoundCount int         `json:"rounds"`
}

var commitRaceProperty = engine.Spec[*drivertarget.Target, commitRaceCase]{
	Kind: "duel", Cases: len(changeShapes), Run: drivertarget.WithEnv(runCommitRace), IsRacy: engine.AlwaysRacy[commitRaceCase],
	Generate: func(d draw) commitRaceCase {
		return commitRaceCase{Topology: topologies[d.Index/len(changeShapes)%len(topologies)], Shape: engine.Cycle(d, changeShapes...), RoundCount: 40}
	},
	Validate: func(c commitRaceCase) error {
		return cmp.Or(c.Topology.validate(), checkOneOf("shape", c.Shape, changeShapes), engine.CheckRange("rounds", c.RoundCount, 1, 10_000))
	},
}

func runCommitRace(ctx context.Context, env *drivertarget.Env, c commitRaceCase) error {
	if env.Target.Traits.Has(subject.Unconditional) {
		return nil
	}
	handles, err := c.Topology.openHandles(ctx, env, 3)
	for version := int64(0); err == nil && version < int64(c.RoundCount) && !env.Run.IsAborted(); version++ {
		err = c.runRound(ctx, env, handles, version)
	}
	return harness.PrependTrace(err, fmt.Sprintf("concurrently, on %s:", c.Topology.restrictTo(env.Target)))
}

// runRound commits at version on every handle concurrently, and checks the outcomes and the new version.
func (c commitRaceCase) runRound(ctx context.Context, env *drivertarget.Env, handles []driver.Driver, version int64) error {
	outcomes, wasResent := make([]error, len(handles)), make([]bool, len(handles))
	env.Run.Counters.Operations.Add(int64(len(handles)))
	if err := env.Run.RunParallel(len(handles), func(_ context.Context, i int) error {
		wasResent[i], outcomes[i] = executor.CommitWithRetry(ctx, env, handles[i], c.Shape.buildChange(env.Target.Traits, version))
		return nil
	}); err != nil {
		return err
	}
	var trace []string
	successCount := 0
	for _, outcome := range outcomes {
		trace = append(trace, fmt.Sprintf("  %s → %s", executor.DescribeChange(c.Shape.buildChange(env.Target.Traits, version)), executor.DescribeOutcome(outcome)))
		if outcome == nil {
			successCount++
		}
	}
	// A caller whose commit was applied sees only a conflict if it lost the response and resent.
	if successCount > 1 || successCount == 0 && !slices.Contains(wasResent, true) && !errors.Is(errors.Join(outcomes...), driver.ErrBusy) {
		return harness.Mismatch(fmt.Sprintf("%d successful commits", successCount), "exactly one").After(trace...)
	}
	if head := executor.QueryWithRetry(ctx, env, handles[0], headQuery); head.Err != nil || head.Version != version+1 {
		got := fmt.Sprintf("version %d (%s)", head.Version, executor.DescribeOutcome(head.Err))
		return harness.Mismatch(got, fmt.Sprint("version ", version+1)).After(append(trace, executor.DescribeQuery(headQuery))...)
	}
	return nil
}

// openRaceCase tests the creation of a store. Several callers open a new location concurrently
// and each commits one entry. Every handle must then see all of the entries.
type openRaceCase struct {
	Topology    topology `json:"spread"`
	CallerCount int      `json:"openers"`
	// ExtraRoundCount is the number of further new locations, which the callers only open.
	ExtraRoundCount int `json:"extraRounds,omitempty"`
}

var openRaceProperty = engine.Spec[*drivertarget.Target, openRaceCase]{
	Kind: "first-opens", Cases: 72, IsRacy: engine.AlwaysRacy[openRaceCase],
	Generate: func(d draw) openRaceCase {
		topology := engine.Cycle(d, separateProcesses, separateHandles, separateProcesses)
		return openRaceCase{
			Topology: topology.restrictProcesses(d.Target), CallerCount: engine.Cycle(d, 4, 2, 2, 2, 3, 2, 2, 2), ExtraRoundCount: engine.Cycle(d, 8, 0, 0, 0),
		}
	},
	Run: drivertarget.WithEnv(func(ctx context.Context, env *drivertarget.Env, c openRaceCase) error {
		return harness.PrependTrace(runOpenRace(ctx, env, c),
			fmt.Sprintf("%d callers open a new location concurrently, on %s, and each commits to its own conversation", c.CallerCount, c.Topology))
	}),
	Shrink: func(c openRaceCase) iter.Seq[openRaceCase] {
		return shrink.Build(c, func(b *shrink.Builder[openRaceCase]) {
			shrink.LowerField(b, 2, func(c *openRaceCase) *int { return &c.CallerCount })
		})
	},
	Validate: func(c openRaceCase) error {
		return cmp.Or(c.Topology.validate(), engine.CheckRange("openers", c.CallerCount, 1, 16), engine.CheckRange("extraRounds", c.ExtraRoundCount, 0, 1000))
	},
}

// buildCallerChange returns the commit of the caller at index in an [openRaceCase].
func buildCallerChange(index int) driver.Change {
	return driver.Change{Conversation: fmt.Sprint("c", index+1), Entries: []driver.Entry{{Log: "a", Position: 1, Data: []byte("a")}}}
}

// openWithoutBackoff retries ErrBusy with no pause for the first 50 ms, so that an Open is in
// progress when a concurrent caller finishes creating the store.
func openWithoutBackoff(ctx context.Context, host *drivertarget.Host, location string) (driver.Driver, error) {
	for start := time.Now(); time.Since(start) < 50*time.Millisecond; {
		if handle, err := host.OpenOnce(ctx, location); err == nil {
			return handle, nil
		} else if !errors.Is(err, driver.ErrBusy) {
			return nil, harness.Mismatch(err, "a handle, or ErrBusy").After("Open")
		}
	}
	return executor.OpenHandle(ctx, host, location)
}

// openAndCloseConcurrently opens one new location in each of hosts, and closes the handles.
func openAndCloseConcurrently(ctx context.Context, env *drivertarget.Env, hosts []*drivertarget.Host) error {
	location := env.NewLocation()
	env.Run.Counters.Operations.Add(int64(len(hosts)))
	return env.Run.RunParallel(len(hosts), func(_ context.Context, i int) error {
		handle, err := openWithoutBackoff(ctx, hosts[i], location)
		if err == nil {
			_ = handle.Close() // store/close checks Close
		}
		return err
	})
}

func runOpenRace(ctx context.Context, env *drivertarget.Env, c openRaceCase) error {
	location, isExclusive := env.NewLocation(), env.Target.Traits.Has(subject.Exclusive)
	handles := make([]driver.Driver, c.CallerCount)
	hosts := buildSlice(c.CallerCount, func() *drivertarget.Host {
		return executor.GetHost(env, c.Topology.restrictProcesses(env.Target) == separateProcesses)
	})
	for range c.ExtraRoundCount {
		if err := openAndCloseConcurrently(ctx, env, hosts); err != nil {
			return err
		}
	}
	env.Run.Counters.Operations.Add(int64(2 * c.CallerCount))
	if err := env.Run.RunParallel(c.CallerCount, func(_ context.Context, i int) (err error) {
		if handles[i], err = openWithoutBackoff(ctx, hosts[i], location); err != nil {
			return err
		}
		err = executor.CommitUncontended(ctx, env, handles[i], buildCallerChange(i))
		if err == nil && isExclusive {
			_ = handles[i].Close() // the next Open shows whether it released the store
		}
		return err
	}); err != nil {
		return err
	}
	lastHandle, err := executor.OpenHandle(ctx, env.PrimaryHost(), location)
	if err != nil {
		return err
	}
	if isExclusive {
		// A second Open must either get ErrBusy, or return a handle whose writes lastHandle sees.
		handles = nil
		if second, err := hosts[0].OpenOnce(ctx, location); err == nil {
			if err := executor.CommitUncontended(ctx, env, second, buildCallerChange(c.CallerCount)); err != nil {
				return err
			}
			c.CallerCount++
		} else if !errors.Is(err, driver.ErrBusy) {
			return harness.Mismatch(err, "ErrBusy").After("Open, while another handle is open")
		}
	}
	for handleIndex, handle := range append(handles, lastHandle) {
		for i := range c.CallerCount {
			change := buildCallerChange(i)
			op := testcase.Op{Kind: testcase.Read, Conversation: change.Conversation, Name: "a", Limit: 1}
			response := executor.QueryWithRetry(ctx, env, handle, op)
			if violation := executor.ValidateResponse(op, response, model.Conversation{}.Apply(change), env.Target.Traits); violation != nil {
				return violation.After(fmt.Sprintf("%s on handle %d", executor.DescribeQuery(op), handleIndex+1))
			}
		}
	}
	return nil
}

// generateAdaptiveCancellations cancels one commit repeatedly, ever closer to the instant at which
// it is applied. A random delay rarely hits the transaction of a driver with a high latency.
func generateAdaptiveCancellations(g *generator) testcase.Program {
	g.conversations, g.names = []string{"c"}, []string{"a", "b"}
	cancel := testcase.Op{Kind: testcase.Cancel, Nested: []testcase.Op{g.drawFullCommit("c")}, Repeats: 59, Adaptive: true, DelayPercent: 50}
	return testcase.Program{Strict: true, Ops: []testcase.Op{g.drawFullCommit("c"), g.drawFullCommit("c"), cancel, withSecondHandle(g.drawFullCommit("c"))}}
}
