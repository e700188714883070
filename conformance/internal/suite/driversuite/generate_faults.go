package driversuite

import (
	"slices"

	. "github.com/agentconform/agentconform/conformance/internal/suite/driversuite/testcase" //nolint:staticcheck // the generators consist of this package's literals
	"github.com/agentconform/agentconform/driver"
)

// drawConcurrentCalls draws one commit to each of a random subset of the conversations, and optionally a read.
func (g *generator) drawConcurrentCalls() (ops []Op) {
	for _, conversation := range g.shuffle(g.conversations)[:1+g.draw.Percentile()*len(g.conversations)/100] {
		ops = append(ops, g.drawMultiStepCommit(conversation))
	}
	return g.shuffle(append(ops, g.drawBetween(0, 1, g.drawQuery)...))
}

// drawCancel draws concurrent calls, of which the first is cancelled: immediately, within the
// latency of one commit, or within that of all of them.
func (g *generator) drawCancel() Op {
	calls := g.drawConcurrentCalls()
	return Op{Kind: Cancel, Nested: calls, DelayPercent: g.draw.Percentile() * g.pick(0, 1, 1, len(calls))}
}

// generateEndedContexts calls every method with a context that has already ended, between
// normal calls. The final wait lets a write that the driver queued anyway take effect.
func generateEndedContexts(g *generator) Program {
	endContext := func(op Op) Op {
		op.EndedContext = g.pick("cancelled", "expired")
		return op
	}
	ops := []Op{g.drawFullCommit("c"), endContext(g.drawEmptyCommit())}
	for _, kind := range queryKinds {
		ops = append(ops, endContext(g.drawQueryOf(kind)))
	}
	ops = append(ops, g.drawWeighted(50, weightedOps{
		{2, func() Op { return endContext(g.drawCommit()) }}, {2, func() Op { return endContext(g.drawQuery()) }}, {1, g.drawCommit}, {1, g.drawQuery},
	})...)
	return Program{Strict: true, Ops: append(ops, Op{Kind: Wait, Milliseconds: 2})}
}

// generateCancellations cancels calls in flight. The plain commits measure the latency, and the
// last one, on another handle, detects a lock or transaction that a cancelled call leaked.
func generateCancellations(g *generator) Program {
	g.names, g.conversations = []string{"a", "b"}, makeNames(g.cycle(1, 4, 4))
	ops := []Op{g.drawMultiStepCommit("c1")}
	for range 12 {
		ops = append(ops, g.drawMultiStepCommit("c1"))
		ops = append(ops, buildSlice(4, g.drawCancel)...)
	}
	return Program{Strict: true, Ops: append(ops, withSecondHandle(g.drawMultiStepCommit("c1")))}
}

// generateCloses closes a handle while calls on it are in flight. In a third of the cases a
// second handle is open, which must remain usable.
func generateCloses(g *generator) Program {
	g.names, g.conversations = []string{"a"}, makeNames(8)
	ops := []Op{g.drawMultiStepCommit("c1")}
	hasSecondHandle := g.draw.Index%3 == 2
	if hasSecondHandle {
		ops = append(ops, Op{Kind: Open, Handle: 1})
	}
	for range 3 {
		closeOp := Op{Kind: Close, Nested: g.drawConcurrentCalls(), AfterResponses: g.pick(0, 0, 1), DelayPercent: g.draw.Percentile() * g.draw.Int(0, 2)}
		ops = append(ops, g.drawMultiStepCommit("c1"), closeOp)
		if hasSecondHandle {
			ops = append(ops, withSecondHandle(g.drawPutCommit()))
		}
	}
	return Program{Strict: true, Ops: ops}
}

// generateSharedHandleCalls makes many concurrent calls on one handle. Some commits conflict,
// which must not affect the others if the driver batches them in one transaction.
func generateSharedHandleCalls(g *generator) Program {
	g.names, g.conversations = []string{"a"}, makeNames(g.cycle(8, 8, 24))
	var ops []Op
	for round := range int64(8) {
		var calls []Op
		for _, conversation := range g.conversations {
			op := g.drawFullCommit(conversation)
			op.Entries[0].Position = round + 1
			if g.draw.OneIn(4) {
				op = g.withWrongVersion(op)
			}
			calls = append(calls, op)
		}
		calls = slices.Concat(calls, g.drawBetween(0, 2, g.drawConflictingCommit), g.drawBetween(0, 6, g.drawQuery))
		ops = append(ops, Op{Kind: Concurrent, Nested: g.shuffle(calls)})
	}
	return Program{Strict: true, Ops: append(ops, verifyAll, closeAll)}
}

// initLockProgram restricts g to the conversation "c", and returns a program's first
// operations. They write "c", except in a quarter of the cases, where it has no row to lock.
func (g *generator) initLockProgram() []Op {
	g.conversations = []string{"c"}
	if g.draw.Index%4 == 3 {
		return nil
	}
	return []Op{g.drawFullCommit("c")}
}

func newLockedOp(nested ...Op) Op { return Op{Kind: Locked, Conversation: "c", Nested: nested} }

// generateBusyCommits commits while the lock is held, and verifies the store immediately,
// after a wait in which a background retry could succeed, and after reopening.
func generateBusyCommits(g *generator) Program {
	ops := g.initLockProgram()
	for range 4 {
		ops = append(ops, newLockedOp(g.pick(g.drawMultiStepCommit("c"), g.drawCommit())), g.drawVerifyAll(), g.drawCommit())
	}
	wait := Op{Kind: Wait, Milliseconds: g.cycle(5, 20, 250, 5, 20, 5)}
	return Program{Ops: append(ops, newLockedOp(g.drawMultiStepCommit("c")), wait, g.drawVerifyAll(), closeAll)}
}

