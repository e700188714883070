package driversuite

import (
	"context"
	"errors"

	"github.com/agentconform/agentconform/conformance/internal/drivertarget"
	"github.com/agentconform/agentconform/conformance/internal/engine"
	"github.com/agentconform/agentconform/conformance/internal/harness"
	"github.com/agentconform/agentconform/conformance/internal/suite/driversuite/executor"
	"github.com/agentconform/agentconform/conformance/internal/suite/driversuite/testcase"
)

var (
	// raceTags list what every race does and observes. A race cannot be shrunk to one feature, so
	// its failure is grouped with that of any program that needs no more than these.
	raceTags = []string{
		executor.WrongVersion, executor.WrongData, executor.MissingRecord, executor.ExtraRecord, executor.WrongIdentity, executor.RepeatedEntry, executor.FailedRead,
		testcase.SeveralEntries, testcase.ManyRecords, testcase.Overwrites, testcase.WrongVersions, testcase.SeveralHandles, string(testcase.Concurrent),
	}
	// lockTags group a failure with that of any program that holds the write lock.
	lockTags = []string{string(testcase.Locked)}
)

// withTags returns spec with tags on each of its violations.
func withTags[C any](tags []string, spec engine.Spec[*drivertarget.Target, C]) property {
	runCase := spec.Run
	spec.Run = func(ctx context.Context, run *harness.CaseRun, target *drivertarget.Target, c C) error {
		err := runCase(ctx, run, target, c)
		if violation, ok := errors.AsType[*harness.Violation](err); ok {
			tagged := *violation
			tagged.Tags = tags
			return &tagged
		}
		return err
	}
	return spec
}
