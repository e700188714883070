// Package conversationsuite states the conversation/ rules and generates their cases. A case is
// a [tc.Program], which the executor runs through reference/store on the subject's driver.
package conversationsuite

import (
	"cmp"
	"slices"

	"github.com/agentconform/agentconform/conformance/internal/drivertarget"
	"github.com/agentconform/agentconform/conformance/internal/engine"
	"github.com/agentconform/agentconform/conformance/internal/rules"
	"github.com/agentconform/agentconform/conformance/internal/suite/conversationsuite/executor"
	tc "github.com/agentconform/agentconform/conformance/internal/suite/conversationsuite/testcase"
	"github.com/agentconform/agentconform/conformance/report"
	"github.com/agentconform/agentconform/driver"
)

const randomStepCount = 10

// minimumLimits fit the largest change that a program makes.
var minimumLimits = driver.Limits{MaxData: 512, MaxChange: 1024, MaxItems: 8}

// generator generates the cases of one rule: its scenario, random steps, and a recovery scan.
type generator struct {
	addScenario  scenario
	kinds        []tc.OpKind // for random steps, besides lifecycleKinds; repeat one to favour it
	injectFaults bool        // into every random step
	// caseCount is for the quick profile. The default, 3, runs each overlap of the scenario
	// before the commit, as a race, and after the first read.
	caseCount int
}

func (g generator) generateProgram(draw engine.Draw[*drivertarget.Target]) tc.Program {
	b := &builder{draw: draw}
	g.addScenario(b, actor{0, b.newText}, actor{1, b.newText}, actor{2, b.newText}, actor{3, b.newText})
	for range randomStepCount {
		b.addRandomStep(slices.Concat(lifecycleKinds, g.kinds), g.injectFaults)
	}
	b.addScan(draw.Int(1, 20))
	return tc.Program{Steps: b.steps}
}

func newCheck(id, statement, usualCause string, g generator) engine.Check[*drivertarget.Target] {
	return engine.Check[*drivertarget.Target]{
		Rule:      report.Rule{ID: id, Statement: statement, Cause: usualCause},
		DependsOn: rules.DriverPrerequisites,
		Waiver:    func(t *drivertarget.Target) string { return t.ExplainUnsuitable(minimumLimits) },
		Properties: []engine.Property[*drivertarget.Target]{engine.Spec[*drivertarget.Target, tc.Program]{
			Kind: "program", Cases: cmp.Or(g.caseCount, 3), Generate: g.generateProgram, Run: drivertarget.WithEnv(executor.Run),
			Validate: tc.Program.Validate, Shrink: tc.Program.Shrink, IsRacy: tc.Program.IsRacy,
		}},
	}
}

// Checks returns the checks in the order of the contract.
func Checks() []engine.Check[*drivertarget.Target] {
	return []engine.Check[*drivertarget.Target]{
		newCheck(rules.ConversationAdmission,
			"The input, the queued run and the receipt are written in one commit. The same key and input return the first run and its terminal state, also after compaction and reopening. The same key with a different input is rejected.",
			"Receipts that are kept in memory, committed separately from the run, or deleted when it ends.",
			generator{addScenario: addAdmissionScenario, kinds: []tc.OpKind{tc.Admit, tc.Admit, tc.Compact, tc.RequestCancel}}),
		newCheck(rules.ConversationQueue,
			"At most one run of a conversation is owned. A run that has started goes first, then urgent runs, then the others in order of admission. A conversation holds at most 100 active runs.",
			"Ordering by a timestamp, key or ID, or a Head that lists only some of the active runs.",
			generator{addScenario: addQueueScenario, kinds: []tc.OpKind{tc.Admit, tc.Acquire, tc.Release, tc.RequestCancel}}),
		newCheck(rules.ConversationFencing,
			"Every acquisition or takeover gets a higher fencing token than any before, across requeue and purge. A write with an older token is rejected, even under the same owner name.",
			"A lease keyed by the owner's name, or a token that restarts with each run.",
			generator{addScenario: addFencingScenario, kinds: []tc.OpKind{tc.TakeOver, tc.TakeOver, tc.Requeue, tc.Release, tc.Save, tc.Heartbeat}}),
		newCheck(rules.ConversationTerminal,
			"A run reaches a terminal state once. State, reason, answer and usage are committed together and never change. Of concurrent calls that end a run, one succeeds, and the others get the state that it wrote.",
			"A terminal state written with no version check, or in several commits.",
			generator{addScenario: addTerminalScenario, kinds: []tc.OpKind{tc.Finish, tc.Abandon, tc.RequestCancel, tc.FinishCancel}}),
		newCheck(rules.ConversationHistory,
			"History is in causal order: a run's input is appended when the run is first acquired, and its answer when it ends.",
			"An input appended at admission, or again at each acquisition.",
			generator{addScenario: addHistoryScenario, kinds: []tc.OpKind{tc.Admit, tc.Finish, tc.Release, tc.TakeOver, tc.RequestCancel}}),
		newCheck(rules.ConversationCompaction,
			"A contiguous range of history is replaced by its summary atomically. A summary is rejected if its range has changed since it was read, or while an active run that has started pins the history. Receipts and terminal states survive.",
			"A summary written without its trim, or with no check for changes since the range was read.",
			generator{addScenario: addCompactionScenario, kinds: []tc.OpKind{tc.Compact, tc.Compact, tc.Compact, tc.ReadHistory, tc.Finish}}),
		newCheck(rules.ConversationRecovery,
			"Recovery finds every active run in bounded pages. An owned run is requeued only when the caller sets replaySafe, and only if its owner has sent no heartbeat since the caller read the run. Abandoning a run ends it.",
			"A scan that lists only running runs or stops at its first page, or a heartbeat that is not stored.",
			generator{addScenario: addRecoveryScenario, kinds: []tc.OpKind{tc.Requeue, tc.Requeue, tc.Abandon, tc.Heartbeat, tc.GetRun}}),
		newCheck(rules.ConversationCancel,
			"A cancel request ends an unowned run at once, and sets an owned one to cancel-requested. That state survives takeover and can end only as cancelled. Any caller may finish the cancel, which fences the owner. The response says whether the request took effect.",
			"A takeover or a terminal state that overwrites the cancel request.",
			generator{addScenario: addCancelScenario, kinds: []tc.OpKind{
				tc.RequestCancel, tc.RequestCancel, tc.FinishCancel, tc.TakeOver, tc.Release, tc.Requeue, tc.Abandon,
			}}),
		newCheck(rules.ConversationPurge,
			"Purge deletes history, runs and keys, and fences any owner. A call that began before a purge is rejected, never retried after it. A repeated purge never deletes what was written after the first.",
			"A purge that leaves no tombstone, so that a late writer recreates the conversation.",
			generator{addScenario: addPurgeScenario, caseCount: 5, kinds: []tc.OpKind{tc.Purge, tc.Purge, tc.Admit, tc.Compact, tc.RequestCancel, tc.TakeOver}}),
		newCheck(rules.ConversationLostReply,
			"When a commit's outcome is unknown, the store resends it at the same version, and on a conflict looks for its own nonce before it retries the operation. No operation is applied twice, or treats a concurrent writer's commit as its own.",
			"Assuming that an error means nothing was written, or that any commit at that version is the caller's own.",
			generator{addScenario: addLostReplyScenario, caseCount: 6, injectFaults: true, kinds: []tc.OpKind{
				tc.TakeOver, tc.Requeue, tc.Abandon, tc.Release, tc.RequestCancel, tc.FinishCancel, tc.Compact, tc.Purge,
			}}),
	}
}
