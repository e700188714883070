package agent

import (
	"fmt"
	"time"
)

// The outcomes that the reducer creates itself. Their text is stored in snapshots, which
// must equal a replay of the journal, so it must not change.
var (
	timeoutOutcome     = Outcome{Tag: Timeout, Reason: "the call did not settle in time"}
	interruptedOutcome = Outcome{Tag: Interrupted, Reason: "the run stopped before the call settled"}
)

// isRunning reports whether the call counts against the concurrency limit. That includes
// the delay before a retry.
func (c CallState) isRunning() bool { return c.Launched && c.Outcome == nil }

// startCalls makes turn the open turn, marks its duplicate calls and launches the first ones.
func (t *transition) startCalls(turn Turn) {
	t.OpenTurn, t.Calls = &turn, make([]CallState, len(turn.Calls))
	seen := map[Call]bool{}
	for i, call := range turn.Calls {
		t.Calls[i].Duplicate = call.ID != "" && seen[call]
		seen[call] = true
	}
	t.advanceOpenTurn()
}

// advanceOpenTurn closes the open turn if all of its calls have completed. Otherwise it
// launches more calls, in call order, up to the concurrency limit.
func (t *transition) advanceOpenTurn() {
	if countCompletedPrefix(t.Calls) == len(t.Calls) {
		t.Exchanges = t.Exchanges.append(t.buildOpenExchange())
		t.OpenTurn, t.Calls = nil, nil
		t.beginNextTurn()
		return
	}
	freeSlots := max(1, t.Policy.Concurrency)
	for i := range t.Calls {
		call := &t.Calls[i]
		if !call.Launched && !call.Duplicate && freeSlots > 0 {
			policy := t.Policy.Tools[t.OpenTurn.Calls[i].Name]
			call.Launched, call.AtMostOnce = true, policy.AtMostOnce
			if policy.Timeout > 0 {
				call.Expires = t.now.Add(policy.Timeout)
			}
			t.issueToolAttempt(i)
		}
		if call.isRunning() {
			freeSlots--
		}
	}
}

// issueToolAttempt emits the RunTool command for the next attempt at the call at index i.
func (t *transition) issueToolAttempt(i int) {
	t.Calls[i].Backoff.Due = time.Time{}
	t.commands = append(t.commands, Command{Kind: RunTool, Turn: t.Turns, Call: i, Attempt: t.Calls[i].Backoff.Failures})
}

// completeCall sets the final outcome of the call at index i, and of its duplicates.
func (t *transition) completeCall(i int, outcome Outcome) {
	t.recordProgress()
	t.Calls[i] = CallState{Launched: true, Outcome: &outcome}
	for j := i + 1; j < len(t.Calls); j++ {
		if t.Calls[j].Duplicate && t.OpenTurn.Calls[j] == t.OpenTurn.Calls[i] {
			t.Calls[j].Outcome = &outcome
		}
	}
}

// handleToolOutcome schedules a retry of a failed attempt, or else completes the call.
func (t *transition) handleToolOutcome(signal Signal) {
	i, outcome := signal.ReplyTo.Call, signal.Outcome
	call, retry := &t.Calls[i], t.Policy.Tools[t.OpenTurn.Calls[i].Name].Retry
	if outcome.isRetryable() && retry.MaxAttempts > 1 && !call.AtMostOnce {
		if call.Backoff.scheduleRetry(retry, signal.Jitter, t.now) {
			return
		}
		outcome = Outcome{Tag: RetryExhausted, Reason: fmt.Sprintf("%d attempts failed, the last with %s: %s", call.Backoff.Failures, outcome.Tag, outcome.Reason)}
	}
	t.completeCall(i, outcome)
	t.advanceOpenTurn()
}

// isRetryable reports whether o is a failure that a retry could fix. An unknown tool or
// malformed arguments would fail again, and a malformed result follows a successful effect.
func (o Outcome) isRetryable() bool {
	return o.Failed() && o.Tag != UnknownTool && o.Tag != MalformedArgs && o.Tag != MalformedResult
}

// resumeCalls updates the open turn after a resume. A running AtMostOnce call may have had
// its effect, so it completes as interrupted. Other timeouts are extended by the downtime.
func (t *transition) resumeCalls() {
	downtime := t.now.Sub(t.LastMessage)
	for i, call := range t.Calls {
		if call.isRunning() && call.AtMostOnce {
			t.completeCall(i, interruptedOutcome)
		} else if !call.Expires.IsZero() {
			t.Calls[i].Expires = call.Expires.Add(downtime)
		}
	}
	t.advanceOpenTurn()
}
