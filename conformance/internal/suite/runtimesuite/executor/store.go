package executor

import (
	"bytes"
	"context"
	"errors"
	"runtime"
	"slices"
	"sync/atomic"

	"github.com/agentconform/agentconform/conformance/internal/fault/driverfault"
	"github.com/agentconform/agentconform/conformance/internal/rules"
	"github.com/agentconform/agentconform/conformance/internal/suite/runtimesuite/eventlog"
	"github.com/agentconform/agentconform/conformance/internal/suite/runtimesuite/testcase"
	"github.com/agentconform/agentconform/driver"
)

var errConnectionLost = errors.New("the connection to the store was lost")

// newFaultyStore returns the instance's Env.Store, which records commits and injects faults into
// them. Reads still work after a crash, since they have no observable effect.
func (i *instance) newFaultyStore() driver.Driver {
	store := driverfault.Wrap(i.exec.env.store)
	store.OnCommit = i.commitWithFaults
	store.OnHead = func(ctx context.Context, conversation string) (driver.Head, error) {
		if i.hasConflict.Swap(false) {
			i.record(eventlog.Record{Kind: eventlog.HeadReloaded})
		}
		return i.exec.env.store.Head(ctx, conversation)
	}
	return store
}

// commitWithFaults commits change, with an injection point before and after.
func (i *instance) commitWithFaults(ctx context.Context, change driver.Change) error {
	e := i.exec
	if e.scenario.SmallRecordLimit {
		if err := (driver.Limits{MaxData: testcase.RecordLimitBytes}).OrDefault().Check(change); err != nil {
			return err
		}
	}
	runtime.Gosched() // lets an effect that was dispatched before its commit be recorded first
	if err := ctx.Err(); err != nil {
		return err
	}
	i.record(eventlog.Record{Kind: eventlog.CommitSent})
	i.passPoint(beforeCommit)
	fault := i.takeCommitFault()
	switch fault {
	case testcase.Crash:
		return driver.ErrClosed
	case testcase.Outage:
		return driver.ErrBusy
	case testcase.Busy:
		i.record(eventlog.Record{Kind: eventlog.CommitRejected})
		return driver.ErrBusy
	case testcase.LoseRequest:
		i.record(eventlog.Record{Kind: eventlog.CommitInDoubt})
		return errConnectionLost
	case testcase.MoveHead:
		e.addNote("a concurrent writer moves the head")
		e.commitAtHead(driver.Change{Conversation: change.Conversation})
	}

	counter, _ := i.commitCounts.LoadOrStore(change.Expected, new(atomic.Int32))
	commitCount := counter.(*atomic.Int32)
	commitCount.Add(1)
	err := e.env.store.Commit(context.WithoutCancel(ctx), change)
	if err == nil {
		i.recordAppliedCommit(change)
		i.passPoint(afterCommit)
	} else if errors.Is(err, driver.ErrConflict) {
		i.record(eventlog.Record{Kind: eventlog.CommitConflicted, SelfConflict: commitCount.Load() > 1})
		i.hasConflict.Store(true)
	}
	if fault == testcase.LoseResponse {
		i.record(eventlog.Record{Kind: eventlog.CommitInDoubt})
		return errConnectionLost
	}
	return err
}

// takeCommitFault returns the fault to inject into the current commit, or "". A crash and an
// outage are permanent, and EveryCommitFault spares the retry of a commit.
func (i *instance) takeCommitFault() testcase.Action {
	i.exec.mu.Lock()
	defer i.exec.mu.Unlock()
	fault := i.pendingFault
	switch {
	case isClosed(i.crashed):
		return testcase.Crash
	case fault == testcase.Outage:
		return fault
	case fault == "" && !i.isRetrying:
		fault = i.spec.EveryCommitFault
	}
	i.pendingFault, i.isRetrying = "", fault != ""
	return fault
}

// recordAppliedCommit records change, even after a crash, and checks that it stores neither a
// streamed chunk nor a late result.
func (i *instance) recordAppliedCommit(change driver.Change) {
	e := i.exec
	e.mu.Lock()
	e.appendRecordLocked(i.number, eventlog.Record{Kind: eventlog.CommitApplied})
	lateOutputs := i.lateOutputs
	e.mu.Unlock()
	// This finds only text that is stored without compression or encoding.
	isStored := func(text string) bool {
		return slices.ContainsFunc(change.Entries, func(entry driver.Entry) bool { return bytes.Contains(entry.Data, []byte(text)) }) ||
			slices.ContainsFunc(change.Runs, func(run driver.Run) bool { return bytes.Contains(run.Data, []byte(text)) })
	}
	if isStored(chunkMarker) {
		e.reportViolation("a commit that contains a chunk", "chunks never to be stored ("+rules.AgentObservers+")")
	}
	if slices.ContainsFunc(lateOutputs, isStored) {
		e.reportViolation("a commit that contains a result which arrived after Run had returned", "it never to be stored ("+rules.CancelLateResults+")")
	}
}

// commitAtHead commits a change of the suite's own, at the conversation's current version.
// Any error but a conflict is reported through caseEnv.storeErr.
func (e *execution) commitAtHead(change driver.Change) {
	for err := driver.ErrConflict; errors.Is(err, driver.ErrConflict); {
		head, _ := e.env.store.Head(e.ctx, change.Conversation)
		change.Expected = head.Version
		err = e.env.store.Commit(e.ctx, change)
	}
}
