package executor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/agentconform/agentconform/conformance/internal/harness"
	"github.com/agentconform/agentconform/conformance/internal/suite/conversationsuite/model"
	tc "github.com/agentconform/agentconform/conformance/internal/suite/conversationsuite/testcase"
	"github.com/agentconform/agentconform/driver"
	"github.com/agentconform/agentconform/reference/store"
)

// The kinds of mismatch, for [harness.Violation.Tags].
const (
	wrongState = "wrong response or state" // one bug shows in either, whichever is read first
	wrongToken = "wrong token"
	wrongRunID = "wrong run ID"
	wrongScan  = "wrong recovery scan"
)

// newMismatch returns a violation of the given kind.
func newMismatch(got, want, kind string) *harness.Violation {
	return &harness.Violation{Got: got, Want: want, Tags: []string{kind}}
}

// checkStep looks for an order of step's ops that explains both their results and the state that
// observer now reads. It advances the model by that order, or returns a violation.
func (c *conversation) checkStep(ctx context.Context, observer *store.Store, step tc.Step, results []result) error {
	responses := model.FormatEach(results, func(r result) string { return r.response })
	candidates := c.model.Linearize(step, responses)
	if len(candidates) == 0 {
		return newResponseMismatch(c.model, step.Ops, responses)
	}
	if err := c.checkTokensIncrease(results); err != nil {
		return err
	}

	keys := []int{step.Ops[0].Key}
	if len(step.Ops) > 1 {
		keys = allKeys
	} else if step.Fault == "" && candidates[0].HasSameData(c.model) && results[0].runID == "" {
		// The op should have written nothing. If it did, the next readState shows that.
		c.model = candidates[0]
		return nil
	}
	state := readState(ctx, observer, c.name, keys)
	match := slices.IndexFunc(candidates, func(m model.Conversation) bool { return state.compareWith(m) == nil })
	if match < 0 {
		return state.compareWith(candidates[0])
	}
	if candidates[match].PurgeCount() != c.model.PurgeCount() {
		clear(c.runIDs[:])
	} else if err := c.checkRunIDsStable(step.Ops, results, state.runIDs); err != nil {
		return err
	}
	for _, key := range keys {
		c.runIDs[key] = state.runIDs[key]
	}
	c.model = candidates[match].PublishRunIDs()
	return nil
}

// newResponseMismatch returns the violation for responses that no order of ops gives. As an
// example, it shows the model's responses for the listed order.
func newResponseMismatch(state model.Conversation, ops []tc.Op, responses []string) error {
	expected := make([]string, len(ops))
	for i, op := range ops {
		state, expected[i] = state.Apply(op)
	}
	// The trace has every response. An unclassified error must start Got, whichever op returned it.
	if i := slices.IndexFunc(responses, func(r string) bool { return strings.HasPrefix(r, harness.ErrorPrefix) }); i >= 0 {
		return newMismatch(responses[i], tc.TextIf(len(ops) > 1, "a response such as ")+expected[i], wrongState)
	}
	prefix := tc.TextIf(len(ops) > 1, "the responses of some order of these calls, such as ")
	return newMismatch(strings.Join(responses, " | "), prefix+strings.Join(expected, " | "), wrongState)
}

// checkTokensIncrease checks that the new leases in results have distinct fencing tokens, each
// higher than those of all earlier steps.
func (c *conversation) checkTokensIncrease(results []result) error {
	for _, r := range slices.SortedFunc(slices.Values(results), func(a, b result) int { return cmp.Compare(a.token, b.token) }) {
		if r.token != 0 && r.token <= c.highestToken {
			return newMismatch(fmt.Sprintf("token %d", r.token), fmt.Sprintf("a token above %d, which an earlier owner had", c.highestToken), wrongToken)
		}
		c.highestToken = max(c.highestToken, r.token)
	}
	return nil
}

// checkRunIDsStable checks that each op's key has one run ID: in its result, in earlier steps,
// and in storedIDs. IDs are random, so the message omits them to be the same on every replay.
func (c *conversation) checkRunIDsStable(ops []tc.Op, results []result, storedIDs [tc.KeyCount]string) error {
	for i, op := range ops {
		for _, id := range []string{results[i].runID, c.runIDs[op.Key]} {
			if id != "" && id != storedIDs[op.Key] {
				return newMismatch("two run IDs for key "+tc.FormatKey(op.Key), "one run ID", wrongRunID)
			}
		}
	}
	return nil
}

// checkRecoveryScan checks that a scan, with no write in progress, lists exactly the active runs
// of the models. A run may be listed more than once.
func (e *executor) checkRecoveryScan(ctx context.Context, pageSize int) error {
	var got, want []string
	for _, c := range e.conversations {
		want = append(want, model.FormatEach(c.model.Queue(), func(r model.Run) string { return c.name + " " + r.String() })...)
	}
	traceLine := fmt.Sprintf("scan for recoverable runs with page size %d", pageSize)
	monitor := e.env.NewScanMonitor(&e.handles[0], pageSize)
	for cursor := ""; ; {
		runs, nextCursor, err := e.observer.Recoverable(ctx, cursor, pageSize)
		switch {
		case err != nil:
			return newMismatch(formatResponse("", err), "a page", wrongScan).After(traceLine)
		case len(runs) > pageSize:
			return newMismatch(fmt.Sprintf("a page of %d runs", len(runs)), fmt.Sprintf("at most %d", pageSize), wrongScan).After(traceLine)
		}
		got = append(got, model.FormatEach(runs, func(r store.Run) string { return r.Conversation + " " + formatRun(r) })...)
		if cursor = nextCursor; cursor == "" {
			break
		}
		refs := make([]driver.RunRef, len(runs))
		for i, run := range runs {
			refs[i] = driver.RunRef{Conversation: run.Conversation, ID: run.ID}
		}
		if err := monitor.AddPage(ctx, refs); err != nil {
			return harness.PrependTrace(err, traceLine)
		}
	}
	slices.Sort(got)
	slices.Sort(want)
	got = slices.Compact(got)
	if !slices.Equal(got, want) {
		return newMismatch(model.FormatList(got), model.FormatList(want), wrongScan).After(traceLine)
	}
	return nil
}
