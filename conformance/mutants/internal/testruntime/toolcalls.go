package testruntime

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/agentconform/agentconform/conformance/subject"
)

// dispatchCalls completes, times out or launches each call of the last turn, and emits
// their events in call order. The first ToolConcurrency calls without a result may run.
func (s *transition) dispatchCalls() {
	t, freeSlots := s.getLastTurn(), cmp.Or(s.Agent.ToolConcurrency, 1)
	for i, call := range t.Calls {
		c, declared := &t.CallStates[i], s.findTool(call.Name)
		if s.isDue(c.Due) {
			c.Due = 0
		}
		switch first := s.findOriginalCall(i); {
		case c.Result != nil:
		case first < i:
			if result := t.CallStates[first].Result; result != nil {
				s.completeCall(i, *result)
			}
		case c.Tool == nil && declared == nil:
			s.completeCall(i, subject.Result{Tag: "unknown_tool"})
		case !isValidArgs(call.Args) && !s.bugs.has(ArgsUnchecked):
			s.completeCall(i, subject.Result{Tag: "malformed_args"})
		case s.isDue(c.Expires):
			if !s.bugs.has(ResultAfterTimeout) {
				s.emit(command{Kind: kindCancelTool, Index: i})
			}
			s.completeCall(i, subject.Result{Tag: "timeout"})
		default:
			freeSlots--
			if freeSlots >= 0 && !c.Running && c.Due == 0 {
				c.Tool, c.Running = cmp.Or(c.Tool, declared), true
				if c.Tool.Timeout > 0 && c.Expires == 0 {
					c.Expires = s.entry.At + c.Tool.Timeout
				}
				s.emit(command{Kind: kindTool, Index: i, Call: call})
			}
		}
	}
	for ; t.NotifiedCount < len(t.Calls) && t.CallStates[t.NotifiedCount].Result != nil; t.NotifiedCount++ {
		if !s.bugs.has(EventsOnArrival) {
			s.emitToolSettled(t.NotifiedCount)
		}
	}
	if t.NotifiedCount == len(t.Calls) {
		s.startNextTurn()
	}
}

// findTool returns the declaration of the named tool, or nil.
func (s *transition) findTool(name string) *subject.ToolSpec {
	if i := slices.IndexFunc(s.Agent.Tools, func(t subject.ToolSpec) bool { return t.Name == name }); i >= 0 {
		return &s.Agent.Tools[i]
	}
	return nil
}

// findOriginalCall returns the index of the first call that call i duplicates, or i.
func (s *transition) findOriginalCall(i int) int {
	calls := s.getLastTurn().Calls
	if calls[i].ID == "" && !s.bugs.has(MergedWithoutID) || s.bugs.has(NeverMerged) {
		return i
	}
	return slices.IndexFunc(calls, func(c subject.Call) bool { return c == calls[i] || s.bugs.has(MergedByID) && c.ID == calls[i].ID })
}

// isValidArgs reports whether args matches the schema of the suite's tools: {"n": integer}.
func isValidArgs(args string) bool {
	var fields map[string]*int64
	return json.Unmarshal([]byte(args), &fields) == nil && len(fields) == 1 && fields["n"] != nil
}

// completeCall stores the final result of call i, and emits OnToolError if it is a failure.
func (s *transition) completeCall(i int, result subject.Result) {
	t := s.getLastTurn()
	t.CallStates[i].Result, t.CallStates[i].Running = &result, false
	if !s.bugs.has(DeadlineIgnoresCalls) {
		s.recordProgress()
	}
	if result.Tag != "" {
		s.emit(command{Kind: kindToolError, Call: t.Calls[i], Result: result})
	}
	if s.bugs.has(EventsOnArrival) {
		s.emitToolSettled(i)
	}
	if s.bugs.has(ResultsInArrivalOrder) || s.bugs.has(ArrivalOrderNotReplayed) && s.stopWhen != nil {
		t.ArrivalOrder = append(slices.Clone(t.ArrivalOrder), i)
	}
}

// emitToolSettled emits the event for call i, if it succeeded.
func (s *transition) emitToolSettled(i int) {
	if t := s.getLastTurn(); t.CallStates[i].Result.Tag == "" {
		s.emit(command{Kind: kindEvent, Event: subject.Event{Kind: subject.ToolSettled, Call: t.Calls[i], Result: *t.CallStates[i].Result}})
	}
}

// applyToolResult completes the call whose attempt has returned, or schedules a retry.
func (s *transition) applyToolResult() {
	e := s.entry
	c := &s.getLastTurn().CallStates[e.Index]
	switch {
	case e.TooLarge && s.bugs.has(LargeResultFailsRun), e.Result.Tag == "thrown" && s.bugs.has(ThrownFailsRun):
		s.terminate(subject.Failed, "tool_error")
	case e.TooLarge:
		s.completeCall(e.Index, subject.Result{Tag: "malformed_result"})
	case !e.Failed || c.Tool.Retry.MaxAttempts == 0:
		s.completeCall(e.Index, e.Result)
	case s.scheduleRetry(&c.retryState, c.Tool.Retry):
		c.Running = false
		if s.bugs.has(TimeoutPerAttempt) {
			c.Expires = 0
		}
		if s.bugs.has(HookPerAttempt) {
			s.emit(command{Kind: kindToolError, Call: s.getLastTurn().Calls[e.Index], Result: e.Result})
		}
	case s.bugs.has(ExhaustedKeepsTag):
		s.completeCall(e.Index, e.Result)
	default:
		s.completeCall(e.Index, subject.Result{Tag: "retry_exhausted"})
	}
}

// resumeCalls prepares the previous owner's incomplete calls to run again: it excludes
// downtime from their timeouts, and completes at-most-once calls as interrupted.
func (s *transition) resumeCalls() {
	t := s.getLastTurn()
	if s.bugs.has(ResumeRerunsCalls) {
		t.CallStates, t.NotifiedCount = make([]callState, len(t.Calls)), 0
	}
	for i := range t.CallStates {
		c := &t.CallStates[i]
		if c.Result != nil {
			continue
		}
		c.Running = false
		if s.bugs.has(TimeoutRestarts) {
			c.Expires = 0
		} else if c.Expires != 0 && !s.bugs.has(DowntimeCharged) {
			c.Expires += s.entry.At - s.Last
		}
		spec := c.Tool
		if spec != nil && s.bugs.has(AtMostOnceFromConfig) || spec == nil && s.bugs.has(UnlaunchedInterrupted) {
			spec = s.findTool(t.Calls[i].Name)
		}
		if spec != nil && spec.AtMostOnce && (s.entry.Crashed || !s.bugs.has(AtMostOnceOnlyAfterCrash)) {
			s.completeCall(i, subject.Result{Tag: "interrupted"})
		}
	}
}
