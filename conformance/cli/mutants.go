package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/agentconform/agentconform/conformance"
	"github.com/agentconform/agentconform/conformance/report"
	"github.com/agentconform/agentconform/internal/output"
)

// Mutant is a deliberately broken subject. One of package mutants converts to it.
type Mutant struct {
	Subject conformance.Subject // --store knows its name
	Rule    string              // the ID of the rule that must catch it
	Mistake string              // what is wrong with it, in one line
	Solo    bool                // catching it depends on timing, so nothing should run beside it
}

// mutantResult is the result of checking one mutant. It is caught if Status is a failure.
type mutantResult struct {
	Name       string        `json:"name"`
	Rule       string        `json:"rule"`
	Mistake    string        `json:"mistake"`
	Status     report.Status `json:"status"`
	Reason     string        `json:"reason,omitempty"` // why it is waived or inconclusive
	Seconds    float64       `json:"secondsToCatch,omitempty"`
	Operations int           `json:"operations,omitempty"` // lines in the counterexample's trace
	Racy       bool          `json:"racy,omitempty"`
	File       string        `json:"file,omitempty"`
}

// mutantSummary is the --json file.
type mutantSummary struct {
	Seed             int64          `json:"seed"`
	Caught           int            `json:"caught"`
	Survived         int            `json:"survived"`
	MedianSeconds    float64        `json:"medianSecondsToCatch"`
	MedianOperations float64        `json:"medianOperations"` // of the counterexamples that are not racy
	Mutants          []mutantResult `json:"mutants"`
}

func newMutantsCommand(config Config) *cobra.Command {
	var f checkFlags
	var jsonFile string
	cmd := &cobra.Command{
		Use:     "mutants",
		Short:   "Run the suite on deliberately broken subjects, to show what it catches",
		Example: "  agentconform mutants --run trim --seed 1",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if !cmd.Flags().Changed("seed") {
				f.seed = rand.Int64N(1_000_000_000)
			}
			return runMutants(cmd.Context(), config.Mutants, f, jsonFile)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&f.run, "run", "", "run only the mutants whose name matches `regexp`")
	flags.Int64Var(&f.seed, "seed", 0, "generate the cases from seed `N` (default random)")
	flags.StringVar(&f.Out, "out", "", "save counterexamples in `dir`")
	flags.StringVar(&jsonFile, "json", "", "write the results as JSON to `file`")
	return cmd
}

func runMutants(ctx context.Context, mutants []Mutant, f checkFlags, jsonFile string) error {
	if conformance.IsChild() {
		var subjects []conformance.Subject
		for _, m := range mutants {
			subjects = append(subjects, m.Subject)
		}
		_, err := conformance.Check(ctx, conformance.Options{}, subjects...)
		return err
	}
	options, err := f.buildOptions()
	if err != nil {
		return err
	}
	mutants = slices.DeleteFunc(slices.Clone(mutants), func(m Mutant) bool {
		return options.Run != nil && !options.Run.MatchString(strings.TrimPrefix(m.Subject.Name, "mutant:"))
	})
	if len(mutants) == 0 {
		return fmt.Errorf("no mutant matches %q", f.run)
	}
	if err := output.CheckWritable(jsonFile); err != nil {
		return fmt.Errorf("--json: %w", err)
	}

	out := newConsole(os.Stdout)
	out.println(fmt.Sprintf("seed %d, profile %s", f.seed, conformance.Quick))
	results, err := checkMutants(ctx, options, mutants, out)
	if err := errors.Join(err, getInterruptError(ctx)); err != nil {
		return err
	}
	total := summarizeMutants(f.seed, results)
	out.println(fmt.Sprintf("\n%d of %d mutants caught; median %.3f s to catch, and %g operations in a sequential counterexample",
		total.Caught, len(results), total.MedianSeconds, total.MedianOperations))
	if err = errors.Join(out.err, output.WriteFile(jsonFile, func(w io.Writer) error { return output.WriteJSON(w, total) })); err != nil {
		printError(err)
	}
	switch {
	case total.Survived > 0:
		return exitFail
	case err != nil, total.Caught < len(results):
		return exitInconclusive
	}
	return nil
}

// checkMutants prints each result as it comes, and returns them in the mutants' order.
func checkMutants(ctx context.Context, options conformance.Options, mutants []Mutant, out *console) ([]mutantResult, error) {
	results := make([]mutantResult, len(mutants))
	var printMu sync.Mutex
	for _, serial := range []bool{false, true} {
		group, ctx := errgroup.WithContext(ctx)
		group.SetLimit(runtime.GOMAXPROCS(0))
		if serial {
			group.SetLimit(1)
		}
		for i, m := range mutants {
			if m.Solo != serial || ctx.Err() != nil {
				continue
			}
			group.Go(func() (err error) {
				if results[i], err = m.check(ctx, options); err != nil || ctx.Err() != nil {
					return err
				}
				printMu.Lock()
				defer printMu.Unlock()
				out.printMutant(results[i])
				return out.err
			})
		}
		if err := group.Wait(); err != nil {
			return nil, err
		}
	}
	return results, nil
}

// check runs the rule that must catch m.
func (m Mutant) check(ctx context.Context, options conformance.Options) (mutantResult, error) {
	options.Run = regexp.MustCompile("^" + regexp.QuoteMeta(m.Rule) + "$")
	result, err := conformance.Check(ctx, options, m.Subject)
	if err != nil {
		return mutantResult{}, fmt.Errorf("%s: %w", m.Subject.Name, err)
	}
	subject := result.Subjects[0]
	r := mutantResult{Name: m.Subject.Name, Rule: m.Rule, Mistake: m.Mistake, Status: report.Inconclusive, Reason: subject.Error}
	for _, check := range subject.Checks {
		r.Status, r.Reason = check.Status, check.Reason
		if f := check.Failure; f != nil {
			r.Seconds, r.Operations, r.Racy, r.File = f.Seconds, len(f.Story), f.Racy, f.File
		}
	}
	return r, nil
}

func (c *console) printMutant(r mutantResult) {
	outcome, figures := c.colorize(string(report.Fail), "SURVIVED"), ""
	switch r.Status {
	case report.Fail:
		outcome, figures = c.colorize(string(report.Pass), "caught  "), fmt.Sprintf("%.3f s %3d ops", r.Seconds, r.Operations)
	case report.Inconclusive:
		outcome = c.colorize(string(r.Status), "unknown ")
	}
	c.println(fmt.Sprintf("%s %-23s %16s  %-32s %s", outcome, r.Rule, figures, r.Name, r.Mistake))
	if r.Reason != "" {
		c.println(fmt.Sprintf("  %s: %s", r.Status, report.Printable(r.Reason)))
	}
}

func summarizeMutants(seed int64, results []mutantResult) mutantSummary {
	total := mutantSummary{Seed: seed, Mutants: results}
	var seconds, sizes []float64
	for _, r := range results {
		switch r.Status {
		case report.Fail:
			total.Caught++
			seconds = append(seconds, r.Seconds)
			if !r.Racy {
				sizes = append(sizes, float64(r.Operations))
			}
		case report.Pass, report.Waived:
			total.Survived++
		}
	}
	total.MedianSeconds, total.MedianOperations = computeMedian(seconds), computeMedian(sizes)
	return total
}

func computeMedian(values []float64) float64 {
	if len(values) == 0 {
		return 0
	}
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}
