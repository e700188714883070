package cli

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/agentconform/agentconform/conformance"
)

// callFlags say how to call a subject. They are common to check and replay.
type callFlags struct {
	exec, trace string
	module      moduleFlags
	callTimeout time.Duration // zero, the engine's default, unless it is given
}

// register adds the flags to cmd, which already has --store.
func (f *callFlags) register(cmd *cobra.Command) {
	f.registerExec(cmd)
	cmd.Flags().StringVar(&f.trace, "trace", "", "write the lines sent to and from other processes to `file`, or with - to standard error")
	addCallTimeout(cmd, &f.callTimeout)
}

func (f *callFlags) registerExec(cmd *cobra.Command) {
	f.module.register(cmd)
	// Rejecting a value here would make the flag package quote it, password and all.
	var commands []string
	cmd.Flags().StringArrayVar(&commands, "exec", nil, "use the driver that the shell `command` starts, over its standard input and output")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if len(commands) == 0 {
			return nil
		}
		f.exec = commands[0]
		if len(commands) > 1 || strings.TrimSpace(f.exec) == "" {
			return errors.New("--exec: want one command")
		}
		return nil
	}
}

// newExecSubject has no name, so that it takes the driver's own: a command line may
// hold a password.
func (f callFlags) newExecSubject() conformance.Subject {
	return conformance.Subject{Driver: &conformance.DriverSubject{Command: f.exec}}
}

// apply sets the options that the flags govern. Call finish after the run, to
// learn whether all of the trace was written.
func (f callFlags) apply(options *conformance.Options) (finish func() error, err error) {
	options.CallTimeout = f.callTimeout
	switch {
	case f.trace == "" || conformance.IsChild(): // a child has the same arguments, and would empty the file
	case f.trace == "-":
		options.Trace = os.Stderr
	default:
		file, err := os.Create(f.trace)
		if err != nil {
			return nil, fmt.Errorf("--trace: %w", err)
		}
		trace := &traceFile{file: file}
		options.Trace = trace
		return trace.close, nil
	}
	return func() error { return nil }, nil
}

// traceFile keeps its first write error, which the suite ignores.
type traceFile struct {
	mu   sync.Mutex
	file *os.File
	err  error
}

func (t *traceFile) Write(line []byte) (n int, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.err == nil {
		n, t.err = t.file.Write(line)
	}
	return n, t.err
}

func (t *traceFile) close() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if err := errors.Join(t.err, t.file.Close()); err != nil {
		return fmt.Errorf("--trace: %w", err)
	}
	return nil
}
