// Package driversuite holds the store/, lock/ and sqlite/ rules, and the generators of their cases.
//
// Most cases are a [testcase.Program], which package executor runs against the store model. The
// generate*.go files create those. A rule that needs another kind of case, such as a timing
// measurement, has a file with its case type and the code that runs it.
package driversuite

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/agentconform/agentconform/conformance/internal/drivertarget"
	"github.com/agentconform/agentconform/conformance/internal/engine"
	"github.com/agentconform/agentconform/conformance/internal/rules"
	"github.com/agentconform/agentconform/conformance/internal/suite/driversuite/executor"
	"github.com/agentconform/agentconform/conformance/internal/suite/driversuite/testcase"
	"github.com/agentconform/agentconform/conformance/report"
	"github.com/agentconform/agentconform/conformance/subject"
)

type (
	check    = engine.Check[*drivertarget.Target]
	property = engine.Property[*drivertarget.Target]
	draw     = engine.Draw[*drivertarget.Target]
)

// Checks returns the checks of the store/ and lock/ rules, in the order of the contract.
func Checks() []engine.Check[*drivertarget.Target] {
	return []check{{
		Rule: newRule(rules.StoreModel,
			"Any sequence of calls, over several handles, conversations and reopenings, returns what the model returns.",
			"Two features that work alone but not together, or a cache that misses another handle's write. If a narrower rule fails too, start there."),
		Properties: []property{newProgramProperty("program", 15, generateMixedCalls), newMultiProcessProperty(2, generateMixedCalls)},
	}, {
		Rule: newRule(rules.StoreEmpty,
			"An unwritten conversation has version 0, no active runs and empty logs, and a missing run or admission is ErrNotFound.",
			"\"No rows\" returned as an error from Head or Read, or a zero record returned instead of ErrNotFound."),
		Properties: []property{newProgramProperty("program", 9, generateUnwrittenReads)},
	}, {
		Rule: newRule(rules.StoreConflict,
			"A commit applies only at the head's version and increments it by exactly 1, even when empty; any other gets ErrConflict with the actual version.",
			"Comparing with < instead of !=, no check when the conversation is new, an early return for an empty change, or writing before the check."),
		Waiver:     waiveForTrait(subject.Unconditional),
		Properties: []property{newProgramProperty("program", 20, generateConflicts)},
	}, {
		Rule: newRule(rules.StoreBytes,
			"Data is returned byte for byte, and a change above a declared limit gets ErrTooLarge and is never truncated.",
			"Data kept in a text or JSON column, empty data stored as NULL, or a column or packet size that truncates silently."),
		Properties: []property{
			newProgramProperty("values", len(specialValues)/valuesPerCase+1, generateSpecialValues),
			newProgramProperty("sizes", 7, generateBoundarySizes),
			newProgramProperty("limits", 7, generateLimitChanges),
		},
	}, {
		Rule: newRule(rules.StoreNames,
			"Different names never touch each other's data, in any position and combination.",
			"LIKE or prefix matching, a collation that ignores case, accents or trailing spaces, or names joined into one key with a separator."),
		Properties: []property{
			newProgramProperty("records", len(similarNames), generateSimilarRecordNames),
			newProgramProperty("conversations", len(similarNames), generateSimilarConversationNames),
			newProgramProperty("joined", len(separators)/2+1, generateKeyCollisions),
		},
	}, {
		Rule: newRule(rules.StoreAliasing,
			"Mutating a slice after Commit has returned, even with an error, or after a read has returned it, changes nothing stored.",
			"Keeping the caller's slice, returning the store's own, or leaving a cancelled change in a queue that is read later."),
		Waiver:     waiveForCommand,
		Properties: []property{newProgramProperty("program", 12, generateBufferMutations)},
	}, {
		Rule: newRule(rules.StoreOrder,
			"Read returns the entries whose position is greater than after, in ascending order, none skipped and at most limit; only an empty page means the end.",
			"Ordering by time or insertion, positions compared as text or truncated to 32 bits, >= instead of >, or a cap on the rows read."),
		Properties: []property{newProgramProperty("program", 30, generateLogReads), newProgramProperty("limits", 1, generateHighestPositions)},
	}, {
		Rule: newRule(rules.StoreOverwrite,
			"A put replaces the record with the same identity.",
			"INSERT OR IGNORE, a plain INSERT without a unique key, or an upsert that leaves a column unchanged."),
		Waiver:     waiveForTrait(subject.NoOverwrite),
		Properties: []property{newProgramProperty("program", 15, generateOverwrites)},
	}, {
		Rule: newRule(rules.StoreTrim,
			"A trim removes exactly its range of its log, and a change applies its purge, then its trims, then its puts.",
			"An exclusive bound, a DELETE without the log or the conversation, or trims applied after puts."),
		Waiver:     waiveForTrait(subject.NoTrim),
		Properties: []property{newProgramProperty("program", 20, generateTrims), newProgramProperty("limits", 4, generateLimitTrims)},
	}, {
		Rule: newRule(rules.StorePurge,
			"A purge removes its conversation's records and nothing else, and the version keeps increasing, so that a stale writer conflicts.",
			"Deleting the head with the records, or omitting a table or the index of active runs."),
		Waiver:     waiveForTrait(subject.NoPurge),
		Properties: []property{newProgramProperty("program", 20, generatePurges), newProgramProperty("bulk", 4, generateBulkPurges)},
	}, {
		Rule: newRule(rules.StoreActive,
			"Head lists exactly the runs last put as active, in any order.",
			"An index of active runs that is added to but not removed from, a stale copy of a run's data, or a LIMIT on the query."),
		Waiver:     waiveForTrait(subject.NoRuns),
		Properties: []property{newProgramProperty("program", 16, generateRunUpdates)},
	}, {
		Rule: newRule(rules.StoreRecoverable,
			"A scan terminates, in pages of at most limit, and returns every run that was active throughout and none that never was, despite concurrent writes. "+
				"It counts as endless after 20,000 consecutive pages with no new run, or 200 that take over 5 s; both counts rise with the runs returned, and with the length of a scan at limit 1,000.",
			"Paging by OFFSET or by a key that changes, a cursor that holds only the conversation, ending the scan at the first short page, or a cursor on the last page."),
		Waiver:     waiveForTrait(subject.NoRuns),
		Properties: []property{newProgramProperty("program", 20, generateScans)},
	}, {
		Rule: newRule(rules.StoreAtomic,
			"No reader, on any handle, ever sees part of a change.",
			"A change written in several transactions, reads on the writer's connection in mid-transaction, or a Head made of two queries."),
		Isolation:  engine.Racing,
		Properties: []property{withTags(raceTags, rewriteProperty)},
	}, {
		Rule: newRule(rules.StoreLinearizable,
			"Concurrent calls on a conversation, from any handles and processes, are linearizable, conflicts included: of concurrent commits at one version, exactly one succeeds.",
			"Checking the version and writing in two steps, a lock that covers only one handle or process, a stale cache, or a response sent before its batch has committed."),
		Isolation:  engine.Racing,
		Properties: []property{withTags(raceTags, trafficProperty), withTags(raceTags, commitRaceProperty)},
	}, {
		Rule: newRule(rules.StoreReopen,
			"Every acknowledged change is present after Close and Open.",
			"State that is kept only in the handle, a version recomputed from the records, or trims and purges missing from a replayed log."),
		Properties: []property{newProgramProperty("program", 12, generateReopens)},
	}, {
		Rule: newRule(rules.StoreCrash,
			"After SIGKILL at any point the store opens, every acknowledged change is present, and one in flight is applied entirely or not at all. This tests neither power loss nor a server's own crash.",
			"Acknowledging from a buffer, writing a change or the schema in several steps, a torn last record that makes the next Open fail, or a lock file that outlives its owner."),
		Waiver:     waiveForSingleProcess,
		Isolation:  engine.Racing,
		Properties: []property{newProgramProperty("program", crashCaseCount, generateCrashes), newProgramProperty("set-up", 12, generateCreationCrash)},
	}, {
		Rule: newRule(rules.StoreContext,
			"A call whose context has ended returns its error and writes nothing; after a cancel at any point the change is applied entirely or not at all, the handle is usable and other callers are unaffected.",
			"Passing the context to each statement, so that a cancel interrupts the transaction, leaks its connection or fails a whole batch."),
		Waiver:     waiveForCommand,
		Properties: []property{newProgramProperty("ended", 4, generateEndedContexts), newProgramProperty("cancelled", 9, generateCancellations), newProgramProperty("cancelled-at-commit", 3, generateAdaptiveCancellations)},
	}, {
		Rule: newRule(rules.StoreClose,
			"Close rejects new calls with ErrClosed and waits for the accepted ones, and a second Close has no effect.",
			"Closing the connection while calls are in flight, or returning the library's own \"closed\" error."),
		Properties: []property{newProgramProperty("program", 12, generateCloses)},
	}, {
		Rule: newRule(rules.StoreOpen,
			"Handles and processes that open a new location concurrently all get the same usable store; ErrBusy from Open may be retried.",
			"Checking for the schema and creating it in two steps, or a lock error during initialization that is not mapped to ErrBusy."),
		Isolation:  engine.Racing,
		Properties: []property{withTags(raceTags, openRaceProperty)},
	}, {
		Rule: newRule(rules.StoreScale,
			"The cost of a commit, a head and a page does not grow with a log's length or the number of ended runs.",
			"A missing index, especially on active runs; a COUNT or MAX over the log; or a conversation kept as one value that each commit rewrites."),
		Isolation:  engine.Timed,
		Properties: []property{scaleProperty},
	}, {
		Rule: newRule(rules.LockFailsFast,
			"While another program holds the write lock, Commit returns ErrBusy without waiting.",
			"A busy timeout or a retry loop in the driver, a setting that reaches only one pooled connection, or a lock error that is not mapped to ErrBusy."),
		Waiver:     waiveForTrait(subject.Lockless),
		Isolation:  engine.Timed,
		Properties: []property{withTags(lockTags, newLockLatencyProperty(testcase.Commit))},
	}, {
		Rule: newRule(rules.LockNoFalseCommit,
			"A commit rejected with ErrBusy writes nothing, then or later, and one that was acknowledged is present.",
			"Ignoring the lock error, updating a cache before the commit, or retrying in the background."),
		Waiver:     waiveForTrait(subject.Lockless),
		Properties: []property{newProgramProperty("program", 6, generateBusyCommits)},
	}, {
		Rule: newRule(rules.LockRecovers,
			"Once the lock is released, the same change on the same handle succeeds, and the handle that got ErrBusy holds no lock.",
			"No ROLLBACK after a failed statement or COMMIT, or a mutex or connection that the error path does not release."),
		Waiver:     waiveForTrait(subject.Lockless),
		Properties: []property{newProgramProperty("program", 8, generateBusyRetries), newMultiProcessProperty(3, generateBusyRetries)},
	}, {
		Rule: newRule(rules.LockReads,
			"While the write lock is held, reads and Open return without waiting, with committed data or ErrBusy.",
			"Reads or schema checks that run in a write transaction, with a busy timeout."),
		Waiver:    waiveForTrait(subject.Lockless),
		Isolation: engine.Timed,
		Properties: []property{
			withTags(lockTags, newLockLatencyProperty(testcase.Head, testcase.Run, testcase.Admission, testcase.Read, testcase.Scan, testcase.Open)),
			newProgramProperty("program", 4, generateReadsUnderLock),
		},
	}, {
		Rule: newRule(rules.LockOwnQueue,
			"Callers that share a handle are queued: they never get ErrBusy from each other, and one's rejected commit never rolls back another's.",
			"A pool of writing connections that compete for one lock, or callers that share one transaction."),
		Isolation:  engine.Racing,
		Properties: []property{newProgramProperty("program", 6, generateSharedHandleCalls)},
	}}
}

