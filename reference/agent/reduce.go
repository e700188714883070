package agent

import (
	"slices"
	"time"

	"github.com/agentconform/agentconform/reference/machine"
	"github.com/agentconform/agentconform/reference/store"
)

// Command is an effect that the reducer requests. It refers to data in the state by index
// instead of copying it. Its JSON is hashed into every journal entry, so the tags and the
// order of the fields must not change.
type Command struct {
	Kind         CommandKind `json:"kind"`
	Turn         int         `json:"turn"`              // the number of completed turns
	Attempt      int         `json:"attempt,omitempty"` // the number of failed attempts
	Call         int         `json:"call,omitempty"`    // for RunTool: the index in State.OpenTurn.Calls
	CompactCount int         `json:"fold,omitempty"`    // for Summarize: the number of exchanges to replace
}

// CommandKind identifies what a [Command] requests.
type CommandKind string

// The kinds of command.
const (
	CallModel         CommandKind = "model"
	RunTool           CommandKind = "tool"
	Summarize         CommandKind = "summarize"
	EvaluateCallbacks CommandKind = "consult" // call [Config.StopWhen] and [Compaction.Plan]
)

// Signal is a message to the reducer, and the content of a journal entry. It is a start or
// resume if Boot is set, the result of a command if ReplyTo is set, and otherwise a timer.
type Signal struct {
	Boot    *Boot   `json:"boot,omitzero"`
	ReplyTo Command `json:"to,omitzero"`

	Turn         *Turn   `json:"turn,omitzero"`    // the result of CallModel or Summarize
	Error        string  `json:"error,omitempty"`  // why CallModel or Summarize failed
	Outcome      Outcome `json:"outcome,omitzero"` // the result of RunTool
	Jitter       float64 `json:"jitter,omitempty"` // for the retry of a failure, in [0, 1]
	Stop         bool    `json:"stop,omitempty"`   // the result of StopWhen
	CompactCount int     `json:"fold,omitempty"`   // the result of Plan
}

// Boot starts a run if it has Stages, and otherwise resumes one.
type Boot struct {
	Policy  Policy      `json:"policy"`
	Input   string      `json:"input,omitempty"`
	Stages  []StageSpec `json:"stages,omitzero"`
	Crashed bool        `json:"crashed,omitempty"` // the resume follows a crash, not a suspension
}

// transition builds the result of one reducer step. State is a shallow copy of the previous
// state, so a method must copy any slice but Calls before it writes to it.
type transition struct {
	State
	now      time.Time
	commands []Command
}

// reduce is the agent's pure reducer. It ignores a signal that is invalid in s: any signal
// after the run has ended, a second start, anything but a start before the run has
// started, and the result of a command that is not awaited.
func reduce(s State, signal Signal, now time.Time) (State, []Command) {
	hasStarted, isStart := len(s.Stages) > 0, signal.Boot != nil && len(signal.Boot.Stages) > 0
	if s.Status != "" || hasStarted == isStart || signal.ReplyTo != (Command{}) && !isAwaited(s, signal.ReplyTo) {
		return s, nil
	}
	t := transition{State: s, now: now}
	t.Calls = slices.Clone(s.Calls)
	switch kind := signal.ReplyTo.Kind; {
	case isStart:
		t.Policy, t.Input, t.Stages = signal.Boot.Policy, signal.Boot.Input, signal.Boot.Stages
		t.Started, t.LastProgress = now, now
		t.issueCommand(Command{Kind: CallModel})
	case signal.Boot != nil:
		t.resumeRun(*signal.Boot)
	case kind == CallModel && signal.Turn != nil:
		t.handleTurn(*signal.Turn)
	case kind == CallModel:
		t.handleModelError(signal)
	case kind == RunTool:
		t.handleToolOutcome(signal)
	case kind == Summarize:
		t.handleSummary(signal)
	case kind == EvaluateCallbacks && signal.Stop:
		t.endRun(Cancelled, ReasonStopWhen)
	case kind == EvaluateCallbacks:
		t.compactOrCallModel(signal.CompactCount)
	default:
		t.handleTimer()
	}
	t.LastMessage = now
	return t.State, t.commands
}

