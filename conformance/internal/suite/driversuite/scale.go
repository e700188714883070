package driversuite

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/agentconform/agentconform/conformance/internal/drivertarget"
	"github.com/agentconform/agentconform/conformance/internal/engine"
	"github.com/agentconform/agentconform/conformance/internal/harness"
	"github.com/agentconform/agentconform/conformance/internal/suite/driversuite/executor"
	"github.com/agentconform/agentconform/conformance/internal/suite/driversuite/testcase"
	"github.com/agentconform/agentconform/conformance/subject"
	"github.com/agentconform/agentconform/driver"
)

// The stores are compared at up to three sizes. The third only confirms growth seen at the second.
const (
	sizeRatio    = 100 // of the large store to the small one
	growthFactor = 5   // of each size to the previous one
	sizeCount    = 3

	comparisonCount = 3 // of one call at one size; a violation must show in all of them
	sampleCount     = 9 // on each store, in one comparison

	// A call breaks the rule if it takes failingRatio times as long on the large store.
	failingRatio = 10
	// A fixed cost, such as a round trip or an fsync, hides growth from the ratio. So a call also
	// breaks the rule if the large store adds failingAddedCost at the last size, and that is
	// failingAddedGrowth times what it added at the previous size. Logarithmic cost adds about
	// the same at every size, since sizeRatio is constant.
	failingAddedCost   = 5 * time.Millisecond
	failingAddedGrowth = 2.5

	suspiciousRatio     = 1.8
	suspiciousAddedCost = 400 * time.Microsecond
)

const fillData = "0123456789abcdef"

// scaleCase compares the latency of calls on a store that starts with RecordCount entries and
// ended runs, and on one that is sizeRatio times smaller.
type scaleCase struct {
	RecordCount int `json:"records"`
}

var scaleProperty = engine.Spec[*drivertarget.Target, scaleCase]{
	Kind: "growth", Cases: 1, Run: drivertarget.WithEnv(runScale),
	Generate: func(d draw) scaleCase {
		// Small limits take many commits to fill a store. Its second size is at least 12,000.
		itemsPerCommit := min(d.Target.Limits.MaxItems, d.Target.Limits.MaxChange/len(fillData))
		return scaleCase{RecordCount: min(max(200*itemsPerCommit, 2400), 12_000)}
	},
	Validate: func(c scaleCase) error { return engine.CheckRange("records", c.RecordCount, sizeRatio, 100_000) },
}

// timedCall is a call whose latency is compared.
type timedCall struct {
	description string
	kind        testcase.Kind
	isAtEnd     bool // of the log
}

var timedCalls = []timedCall{
	{"a commit of one entry and one run", testcase.Commit, false},
	{"Head", testcase.Head, false},
	{"a page at the start of the log", testcase.Read, false},
	{"a page at the end of the log", testcase.Read, true},
	{"a page of Recoverable", testcase.Scan, false},
}

// commitInParts commits change, without runs and admissions if the driver has none, and split to
// fit its limits. The conversation must have no other writer. It returns the new version.
func commitInParts(ctx context.Context, env *drivertarget.Env, handle driver.Driver, change driver.Change) (version int64, err error) {
	if env.Target.Traits.Has(subject.NoRuns) {
		change.Runs, change.Admissions = nil, nil
	}
	version = change.Expected
	for _, part := range executor.SplitChange(change, env.Target.Limits) {
		part.Expected = version
		if err := executor.CommitUncontended(ctx, env, handle, part); err != nil {
			return 0, err
		}
		version++
	}
	return version, nil
}

// growingStore is a store with one conversation, which has recordCount entries and as many runs.
type growingStore struct {
	env                  *drivertarget.Env
	handle               driver.Driver
	version, recordCount int64
	hasActiveRun         bool
}

// appendRecords commits count more entries and runs.
func (s *growingStore) appendRecords(ctx context.Context, count int64, data []byte, isActive bool) (err error) {
	change := driver.Change{Conversation: "c", Expected: s.version}
	for range count {
		s.recordCount++
		change.Entries = append(change.Entries, driver.Entry{Log: "a", Position: s.recordCount, Data: data})
		change.Runs = append(change.Runs, driver.Run{ID: fmt.Sprintf("r%07d", s.recordCount), Active: isActive, Data: data})
	}
	s.version, err = commitInParts(ctx, s.env, s.handle, change)
	return err
}

// growTo appends entries and ended runs until there are recordCount of each.
func (s *growingStore) growTo(ctx context.Context, recordCount int64) (err error) {
	batchSize := int64(min(s.env.Target.Limits.MaxItems, 2000))
	for err == nil && s.recordCount < recordCount {
		err = s.appendRecords(ctx, min(batchSize, recordCount-s.recordCount), []byte(fillData), false)
	}
	return err
}

// sendTimedCall makes one of timedCalls. The first commit adds the store's only active run.
func (s *growingStore) sendTimedCall(ctx context.Context, kind testcase.Kind, isAtEnd bool) error {
	if kind == testcase.Commit {
		defer func() { s.hasActiveRun = true }()
		return s.appendRecords(ctx, 1, nil, !s.hasActiveRun)
	}
	if !executor.IsSupported(kind, s.env.Target.Traits) {
		return nil
	}
	op := testcase.Op{Kind: kind, Conversation: "c", Name: "a", Limit: 4}
	if isAtEnd {
		op.After = max(0, s.recordCount-4)
	}
	if err := executor.QueryWithRetry(ctx, s.env, s.handle, op).Err; err != nil {
		return harness.Mismatch(err, "a response").After(executor.DescribeQuery(op))
	}
	return nil
}

