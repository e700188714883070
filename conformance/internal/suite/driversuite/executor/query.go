package executor

import (
	"context"
	"slices"

	"github.com/agentconform/agentconform/conformance/internal/harness"
	"github.com/agentconform/agentconform/conformance/internal/suite/driversuite/model"
	"github.com/agentconform/agentconform/conformance/internal/suite/driversuite/testcase"
	"github.com/agentconform/agentconform/driver"
)

// sendQuery makes the call of a read operation. The error is from opening its handle.
func (e *execution) sendQuery(ctx context.Context, op testcase.Op) (Response, error) {
	handle, err := e.getHandle(ctx, op.Handle)
	if err != nil {
		return Response{}, err
	}
	return QueryWithRetry(newCallContext(ctx, op), e.env, handle, op), nil
}

// runQuery runs one read operation of the program, and validates the response.
func (e *execution) runQuery(ctx context.Context, op testcase.Op) error {
	response, err := e.sendQuery(ctx, op)
	if err != nil {
		return err
	}
	e.addTrace("%s%s", DescribeQuery(op), e.describeOptions(op))
	if op.EndedContext != "" {
		return validateContextError(newCallContext(ctx, op), response.Err)
	}
	state := e.store[op.Conversation]
	if violation := ValidateResponse(op, response, state, e.target.Traits); violation != nil {
		return violation
	}
	if e.program.MutateBuffers {
		mutateBuffers(response.Records)
	} else if e.savedSize < maxSavedSize {
		e.savedResponses = append(e.savedResponses, savedResponse{op, response, state})
		e.savedSize += testcase.RecordOverhead * (len(state.Entries) + len(state.Runs) + len(state.Admissions))
		VisitData(response.Records, func(data *[]byte) { e.savedSize += len(*data) })
	}
	return nil
}

// maxSavedSize bounds the memory of the responses that one execution keeps, in bytes.
const maxSavedSize = 128 << 20

// savedResponse is a response that matched state when it was returned.
type savedResponse struct {
	op       testcase.Op
	response Response
	state    model.Conversation
}

// validateSavedResponses detects a driver that reuses a buffer after it has returned it.
func (e *execution) validateSavedResponses() error {
	for _, saved := range e.savedResponses {
		if violation := ValidateResponse(saved.op, saved.response, saved.state, e.target.Traits); violation != nil {
			return violation.After("compare the slices that " + DescribeQuery(saved.op) + " returned again")
		}
	}
	return nil
}

// recordNames lists what [execution.verifyAll] reads. It makes every query in every
// conversation, to detect a record that was stored in the wrong one.
type recordNames struct {
	conversations []string
	queries       []testcase.Op // without Handle and Conversation
}

// collectNames returns the names that program writes. Of the runs or admissions of one put, it
// takes the first, the middle and the last.
func collectNames(program testcase.Program) (names recordNames) {
	byKind := map[testcase.Kind][]string{}
	testcase.VisitOps(program.Ops, func(op testcase.Op) {
		names.conversations = appendUnique(names.conversations, op.Conversation)
		for _, put := range op.Entries {
			byKind[testcase.ReadAll] = appendUnique(byKind[testcase.ReadAll], put.Name)
		}
		for kind, puts := range map[testcase.Kind][]testcase.Put{testcase.Run: op.Runs, testcase.Admission: op.Admissions} {
			for _, put := range puts {
				byKind[kind] = appendUnique(byKind[kind], put.Name, put.NameAt(put.ExtraCount/2), put.NameAt(put.ExtraCount))
			}
		}
	})
	names.queries = []testcase.Op{{Kind: testcase.Head}}
	for _, kind := range []testcase.Kind{testcase.Run, testcase.Admission, testcase.ReadAll} {
		for _, name := range byKind[kind] {
			names.queries = append(names.queries, testcase.Op{Kind: kind, Name: name, Limit: driver.MaxPage})
		}
	}
	return names
}

// appendUnique appends the non-empty names that list does not contain yet.
func appendUnique(list []string, names ...string) []string {
	for _, name := range names {
		if name != "" && !slices.Contains(list, name) {
			list = append(list, name)
		}
	}
	return list
}

// verifyAll reads back every conversation of the program, and compares it with the model.
// Like the other verify methods, it adds only a failing call to the trace.
func (e *execution) verifyAll(ctx context.Context, handle int) error {
	for _, conversation := range e.names.conversations {
		if err := e.verifyConversation(ctx, handle, conversation, e.store[conversation]); err != nil {
			return err
		}
	}
	return nil
}

// verifyConversation reads back every record of conversation, and compares it with state.
func (e *execution) verifyConversation(ctx context.Context, handle int, conversation string, state model.Conversation) (err error) {
	for _, op := range e.names.queries {
		op.Handle, op.Conversation = handle, conversation
		if op.Kind == testcase.ReadAll {
			err = e.verifyLog(ctx, op, state)
		} else if IsSupported(op.Kind, e.target.Traits) {
			_, err = e.verifyQuery(ctx, op, func(r Response) *harness.Violation { return ValidateResponse(op, r, state, e.target.Traits) })
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// verifyLog reads op's log page by page to its end, and compares it with state.
func (e *execution) verifyLog(ctx context.Context, op testcase.Op, state model.Conversation) error {
	for remaining := state.ReadLog(op.Name, op.After); ; {
		response, err := e.verifyQuery(ctx, op, func(r Response) *harness.Violation { return validatePage(r, remaining, op) })
		count := len(response.Records.Entries)
		if err != nil || count == 0 {
			return err
		}
		op.After, remaining = remaining[count-1].Position, remaining[count:]
	}
}

// verifyQuery makes op's call, and passes the response to validate.
func (e *execution) verifyQuery(ctx context.Context, op testcase.Op, validate func(Response) *harness.Violation) (Response, error) {
	response, err := e.sendQuery(ctx, op)
	if err != nil {
		return response, err
	}
	if violation := validate(response); violation != nil {
		return response, violation.After(e.indent + DescribeQuery(op) + e.describeOptions(op))
	}
	return response, nil
}
