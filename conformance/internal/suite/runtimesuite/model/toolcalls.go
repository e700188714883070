package model

import (
	"encoding/json"
	"slices"

	"github.com/agentconform/agentconform/conformance/subject"
)

// The error tags that a runtime itself gives to failed tool calls.
const (
	tagUnknownTool     = "unknown_tool"
	tagMalformedArgs   = "malformed_args"
	tagMalformedResult = "malformed_result"
	tagTimeout         = "timeout"
	tagRetryExhausted  = "retry_exhausted"
	tagInterrupted     = "interrupted"
)

// newToolCalls returns the initial tracking state for a turn's calls. Equal calls with an
// ID are duplicates of the first.
func newToolCalls(requested []subject.Call) []toolCall {
	calls := make([]toolCall, len(requested))
	for i := range requested {
		calls[i] = toolCall{request: &requested[i], originalIndex: i, hasInvalidArgs: !isValidArgs(requested[i].Args)}
		if requested[i].ID != "" {
			calls[i].originalIndex = slices.Index(requested, requested[i])
		}
	}
	return calls
}

// isValidArgs reports whether args matches the schema of the suite's tools: {"n": integer}.
func isValidArgs(args string) bool {
	var fields map[string]*int64
	return json.Unmarshal([]byte(args), &fields) == nil && len(fields) == 1 && fields["n"] != nil
}

// findTool returns the instance's declaration of the named tool, or nil.
func (inst *instance) findTool(name string) *subject.ToolSpec {
	tools := inst.config.Agent.Tools
	if i := slices.IndexFunc(tools, func(t subject.ToolSpec) bool { return t.Name == name }); i >= 0 {
		return &tools[i]
	}
	return nil
}

// getRejectionTag returns the error tag with which c must complete without running, or ""
// if it can run.
func (v *validator) getRejectionTag(c *toolCall) string {
	switch {
	case v.current.findTool(c.request.Name) == nil:
		return tagUnknownTool
	case c.hasInvalidArgs:
		return tagMalformedArgs
	}
	return ""
}

func (inst *instance) getConcurrency() int { return max(inst.config.Agent.ToolConcurrency, 1) }

// addToolSteps adds the successors of s in phaseTools: a call times out, saves its result,
// is interrupted, is rejected or is launched. Once all are completed, the next turn starts.
func (v *validator) addToolSteps(s *state) {
	if s.countCompletedPrefix() == len(s.calls) {
		next := s.cloneForRequiredStep()
		next.entries, next.calls = s.buildConversation(), nil
		v.addState(v.startNextTurn(next))
		return
	}
	hasFreeSlot := s.countUsedSlots() < v.current.getConcurrency()
	isNextInQueue := true // no earlier call waits for its first attempt
	rejectedTags := make([]string, 0, 2)
	for i := range s.calls {
		c := &s.calls[i]
		if c.completed || c.originalIndex != i {
			continue
		}
		if c.launched && v.now >= c.expiresAt.earliest {
			next := s.clone()
			if c.status == taskReady {
				next.launchTimedOutAt = v.now
			}
			v.addState(v.completeCall(next, i, subject.Result{Tag: tagTimeout}))
		}
		if c.status == taskFinished && v.maySave(c.resultIndex) {
			v.addState(v.saveToolResult(v.cloneForSave(s, &c.task), i))
		}
		if c.status != taskIdle {
			continue
		}
		if c.mayBeInterrupted {
			v.addState(v.completeCall(s.cloneForRequiredStep(), i, subject.Result{Tag: tagInterrupted}))
		}
		switch tag := v.getRejectionTag(c); {
		case tag != "":
			// A runtime may reject an invalid call out of order, in the same commit as any other progress.
			if !slices.Contains(rejectedTags, tag) && s.lastProgress.latest == v.getStepTime() {
				v.addState(v.completeCall(s.cloneForRequiredStep(), i, subject.Result{Tag: tag}))
			}
			rejectedTags = append(rejectedTags, tag)
		case c.atMostOnce && c.started: // it can only be interrupted
		case c.failureCount > 0 && c.launched:
			v.addLaunchStep(s, i)
		case isNextInQueue:
			isNextInQueue = false
			if c.launched || hasFreeSlot {
				v.addLaunchStep(s, i)
			}
		}
	}
}

// addLaunchStep adds the state in which an attempt of call i is ready to start, if it may
// be launched now. The first launch starts its timeout.
func (v *validator) addLaunchStep(s *state, i int) {
	if !v.mayLaunch(s, &s.calls[i].task) {
		return
	}
	next := s.cloneForRequiredStep()
	c := &next.calls[i]
	tool := v.current.findTool(c.request.Name)
	if !c.launched && !c.started {
		c.atMostOnce, c.timeout, c.expiresAt = tool.AtMostOnce, tool.Timeout, interval{never, never}
		if tool.Timeout > 0 {
			c.expiresAt = interval{v.now + tool.Timeout, v.now + tool.Timeout}
		}
	}
	c.status, c.launched, c.mayBeInterrupted = taskReady, true, c.mayBeInterrupted || tool.AtMostOnce
	v.addState(next)
}

// saveToolResult applies the handler's result to call i of s: it completes the call or
// schedules a retry.
func (v *validator) saveToolResult(s *state, i int) *state {
	c := &s.calls[i]
	record := &v.log.Records[c.resultIndex]
	result, policy := record.Result, v.current.findTool(c.request.Name).Retry
	switch {
	case record.TooLarge:
		result = subject.Result{Tag: tagMalformedResult}
	case !record.Failed || c.atMostOnce || policy.MaxAttempts == 0: // the result is final
	case v.scheduleRetry(&c.task, policy, record):
		return s
	default:
		result = subject.Result{Tag: tagRetryExhausted}
	}
	return v.completeCall(s, i, result)
}

// completeCall gives result to the call at index first and to its duplicates, and queues
// their notifications.
func (v *validator) completeCall(s *state, first int, result subject.Result) *state {
	completedBefore := s.countCompletedPrefix()
	for i := range s.calls {
		if c := &s.calls[i]; c.originalIndex == first {
			*c = toolCall{request: c.request, originalIndex: first, started: c.started, completed: true, result: result}
			if result.Tag != "" {
				v.enqueue(&s.pendingHooks, notification{call: c.request, result: result, optional: i != first})
			}
		}
	}
	for i, end := completedBefore, s.countCompletedPrefix(); i < end; i++ {
		v.enqueueToolSettled(s, i, s.calls[i].originalIndex != i || s.calls[i].completedEarlier)
	}
	s.mayUseOldConcurrency = false
	v.recordProgress(s)
	return s
}
