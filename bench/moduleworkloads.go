package bench

import (
	"context"
	"iter"

	"github.com/agentconform/agentconform/conformance"
)

const moduleWriterCount = 8

// listModuleWorkloadGroups is [listWorkloadGroups] for a store that implements a framework's interface.
func listModuleWorkloadGroups() [][]workload {
	type calls = conformance.ModuleWorkload
	return [][]workload{
		{
			newModuleWorkload("write/history=short", calls{WriterCount: 1}),
			newModuleWorkload("write/history=long", calls{WriterCount: 1, HasLongHistory: true}),
		},
		{
			newModuleWorkload("read/history=short", calls{WriterCount: 1, IsRead: true}),
			newModuleWorkload("read/history=long", calls{WriterCount: 1, IsRead: true, HasLongHistory: true}),
		},
		{newModuleWorkload("write/writers=8", calls{WriterCount: moduleWriterCount})},
	}
}

func newModuleWorkload(name string, calls conformance.ModuleWorkload) workload {
	calls.Duration = roundDuration
	w := workload{name: name, workerCount: calls.WriterCount}
	if !calls.IsRead {
		w.writeBytes = smallEntryBytes
	}
	if calls.WriterCount > 1 {
		w.excludedBy = conformance.Exclusive
	}
	w.setUp = func(ctx context.Context, f *fixture) (roundFunc, error) {
		// The store outlives each phase, but ends if one times out.
		storeCtx, cancel := context.WithCancel(context.WithoutCancel(ctx))
		nextRound, stop := iter.Pull2(f.module.Measure(storeCtx, calls))
		f.addCleanup(func() error {
			stop()
			cancel()
			return nil
		})
		return func(ctx context.Context, m *meter) (func() error, error) {
			defer context.AfterFunc(ctx, cancel)()
			round, err, _ := nextRound()
			m.latencies, m.elapsed = round.Latencies, round.Elapsed
			return func() error { return nil }, err // Measure has checked every call
		}, nil
	}
	return w
}
