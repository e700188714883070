package conversationsuite

import (
	"github.com/agentconform/agentconform/conformance/internal/engine"
	tc "github.com/agentconform/agentconform/conformance/internal/suite/conversationsuite/testcase"
)

// A scenario starts every case of a rule with the situations that the rule is about, so that no
// seed misses one. It gets four actors, which it names for their roles. Numbers passed to an
// actor are key indexes, and "run 0" is the run under key 0.
//
// A scenario asserts nothing: the model supplies the expected responses.
type scenario func(b *builder, first, second, third, fourth actor)

func addAdmissionScenario(b *builder, owner, retrier, reuser, extra actor) {
	// Three admissions of one key overlap, one with a different input. Exactly one run results.
	b.addOverlap(owner.admit(0), retrier.admit(0), reuser.admitOtherInput(0))
	// A retry returns that run while it is queued, running and done. The other input is rejected.
	b.addOps(retrier.admit(0), reuser.admitOtherInput(0), owner.acquire(0), retrier.admit(0), owner.finish(tc.Done), retrier.admit(0))
	// The same holds after its history is compacted and the store is reopened.
	b.addOps(retrier.readHistory(), retrier.compact())
	b.addStep(tc.Step{Reopen: true})
	b.addOps(owner.admit(0), reuser.admitOtherInput(0))
	// Four identical admissions race, and must all get the same run ID.
	b.addStep(tc.Step{Ops: []tc.Op{owner.admit(1), retrier.admit(1), reuser.admit(1), extra.admit(1)}})
}

func addQueueScenario(b *builder, first, second, third, _ actor) {
	if b.draw.Index%7 == 2 { // filling the queue is slow, so few cases do
		// A full queue rejects even an urgent run, but still accepts a retry.
		b.addOps(first.admit(0), tc.Op{Kind: tc.AdmitMany, Count: tc.QueueLimit}, second.admitUrgent(1), second.admit(0))
		// A cancel makes capacity for one run, so only one of two admissions succeeds.
		b.addOps(second.requestCancel(0))
		b.addOverlap(first.admit(1), second.admit(2))
		b.conversation++ // random steps would be slow on the full queue
		return
	}
	// Urgent run 3 is admitted last but is first in the queue, so run 2 cannot be acquired.
	b.addOps(first.admit(2), second.admit(1), first.admitUrgent(3), first.acquire(2))
	// Of overlapping acquisitions, only one succeeds.
	b.addOverlap(first.acquire(3), second.acquire(3), third.acquire(2))
	// Run 3 has started, so after its release it stays ahead of a new urgent run.
	b.addOps(first.release(), second.release(), third.admitUrgent(0), third.acquire(0), third.acquire(3), third.finish(tc.Done))
	// Run 2 can be acquired only if the cancel removes run 0 before that is acquired.
	b.addOverlap(first.acquire(0), second.requestCancel(0), third.acquire(2))
}

func addFencingScenario(b *builder, owner, successor, competitor, recoverer actor) {
	// Two takeovers overlap a write by the owner. Only one succeeds.
	b.addStartedRun(owner, 0)
	b.addOps(owner.save(), successor.getRun(0), competitor.getRun(0))
	b.addOverlap(owner.save(), successor.takeOver(), competitor.takeOver())
	// Every kind of write by the previous owner is now fenced.
	b.addOps(owner.save(), owner.sendHeartbeat(), owner.finish(tc.Done), owner.release(), successor.save())
	// A requeue fences the successor, both before and after the run is acquired again.
	b.addOps(recoverer.getRun(0), recoverer.requeue(), successor.save(), owner.acquire(0), successor.save(), owner.save())
	// A lease from before a purge cannot write to a new run with the same key.
	b.addOps(recoverer.purge(), successor.admit(0), successor.acquire(0), owner.save())
}

