package conversationsuite

import (
	"strconv"

	"github.com/agentconform/agentconform/conformance/internal/drivertarget"
	"github.com/agentconform/agentconform/conformance/internal/engine"
	"github.com/agentconform/agentconform/conformance/internal/suite/conversationsuite/model"
	tc "github.com/agentconform/agentconform/conformance/internal/suite/conversationsuite/testcase"
)

// builder builds a program. It applies each step to a model, so that random steps can prefer
// ops that succeed.
type builder struct {
	draw         engine.Draw[*drivertarget.Target]
	steps        []tc.Step
	conversation int // the index of the conversation that new steps use
	models       [tc.ConversationCount]model.Conversation
	textCount    int
}

// addStep appends step, on the current conversation.
func (b *builder) addStep(step tc.Step) {
	step.Conversation = b.conversation
	b.steps = append(b.steps, step)
	state := b.models[b.conversation]
	for i := range step.Ops {
		state, _ = state.Apply(step.Ops[(i+1)%len(step.Ops)]) // op 0 is paused, so it usually takes effect last
	}
	b.models[b.conversation] = state.PublishRunIDs()
}

// addOps appends one step for each of ops, so that they run in order.
func (b *builder) addOps(ops ...tc.Op) {
	for _, op := range ops {
		b.addStep(tc.Step{Ops: []tc.Op{op}})
	}
}

// addOverlap appends a step in which the other ops run inside the first, or race with it.
// The case's index selects the injection point or the race.
func (b *builder) addOverlap(ops ...tc.Op) {
	const race = ""
	b.addStep(tc.Step{Ops: ops, InjectAt: engine.Cycle(b.draw, tc.BeforeCommit, race, tc.AfterFirstRead, tc.AfterSecondRead, tc.AfterCommit, race)})
}

func (b *builder) addScan(pageSize int)               { b.addStep(tc.Step{ScanPageSize: pageSize}) }
func (b *builder) addStartedRun(owner actor, key int) { b.addOps(owner.admit(key), owner.acquire(key)) }

func (b *builder) addFinishedRun(owner actor, key int) {
	b.addOps(owner.admit(key), owner.acquire(key), owner.finish(tc.Done))
}

// newText returns a different text each time, so that every write can be identified.
func (b *builder) newText() string {
	b.textCount++
	return "t" + strconv.Itoa(b.textCount)
}

// formatInput returns the usual input for key, with which a repeated admission is idempotent.
func formatInput(key int) string { return "in" + strconv.Itoa(key) }

// ownerName is shared by every owner in a scenario, so that only the token can fence a stale one.
const ownerName = "worker"

// actor creates the ops of one actor. Its methods do not add them to the program.
// [tc.OpKind] says what each op does.
type actor struct {
	index   int
	newText func() string
}

func (a actor) newOp(kind tc.OpKind, key int, text string) tc.Op {
	return tc.Op{Actor: a.index, Kind: kind, Key: key, Text: text}
}

func (a actor) admit(key int) tc.Op           { return a.newOp(tc.Admit, key, formatInput(key)) }
func (a actor) admitUrgent(key int) tc.Op     { return setFlag(a.admit(key)) }
func (a actor) admitOtherInput(key int) tc.Op { return a.newOp(tc.Admit, key, "other") }
func (a actor) acquire(key int) tc.Op         { return a.newOp(tc.Acquire, key, ownerName) }
func (a actor) save() tc.Op                   { return a.newOp(tc.Save, 0, a.newText()) }
func (a actor) saveWithSnapshot() tc.Op       { return setFlag(a.save()) }
func (a actor) sendHeartbeat() tc.Op          { return a.newOp(tc.Heartbeat, 0, "") }
func (a actor) release() tc.Op                { return a.newOp(tc.Release, 0, "") }
func (a actor) requestCancel(key int) tc.Op   { return a.newOp(tc.RequestCancel, key, "") }
func (a actor) finishCancel(key int) tc.Op    { return a.newOp(tc.FinishCancel, key, "") }
func (a actor) getRun(key int) tc.Op          { return a.newOp(tc.GetRun, key, "") }
func (a actor) takeOver() tc.Op               { return a.newOp(tc.TakeOver, 0, ownerName) }
func (a actor) requeue() tc.Op                { return setFlag(a.requeueReplayUnsafe()) }
func (a actor) requeueReplayUnsafe() tc.Op    { return a.newOp(tc.Requeue, 0, "") }
func (a actor) abandon() tc.Op                { return a.newOp(tc.Abandon, 0, a.newText()) }
func (a actor) readHistory() tc.Op            { return a.newOp(tc.ReadHistory, 0, "") }
func (a actor) compact() tc.Op                { return a.newOp(tc.Compact, 0, a.newText()) }
func (a actor) compactAllButLast() tc.Op      { return setFlag(a.compact()) }
func (a actor) purge() tc.Op                  { return a.newOp(tc.Purge, 0, "") }

func (a actor) saveAndFinish(state string) tc.Op { return setFlag(a.finish(state)) }

func (a actor) finish(state string) tc.Op {
	return tc.Op{Actor: a.index, Kind: tc.Finish, State: state, Text: a.newText()}
}

func setFlag(op tc.Op) tc.Op {
	op.Flag = true
	return op
}
