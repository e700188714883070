package executor

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/agentconform/agentconform/conformance/internal/drivertarget"
	"github.com/agentconform/agentconform/conformance/internal/harness"
	"github.com/agentconform/agentconform/conformance/internal/suite/driversuite/model"
	"github.com/agentconform/agentconform/conformance/internal/suite/driversuite/testcase"
	"github.com/agentconform/agentconform/conformance/subject"
	"github.com/agentconform/agentconform/driver"
)

// Response is the result of one call.
type Response struct {
	Version int64                  // from Head
	Records driver.Change          // holds the returned entries, runs or admission
	Page    driver.RecoverablePage // from Recoverable
	Err     error
}

// Query makes the call of a read operation once. For a Scan it gets the first page.
func Query(ctx context.Context, handle driver.Driver, op testcase.Op) Response {
	switch op.Kind {
	case testcase.Head:
		head, err := handle.Head(ctx, op.Conversation)
		return Response{Version: head.Version, Records: driver.Change{Runs: head.Active}, Err: err}
	case testcase.Run:
		run, err := handle.Run(ctx, op.Conversation, op.Name)
		return Response{Records: driver.Change{Runs: []driver.Run{run}}, Err: err}
	case testcase.Admission:
		admission, err := handle.Admission(ctx, op.Conversation, op.Name)
		return Response{Records: driver.Change{Admissions: []driver.Admission{admission}}, Err: err}
	case testcase.Scan:
		page, err := handle.Recoverable(ctx, "", op.Limit)
		return Response{Page: page, Err: err}
	}
	entries, err := handle.Read(ctx, op.Conversation, op.Name, op.After, op.Limit)
	return Response{Records: driver.Change{Entries: entries}, Err: err}
}

// QueryWithRetry is [Query], retried while it returns ErrBusy.
func QueryWithRetry(ctx context.Context, env *drivertarget.Env, handle driver.Driver, op testcase.Op) (response Response) {
	response.Err = env.RetryBusy(func() error {
		response = Query(ctx, handle, op)
		return response.Err
	})
	return response
}

// IsSupported reports whether a driver with traits has the method that an operation of kind calls.
func IsSupported(kind testcase.Kind, traits subject.Traits) bool {
	return !traits.Has(subject.NoRuns) || kind != testcase.Run && kind != testcase.Admission && kind != testcase.Scan
}

// ValidateResponse compares the response to a Head, Run, Admission or Read with state. It
// returns nil if they match.
func ValidateResponse(op testcase.Op, response Response, state model.Conversation, traits subject.Traits) *harness.Violation {
	switch op.Kind {
	case testcase.Head:
		return validateHead(response, state, traits)
	case testcase.Run:
		want, exists := state.Runs[op.Name]
		got := response.Records.Runs[0]
		kind := classifyRecord(response.Err, exists, got.ID == op.Name)
		if kind == WrongData && got.Active != want.Active {
			kind = map[bool]string{true: ExtraRecord, false: MissingRecord}[got.Active]
		}
		return validateRecord(got, response.Err, want, exists, equalRuns, describeRun, kind)
	case testcase.Admission:
		data, exists := state.Admissions[op.Name]
		got := response.Records.Admissions[0]
		kind := classifyRecord(response.Err, exists, got.Key == op.Name)
		return validateRecord(got, response.Err, driver.Admission{Key: op.Name, Data: data}, exists, equalAdmissions, describeAdmission, kind)
	}
	return validatePage(response, state.ReadLog(op.Name, op.After), op)
}

// classifyRecord returns the kind of a mismatch in the response to a Run or an Admission.
func classifyRecord(err error, exists, isRequestedRecord bool) string {
	switch {
	case errors.Is(err, driver.ErrNotFound):
		return MissingRecord
	case err != nil:
		return FailedRead
	case !isRequestedRecord:
		return WrongIdentity
	case !exists:
		return ExtraRecord
	}
	return WrongData
}