func addTerminalScenario(b *builder, owner, recoverer, competitor, _ actor) {
	// Three calls try to end one run, and only one succeeds.
	b.addStartedRun(owner, 0)
	b.addOps(recoverer.getRun(0), competitor.getRun(0))
	b.addOverlap(owner.finish(tc.Done), recoverer.abandon(), competitor.abandon())
	// No later call changes its terminal state.
	b.addOps(owner.finish(tc.Failed), recoverer.requestCancel(0), recoverer.acquire(0), competitor.takeOver())
	// The reverse overlap: the owner finishes inside an abandon. Its last journal entry is
	// stored only if it wins.
	b.addStartedRun(owner, 1)
	b.addOps(recoverer.getRun(1))
	b.addOverlap(recoverer.abandon(), owner.saveAndFinish(tc.Failed))
	// An owner cannot end its run twice.
	b.addFinishedRun(owner, 2)
	b.addOps(owner.finish(tc.Failed))
}

func addHistoryScenario(b *builder, first, second, canceller, _ actor) {
	// Four runs are admitted and run 0 is acquired twice. Only its input is in the history, once.
	b.addOps(first.admit(0), second.admit(1), second.admit(2), first.acquire(0), second.admitUrgent(3), first.release(), second.acquire(0))
	// Run 1 is cancelled while queued, so its input never enters the history.
	b.addOverlap(second.finish(tc.Done), canceller.requestCancel(1))
	// Urgent run 3 enters the history before run 2, which was admitted earlier.
	b.addOps(first.acquire(3), first.finish(tc.Failed), first.acquire(2))
}

func addCompactionScenario(b *builder, owner, compactor, tailCompactor, _ actor) {
	// Three actors read a history of four items.
	b.addFinishedRun(owner, 0)
	b.addFinishedRun(owner, 1)
	compactLastItem := tailCompactor.compact()
	compactLastItem.Count = 3
	b.addOps(owner.readHistory(), compactor.readHistory(), tailCompactor.readHistory())
	// Two compactions of the first three items overlap, and only one succeeds.
	b.addOverlap(owner.compactAllButLast(), compactor.compactAllButLast())
	// An old read can still compact the unchanged last item, but not the whole history.
	// The admission receipt of run 0 survives.
	b.addOps(compactLastItem, owner.compact(), compactor.admit(0))
	// An acquisition pins the history, so a compaction succeeds only if it commits first.
	b.addOps(compactor.readHistory(), owner.admit(2))
	b.addOverlap(compactor.compact(), owner.acquire(2))
	// The history stays pinned after a release, until the run ends.
	b.addOps(owner.release(), compactor.readHistory(), compactor.compactAllButLast(), owner.requestCancel(2), compactor.compact())
}

func addRecoveryScenario(b *builder, owner, recoverer, _, _ actor) {
	// A scan must find running and queued runs in every conversation, with any page size.
	for b.conversation = tc.ConversationCount - 1; b.conversation > 0; b.conversation-- {
		b.addStartedRun(owner, 0)
		b.addOps(recoverer.admit(1))
	}
	b.addStartedRun(owner, 0)
	b.addScan(engine.Cycle(b.draw, 1, 2, 1000))
	// A requeue needs replaySafe. A heartbeat after the recoverer's read rejects requeue and abandon.
	b.addOps(recoverer.getRun(0), recoverer.requeueReplayUnsafe(), owner.sendHeartbeat(), recoverer.requeue(), recoverer.abandon())
	// So does a heartbeat just before the requeue's commit, after a reopen.
	b.addOps(recoverer.getRun(0))
	b.addStep(tc.Step{Reopen: true, Ops: []tc.Op{recoverer.requeue(), owner.sendHeartbeat()}, InjectAt: tc.BeforeCommit})
	// With no heartbeat the requeue succeeds. An abandon based on the same read is then stale.
	b.addOps(recoverer.getRun(0), recoverer.requeue(), recoverer.abandon())
	b.addScan(3)
	// After a new read the abandon succeeds, and the scan no longer lists the run.
	b.addOps(recoverer.getRun(0), recoverer.abandon())
	b.addScan(2)
}

