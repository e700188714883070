package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/agentconform/agentconform/bench"
	"github.com/agentconform/agentconform/internal/output"
)

type benchFlags struct {
	checkFlags                      // for the subjects and the filter
	rounds                          int
	baseline, json, html, benchstat string
}

func newBenchCommand(config Config) *cobra.Command {
	var f benchFlags
	cmd := &cobra.Command{
		Use:     "bench",
		Short:   "Measure stores against the machine's own I/O and CPU cost",
		Example: "  agentconform bench --store modernc --json base.json\n  agentconform bench --store modernc --baseline base.json\n  agentconform bench --interface langgraph --module my_saver.py",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return runBench(cmd.Context(), config, f) },
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&f.stores, "store", nil, "measure the store with this `name`; may be repeated (default "+config.joinNames()+")")
	f.registerExec(cmd)
	flags.StringVar(&f.run, "run", "", "measure only the workloads whose name matches `regexp`")
	flags.IntVar(&f.rounds, "rounds", 0, "time each workload `N` times (default 6)")
	flags.StringVar(&f.baseline, "baseline", "", "fail on a regression against the JSON report in `file`")
	flags.StringVar(&f.json, "json", "", "write the report as JSON to `file`")
	flags.StringVar(&f.html, "html", "", "write the report as one page with plots to `file`")
	flags.StringVar(&f.benchstat, "benchstat", "", "write each round in benchstat's format to `file`")
	return cmd
}

func runBench(ctx context.Context, config Config, f benchFlags) error {
	filter, err := f.buildOptions()
	if err != nil {
		return err
	}
	subjects, err := f.selectSubjects(config)
	if err = errors.Join(err, output.CheckWritable(f.json), output.CheckWritable(f.html), output.CheckWritable(f.benchstat)); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	out := newConsole(os.Stdout)
	options := bench.Options{Run: filter.Run, Rounds: f.rounds, Progress: func(r bench.Result) {
		out.println(r.Line())
		if out.err != nil {
			cancel()
		}
	}}
	if f.baseline != "" {
		if options.Baseline, err = bench.ReadReport(f.baseline); err != nil {
			return fmt.Errorf("--baseline: %w", err)
		}
	}

	out.println(bench.Header())
	result, err := bench.Run(ctx, options, subjects...)
	if result == nil {
		return errors.Join(out.err, cmp.Or(getInterruptError(ctx), err))
	}
	out.println("\n" + result.Machine)
	err = errors.Join(err, out.err, output.WriteFile(f.json, result.WriteJSON), output.WriteFile(f.html, result.WriteHTML), output.WriteFile(f.benchstat, result.WriteBenchstat))
	if err != nil {
		printError(err)
	}
	switch {
	case slices.ContainsFunc(result.Results, func(r bench.Result) bool { return r.Lost || r.Regression != "" }):
		return exitFail
	case err != nil, slices.ContainsFunc(result.Results, func(r bench.Result) bool { return r.Error != "" }):
		return exitInconclusive
	}
	return nil
}