// endRun enters a terminal state, and discards the commands that this step has issued.
func (t *transition) endRun(status Status, reason string) {
	t.Status, t.Reason = status, reason
	t.Awaiting, t.commands = Command{}, nil
}

// issueCommand emits a command other than RunTool, and marks it as the awaited one.
func (t *transition) issueCommand(command Command) {
	command.Turn = t.Turns
	t.Awaiting, t.commands = command, append(t.commands, command)
}

// recordProgress restarts the Deadline and the count of consecutive crashes.
func (t *transition) recordProgress() { t.LastProgress, t.Crashes = t.now, 0 }

// resumeRun adopts the resuming process's policy. It need not reissue awaited commands,
// since package machine executes those again.
func (t *transition) resumeRun(boot Boot) {
	t.Policy, t.LastProgress = boot.Policy, t.now
	if boot.Crashed {
		t.Crashes++
	}
	switch {
	case boot.Crashed && t.Crashes >= t.Policy.MaxCrashes:
		t.endRun(Failed, ReasonCrashLoop)
	case t.OpenTurn != nil:
		t.resumeCalls()
	case t.Awaiting.Kind == Summarize && t.Policy.AfterTurns == 0 && !t.Policy.HasPlan:
		t.issueCommand(Command{Kind: CallModel}) // the new policy disables compaction
	}
}

// handleTurn starts the tool calls of a turn. A turn without calls completes its stage.
func (t *transition) handleTurn(turn Turn) {
	t.recordProgress()
	t.Turns, t.Usage = t.Turns+1, t.Usage.Plus(turn.Usage)
	t.Backoff, t.Awaiting = Backoff{}, Command{}
	if len(turn.Calls) > 0 {
		t.startCalls(turn)
		return
	}
	t.Outputs, t.Exchanges, t.Compactions = append(slices.Clip(t.Outputs), turn), ExchangeList{}, 0
	if len(t.Outputs) == len(t.Stages) {
		t.endRun(Done, "")
	} else {
		t.beginNextTurn()
	}
}

// handleModelError schedules a retry, or fails the run if no attempts remain.
func (t *transition) handleModelError(signal Signal) {
	if !t.Backoff.scheduleRetry(t.Policy.Retry, signal.Jitter, t.now) {
		t.Error = signal.Error
		t.endRun(Failed, ReasonModelError)
	}
}

// scheduleRetry counts a failure and sets the due time of the next attempt. It returns
// false if retry allows no more attempts.
func (b *Backoff) scheduleRetry(retry Retry, jitter float64, now time.Time) bool {
	b.Failures++
	if b.Failures >= retry.MaxAttempts {
		return false
	}
	b.Due = now.Add(retry.computeDelay(b.Failures, jitter))
	return true
}

// beginNextTurn fails the run if it has reached a limit, and otherwise issues the first
// command of the next turn.
func (t *transition) beginNextTurn() {
	switch p := t.Policy; {
	case p.MaxTurns > 0 && t.Turns >= p.MaxTurns:
		t.endRun(Failed, ReasonTurnLimit)
	case p.MaxElapsed > 0 && t.now.Sub(t.Started) >= p.MaxElapsed:
		t.endRun(Failed, ReasonElapsedLimit)
	case p.HasCallbacks:
		t.issueCommand(Command{Kind: EvaluateCallbacks})
	default:
		t.compactOrCallModel(0)
	}
}

// compactOrCallModel requests a summary if at least two exchanges are to be compacted, and
// otherwise the next turn. plannedCount is the result of [Compaction.Plan], or 0.
func (t *transition) compactOrCallModel(plannedCount int) {
	exchangeCount, compactCount := t.Exchanges.Len(), plannedCount
	if t.Policy.AfterTurns > 0 && exchangeCount >= t.Policy.AfterTurns {
		compactCount = exchangeCount - t.Policy.KeepTurns
	}
	compactCount = min(compactCount, exchangeCount)
	if compactCount >= 2 {
		t.issueCommand(Command{Kind: Summarize, CompactCount: compactCount})
	} else {
		t.issueCommand(Command{Kind: CallModel})
	}
}

