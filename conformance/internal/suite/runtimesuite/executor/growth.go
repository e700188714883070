package executor

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/agentconform/agentconform/conformance/internal/fault/driverfault"
	"github.com/agentconform/agentconform/conformance/internal/harness"
	"github.com/agentconform/agentconform/conformance/internal/suite/runtimesuite/testcase"
	"github.com/agentconform/agentconform/driver"
)

// With quadratic growth, a scenario that is 4 times as long stores 16 times the bytes. With
// linear growth it stores 4 times, or up to 8 if only the longer run has a snapshot.
const (
	lengthFactor = 4
	maxSizeRatio = 10
)

// CheckGrowth compares the peak stored size of scenario with that of a scenario which has
// lengthFactor times its turns and prior runs.
func CheckGrowth(ctx context.Context, run *harness.CaseRun, target *Target, scenario testcase.Scenario) error {
	env, err := openCaseEnv(run, target, scenario)
	if err != nil {
		return err
	}
	longer := scenario
	longer.Turns, longer.PriorRuns = slices.Repeat(scenario.Turns, lengthFactor), slices.Repeat(scenario.PriorRuns, lengthFactor)
	var peaks []int
	var trace []string
	store := env.store
	for _, s := range []testcase.Scenario{scenario, longer} {
		meter := &sizeMeter{sizes: map[recordID]int{}}
		env.store = meter.wrapStore(store)
		_, err := env.execute(ctx, s, func(e *execution) {
			e.runPriorRuns()
			if i := e.runInstance(testcase.Instance{}); !i.hasEndedRun() {
				e.reportViolation(describeOutcome(i.outcome, i.err), "the run to end")
			}
		})
		if err != nil {
			return err
		}
		peaks = append(peaks, meter.peakBytes)
		trace = append(trace, fmt.Sprintf("%d earlier runs and a run of %d turns store %d bytes", len(s.PriorRuns), len(s.Turns)+1, meter.peakBytes))
	}
	if peaks[1] > maxSizeRatio*peaks[0] {
		return harness.Mismatch(fmt.Sprintf("%.1f times the bytes", float64(peaks[1])/float64(peaks[0])), fmt.Sprintf("about %d times", lengthFactor)).After(trace...)
	}
	return nil
}

// sizeMeter tracks the largest number of data bytes that a store has held.
type sizeMeter struct {
	mu                    sync.Mutex
	sizes                 map[recordID]int
	totalBytes, peakBytes int
}

// recordID identifies an entry, run or admission in the store.
type recordID struct {
	conversation, kind, name string
	position                 int64
}

// wrapStore returns a driver that reports each successful commit on store to m.
func (m *sizeMeter) wrapStore(store driver.Driver) driver.Driver {
	metered := driverfault.Wrap(store)
	metered.OnCommit = func(ctx context.Context, change driver.Change) error {
		err := store.Commit(ctx, change)
		if err == nil {
			m.applyChange(change)
		}
		return err
	}
	return metered
}

func (m *sizeMeter) applyChange(change driver.Change) {
	m.mu.Lock()
	defer m.mu.Unlock()
	setSize := func(id recordID, size int) {
		m.totalBytes += size - m.sizes[id]
		m.sizes[id] = size
	}
	for id := range m.sizes {
		isTrimmed := id.kind == "entry" && slices.ContainsFunc(change.Trims, func(t driver.Trim) bool {
			return id.name == t.Log && t.From <= id.position && id.position <= t.To
		})
		if id.conversation == change.Conversation && (change.Purge || isTrimmed) {
			setSize(id, 0)
		}
	}
	for _, entry := range change.Entries {
		setSize(recordID{change.Conversation, "entry", entry.Log, entry.Position}, len(entry.Data))
	}
	for _, run := range change.Runs {
		setSize(recordID{change.Conversation, "run", run.ID, 0}, len(run.Data))
	}
	for _, admission := range change.Admissions {
		setSize(recordID{change.Conversation, "admission", admission.Key, 0}, len(admission.Data))
	}
	m.peakBytes = max(m.peakBytes, m.totalBytes)
}