// classifyLists returns the kind of a mismatch between two sorted lists, whose first matchCount
// items are equal. compare orders items by identity.
func classifyLists[T any](got, want []T, matchCount int, compare func(a, b T) int) string {
	switch {
	case matchCount == len(got):
		return MissingRecord
	case matchCount == len(want) || compare(got[matchCount], want[matchCount]) < 0:
		return ExtraRecord
	case compare(got[matchCount], want[matchCount]) > 0:
		return MissingRecord
	}
	return WrongData
}

func compareRunIDs(a, b driver.Run) int      { return cmp.Compare(a.ID, b.ID) }
func comparePositions(a, b driver.Entry) int { return cmp.Compare(a.Position, b.Position) }

func equalRuns(a, b driver.Run) bool {
	return a.ID == b.ID && a.Active == b.Active && bytes.Equal(a.Data, b.Data)
}

func equalAdmissions(a, b driver.Admission) bool {
	return a.Key == b.Key && bytes.Equal(a.Data, b.Data)
}

func equalEntries(a, b driver.Entry) bool {
	return a.Log == b.Log && a.Position == b.Position && bytes.Equal(a.Data, b.Data)
}

// countCommonPrefix returns the number of leading items that are equal in a and b.
func countCommonPrefix[T any](a, b []T, equal func(T, T) bool) (count int) {
	for count < len(a) && count < len(b) && equal(a[count], b[count]) {
		count++
	}
	return count
}

// validateRecord requires got to equal want if the record exists, and otherwise err to be ErrNotFound.
func validateRecord[T any](got T, err error, want T, exists bool, equal func(T, T) bool, describe func(T) string, kind string) *harness.Violation {
	if exists && err == nil && equal(got, want) || !exists && errors.Is(err, driver.ErrNotFound) {
		return nil
	}
	violation := newMismatch(DescribeOutcome(err), "ErrNotFound", kind)
	if err == nil {
		violation.Got = describe(got)
	}
	if exists {
		violation.Want = describe(want)
	}
	return violation
}

// validateHead requires the version of state, and its active runs in any order.
func validateHead(response Response, state model.Conversation, traits subject.Traits) *harness.Violation {
	got := slices.SortedFunc(slices.Values(response.Records.Runs), compareRunIDs)
	want := state.ListActiveRuns()
	matchCount := countCommonPrefix(got, want, equalRuns)
	// A driver that ignores Expected need not count versions.
	isValidVersion := response.Version == state.Version || traits.Has(subject.Unconditional) && response.Version >= 0
	describe := func(version int64, runs []driver.Run) string {
		return fmt.Sprintf("version %d with %s", version, describeList(runs, matchCount, describeRun))
	}
	switch {
	case response.Err != nil:
		return newMismatch(DescribeOutcome(response.Err), describe(state.Version, want), FailedRead)
	case !isValidVersion:
		return newMismatch(describe(response.Version, got), describe(state.Version, want), WrongVersion)
	case matchCount < max(len(got), len(want)):
		return newMismatch(describe(response.Version, got), describe(state.Version, want), classifyLists(got, want, matchCount, compareRunIDs))
	}
	return nil
}

// validatePage requires a prefix of remaining with at most op.Limit entries. The prefix may be
// empty only if remaining is.
func validatePage(response Response, remaining []driver.Entry, op testcase.Op) *harness.Violation {
	got, want := response.Records.Entries, remaining[:min(len(remaining), op.Limit)]
	matchCount := countCommonPrefix(got, want, equalEntries)
	switch {
	case response.Err != nil:
		return newMismatch(DescribeOutcome(response.Err), describeList(want, 0, describeEntry), FailedRead)
	case matchCount < len(got) || len(got) == 0 && len(want) > 0:
		violation := newMismatch(describeList(got, matchCount, describeEntry), describeList(want, matchCount, describeEntry), classifyLists(got, want, matchCount, comparePositions))
		if len(got) > 0 && got[0].Position <= op.After {
			violation.Tags = []string{RepeatedEntry}
		}
		return violation
	}
	return nil
}