// generateBusyRetries sends a commit while the lock is held, up to 21 times to exhaust a pool
// that leaks, and again after its release. A write on a second handle detects a leaked lock.
func generateBusyRetries(g *generator) Program {
	ops := g.initLockProgram()
	for range 4 {
		commit, otherCommit := g.drawCommit(), withSecondHandle(g.drawPutCommit())
		locked := newLockedOp(commit)
		locked.Repeats = g.pick(0, 0, 0, 2, 20)
		ops = append(ops, locked)
		if g.draw.OneIn(2) {
			ops = append(ops, otherCommit)
		}
		ops = append(ops, commit, Op{Kind: VerifyAll, Handle: g.pick(0, 1)})
	}
	return Program{Strict: true, Ops: append(ops, closeAll)}
}

// generateReadsUnderLock makes a commit, an Open and each kind of read, in random order, while
// the lock is held. The new handle must then see the next commit.
func generateReadsUnderLock(g *generator) Program {
	ops := g.initLockProgram()
	for handle := 1; handle <= 3; handle++ {
		calls := append([]Op{g.drawMultiStepCommit("c"), {Kind: Open, Handle: handle}}, g.drawEachQuery()...)
		ops = append(ops, newLockedOp(g.shuffle(calls)...), g.drawCommit(), Op{Kind: VerifyAll, Handle: handle})
	}
	return Program{Ops: ops}
}

// crashCaseCount is the number of cases in which generateCrashes covers every injection point.
const crashCaseCount = 22

// generateCrashes kills the store's process: after an acknowledgement, during a commit, during
// Close and during the first Open.
func generateCrashes(g *generator) Program {
	g.conversations, g.names = []string{"c"}, []string{"a", "b"}
	trimAll := Trim{Log: "a", From: 1, To: driver.MaxPosition}
	killAfter := func(op Op) Op { return Op{Kind: Kill, Nested: []Op{op}, AfterResponses: 1} }
	// killDuringCommit writes "c", and then kills the process during each of 1+repeats full commits, as changed by edit.
	killDuringCommit := func(repeats int, edit func(*Op)) []Op {
		op := g.drawFullCommit("c")
		edit(&op)
		return []Op{g.drawFullCommit("c"), {Kind: Kill, Nested: []Op{op}, Repeats: repeats, Adaptive: true, DelayPercent: 35 + g.draw.Percentile()/3}}
	}

	switch variant := g.draw.Index % crashCaseCount; variant {
	case 0: // after the acknowledgement of each kind of change
		return newProgram(killAfter(g.drawFullCommit("c")), killAfter(g.drawEmptyCommit()), killAfter(newTrimCommit("c", trimAll)), killAfter(newPurgeCommit("c")))
	case 1: // between a trim and the puts
		return Program{Ops: killDuringCommit(9, func(op *Op) { op.Trims, op.Entries[0].ExtraCount = []Trim{trimAll}, 150 })}
	case 2: // between a purge and the puts
		return Program{Ops: killDuringCommit(7, func(op *Op) { op.Purge, op.Entries[0].ExtraCount = true, 150 })}
	case 3: // during a small commit
		return Program{Ops: killDuringCommit(13, func(*Op) {})}
	case 4: // between two statement batches
		return Program{Ops: killDuringCommit(5, func(op *Op) { op.Trims, op.Entries[0].ExtraCount = []Trim{trimAll}, 1100 })}
	case 5: // during the write of a large record
		return Program{Ops: killDuringCommit(11, func(op *Op) { op.Trims, op.Entries[0].Data.PadSize = []Trim{trimAll}, 300_000 })}
	case 6: // when only some of six concurrent commits have been acknowledged
		var commits []Op
		for _, conversation := range makeNames(6) {
			commits = append(commits, g.drawMultiStepCommit(conversation))
		}
		return Program{Ops: buildSlice(4, func() Op { return Op{Kind: Kill, Nested: commits, AfterResponses: g.draw.Int(1, 6)} })}
	case 7: // concurrently with another process, whose handle must remain usable
		other := []Op{withSecondHandle(g.drawFullCommit("c"))}
		return Program{SeparateProcesses: true, Ops: slices.Concat(other, killDuringCommit(3, func(op *Op) { op.Entries[0].ExtraCount = 50 }), other)}
	case 8, 9: // during Close, which may compact or checkpoint; then after a write to the recovered store
		ops := append(g.drawBetween(3, 12, g.drawCommit), g.drawMultiStepCommit("c"))
		ops = append(ops, Op{Kind: Kill, Nested: []Op{{Kind: Close}}, DelayPercent: g.draw.Percentile() * (variant - 7)})
		return Program{Ops: append(ops, g.drawCommit(), g.drawConflictingCommit(), killAfter(g.drawCommit()))}
	default: // during the first Open, with each remaining variant covering an equal part of Open's latency
		percent := ((variant-10)*100 + g.draw.Percentile()) / (crashCaseCount - 10)
		return newProgram(Op{Kind: Kill, Nested: []Op{{Kind: Open}}, DelayPercent: percent}, g.drawFullCommit("c"))
	}
}

// generateCreationCrash kills the first Open when it has written part of the store's files. That
// interval is too short for a timed kill to hit reliably.
func generateCreationCrash(g *generator) Program {
	percent := g.cycle(25, 45, 5, 65) + g.draw.Percentile()/5
	return newProgram(Op{Kind: Kill, Nested: []Op{{Kind: Open}}, Adaptive: true, DelayPercent: percent}, g.drawFullCommit("c"))
}
