package executor

import (
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"

	"github.com/agentconform/agentconform/conformance/internal/harness"
	"github.com/agentconform/agentconform/conformance/internal/suite/driversuite/testcase"
	"github.com/agentconform/agentconform/driver"
)

// quoteName quotes name in ASCII, so that names that look alike are distinguishable. It
// abbreviates a long one, and adds a checksum.
func quoteName(name string) string {
	if runes := []rune(name); len(runes) > 40 {
		return fmt.Sprintf("%+q…%+q (%d bytes, crc %08x)", string(runes[:8]), string(runes[len(runes)-8:]), len(name), crc32.ChecksumIEEE([]byte(name)))
	}
	return fmt.Sprintf("%+q", name)
}

func describeData(data []byte) string {
	if len(data) > 32 {
		return fmt.Sprintf("%+q… (%d bytes, crc %08x)", data[:8], len(data), crc32.ChecksumIEEE(data))
	}
	return fmt.Sprintf("%+q", data)
}

func describeTrim(trim driver.Trim) string {
	return fmt.Sprintf("trim %s[%d..%d]", quoteName(trim.Log), trim.From, trim.To)
}

func describeEntry(entry driver.Entry) string {
	return fmt.Sprintf("%s[%d] = %s", quoteName(entry.Log), entry.Position, describeData(entry.Data))
}

func describeRun(run driver.Run) string {
	state := "ended"
	if run.Active {
		state = "active"
	}
	return fmt.Sprintf("%s run %s = %s", state, quoteName(run.ID), describeData(run.Data))
}

func describeAdmission(admission driver.Admission) string {
	return fmt.Sprintf("admission %s = %s", quoteName(admission.Key), describeData(admission.Data))
}

func describeRunRef(ref driver.RunRef) string {
	return fmt.Sprintf("run %s of %s", quoteName(ref.ID), quoteName(ref.Conversation))
}

// describeItems describes each item, or only the first two and the last of more than five.
func describeItems[T any](items []T, describe func(T) string) (parts []string) {
	if len(items) > 5 {
		return []string{describe(items[0]), describe(items[1]), fmt.Sprintf("… %d more …", len(items)-3), describe(items[len(items)-1])}
	}
	for _, item := range items {
		parts = append(parts, describe(item))
	}
	return parts
}

// describeList formats one side of a mismatch, and omits its first matchCount items.
func describeList[T any](items []T, matchCount int, describe func(T) string) string {
	parts := describeItems(items[matchCount:], describe)
	if matchCount > 0 {
		parts = slices.Insert(parts, 0, fmt.Sprintf("… %d that match …", matchCount))
	}
	return "[" + strings.Join(parts, ", ") + "]"
}

// DescribeChange formats a commit for a trace.
func DescribeChange(change driver.Change) string {
	parts := slices.Concat(describeItems(change.Trims, describeTrim), describeItems(change.Entries, describeEntry),
		describeItems(change.Runs, describeRun), describeItems(change.Admissions, describeAdmission))
	if change.Purge {
		parts = slices.Insert(parts, 0, "purge")
	}
	return fmt.Sprintf("Commit(%s at version %d: {%s})", quoteName(change.Conversation), change.Expected, strings.Join(parts, ", "))
}

// DescribeQuery formats a read operation for a trace.
func DescribeQuery(op testcase.Op) string {
	switch op.Kind {
	case testcase.Head:
		return fmt.Sprintf("Head(%s)", quoteName(op.Conversation))
	case testcase.Run:
		return fmt.Sprintf("Run(%s, %s)", quoteName(op.Conversation), quoteName(op.Name))
	case testcase.Admission:
		return fmt.Sprintf("Admission(%s, %s)", quoteName(op.Conversation), quoteName(op.Name))
	case testcase.Scan:
		return fmt.Sprintf(`Recoverable("", limit %d)`, op.Limit)
	}
	return fmt.Sprintf("Read(%s, %s, after %d, limit %d)", quoteName(op.Conversation), quoteName(op.Name), op.After, op.Limit)
}

// describeInjectionPoint says when the fault of op is injected, relative to its nested calls.
func describeInjectionPoint(op testcase.Op) string {
	delay := "just after"
	if op.DelayPercent > 0 {
		delay = fmt.Sprintf("%d%% of the measured latency after", op.DelayPercent)
	}
	if op.AfterResponses > 0 {
		return fmt.Sprintf("%s response %d", delay, op.AfterResponses)
	}
	return delay + " the calls start"
}

func describeConflict(version int64) string { return fmt.Sprintf("ErrConflict (head at %d)", version) }

// DescribeOutcome formats a call's error, or returns "ok" for nil. The executor also compares
// the outcomes of commits in this form.
func DescribeOutcome(err error) string {
	if conflict, ok := errors.AsType[*driver.ConflictError](err); ok {
		return describeConflict(conflict.Actual)
	}
	if violation, ok := errors.AsType[*harness.Violation](err); ok {
		return violation.Got
	}
	switch {
	case err == nil:
		return "ok"
	case errors.Is(err, driver.ErrConflict):
		return "ErrConflict without a *ConflictError"
	case errors.Is(err, driver.ErrNotFound):
		return "ErrNotFound"
	case errors.Is(err, driver.ErrTooLarge):
		return "ErrTooLarge"
	case errors.Is(err, driver.ErrBusy):
		return "ErrBusy: " + err.Error()
	case errors.Is(err, driver.ErrClosed):
		return "ErrClosed: " + err.Error()
	case errors.Is(err, driver.ErrInvalid):
		return "ErrInvalid: " + err.Error()
	}
	return harness.ErrorPrefix + err.Error()
}
