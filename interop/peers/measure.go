package main

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"
)

// workload is runCount concurrent runs of turnCount turns each.
type workload struct{ runCount, turnCount int }

// database is SQLite if postgresURL is "".
type database struct{ name, postgresURL string }

// runner is one of the two runtimes, opened at a location with a script.
type runner interface {
	// executeRun starts a run and returns when its terminal state is durable.
	executeRun(ctx context.Context, id string) error
	// verifyRun checks that the database has the run's output and all its steps, in order.
	verifyRun(ctx context.Context, id string) error
	Close() error
}

type openFunc func(context.Context, location, script) (runner, error)

var runtimes = [2]struct {
	name string
	open openFunc
}{{"ours", openReference}, {"DBOS", openDBOS}}

// compareRuntimes measures both runtimes once per round, and alternates which goes first.
func compareRuntimes(ctx context.Context, db database, w workload, rounds int) (comparison, error) {
	var rates [2][]float64
	name := fmt.Sprintf("%s_%dx%d", db.name, w.runCount, w.turnCount)
	for round := range rounds {
		for _, i := range []int{round % 2, 1 - round%2} {
			rate, err := measureStepRate(ctx, db, w, runtimes[i].open)
			if err != nil {
				return comparison{}, fmt.Errorf("%s, round %d, %s: %w", name, round+1, runtimes[i].name, err)
			}
			rates[i] = append(rates[i], rate)
		}
	}
	return comparison{Name: name, Ours: rates[0], DBOS: rates[1]}, nil
}

// measureStepRate returns a runtime's steps per second in a new location, after
// one untimed run. It reopens the location to verify the runs, so that a cache
// cannot hide a step that was never stored.
func measureStepRate(ctx context.Context, db database, w workload, open openFunc) (_ float64, err error) {
	loc, remove, err := createLocation(db.postgresURL)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, remove()) }()

	script := newScript(w.turnCount)
	timeAllRuns := func(action func(runner, context.Context, string) error) (_ time.Duration, err error) {
		r, err := open(ctx, loc, script)
		if err != nil {
			return 0, err
		}
		defer func() { err = errors.Join(err, r.Close()) }()
		if err := action(r, ctx, "warm-up"); err != nil {
			return 0, err
		}
		runtime.GC() // so that neither runtime collects the other's garbage while timed
		var runs errgroup.Group
		start := time.Now()
		for id := range w.runCount {
			runs.Go(func() error { return action(r, ctx, strconv.Itoa(id)) })
		}
		err = runs.Wait()
		return time.Since(start), err
	}
	elapsed, err := timeAllRuns(runner.executeRun)
	if err != nil {
		return 0, err
	}
	if _, err := timeAllRuns(runner.verifyRun); err != nil {
		return 0, fmt.Errorf("verify the runs: %w", err)
	}
	return float64(w.runCount*len(script.steps)) / elapsed.Seconds(), nil
}
