package bench

import (
	"context"
	"fmt"
	"math/rand/v2"

	"github.com/agentconform/agentconform/conformance"
)

// workload is a named kind of operation to measure. docs/benchmarking.md lists them.
type workload struct {
	name        string
	workerCount int
	writeBytes  int                // the size of each durable write, or 0 if the operation is not one
	excludedBy  conformance.Traits // a store with any of these cannot run it
	setUp       setUpFunc
}

// setUpFunc populates an empty store, untimed, and returns the function that runs a round on it.
type setUpFunc func(context.Context, *fixture) (roundFunc, error)

// roundFunc times one round of operations with the meter. The returned verify
// checks, untimed, that their writes were stored.
type roundFunc func(context.Context, *meter) (verify func() error, err error)

// errDataLost is wrapped by every verification failure, and sets [Result.Lost].
var errDataLost = conformance.ErrWrongData

const (
	smallEntryBytes = 300
	// partialTraits each remove a feature that the reference agent needs.
	partialTraits = conformance.NoRuns | conformance.NoTrim | conformance.NoPurge | conformance.NoOverwrite | conformance.Unconditional
)

// listWorkloadGroups returns all workloads. The rounds of one group's workloads
// are interleaved, so that their results can be compared with each other.
func listWorkloadGroups() [][]workload {
	return [][]workload{
		{newCommitWorkload(1, "300B", smallEntryBytes)},
		{newCommitWorkload(1, "64KiB", 64<<10)},
		{newCommitWorkload(1, "1MiB", 1<<20)},
		{newCommitWorkload(64, "300B", smallEntryBytes)},
		{newCommitWorkload(64, "64KiB", 64<<10)},
		{newCommitWorkload(64, "1MiB", 1<<20)},
		{newReadWorkload("head/under-writes", conformance.NoRuns, readHead)},
		{newReadWorkload("page/under-writes", 0, readPage)},
		{{name: "recover/ended=100000", workerCount: 1, excludedBy: conformance.NoRuns, setUp: setUpRecoveryScans}},
		{{name: "busy", workerCount: 1, excludedBy: conformance.Lockless | conformance.Exclusive, setUp: setUpBusyCommits}},
		{newGrowthWorkload(5000), newGrowthWorkload(50_000)},
		{newAgentWorkload(1, 100), newAgentWorkload(1, 1000)},
		{newAgentWorkload(64, 20)},
		{{name: "resume/turns=1000", workerCount: 1, excludedBy: partialTraits, setUp: setUpResumes}},
	}
}

// findSkipReason returns why d cannot run the workload, or "" if it can.
func (w workload) findSkipReason(d conformance.DriverSubject) string {
	limits, entryBytes := d.Limits.OrDefault(), max(w.writeBytes, smallEntryBytes)
	switch {
	case d.Traits&w.excludedBy != 0:
		return "the store is " + (d.Traits & w.excludedBy).String()
	case min(limits.MaxData, limits.MaxChange) < entryBytes:
		return fmt.Sprintf("the store's limits are too small: MaxData is %d and MaxChange %d, and an entry has %d bytes", limits.MaxData, limits.MaxChange, entryBytes)
	}
	return ""
}

// newPayload returns size pseudo-random bytes, which a store cannot compress.
func newPayload(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data) // never fails
	return data
}