func addCancelScenario(b *builder, owner, successor, canceller, _ actor) {
	// A cancel request ends a queued run at once. A cancel cannot be finished before it is requested.
	b.addStartedRun(owner, 0)
	b.addOps(successor.admit(1), successor.requestCancel(1), successor.finishCancel(0))
	// A request on a running run rejects its owner's writes, and survives a takeover.
	b.addOps(successor.getRun(0), canceller.requestCancel(0), owner.save(), successor.takeOver(), successor.finish(tc.Done))
	// Each of three calls ends it as cancelled and fences the owner. A repeated request still wins.
	b.addOps(engine.Cycle(b.draw, canceller.finishCancel(0), successor.finish(tc.Cancelled), successor.release()))
	b.addOps(successor.save(), canceller.requestCancel(0))
	// A request overlaps a finish, and then an acquisition. Its response must match the final state.
	b.addStartedRun(owner, 2)
	b.addOverlap(successor.requestCancel(2), owner.finish(tc.Done))
	b.addOps(canceller.finishCancel(2), owner.admit(3))
	b.addOverlap(successor.requestCancel(3), owner.acquire(3))
}

func addPurgeScenario(b *builder, owner, purger, writer, _ actor) {
	// A compaction that overlaps a purge leaves no summary behind.
	b.addFinishedRun(owner, 0)
	b.addOps(purger.readHistory(), writer.readHistory())
	b.addOverlap(writer.compact(), purger.purge())
	// The key can be used again, and a repeat of that purge does not erase the new run.
	b.addStartedRun(owner, 0)
	b.addOps(purger.purge(), purger.readHistory())
	// An admission that began before a purge is not retried after it. The purge fences the owner.
	b.addOverlap(writer.admit(1), purger.purge())
	b.addOps(owner.save(), owner.finish(tc.Done))
	// Of two purges as of one version, the second does not erase a run admitted between them.
	b.addOps(owner.admit(2), purger.readHistory(), writer.readHistory())
	b.addOverlap(writer.purge(), purger.purge(), owner.admit(0))
	// An acquisition that began before a purge does not get a new run with the same key.
	b.addOps(purger.readHistory())
	b.addOverlap(owner.acquire(0), purger.purge(), writer.admit(0))
}

// addLostReplyScenario injects a network error into the commit of each kind of write. The first
// three cases cover the three faults. In the next three, a competing op also commits before the
// caller gets the error, and the caller must not take that commit for its own.
func addLostReplyScenario(b *builder, first, second, third, fourth actor) {
	addWithFault := func(op, competingOp tc.Op) {
		step := tc.Step{Ops: []tc.Op{op}, Fault: engine.Cycle(b.draw, tc.CommitFaults...)}
		if b.draw.Index/len(tc.CommitFaults)%2 == 1 && op.CanOverlap(false) {
			step.Ops, step.InjectAt = []tc.Op{op, competingOp}, tc.AfterCommit
		}
		b.addStep(step)
	}
	// Calls that create a run or a lease, each against an identical call.
	addWithFault(first.admit(0), second.admit(0))
	addWithFault(first.acquire(0), second.acquire(0))
	b.addOps(third.getRun(0), fourth.getRun(0))
	addWithFault(third.takeOver(), fourth.takeOver())
	// Writes by an owner. The lease can be with either competitor, so each group takes it again.
	b.addOps(first.getRun(0), first.takeOver(), second.getRun(0))
	addWithFault(first.save(), second.admit(1))
	addWithFault(first.saveWithSnapshot(), second.takeOver())
	b.addOps(first.getRun(0), first.takeOver())
	addWithFault(first.sendHeartbeat(), tc.Op{}) // a heartbeat cannot be paused for another op
	addWithFault(first.release(), second.acquire(0))
	b.addOps(second.acquire(0), third.getRun(0))
	addWithFault(second.saveAndFinish(tc.Done), third.abandon())
	// Compaction and purge, which delete data that a resent commit must not delete twice.
	b.addOps(first.readHistory(), second.readHistory())
	addWithFault(first.compact(), second.compact())
	addWithFault(third.admit(2), second.purge())
	b.addOps(first.readHistory())
	addWithFault(first.purge(), second.admit(3))
}
