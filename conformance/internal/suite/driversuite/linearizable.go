package driversuite

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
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

// trafficCase tests linearizability. On each of several new conversations, the callers start
// together and make their calls. Each commits at the last version that it has seen.
type trafficCase struct {
	Topology          topology          `json:"spread"`
	ConversationCount int               `json:"conversations"`
	Callers           [][]testcase.Kind `json:"callers"`
}

// trafficKinds repeats each kind in proportion to its frequency.
var trafficKinds = []testcase.Kind{
	testcase.Commit, testcase.Commit, testcase.Commit, testcase.Commit, testcase.Commit,
	testcase.Head, testcase.Head, testcase.Read, testcase.Run, testcase.Admission,
}

var trafficProperty = engine.Spec[*drivertarget.Target, trafficCase]{
	Kind: "traffic", Cases: 2 * len(topologies), Generate: generateTraffic, Run: drivertarget.WithEnv(runTraffic), IsRacy: engine.AlwaysRacy[trafficCase],
	Shrink: func(c trafficCase) iter.Seq[trafficCase] {
		return shrink.Build(c, func(b *shrink.Builder[trafficCase]) {
			shrink.ReplaceField(b, func(c *trafficCase) *[][]testcase.Kind { return &c.Callers }, shrink.RemoveChunks)
		})
	},
	Validate: func(c trafficCase) (err error) {
		for _, kind := range slices.Concat(c.Callers...) {
			err = cmp.Or(err, checkOneOf("a call's kind", kind, slices.Compact(slices.Clone(trafficKinds))))
		}
		return cmp.Or(err, c.Topology.validate(), engine.CheckRange("conversations", c.ConversationCount, 1, 1000), engine.CheckRange("callers", len(c.Callers), 1, 16))
	},
}

// generateTraffic alternates between long histories on two conversations, and short ones on
// many, which race on a conversation's first commit.
func generateTraffic(d draw) trafficCase {
	c := trafficCase{Topology: engine.Cycle(d, topologies...).restrictTo(d.Target), ConversationCount: 2}
	callerCount, callCount := d.Int(3, 4), 60
	if d.Index/len(topologies)%2 == 1 {
		c.ConversationCount, callCount = 25, 3
	}
	if c.Topology == sharedHandle && !d.Target.Traits.Has(subject.Unconditional) { // enough callers to form batches
		callerCount, callCount = 6, callCount*2/3+1
	}
	drawKind := func() testcase.Kind { return engine.Pick(d, trafficKinds...) }
	for range callerCount {
		c.Callers = append(c.Callers, append([]testcase.Kind{testcase.Commit}, buildSlice(callCount-1, drawKind)...))
	}
	return c
}

func runTraffic(ctx context.Context, env *drivertarget.Env, c trafficCase) error {
	if len(c.Callers) == 0 { // a shrink candidate
		return nil
	}
	handles, err := c.Topology.openHandles(ctx, env, len(c.Callers))
	if err != nil {
		return err
	}
	specification := model.Linearizability{
		IgnoresVersions: env.Target.Traits.Has(subject.Unconditional),
		HasRegisters:    !env.Target.Traits.Has(subject.NoRuns|subject.NoOverwrite) && env.Target.Limits.MaxItems >= 3,
	}
	for i := 0; i < c.ConversationCount && err == nil && (i == 0 || !env.Run.IsAborted()); i++ {
		recorder := &historyRecorder{env: env, specification: specification, conversation: fmt.Sprint("c", i), start: time.Now()}
		err = env.Run.RunParallel(len(handles), func(stop context.Context, client int) error {
			var version int64
			for _, kind := range c.Callers[client] {
				if err := recorder.recordCall(ctx, handles[client], client, kind, &version); err != nil || stop.Err() != nil {
					return err
				}
			}
			return nil
		})
		if err == nil {
			err = recorder.validateHistory(ctx, handles[i%len(handles)], len(handles))
		}
	}
	return harness.PrependTrace(err, fmt.Sprintf("%d callers race on one new conversation, on %s; among their calls:", len(handles), c.Topology))
}

// historyRecorder makes the calls on one conversation, and records them. It is safe for concurrent use.
type historyRecorder struct {
	env           *drivertarget.Env
	specification model.Linearizability
	conversation  string
	start         time.Time
	lastChangeID  atomic.Int64

	mu    sync.Mutex
	calls []model.Call
}

func (r *historyRecorder) getTimestamp() int64 { return time.Since(r.start).Nanoseconds() }

