package driversuite

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"math/rand/v2"
	"strconv"
	"sync/atomic"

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

// rewriteCase tests atomicity. One writer overwrites the same records in every commit, with the
// commit's number as their data, while readers query them. Each response must show exactly
// one commit, and never an older one than that reader's previous response.
type rewriteCase struct {
	Topology    topology `json:"spread"`
	EntryCount  int      `json:"entries"`
	CommitCount int      `json:"commits"`
	Purge       bool     `json:"purge,omitempty"` // each commit first purges the conversation
	Trim        bool     `json:"trim,omitempty"`  // each commit first trims the whole log
	// ExtraRunCount more active runs make Head slower, and ExtraReaderCount more readers call only
	// Head. A commit then arrives during a Head even if a call spends most of its time in transit.
	ExtraRunCount    int `json:"extraRuns,omitempty"`
	ExtraReaderCount int `json:"extraReaders,omitempty"`
}

var rewriteProperty = engine.Spec[*drivertarget.Target, rewriteCase]{
	Kind: "rewrites", Cases: 15, Run: drivertarget.WithEnv(runRewrites), IsRacy: engine.AlwaysRacy[rewriteCase],
	Generate: func(d draw) rewriteCase {
		variant := d.Index / len(topologies) % 5
		c := rewriteCase{Topology: engine.Cycle(d, topologies...).restrictTo(d.Target), EntryCount: d.Int(2, 6), CommitCount: 60, Purge: variant == 1, Trim: variant == 2}
		if variant == 3 { // more entries than common batch sizes
			c.EntryCount, c.CommitCount = 1100, 4
		}
		if variant == 4 {
			c.ExtraRunCount = 200
			if !d.Target.IsCommand() { // a command may serve one request at a time
				c.ExtraReaderCount = 16
			}
		}
		return c
	},
	Shrink: func(c rewriteCase) iter.Seq[rewriteCase] {
		return shrink.Build(c, func(b *shrink.Builder[rewriteCase]) {
			shrink.ClearField(b, func(c *rewriteCase) *bool { return &c.Purge })
			shrink.ClearField(b, func(c *rewriteCase) *bool { return &c.Trim })
			shrink.ClearField(b, func(c *rewriteCase) *int { return &c.ExtraRunCount })
			shrink.ClearField(b, func(c *rewriteCase) *int { return &c.ExtraReaderCount })
			shrink.LowerField(b, 2, func(c *rewriteCase) *int { return &c.EntryCount })
		})
	},
	Validate: func(c rewriteCase) error {
		return cmp.Or(c.Topology.validate(), engine.CheckRange("entries", c.EntryCount, 1, 5000), engine.CheckRange("commits", c.CommitCount, 1, 10_000),
			engine.CheckRange("entries times commits", c.EntryCount*c.CommitCount, 1, 500_000),
			engine.CheckRange("extraRuns", c.ExtraRunCount, 0, 1000), engine.CheckRange("extraReaders", c.ExtraReaderCount, 0, 64))
	},
}

// buildChange returns the commit with that number, from 1, reduced to what target accepts in
// one change. If target cannot overwrite, the commit first removes the old records.
func (c rewriteCase) buildChange(number int64, target *drivertarget.Target) driver.Change {
	newData := func() []byte { return strconv.AppendInt(nil, number, 10) }
	traits, mustRemove := target.Traits, target.Traits.Has(subject.NoOverwrite)
	change := driver.Change{Conversation: "c", Expected: number - 1, Purge: (c.Purge || mustRemove) && !traits.Has(subject.NoPurge) && !target.NeedsSeparatePurge()}
	if (c.Trim || mustRemove) && !traits.Has(subject.NoTrim) && target.Limits.MaxItems > 2 {
		change.Trims = []driver.Trim{{Log: "a", From: 1, To: driver.MaxPosition}}
	}
	capacity := min(target.Limits.MaxItems-len(change.Trims), target.Limits.MaxChange/5) // number has at most 5 digits
	if !traits.Has(subject.NoRuns) && (change.Purge || !mustRemove) && capacity >= 4 {
		change.Runs = []driver.Run{{ID: "a", Active: true, Data: newData()}, {ID: "b", Active: true, Data: newData()}}
		change.Admissions = []driver.Admission{{Key: "a", Data: newData()}}
		capacity -= 3
		for i := range min(c.ExtraRunCount, capacity-c.EntryCount) {
			change.Runs = append(change.Runs, driver.Run{ID: fmt.Sprint("r", i), Active: true, Data: newData()})
		}
	}
	for i := range min(c.EntryCount, capacity) {
		change.Entries = append(change.Entries, driver.Entry{Log: "a", Position: int64(i + 1), Data: newData()})
	}
	return change
}

