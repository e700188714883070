package executor

import (
	"context"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"sync/atomic"
	"time"

	"github.com/agentconform/agentconform/conformance/internal/harness"
	"github.com/agentconform/agentconform/conformance/internal/rules"
	"github.com/agentconform/agentconform/conformance/internal/suite/runtimesuite/testcase"
	"github.com/agentconform/agentconform/conformance/subject"
	"github.com/agentconform/agentconform/driver"
)

// withReplayer passes fn an auxiliary instance that has an empty config and runs later than the
// live run did. Any use of a handler, a listener, the clock or the random source is a violation.
func (e *execution) withReplayer(fn func(subject.Replayer)) {
	const want = "a replay that uses no handler, clock or random source (" + rules.ReplayDeterministic + ")"
	reject := func(name string) { e.reportViolation("the replay called "+name, want) }
	env := e.buildPassiveEnv(want)
	env.Agent = e.buildSpec(testcase.Config{}, false)
	var isBooted atomic.Bool // Boot may read the clock
	env.Clock = customClock{env.Clock, func() time.Time {
		if isBooted.Load() {
			reject("Clock")
		}
		return time.Now()
	}}
	env.Random = func() float64 {
		reject("Random")
		return 0
	}
	env.StopWhen = func(int) bool {
		reject("StopWhen")
		return false
	}
	env.OnEvent = func(subject.Event) { reject("OnEvent") }
	env.OnToolError = func(subject.Call, subject.Result) { reject("OnToolError") }
	e.withInstance("Replay", env, func(auxiliary subject.Instance) {
		isBooted.Store(true)
		if replayer, ok := auxiliary.(subject.Replayer); ok {
			fn(replayer)
		} else {
			e.fail(fmt.Errorf("%T does not implement subject.Replayer: implement it, or add Journal to Lacks", auxiliary))
		}
	})
}

// checkReplay replays the journal, through a snapshot after entry snapshotAt unless that is 0, and
// returns the steps. It fails the execution unless they include all of want, which came from source.
func (e *execution) checkReplay(replayer subject.Replayer, snapshotAt int, want []subject.Step, source string) []subject.Step {
	got, err := replayer.Replay(e.ctx, subject.Fold{Conversation: e.conversation, Key: runKey, SnapshotAt: snapshotAt})
	violation := compareSteps(got, want, source)
	if err != nil || len(want) == 0 {
		violation = harness.Mismatch(fmt.Sprintf("%d steps to compare with (error: %v)", len(want), err), "a journal that replays, and a call of OnStep for each live step")
	}
	if violation != nil {
		e.addNote("the journal is replayed%s", textIf(snapshotAt > 0, fmt.Sprint(", through a snapshot after entry ", snapshotAt)))
		e.fail(violation)
	}
	return got
}

// compareSteps returns a violation for the first step of want that is missing or different in got.
func compareSteps(got, want []subject.Step, source string) *harness.Violation {
	for _, step := range want {
		index := slices.IndexFunc(got, func(s subject.Step) bool { return s.Position == step.Position })
		if index < 0 {
			return harness.Mismatch(fmt.Sprint("no entry ", step.Position), "every step of "+source)
		}
		if got[index] != step {
			gotText, wantText := got[index].Commands+" "+got[index].State, step.Commands+" "+step.State
			commonLength := 0
			for commonLength < min(len(gotText), len(wantText)) && gotText[commonLength] == wantText[commonLength] {
				commonLength++
			}
			start := max(0, commonLength-40)
			return harness.Mismatch(fmt.Sprintf("at entry %d, …%.100s…", step.Position, gotText[start:]), fmt.Sprintf("…%.100s…, as in %s", wantText[start:], source))
		}
	}
	return nil
}

// newReplayCheck returns a RunFunc that executes a scenario, checks that its journal replays to
// the live steps, and passes the replayed steps to check.
func newReplayCheck(check func(*execution, subject.Replayer, []subject.Step)) RunFunc {
	return newRunFunc(func(e *execution) {
		e.withReplayer(func(r subject.Replayer) { check(e, r, e.checkReplay(r, 0, e.liveSteps, "the live run")) })
	})
}

// CheckDeterminism checks that every replay of the journal gives the steps of the live run.
var CheckDeterminism = newReplayCheck(func(e *execution, replayer subject.Replayer, steps []subject.Step) {
	for range 8 { // two iterations of a map may have the same order by chance
		e.checkReplay(replayer, 0, steps, "the first replay")
	}
})

// CheckSnapshots checks that a snapshot after any entry does not change the later steps.
var CheckSnapshots = newReplayCheck(func(e *execution, replayer subject.Replayer, steps []subject.Step) {
	for i := 0; i < len(steps) && e.isPassing(); i++ {
		e.checkReplay(replayer, steps[i].Position, steps[i:], "the full replay")
	}
})

