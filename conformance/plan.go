package conformance

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/agentconform/agentconform/conformance/internal/engine"
	"github.com/agentconform/agentconform/conformance/internal/knownfailures"
	"github.com/agentconform/agentconform/conformance/report"
)

// plan is a run whose options and files have been validated.
type plan struct {
	Options
	subjects      []Subject
	ruleIDs       [][]string // the selected rules of each subject
	budget        engine.Budget
	regressions   []report.Counterexample
	knownFailures knownfailures.List

	stop    context.CancelCauseFunc // ends the run
	saveErr error                   // the first error in saving a counterexample
}

func newPlan(options Options, subjects []Subject) (*plan, error) {
	if len(subjects) == 0 {
		return nil, errors.New("no subject to check")
	}
	p := &plan{Options: options, subjects: subjects}
	p.Profile = cmp.Or(p.Profile, Quick)
	if p.Seed == nil {
		p.Seed = new(rand.Int64N(1_000_000_000)) // short enough to type
	}
	for _, prepare := range []func() error{p.selectRules, p.setBudget, p.readKnownFailures, p.Reports.Probe} {
		if err := prepare(); err != nil {
			return nil, err
		}
	}
	return p, nil
}

// selectRules applies Run and Shard. It shards by rule, so that one shard checks a rule on
// every subject.
func (p *plan) selectRules() error {
	for _, s := range p.subjects {
		if err := s.validate(); err != nil {
			return err
		}
		p.ruleIDs = append(p.ruleIDs, s.listRuleIDs())
	}
	var matching []string
	for _, rule := range Rules() {
		if (p.Run == nil || p.Run.MatchString(rule.ID)) && slices.Contains(slices.Concat(p.ruleIDs...), rule.ID) {
			matching = append(matching, rule.ID)
		}
	}
	if len(matching) == 0 {
		return fmt.Errorf("no rule that applies matches %q", p.Run)
	}
	var shard, shardCount int
	text := cmp.Or(p.Shard, "1/1")
	if _, err := fmt.Sscanf(text+"\n", "%d/%d\n", &shard, &shardCount); err != nil || shard < 1 || shard > shardCount || shardCount > len(matching) {
		return fmt.Errorf("bad shard %q: want K/N, with K from 1 to N, and N at most the %d rules to check", text, len(matching))
	}
	for i, ids := range p.ruleIDs {
		p.ruleIDs[i] = slices.DeleteFunc(ids, func(id string) bool {
			return !slices.Contains(matching, id) || slices.Index(matching, id)%shardCount != shard-1
		})
	}
	return nil
}

// filterChecks returns the checks whose rules are among ids.
func filterChecks(checks []engine.BoundCheck, ids []string) []engine.BoundCheck {
	return slices.DeleteFunc(slices.Clone(checks), func(check engine.BoundCheck) bool { return !slices.Contains(ids, check.Rule.ID) })
}

func (p *plan) setBudget() (err error) {
	switch p.Profile {
	case Quick:
		p.budget = engine.Budget{Scale: 1}
	case CI:
		p.budget = engine.Budget{Scale: 5}
	case Soak:
		p.budget = engine.Budget{Scale: 1, SoakTime: 10 * time.Minute / time.Duration(len(p.subjects))}
	default:
		return fmt.Errorf("unknown profile %q: want %s, %s or %s", p.Profile, Quick, CI, Soak)
	}
	if p.Timeout < 0 {
		return fmt.Errorf("the timeout, %v, is negative", p.Timeout)
	}
	p.budget.Seed = *p.Seed
	p.regressions, err = loadCounterexamples(p.Regressions)
	return err
}

func (p *plan) readKnownFailures() (err error) {
	switch {
	case p.KnownFailures != "":
		p.knownFailures, err = knownfailures.Read(p.KnownFailures, Rules(), p.UpdateKnownFailures)
	case p.UpdateKnownFailures:
		err = errors.New("there is no known-failures file to update")
	}
	return err
}

func (p *plan) run(ctx context.Context) (*report.Report, error) {
	if p.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, p.Timeout, fmt.Errorf("the timeout of %v has passed", p.Timeout))
		defer cancel()
	}
	ctx, p.stop = context.WithCancelCause(ctx)
	defer p.stop(nil)
	result := &report.Report{Seed: *p.Seed, Profile: string(p.Profile)}
	for i, s := range p.subjects {
		if ids := p.ruleIDs[i]; len(ids) > 0 {
			result.Subjects = append(result.Subjects, s.run(ctx, p.Options, func(runner *engine.Runner, checks []engine.BoundCheck) []report.Check {
				return p.runChecks(ctx, runner, checks, ids)
			}))
		}
	}
	return result, p.finishReport(result)
}

// runChecks runs those of a subject's checks whose rules are among ids.
func (p *plan) runChecks(ctx context.Context, runner *engine.Runner, checks []engine.BoundCheck, ids []string) []report.Check {
	runner.Budget, runner.Regressions = p.budget, p.regressions
	// A known failure must block the same rules whether or not it is in this shard.
	runner.KnownFailures = slices.DeleteFunc(slices.Clone(checks), func(check engine.BoundCheck) bool {
		return !p.knownFailures.Contains(runner.SubjectName, check.Rule.ID) || slices.Contains(ids, check.Rule.ID)
	})
	doneCount := 0
	runner.OnProgress = func(fraction float64) {
		if p.Estimate != nil {
			p.Estimate(runner.SubjectName, fraction)
		}
	}
	runner.OnResult = func(check *report.Check) {
		p.completeResult(runner.SubjectName, check)
		doneCount++
		if p.Progress != nil {
			p.Progress(Progress{Subject: runner.SubjectName, Check: *check, Done: doneCount, Total: len(ids)})
		}
	}
	return runner.Run(ctx, filterChecks(checks, ids))
}

// completeResult applies the options to a check that has just ended, and saves its counterexample.
func (p *plan) completeResult(subjectName string, check *report.Check) {
	check.Strict = p.Strict && (check.Status == report.Warn || check.Status == report.Skipped)
	check.Known = p.knownFailures.Contains(subjectName, check.ID)
	for _, failure := range check.ListFailures() {
		if p.Out != "" {
			p.saveErr = cmp.Or(p.saveErr, saveCounterexample(failure, p.Out))
		}
		if p.Reproduce != nil {
			single := *check
			single.Failure, single.OtherFailures = failure, nil
			failure.Reproduce = p.Reproduce(subjectName, single)
		}
	}
	if p.knownFailures.Contains(subjectName, check.SameCauseAs) && !check.Known {
		check.SameCauseAs = "" // a known failure is not explained, so this one must be
	}
	if p.FailFast && check.FailsGate() {
		p.stop(fmt.Errorf("%s failed, and the run stops at the first failure", check.ID))
	}
}

// finishReport applies the known failures, sets the gate and writes the files. It continues
// after a file that cannot be written.
func (p *plan) finishReport(result *report.Report) error {
	err := p.saveErr
	if p.UpdateKnownFailures {
		var updateErr error
		p.knownFailures, updateErr = knownfailures.Update(p.KnownFailures, Rules(), result)
		err = errors.Join(err, updateErr)
	}
	if p.KnownFailures != "" {
		p.knownFailures.Apply(result)
	}
	result.Gate = computeGate(result, p.Partial)
	return errors.Join(err, p.Reports.Write(result))
}
