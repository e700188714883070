package conversationsuite

import (
	"slices"

	"github.com/agentconform/agentconform/conformance/internal/engine"
	tc "github.com/agentconform/agentconform/conformance/internal/suite/conversationsuite/testcase"
)

// lifecycleKinds take a run from admission to its end. The random steps of every rule use them.
var lifecycleKinds = []tc.OpKind{tc.Admit, tc.Acquire, tc.Acquire, tc.Save, tc.Finish}

// addRandomStep adds a step with ops of the given kinds, after the reads that they need. About a
// third of the steps overlap several ops. If injectFault is set, the step has a commit fault.
func (b *builder) addRandomStep(kinds []tc.OpKind, injectFault bool) {
	if b.draw.OneIn(12) {
		b.conversation = b.draw.Int(0, tc.ConversationCount-1)
	}
	step := tc.Step{Reopen: b.draw.OneIn(40)}
	actors := engine.Shuffle(b.draw, []int{0, 1, 2, 3})
	step.Ops = []tc.Op{b.drawLikelyWrite(actors, kinds)}
	if step.Ops[0].CanOverlap(false) && b.draw.OneIn(3) {
		if !b.draw.OneIn(4) { // otherwise the ops race
			step.InjectAt = engine.Pick(b.draw, tc.InjectionPoints...)
		}
		for range b.draw.Int(1, 2) {
			idleActors := slices.DeleteFunc(slices.Clone(actors), func(actor int) bool {
				return slices.ContainsFunc(step.Ops, func(op tc.Op) bool { return op.Actor == actor })
			})
			if op := b.drawLikelyWrite(idleActors, kinds); op.CanOverlap(step.InjectAt != "") {
				step.Ops = append(step.Ops, op)
			}
		}
	}
	if injectFault {
		step.Fault = engine.Pick(b.draw, tc.CommitFaults...)
	}
	b.addStep(step)
}

// drawLikelyWrite draws an op by one of actors. A purely random op is usually rejected, so four
// times in five it searches the model for an actor and key with which the op writes, and adds
// the read that the op needs to the program.
func (b *builder) drawLikelyWrite(actors []int, kinds []tc.OpKind) tc.Op {
	op := b.drawOp(actors[0], kinds)
	if b.draw.OneIn(5) {
		return op
	}
	for range 3 {
		for _, op.Actor = range actors {
			for range tc.KeyCount {
				op.Key = (op.Key + 1) % tc.KeyCount
				if op.Kind == tc.Admit {
					op.Text = formatInput(op.Key)
				}
				before, reads := b.models[b.conversation], listRequiredReads(op)
				for _, read := range reads {
					before, _ = before.Apply(read)
				}
				if after, _ := before.Apply(op); !after.HasSameData(before) {
					b.addOps(reads...)
					return op
				}
			}
		}
		op = b.drawOp(actors[0], kinds)
	}
	return op
}

// listRequiredReads returns the ops that give op's actor a current view of what op changes.
func listRequiredReads(op tc.Op) []tc.Op {
	switch {
	case op.NeedsObservedRun():
		return []tc.Op{{Actor: op.Actor, Kind: tc.GetRun, Key: op.Key}}
	case op.Kind == tc.Compact, op.Kind == tc.Purge:
		return []tc.Op{{Actor: op.Actor, Kind: tc.ReadHistory}}
	}
	return nil
}

// drawOp draws an op of one of kinds, with valid arguments, without consulting the model.
func (b *builder) drawOp(actorIndex int, kinds []tc.OpKind) tc.Op {
	op := tc.Op{Actor: actorIndex, Kind: engine.Pick(b.draw, kinds...), Key: b.draw.Int(0, tc.KeyCount-1), Text: b.newText(), Flag: b.draw.OneIn(3)}
	switch op.Kind {
	case tc.Admit:
		if !b.draw.OneIn(3) {
			op.Text = formatInput(op.Key)
		}
	case tc.Acquire, tc.TakeOver:
		op.Text = engine.Pick(b.draw, ownerName, ownerName, "other")
	case tc.Finish:
		op.State = engine.Pick(b.draw, tc.Done, tc.Done, tc.Failed, tc.Cancelled, tc.Abandoned)
		if b.draw.OneIn(6) {
			op.Text = ""
		}
	case tc.Requeue:
		op.Flag = !op.Flag // so that replaySafe is usually true
	case tc.Compact:
		op.Count = b.draw.Int(0, 2)
	}
	return op
}
