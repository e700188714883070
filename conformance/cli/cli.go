// Package cli is the agentconform command, for any set of subjects. It links no
// database: a program brings its own stores in [Config].
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/agentconform/agentconform/conformance"
)

// Config says what the command can check.
type Config struct {
	// Subjects are checked when no --store is given, and --store knows their names.
	Subjects []conformance.Subject

	// Lookup resolves any other --store value. It is optional, and sees only
	// what the user typed, never a name from a counterexample file.
	Lookup func(name string) (conformance.Subject, error)

	// Note is printed before a run on Subjects, to say what they leave out.
	Note string

	// Mutants are what the mutants command runs, and --store knows their names.
	Mutants []Mutant
}

// Main runs the command on the process's arguments and exits: with 0 if every
// subject conforms, 1 if one does not, and 2 if there is no verdict. SIGINT and
// SIGTERM end a run after cleaning up; a second signal ends it at once.
func Main(config Config) {
	os.Exit(int(run(config)))
}

// exitCode is the process's exit code. As an error it means that the output has
// already said why.
type exitCode int

const (
	exitPass exitCode = iota
	exitFail
	exitInconclusive
)

func (e exitCode) Error() string { return fmt.Sprintf("exit status %d", int(e)) }

func run(config Config) exitCode {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop)
	// A closed pipe becomes a write error, so that the run can clean up.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	root := &cobra.Command{
		Use:   "agentconform",
		Short: "Check durable agent runtimes and their stores",
		Long: "Check durable agent runtimes and their stores.\n\n" +
			"Exit codes: 0 conforms, 1 does not conform, 2 no verdict.",
		Version:       getVersion(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w\nRun '%s --help' for usage", err, cmd.CommandPath())
	})
	root.AddCommand(newCheckCommand(config), newReplayCommand(config), newRulesCommand(), newMutantsCommand(config), newBenchCommand(config))

	err := root.ExecuteContext(ctx)
	if err == nil {
		return exitPass
	}
	if code, ok := errors.AsType[exitCode](err); ok {
		return code
	}
	printError(err)
	return exitInconclusive
}

// getVersion returns the version of the main module, which Go takes from its tag or commit.
func getVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

// findSubject returns the default subject or the mutant of that name.
func (c Config) findSubject(name string) (conformance.Subject, bool) {
	for _, subject := range c.Subjects {
		if subject.Name == name {
			return subject, true
		}
	}
	for _, mutant := range c.Mutants {
		if mutant.Subject.Name == name {
			return mutant.Subject, true
		}
	}
	return conformance.Subject{}, false
}

// resolve returns the subject for a --store value.
func (c Config) resolve(name string) (conformance.Subject, error) {
	if subject, ok := c.findSubject(name); ok {
		return subject, nil
	}
	if strings.HasPrefix(name, "mutant:") {
		return conformance.Subject{}, fmt.Errorf("unknown mutant %q: the mutants command lists them", name)
	}
	if c.Lookup != nil {
		return c.Lookup(name)
	}
	return conformance.Subject{}, fmt.Errorf("unknown store %q: want one of %s", name, c.joinNames())
}

// joinNames lists the default subjects, for a message.
func (c Config) joinNames() string {
	var names []string
	for _, subject := range c.Subjects {
		names = append(names, subject.Name)
	}
	return strings.Join(names, ", ")
}