func runRewrites(ctx context.Context, env *drivertarget.Env, c rewriteCase) error {
	handles, err := c.Topology.openHandles(ctx, env, 3)
	if err != nil {
		return err
	}
	example := c.buildChange(2, env.Target)
	if env.Target.Traits.Has(subject.NoOverwrite) && !example.Purge && example.Trims == nil {
		c.CommitCount = 1 // the driver cannot replace the records at all
	}
	var isWriterDone atomic.Bool
	err = env.Run.RunParallel(len(handles)+c.ExtraReaderCount, func(stop context.Context, i int) (err error) {
		if i > 0 {
			queries := []testcase.Op{headQuery}
			if i < len(handles) {
				queries = c.listQueries(env.Target)
			}
			return c.runReader(ctx, env, handles[1+i%2], queries, func() bool { return isWriterDone.Load() || stop.Err() != nil })
		}
		defer isWriterDone.Store(true)
		for number := 1; number <= c.CommitCount && err == nil && stop.Err() == nil && (number == 1 || !env.Run.IsAborted()); number++ {
			env.Run.Counters.Operations.Add(1)
			err = executor.CommitUncontended(ctx, env, handles[0], c.buildChange(int64(number), env.Target))
		}
		return err
	})
	return harness.PrependTrace(err,
		fmt.Sprintf("a writer and %d readers, on %s; each commit puts its own number in the same records, as in", 2+c.ExtraReaderCount, c.Topology),
		"  "+executor.DescribeChange(example))
}

// listQueries returns queries for every kind of record that the commits write.
func (c rewriteCase) listQueries(target *drivertarget.Target) []testcase.Op {
	entryCount := int64(len(c.buildChange(1, target).Entries))
	queries := []testcase.Op{headQuery, headQuery}
	for _, after := range []int64{0, entryCount - 1, max(0, entryCount/2-4)} { // the start, end and middle of the log
		queries = append(queries, testcase.Op{Kind: testcase.Read, Conversation: "c", Name: "a", After: after, Limit: 8})
	}
	if !target.Traits.Has(subject.NoRuns) {
		queries = append(queries, testcase.Op{Kind: testcase.Run, Conversation: "c", Name: "b"}, testcase.Op{Kind: testcase.Admission, Conversation: "c", Name: "a"})
	}
	return queries
}

// runReader makes queries at random until isDone is true. It validates each response against the
// state after the newest commit that it has seen.
func (c rewriteCase) runReader(ctx context.Context, env *drivertarget.Env, handle driver.Driver, queries []testcase.Op, isDone func() bool) error {
	traits := env.Target.Traits
	var state model.Conversation
	var trace []string // the query that first showed state
	for !isDone() {
		op := queries[rand.N(len(queries))]
		response := executor.QueryWithRetry(ctx, env, handle, op)
		if errors.Is(response.Err, driver.ErrBusy) {
			continue // the writer may starve a reader
		}
		number := parseHighestNumber(response.Records)
		if !traits.Has(subject.Unconditional) {
			number = max(number, response.Version)
		}
		if number > state.Version && number <= int64(c.CommitCount) {
			state = model.Conversation{Version: number - 1}.Apply(c.buildChange(number, env.Target))
			trace = []string{fmt.Sprintf("%s shows commit %d", executor.DescribeQuery(op), number)}
		}
		if violation := executor.ValidateResponse(op, response, state, traits); violation != nil {
			return violation.After(append(trace, executor.DescribeQuery(op))...)
		}
	}
	return nil
}

// parseHighestNumber returns the highest decimal number that is the data of one of records, or 0.
func parseHighestNumber(records driver.Change) (highest int64) {
	executor.VisitData(records, func(data *[]byte) {
		number, _ := strconv.ParseInt(string(*data), 10, 64) // other data fails the comparison with the model
		highest = max(highest, number)
	})
	return highest
}