// CheckDivergence checks that a replay fails at the entry where a changed reducer emits other commands.
var CheckDivergence = newReplayCheck(func(e *execution, replayer subject.Replayer, steps []subject.Step) {
	for _, step := range steps {
		_, err := replayer.Replay(e.ctx, subject.Fold{Conversation: e.conversation, Key: runKey, ChangeAt: step.Position})
		if e.isPassing() && !mentionsPosition(err, int64(step.Position)) {
			e.addNote("the journal is replayed by a reducer that emits one more command at entry %d", step.Position)
			e.reportViolation(fmt.Sprint("error: ", err), fmt.Sprint("an error that names entry ", step.Position))
		}
	}
})

// mentionsPosition reports whether the text of err has position as a whole word.
func mentionsPosition(err error, position int64) bool {
	return err != nil && regexp.MustCompile(fmt.Sprintf(`\b%d\b`, position)).MatchString(err.Error())
}

// corruption is a way to damage a journal entry. Its value describes it in a trace.
type corruption string

const (
	overwritten corruption = "overwritten with invalid data"
	truncated   corruption = "truncated"
	deleted     corruption = "deleted"
)

// CheckCorruption runs the scenario's instances, which leave the run unfinished, corrupts one
// journal entry, and resumes. It does so for each entry and each kind of corruption.
func CheckCorruption(ctx context.Context, run *harness.CaseRun, target *Target, scenario testcase.Scenario) error {
	kinds := []corruption{overwritten, truncated, deleted}
	env, err := openCaseEnv(run, target, scenario)
	for n, hasMore := 0, true; hasMore && err == nil && !run.IsAborted(); n++ {
		_, err = env.execute(ctx, scenario, func(e *execution) {
			for _, spec := range scenario.Instances {
				e.runInstance(spec)
			}
			isUnfinished := e.script.callCount > 0 && !e.lastInstance().hasEndedRun()
			hasMore = isUnfinished && e.corruptAndResume(n/len(kinds), kinds[n%len(kinds)])
		})
	}
	return err
}

// corruptAndResume corrupts the journal entry at index, and checks that the next instance reports
// it and writes nothing to the journal. It returns false if there is no such entry to corrupt.
func (e *execution) corruptAndResume(index int, kind corruption) bool {
	var log string
	e.withReplayer(func(replayer subject.Replayer) {
		var err error
		if log, err = replayer.JournalLog(e.ctx, e.conversation, runKey); err != nil {
			e.fail(fmt.Errorf("JournalLog: %w", err))
		}
	})
	journal := e.readLog(log)
	if len(journal) == 0 {
		e.fail(fmt.Errorf("JournalLog returned %q, but that log is empty", log))
	}
	// After a crash, no runtime can detect that the last entry was deleted.
	if !e.isPassing() || index >= len(journal) || kind == deleted && index == len(journal)-1 {
		return false
	}
	position := journal[index].Position
	change := driver.Change{Conversation: e.conversation}
	switch data := journal[index].Data; kind {
	case overwritten:
		change.Entries = []driver.Entry{{Log: log, Position: position, Data: []byte("\x7fno entry of any journal at all")}}
	case truncated:
		change.Entries = []driver.Entry{{Log: log, Position: position, Data: data[:len(data)/2]}}
	case deleted:
		change.Trims = []driver.Trim{{Log: log, From: position, To: position}}
	}
	e.addNote("entry %d of the journal is %s", position, kind)
	e.commitAtHead(change)

	corrupted, callCount := e.readLog(log), e.script.callCount
	resumed := e.runInstance(testcase.Instance{})
	switch {
	case !e.isPassing():
	case resumed.outcome.Status != "" || e.script.callCount > callCount:
		e.validateLog() // resuming is correct if a snapshot covers the entry
	case !mentionsPosition(resumed.err, position) && (kind != deleted || !mentionsPosition(resumed.err, position+1)):
		e.reportViolation(describeOutcome(resumed.outcome, resumed.err), fmt.Sprint("an error that names entry ", position))
	case !reflect.DeepEqual(corrupted, e.readLog(log)):
		e.reportViolation("the journal was modified", "a corrupt journal to be left unchanged")
	case e.runtime.Has(subject.RemoteCancel):
		cancelled := e.runInstance(testcase.Instance{CancelFirst: true})
		if cancelled.outcome.Status != subject.Cancelled {
			e.reportViolation(describeOutcome(cancelled.outcome, cancelled.err), "a run with a corrupt journal to end as cancelled")
		}
	}
	return true
}

// readLog returns every entry of log. An error is reported through caseEnv.storeErr.
func (e *execution) readLog(log string) (entries []driver.Entry) {
	for after := int64(0); e.isPassing(); after = entries[len(entries)-1].Position {
		page, _ := e.env.store.Read(e.ctx, e.conversation, log, after, driver.MaxPage)
		if len(page) == 0 {
			break
		}
		entries = append(entries, page...)
	}
	return entries
}