func runScale(ctx context.Context, env *drivertarget.Env, c scaleCase) (err error) {
	small, large := &growingStore{env: env}, &growingStore{env: env}
	for _, store := range []*growingStore{small, large} {
		if store.handle, err = executor.OpenHandle(ctx, env.PrimaryHost(), env.NewLocation()); err != nil {
			return err
		}
	}
	// suspectedCosts holds the added cost of each of timedCalls at the previous size, or 0 if it was not suspicious.
	suspectedCosts := make([]time.Duration, len(timedCalls))
	recordCount := int64(c.RecordCount)
	for size := 1; size <= sizeCount; size, recordCount = size+1, recordCount*growthFactor {
		if size < sizeCount {
			clear(suspectedCosts)
		} else if slices.Max(suspectedCosts) == 0 {
			break
		}
		if err := large.growTo(ctx, recordCount); err != nil {
			return err
		}
		if err := small.growTo(ctx, recordCount/sizeRatio); err != nil {
			return err
		}
		trace := fmt.Sprintf("fill one store with %d entries and ended runs, and another with %d", small.recordCount, large.recordCount)
		for i, call := range timedCalls {
			if suspectedCosts[i], err = call.checkGrowth(ctx, small, large, suspectedCosts[i]); err != nil {
				return harness.PrependTrace(err, trace)
			}
		}
	}
	return nil
}

// checkGrowth compares the call's latency on the two stores, repeatedly if it is suspicious. It
// returns the median cost that the large store adds, or 0 if that is not suspicious. If
// previousCost, its result at the previous size, is not 0, it also checks the growth since then.
func (c timedCall) checkGrowth(ctx context.Context, small, large *growingStore, previousCost time.Duration) (time.Duration, error) {
	var last latencyComparison
	var addedCosts []time.Duration
	hasHighRatio, hasLinearCost := true, previousCost > 0
	for len(addedCosts) < comparisonCount {
		var err error
		if last, err = c.compareLatencies(ctx, small, large); err != nil {
			return 0, err
		}
		addedCost := last.addedCost
		if last.getRatio() < suspiciousRatio && addedCost < suspiciousAddedCost {
			if len(addedCosts) == 0 || slices.Contains(addedCosts, 0) {
				return 0, nil
			}
			addedCost = 0
		}
		addedCosts = append(addedCosts, addedCost)
		hasHighRatio = hasHighRatio && last.getRatio() >= failingRatio
		hasLinearCost = hasLinearCost && last.minAddedCost >= failingAddedCost && float64(addedCost) >= failingAddedGrowth*float64(previousCost)
	}
	got, trace := fmt.Sprintf("%v on the large store and %v on the small one", last.large, last.small), "time "+c.description+" on each"
	switch {
	case hasHighRatio:
		return 0, harness.Mismatch(fmt.Sprintf("%s: %.0f times the cost", got, last.getRatio()), fmt.Sprintf("under %d times", failingRatio)).After(trace)
	case hasLinearCost:
		return 0, harness.Mismatch(fmt.Sprintf("%s: %v more, up from %v when both were %d times smaller", got, last.addedCost, previousCost, growthFactor),
			"a difference that does not grow with the store").After(trace)
	}
	slices.Sort(addedCosts)
	return addedCosts[comparisonCount/2], nil
}

// latencyComparison summarizes the samples of one call on both stores.
type latencyComparison struct {
	small, large time.Duration // the lower quartiles
	addedCost    time.Duration // the difference of the minima, which load distorts least
	// minAddedCost is the large store's minimum less the small store's median, which load
	// on the machine does not increase unless it delays every sample of the large store only.
	minAddedCost time.Duration
}

func (c latencyComparison) getRatio() float64 { return float64(c.large) / float64(c.small) }

// compareLatencies times the call on each store, in alternating order so that load affects both alike.
func (c timedCall) compareLatencies(ctx context.Context, small, large *growingStore) (latencyComparison, error) {
	samples, order := map[*growingStore][]time.Duration{}, []*growingStore{small, large}
	for range sampleCount {
		for _, store := range order {
			start := time.Now()
			if err := store.sendTimedCall(ctx, c.kind, c.isAtEnd); err != nil {
				return latencyComparison{}, err
			}
			// A latency under 5 µs mostly measures the scheduler and the CPU cache.
			samples[store] = append(samples[store], max(time.Since(start), 5*time.Microsecond))
			store.env.Run.Counters.Operations.Add(1)
		}
		slices.Reverse(order)
	}
	slices.Sort(samples[small])
	slices.Sort(samples[large])
	return latencyComparison{
		small: samples[small][sampleCount/4], large: samples[large][sampleCount/4],
		addedCost:    samples[large][0] - samples[small][0],
		minAddedCost: samples[large][0] - samples[small][sampleCount/2],
	}, nil
}
