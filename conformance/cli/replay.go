package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/agentconform/agentconform/conformance"
	"github.com/agentconform/agentconform/conformance/report"
)

type replayFlags struct {
	store string
	callFlags
}

func newReplayCommand(config Config) *cobra.Command {
	var f replayFlags
	cmd := &cobra.Command{
		Use:   "replay FILE",
		Short: "Run one saved counterexample",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return runReplay(cmd.Context(), config, f, args[0])
		},
	}
	cmd.Flags().StringVar(&f.store, "store", "", "replay on the store with this `name` (default the one it was found on)")
	f.register(cmd)
	cmd.MarkFlagsMutuallyExclusive("exec", "store", "module")
	return cmd
}

// runReplay runs the counterexample at path on the subject that the flags or the file name.
func runReplay(ctx context.Context, config Config, f replayFlags, path string) error {
	saved, err := report.ReadCounterexampleFile(path)
	if err != nil {
		return err
	}
	subject, known := config.findSubject(saved.Subject)
	switch {
	case f.module.isSet():
		ruleFamily, _, _ := strings.Cut(saved.Rule, "/")
		f.module.Interface = cmp.Or(f.module.Interface, ruleFamily)
		if subject, err = f.module.newSubject(); err != nil {
			return err
		}
	case f.exec != "":
		subject = f.newExecSubject()
	case f.store != "":
		if subject, err = config.resolve(f.store); err != nil {
			return err
		}
	case !known:
		return fmt.Errorf("%s was found on %q, which is not one of %s: name a store with --store, a command with --exec, or a module with --module", path, saved.Subject, config.joinNames())
	}
	var options conformance.Options
	finishTrace, err := f.apply(&options)
	if err != nil {
		return err
	}
	result, err := conformance.Replay(ctx, options, subject, saved)
	traceErr := finishTrace()
	if err != nil {
		return err
	}

	out := newConsole(os.Stdout)
	name, runErr := result.Subjects[0].Name, getInterruptError(ctx)
	for _, check := range result.Subjects[0].Checks {
		out.printCheck(name, check)
		if check.Failure != nil {
			check.Failure.File = path
			check.Failure.Reproduce = f.buildReplayCommand(name, check)
		}
		if check.Status == report.Waived {
			runErr = fmt.Errorf("nothing was replayed: %s is waived on %s", check.ID, name)
		}
	}
	out.printSummary(result)
	return toExitError(result, errors.Join(runErr, traceErr, out.err))
}