// recordCall makes a call of kind, and adds it to the history unless it ends with ErrBusy.
// version is the highest version that client has seen, and is updated.
func (r *historyRecorder) recordCall(ctx context.Context, handle driver.Driver, client int, kind testcase.Kind, version *int64) error {
	if !r.specification.HasRegisters && (kind == testcase.Run || kind == testcase.Admission) {
		kind = testcase.Read
	}
	r.env.Run.Counters.Operations.Add(1)
	call := model.Call{Client: client, Kind: kind, Expected: *version}
	send := r.sendQuery
	if kind == testcase.Commit {
		send = r.sendCommit
	}
	if err := r.env.RetryBusy(func() error { return send(ctx, handle, &call) }); errors.Is(err, driver.ErrBusy) {
		return nil // concurrent writers may starve a caller; validateHistory requires progress after them
	} else if err != nil {
		return harness.Mismatch(executor.DescribeOutcome(err), "a response that the contract allows").After(fmt.Sprintf("caller %d: %s", client+1, kind))
	}
	*version = max(*version, call.Version)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.calls = append(r.calls, call)
	return nil
}

// sendCommit commits a change with a new ID, and completes call. It returns the errors that are no [model.Outcome].
func (r *historyRecorder) sendCommit(ctx context.Context, handle driver.Driver, call *model.Call) error {
	call.ChangeID = r.lastChangeID.Add(1)
	change := driver.Change{Conversation: r.conversation, Expected: call.Expected, Entries: []driver.Entry{{Log: "a", Position: call.ChangeID}}}
	if r.specification.HasRegisters {
		data := strconv.AppendInt(nil, call.ChangeID, 10)
		change.Runs, change.Admissions = []driver.Run{{ID: "a", Active: true, Data: data}}, []driver.Admission{{Key: "a", Data: data}}
	}
	call.Start = r.getTimestamp()
	err := handle.Commit(ctx, change)
	call.End = r.getTimestamp()
	switch conflict, isConflict := errors.AsType[*driver.ConflictError](err); {
	case err == nil:
		call.Version = call.Expected + 1
	case isConflict:
		call.Outcome, call.Version = model.Conflict, conflict.Actual
	case executor.IsUnknownOutcome(err) && ctx.Err() == nil:
		call.Outcome = model.Unknown
	default:
		return err
	}
	return nil
}

// sendQuery makes a read call, and completes call. A Read gets only the most recent entries.
func (r *historyRecorder) sendQuery(ctx context.Context, handle driver.Driver, call *model.Call) error {
	if call.Kind == testcase.Read {
		call.After = max(0, r.lastChangeID.Load()-12)
	}
	call.Start = r.getTimestamp()
	response := executor.Query(ctx, handle, testcase.Op{Kind: call.Kind, Conversation: r.conversation, Name: "a", After: call.After, Limit: driver.MaxPage})
	call.End = r.getTimestamp()
	if errors.Is(response.Err, driver.ErrNotFound) && (call.Kind == testcase.Run || call.Kind == testcase.Admission) {
		return nil
	}
	for _, entry := range response.Records.Entries {
		call.ChangeIDs = append(call.ChangeIDs, entry.Position)
	}
	call.Version, call.ChangeID = response.Version, parseHighestNumber(response.Records)
	return response.Err
}

// validateHistory runs after the callers have returned. It commits once more, which fences every
// commit with an unknown outcome, reads the whole log, and checks the history against the model.
func (r *historyRecorder) validateHistory(ctx context.Context, handle driver.Driver, client int) error {
	var version int64
	for _, call := range r.calls {
		version = max(version, call.Version)
	}
	for retryCount := 0; ; retryCount++ {
		index := len(r.calls)
		if err := r.recordCall(ctx, handle, client, testcase.Commit, &version); err != nil {
			return err
		}
		if len(r.calls) == index {
			return harness.Mismatch("ErrBusy on every retry", "ok").After("Commit, after the race")
		}
		if r.calls[index].Outcome == model.OK {
			break
		}
		if retryCount == 2*executor.MaxUnknownOutcomes {
			return harness.Mismatch(fmt.Sprintf("no success in %d retries", retryCount), "ok").After(r.calls[index].String() + ", after the race")
		}
	}

	finalRead := model.Call{Client: client, Kind: testcase.Read, ReachedEnd: true, Start: r.getTimestamp()}
	op := testcase.Op{Kind: testcase.Read, Conversation: r.conversation, Name: "a", Limit: driver.MaxPage}
	for {
		response := executor.QueryWithRetry(ctx, r.env, handle, op)
		if response.Err != nil {
			return harness.Mismatch(response.Err, "a page").After(executor.DescribeQuery(op))
		}
		for _, entry := range response.Records.Entries {
			finalRead.ChangeIDs, op.After = append(finalRead.ChangeIDs, entry.Position), entry.Position
		}
		// More entries than commits means that the driver repeats pages, and might never end.
		if len(response.Records.Entries) == 0 || int64(len(finalRead.ChangeIDs)) > r.lastChangeID.Load() {
			finalRead.End = r.getTimestamp()
			return r.specification.Validate(r.calls, finalRead)
		}
	}
}
