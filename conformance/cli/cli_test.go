package cli

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentconform/agentconform/adapters/memory"
	"github.com/agentconform/agentconform/conformance"
	"github.com/agentconform/agentconform/conformance/subject"
	"github.com/agentconform/agentconform/driver"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"agentconform": func() { Main(newTestConfig()) }, "fakedriver": serveFakeDriver})
}

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata",
		RequireExplicitExec: true,
		Cmds:                map[string]func(*testscript.TestScript, bool, []string){"exits": runAndExpectExit, "cleaned-up": waitUntilCleanedUp},
	})
}

func TestContractPageIsCurrent(t *testing.T) {
	page, err := os.ReadFile(filepath.Join("..", "..", "docs", "contract.md"))
	require.NoError(t, err)
	assert.Equal(t, renderContractPage(conformance.Rules()), string(page),
		"run: go run ./cmd/agentconform rules --markdown > docs/contract.md")
}

// runAndExpectExit is the script command "exits CODE ARG...": it runs agentconform and
// requires that exit code.
func runAndExpectExit(ts *testscript.TestScript, _ bool, args []string) {
	got, want := "exit status 0", "exit status "+args[0]
	if err := ts.Exec("agentconform", args[1:]...); err != nil {
		got = err.Error()
	}
	if got != want {
		ts.Fatalf("got %s, want %s", got, want)
	}
}

// newTestConfig has one subject for each way in which a run can end.
func newTestConfig() Config {
	identity := func(d driver.Driver) (driver.Driver, error) { return d, nil }
	subjects := []conformance.Subject{
		newMemorySubject("memory", 0, identity),
		newMemorySubject("partial", subject.NoTrim, identity),
		newMemorySubject("untrimmed", 0, func(d driver.Driver) (driver.Driver, error) { return untrimmed{d}, nil }),
		newMemorySubject("dead", 0, func(d driver.Driver) (driver.Driver, error) {
			return nil, errors.Join(errors.New("no disk\x1b[2J"), d.Close())
		}),
		newSignallingSubject("sigint", os.Interrupt),
		newSignallingSubject("sigterm", syscall.SIGTERM),
	}
	mutants := []Mutant{
		{Subject: conformance.Subject{Name: "mutant:trimless", Driver: subjects[2].Driver}, Rule: "store/trim", Mistake: "ignores trims"},
		{Subject: newMemorySubject("mutant:harmless", 0, identity), Rule: "store/trim", Mistake: "has none", Solo: true},
	}
	return Config{Subjects: subjects[:1], Lookup: Config{Subjects: subjects}.resolve, Note: "the others are left out", Mutants: mutants}
}

func newMemorySubject(name string, traits subject.Traits, wrap func(driver.Driver) (driver.Driver, error)) conformance.Subject {
	var stores sync.Map
	return conformance.Subject{Name: name, Driver: &subject.Driver{
		Traits: subject.Volatile | subject.Lockless | traits,
		Open: func(_ context.Context, location string) (driver.Driver, error) {
			store, _ := stores.LoadOrStore(location, new(memory.Store))
			return wrap(store.(*memory.Store).Open())
		},
	}}
}

// newSignallingSubject signals its own process from inside Open, while a location exists.
func newSignallingSubject(name string, signal os.Signal) conformance.Subject {
	send := sync.OnceValue(func() error {
		self, err := os.FindProcess(os.Getpid())
		if err != nil {
			return err
		}
		return self.Signal(signal)
	})
	return newMemorySubject(name, 0, func(d driver.Driver) (driver.Driver, error) { return d, send() })
}

type untrimmed struct{ driver.Driver }

func (u untrimmed) Commit(ctx context.Context, change driver.Change) error {
	change.Trims = nil
	return u.Driver.Commit(ctx, change)
}
