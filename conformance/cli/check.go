package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/agentconform/agentconform/conformance"
	"github.com/agentconform/agentconform/conformance/report"
)

type checkFlags struct {
	conformance.Options // those that a flag sets as they are
	stores              []string
	run, profile        string
	seed                int64
	callFlags
}

func newCheckCommand(config Config) *cobra.Command {
	var f checkFlags
	cmd := &cobra.Command{
		Use:     "check",
		Short:   "Run the suite",
		Example: "  agentconform check --run '^lock/' --seed 1\n  agentconform check --exec 'node driver.js'\n  agentconform check --interface langgraph --module my_saver.py",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if !cmd.Flags().Changed("seed") {
				f.seed = rand.Int64N(1_000_000_000) // short enough to type
			}
			return runCheck(cmd.Context(), config, f)
		},
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&f.stores, "store", nil, "check the store with this `name`; may be repeated (default "+config.joinNames()+")")
	flags.StringVar(&f.run, "run", "", "check only the rules whose ID matches `regexp`")
	flags.Int64Var(&f.seed, "seed", 0, "generate the cases from seed `N` (default random)")
	flags.StringVar(&f.profile, "profile", string(conformance.Quick), "how many cases to run: `quick|ci|soak`")
	flags.DurationVar(&f.Timeout, "timeout", 0, "stop after `duration`, with no verdict on the unfinished checks")
	flags.StringVar(&f.Shard, "shard", "", "check only shard `K/N` of the rules")
	flags.StringVar(&f.Out, "out", "agentconform-out", "save counterexamples in `dir`")
	flags.StringVar(&f.Regressions, "regressions", "", "first replay the counterexamples in `dir` (default that of --out)")
	flags.StringVar(&f.KnownFailures, "known-failures", "", "pass the failures and waivers that `file` lists, and no others")
	flags.BoolVar(&f.UpdateKnownFailures, "update-known-failures", false, "make that file agree with this run")
	flags.StringVar(&f.Reports.JSON, "json", "", "write the report as JSON to `file`")
	flags.StringVar(&f.Reports.JUnit, "junit", "", "write the report as JUnit XML to `file`")
	flags.StringVar(&f.Reports.Markdown, "markdown", "", "write a job summary to `file`")
	flags.StringVar(&f.Reports.HTML, "html", "", "write the report as one page to `file`")
	flags.BoolVar(&f.Strict, "strict", false, "exit 1 on a warning, and 2 on a skipped rule")
	flags.BoolVar(&f.FailFast, "fail-fast", false, "stop at the first failure")
	flags.BoolVar(&f.Partial, "partial", false, "accept a store that breaks no rule but cannot host the runtime")
	f.register(cmd)
	return cmd
}

// runCheck runs the suite, prints progress and the summary, and returns the exit code as an error.
func runCheck(ctx context.Context, config Config, f checkFlags) error {
	options, err := f.buildOptions()
	if err != nil {
		return err
	}
	subjects, err := f.selectSubjects(config)
	if err != nil {
		return err
	}
	if conformance.IsChild() { // what it printed would end up in a failure's log
		_, err := conformance.Check(ctx, options, subjects...)
		return err
	}
	options.Regressions = cmp.Or(f.Regressions, f.Out)
	options.Reproduce = func(name string, failed report.Check) string {
		flags := f.callFlags
		if slices.ContainsFunc(subjects, func(s conformance.Subject) bool { return s.Name == name }) {
			flags.exec = "" // the subject of --exec has no name until it starts
		}
		return flags.buildReplayCommand(name, failed)
	}
	finishTrace, err := f.apply(&options)
	if err != nil {
		return err
	}

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	out := newConsole(os.Stdout)
	out.println(fmt.Sprintf("seed %d, profile %s", f.seed, report.Printable(f.profile)))
	if !f.namesSubject() && config.Note != "" {
		out.println(config.Note)
	}
	progress := startProgress(out, subjects)
	options.Progress = func(p conformance.Progress) {
		if err := progress.printResult(p); err != nil {
			cancel()
		}
	}
	options.Estimate = progress.setEstimate
	result, err := conformance.Check(ctx, options, subjects...)
	progress.stop()
	err = errors.Join(err, finishTrace())
	if result == nil {
		return err // an error beside a report means only that writing a file failed
	}

	out.printSummary(result)
	if result.Gate == report.Partial {
		out.println("A partial verdict is accepted only with --partial.")
	} else if f.KnownFailures != "" {
		out.println(out.colorize(string(result.Gate), "gate: "+string(result.Gate)) + ", against " + report.Printable(f.KnownFailures))
	} else if f.Strict {
		out.println(out.colorize(string(result.Gate), "gate: "+string(result.Gate)) + ", with --strict")
	}
	return toExitError(result, errors.Join(err, out.err, getInterruptError(ctx)))
}

// buildOptions validates the flags and converts them.
func (f checkFlags) buildOptions() (conformance.Options, error) {
	options := f.Options
	options.Seed, options.Profile = &f.seed, conformance.Profile(f.profile)
	if info, err := os.Stat(f.Out); err == nil && !info.IsDir() {
		return options, fmt.Errorf("--out: %s is not a directory", f.Out)
	}
	if info, err := os.Stat(f.Regressions); f.Regressions != "" && (err != nil || !info.IsDir()) {
		return options, fmt.Errorf("--regressions: %s is not a directory", f.Regressions)
	}
	if f.run != "" {
		var err error
		if options.Run, err = regexp.Compile(f.run); err != nil {
			return options, fmt.Errorf("--run: %w", err)
		}
	}
	return options, nil
}

func (f checkFlags) namesSubject() bool { return len(f.stores) > 0 || f.exec != "" || f.module.isSet() }

// selectSubjects returns the subjects that --store, --exec and --module name, or else the default ones.
func (f checkFlags) selectSubjects(config Config) ([]conformance.Subject, error) {
	if !f.namesSubject() {
		if len(config.Subjects) == 0 {
			return nil, errors.New("nothing to check: name a store with --store, a command with --exec, or a module with --module")
		}
		return config.Subjects, nil
	}
	var subjects []conformance.Subject
	for i, name := range f.stores {
		if slices.Contains(f.stores[:i], name) {
			continue
		}
		subject, err := config.resolve(name)
		if err != nil {
			return nil, err
		}
		subjects = append(subjects, subject)
	}
	if f.exec != "" {
		subjects = append(subjects, f.newExecSubject())
	}
	if f.module.isSet() {
		subject, err := f.module.newSubject()
		if err != nil {
			return nil, err
		}
		subjects = append(subjects, subject)
	}
	return subjects, nil
}

// addCallTimeout adds --call-timeout, which leaves timeout at zero, the
// engine's default, unless it is given.
func addCallTimeout(cmd *cobra.Command, timeout *time.Duration) {
	cmd.Flags().Func("call-timeout", "count a call that takes longer than `duration` as a hang (default 15s)", func(text string) (err error) {
		if *timeout, err = time.ParseDuration(text); err == nil && *timeout <= 0 {
			return errors.New("want a positive duration")
		}
		return err
	})
}