func newRule(id, statement, usualCause string) report.Rule {
	return report.Rule{ID: id, Statement: statement, Cause: usualCause}
}

// waiveForTrait returns a waiver for the drivers that declare trait. Its reason is the trait's name.
func waiveForTrait(trait subject.Traits) func(*drivertarget.Target) string {
	return func(target *drivertarget.Target) string { return (target.Traits & trait).String() }
}

func waiveForCommand(target *drivertarget.Target) string {
	if target.IsCommand() {
		return "the wire has no cancellation and no shared memory"
	}
	return ""
}

func waiveForSingleProcess(target *drivertarget.Target) string {
	if target.IsMultiProcess() {
		return ""
	}
	return cmp.Or(waiveForTrait(subject.Volatile)(target), "this system has no process groups")
}

// newProgramProperty returns a property whose cases are the programs from generate.
func newProgramProperty(kind string, caseCount int, generate func(*generator) testcase.Program) property {
	return engine.Spec[*drivertarget.Target, testcase.Program]{
		Kind: kind, Cases: caseCount, Run: drivertarget.WithEnv(executor.Execute),
		Generate: func(d draw) testcase.Program { return generate(newGenerator(d)) },
		Validate: testcase.Program.Validate, Shrink: testcase.Program.Shrink, IsRacy: testcase.Program.IsRacy, IsLarge: testcase.Program.IsLarge,
	}
}

// newMultiProcessProperty runs the programs from generate with each handle in its own process.
// It uses the case indexes 1, 4, 7 and so on, at which a generator uses several handles.
func newMultiProcessProperty(caseCount int, generate func(*generator) testcase.Program) property {
	return newProgramProperty("processes", caseCount, func(g *generator) testcase.Program {
		g.draw.Index = 3*g.draw.Index + 1
		program := generate(g)
		program.SeparateProcesses = true
		return program
	})
}

// checkOneOf is for validating a saved case: it returns an error unless value is one of allowed.
func checkOneOf[S ~string](field string, value S, allowed []S) error {
	if !slices.Contains(allowed, value) {
		return fmt.Errorf("%s is %q, want one of %q", field, value, allowed)
	}
	return nil
}
