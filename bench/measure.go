package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"
)

// phaseTimeout limits the setup of a case, each of its rounds, and the Drop hook.
const phaseTimeout = time.Minute

// moduleSetUpTimeout is longer, since a framework's interface takes one call for each item of a long history.
const moduleSetUpTimeout = 10 * time.Minute

// benchmarkCase is one workload on one subject.
type benchmarkCase struct {
	workload workload
	fixture  fixture
	floors   floorSet
	runRound roundFunc
	result   Result
}

// measureGroup measures every workload of group on every target, for as many
// rounds as shouldContinue allows. It interleaves the cases and rotates their
// order each round, so that a change in the machine's speed affects all alike.
func measureGroup(ctx context.Context, group []workload, targets []target, shouldContinue func(completedRounds int) bool) (results []Result, _ error) {
	var cases []*benchmarkCase
	for _, w := range group {
		for _, t := range targets {
			result := Result{Workload: w.name, Subject: t.name, Skipped: w.findSkipReason(t.subject)}
			c := &benchmarkCase{workload: w, fixture: fixture{target: t}, result: result}
			defer func() { _ = c.fixture.close() }() // in case of a panic; the normal path closes it below
			if t.module != nil {
				c.runPhase(ctx, moduleSetUpTimeout, c.setUpModule)
			} else {
				c.runPhase(ctx, phaseTimeout, c.setUpDriver)
			}
			cases = append(cases, c)
		}
	}
	for round := 0; shouldContinue(round) && ctx.Err() == nil; round++ {
		for i := range cases {
			c := cases[(round+i)%len(cases)]
			c.runPhase(ctx, phaseTimeout, c.measureRound)
		}
	}
	for _, c := range cases {
		if err := c.fixture.close(); err != nil {
			c.result.Error = cmp.Or(c.result.Error, err.Error())
		}
		results = append(results, c.result.summarizeRounds())
	}
	return results, context.Cause(ctx)
}

// runPhase calls phase under timeout and records its error in the result.
// It does nothing if the case is skipped or has already failed.
func (c *benchmarkCase) runPhase(ctx context.Context, timeout time.Duration, phase func(context.Context) error) {
	if c.result.Skipped != "" || c.result.Error != "" || ctx.Err() != nil {
		return
	}
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("timed out after %v", timeout))
	defer cancel()
	if err := phase(ctx); err != nil {
		c.result.Error = cmp.Or(context.Cause(ctx), err).Error()
		c.result.Lost = errors.Is(err, errDataLost)
		c.result.Rounds = nil
	}
}

// setUpModule creates the floors and the store, and runs one round whose timing is discarded.
func (c *benchmarkCase) setUpModule(ctx context.Context) (err error) {
	if c.floors, err = c.fixture.createFloors(ctx, c.workload); err != nil {
		return err
	}
	if c.runRound, err = c.workload.setUp(ctx, &c.fixture); err != nil {
		return err
	}
	_, err = c.runRound(ctx, &meter{duration: roundDuration})
	return err
}

// setUpDriver creates the store and the floors, and runs one round whose timing is
// discarded. That round gives the disk usage per operation, and its writes are
// verified through a new handle, so that a cache cannot hide lost data.
func (c *benchmarkCase) setUpDriver(ctx context.Context) (err error) {
	if err = c.fixture.createStore(ctx); err != nil {
		return err
	}
	if c.floors, err = c.fixture.createFloors(ctx, c.workload); err != nil {
		return err
	}
	if c.runRound, err = c.workload.setUp(ctx, &c.fixture); err != nil {
		return err
	}
	bytesBefore, err := c.fixture.measureDiskBytes(ctx)
	if err != nil {
		return err
	}
	m := &meter{duration: roundDuration}
	verify, err := c.runRound(ctx, m)
	if err != nil {
		return err
	}
	bytesAfter, err := c.fixture.measureDiskBytes(ctx)
	if err != nil {
		return err
	}
	if c.workload.writeBytes > 0 {
		c.result.DiskBytes = float64(max(0, bytesAfter-bytesBefore)) / float64(len(m.latencies))
		err = c.fixture.warmUpLog(ctx)
	}
	return cmp.Or(err, verify())
}

// measureRound times the floors and then one round, and verifies the round's writes.
func (c *benchmarkCase) measureRound(ctx context.Context) error {
	floors, err := c.floors.measureTimings(ctx, c.workload.workerCount)
	if err != nil {
		return fmt.Errorf("measure the floors: %w", err)
	}
	m := &meter{duration: roundDuration}
	verify, err := c.runRound(ctx, m)
	if err != nil {
		return err
	}
	c.result.Rounds = append(c.result.Rounds, Round{Timing: m.computeTiming(), Floors: floors})
	return verify()
}