// handleSummary replaces the compacted exchanges with their summary, unless the summary
// failed, and requests the next turn.
func (t *transition) handleSummary(signal Signal) {
	t.recordProgress()
	if signal.Turn != nil {
		summary := []Exchange{{Turn: Turn{Content: signal.Turn.Content}, Summary: true}}
		t.Exchanges = ExchangeList{[][]Exchange{slices.AppendSeq(summary, t.Exchanges.From(signal.ReplyTo.CompactCount))}}
		t.Compactions, t.Usage = t.Compactions+1, t.Usage.Plus(signal.Turn.Usage)
	}
	t.issueCommand(Command{Kind: CallModel})
}

// handleTimer handles the earliest expired timer. The order of the cases breaks ties. If
// other timers have expired too, package machine sends another timer signal.
func (t *transition) handleTimer() {
	due, ok := t.nextDueTime()
	timeoutIndex := slices.IndexFunc(t.Calls, func(call CallState) bool { return call.Expires.Equal(due) })
	retryIndex := slices.IndexFunc(t.Calls, func(call CallState) bool { return call.Backoff.Due.Equal(due) })
	switch {
	case !ok || due.After(t.now): // no timer has expired
	case timeoutIndex >= 0:
		t.completeCall(timeoutIndex, timeoutOutcome)
		t.advanceOpenTurn()
	case retryIndex >= 0:
		t.issueToolAttempt(retryIndex)
	case t.Policy.Deadline > 0 && due.Equal(t.LastProgress.Add(t.Policy.Deadline)):
		t.endRun(Failed, ReasonDeadline)
	default: // the model's retry is due
		t.Backoff.Due = time.Time{}
		t.issueCommand(Command{Kind: CallModel, Attempt: t.Backoff.Failures})
	}
}

// nextDueTime returns the earliest of the deadline, the retry times and the tool timeouts.
// It returns false if there is none, or if the run has ended.
func (s State) nextDueTime() (earliest time.Time, ok bool) {
	include := func(due time.Time) {
		if !due.IsZero() && (!ok || due.Before(earliest)) {
			earliest, ok = due, true
		}
	}
	if s.Policy.Deadline > 0 {
		include(s.LastProgress.Add(s.Policy.Deadline))
	}
	include(s.Backoff.Due)
	for _, call := range s.Calls {
		include(call.Expires)
		include(call.Backoff.Due)
	}
	return earliest, ok && s.Status == ""
}

// listTimers returns at most one timer, since handleTimer finds what expired from the state.
func listTimers(s State) []machine.Timer[Signal] {
	if due, ok := s.nextDueTime(); ok {
		return []machine.Timer[Signal]{{Due: due}}
	}
	return nil
}

// isAwaited reports whether s still needs the result of c. It is false for an attempt that
// has already failed, timed out or completed.
func isAwaited(s State, c Command) bool {
	if c.Kind != RunTool {
		return c == s.Awaiting && s.Backoff.Due.IsZero()
	}
	if s.Status != "" || c.Turn != s.Turns || c.Call < 0 || c.Call >= len(s.Calls) {
		return false
	}
	call := s.Calls[c.Call]
	return call.isRunning() && call.Backoff == Backoff{Failures: c.Attempt}
}

// getEnding returns the terminal state to store. Its State is empty while the run is active.
func getEnding(s State) store.Ending {
	ending := store.Ending{State: s.Status, Reason: s.Reason, Usage: s.Usage}
	if s.Status == Done {
		output := s.Outputs[len(s.Outputs)-1]
		ending.Answer, ending.Attachment = []byte(output.Content), output.Provider
	}
	return ending
}

// replaceOversizedSignal returns a short failure to commit instead of a tool outcome, a
// summary or a model error that is too large for the store. For any other signal it
// returns false, which fails the run.
func replaceOversizedSignal(signal Signal) (Signal, bool) {
	const reason = "too large to store"
	switch {
	case signal.ReplyTo.Kind == RunTool:
		return Signal{ReplyTo: signal.ReplyTo, Outcome: Outcome{Tag: MalformedResult, Reason: reason}}, true
	case signal.ReplyTo.Kind == Summarize, signal.Error != "":
		return Signal{ReplyTo: signal.ReplyTo, Error: reason, Jitter: signal.Jitter}, true
	}
	return signal, false
}
