package frameworksuite

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"
	"time"

	"github.com/agentconform/agentconform/conformance/internal/harness"
	"github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite/testcase"
)

// Workload selects the calls that [Target.Measure] times, from the interface's [Growth].
type Workload struct {
	IsRead         bool // times the read of the newest data, not the write
	HasLongHistory bool // starts from the scale rule's large history, not its small one
	// WriterCount, if above 1, is the number of concurrent writers, each with a history of its own.
	WriterCount int
	Duration    time.Duration // for which a round keeps starting calls
}

// Round is one timed interval of a workload.
type Round struct {
	Latencies []time.Duration
	Elapsed   time.Duration // with at least one timed call in progress
}

// ErrWrongData is wrapped by the error of a round in which a result differs from the model's.
var ErrWrongData = errors.New("the store lost or changed committed data")

// The indexes of the timed operations in [Growth.Probes].
const (
	writeProbe = iota
	readProbe
)

// writesPerRace is the length of each concurrent writer's sequence.
const writesPerRace = 4

// growthProperty is the scale rule's property, whose histories also serve as workloads.
type growthProperty struct {
	Property
	// runRounds calls yield with each round until that returns false.
	runRounds func(ctx context.Context, run *harness.CaseRun, target *Target, w Workload, yield func(Round) bool) error
}

func (s Suite[O]) newGrowthProperty(growth Growth[O]) Property {
	return growthProperty{s.newScaleProperty(growth), func(ctx context.Context, run *harness.CaseRun, target *Target, w Workload, yield func(Round) bool) error {
		b := &benchmark[O]{executor: s.newExecutor(ctx, run, target, testcase.Program[O]{}), growth: growth, workload: w, itemCount: growth.Items}
		if !w.HasLongHistory {
			b.itemCount /= sizeRatio
		}
		return b.session.explain(b.runRounds(yield))
	}}
}

// Measure yields rounds of w on a new location without end, or until one fails. The model checks
// every call, outside the timed intervals.
func (t *Target) Measure(ctx context.Context, w Workload) iter.Seq2[Round, error] {
	var growth growthProperty
	for _, check := range t.iface.Checks() {
		if found, ok := check.Properties[0].(growthProperty); ok {
			growth = found
		}
	}
	return func(yield func(Round, error) bool) {
		isActive := true
		err := t.harness.RunCase(ctx, harness.CaseOptions{}, func(ctx context.Context, run *harness.CaseRun) error {
			return growth.runRounds(ctx, run, t, w, func(round Round) bool {
				isActive = yield(round, nil)
				return isActive
			})
		})
		if violation, ok := errors.AsType[*harness.Violation](err); ok && violation.IsMalfunction() {
			err = errors.New(violation.Got)
		} else if ok {
			err = fmt.Errorf("%w: got %s, want %s", ErrWrongData, violation.Got, violation.Want)
		} else if err != nil {
			err = errors.New(t.harness.Sanitize(strings.TrimSpace(err.Error())))
		}
		if isActive {
			yield(Round{}, err)
		}
	}
}

// benchmark runs one workload on one location.
type benchmark[O testcase.Op[O]] struct {
	*executor[O]
	growth     Growth[O]
	workload   Workload
	itemCount  int // of each history, at the start
	probeCount int // the rounds of Growth.Probes that have run
}

// runRounds fills the histories, and then yields rounds. After the first it reads everything
// back through a new client, so that a cache cannot hide lost data.
func (b *benchmark[O]) runRounds(yield func(Round) bool) error {
	for writer := range b.workload.WriterCount {
		for _, op := range b.growth.Fill(b.session.target, b.itemCount) {
			if err := b.runStep(testcase.Step[O]{Kind: testcase.Call, Op: b.growth.MoveToHistory(op, writer)}); err != nil {
				return err
			}
		}
	}
	timeCalls := b.timeProbes
	if b.workload.WriterCount > 1 {
		timeCalls = b.timeRace
	}
	for isFirst := true; ; isFirst = false {
		var round Round
		for start := time.Now(); len(round.Latencies) == 0 || time.Since(start) < b.workload.Duration; {
			b.session.statements = nil // a long run must not keep every result
			if err := timeCalls(&round); err != nil {
				return err
			}
		}
		if isFirst {
			if err := b.session.closeClients(); err != nil {
				return err
			}
			if _, err := b.readBack(); err != nil {
				return err
			}
		}
		if !yield(round) {
			return nil
		}
	}
}

func (b *benchmark[O]) listNextProbes() []O {
	b.probeCount++
	return b.growth.Probes(b.session.target, b.itemCount, b.probeCount-1)
}

// timeProbes runs one round of probes, and adds the workload's own to round.
func (b *benchmark[O]) timeProbes(round *Round) error {
	for index, op := range b.listNextProbes() {
		event, err := b.runCall(b.session.getClient(0), testcase.Step[O]{Op: b.growth.MoveToHistory(op, 0)}, false)
		if err != nil {
			return err
		}
		if event == nil {
			return fmt.Errorf("internal error: probe %d does not apply", index)
		}
		if index == readProbe && b.workload.IsRead || index == writeProbe && !b.workload.IsRead {
			latency := event.Outcome.End.Sub(event.Outcome.Start)
			round.Latencies, round.Elapsed = append(round.Latencies, latency), round.Elapsed+latency
		}
	}
	return nil
}

// timeRace has every writer make writesPerRace writes through one client, and adds them to round.
func (b *benchmark[O]) timeRace(round *Round) error {
	race := testcase.Step[O]{Kind: testcase.Race, Sequences: make([][]testcase.Step[O], b.workload.WriterCount)}
	for range writesPerRace {
		write := b.listNextProbes()[writeProbe]
		for writer := range race.Sequences {
			race.Sequences[writer] = append(race.Sequences[writer], testcase.Step[O]{Kind: testcase.Call, Op: b.growth.MoveToHistory(write, writer)})
		}
	}
	events, err := b.sendRace(race)
	if err != nil {
		return err
	}
	if len(events) == 0 {
		return errors.New("internal error: the write probe does not apply")
	}
	start, end := events[0].Outcome.Start, events[0].Outcome.End
	for _, event := range events { // the writers share no data, so their calls commute
		if mismatch := b.model.Apply(event); mismatch != nil {
			return mismatch
		}
		round.Latencies = append(round.Latencies, event.Outcome.End.Sub(event.Outcome.Start))
		if event.Outcome.Start.Before(start) {
			start = event.Outcome.Start
		}
		if event.Outcome.End.After(end) {
			end = event.Outcome.End
		}
	}
	round.Elapsed += end.Sub(start)
	return nil
}
