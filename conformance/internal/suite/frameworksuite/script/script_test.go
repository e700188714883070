package script

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentconform/agentconform/conformance/internal/shim"
	"github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite/value"
)

// The statements are calls to testdata/log_store, which has one store in each process.

func newOpen(process int) Statement {
	return Statement{Kind: Open, Process: process, Store: []string{"store1", "store2", "store3"}[process]}
}

func newAdd(id, process int, items ...any) Statement {
	return Statement{Kind: Call, ID: id, Process: process, Store: newOpen(process).Store, Receiver: value.Store{}, Method: "add", Args: value.List{value.List(items)}}
}

func newRead(id int, result ...any) Statement {
	return Statement{Kind: Call, ID: id, Store: "store1", Receiver: value.Store{}, Method: "read", Result: value.List(result), IsReadBack: true}
}

func newRace(racers ...Statement) Statement {
	race := Statement{Kind: Concurrent}
	for _, racer := range racers {
		race.Sequences = append(race.Sequences, []Statement{racer})
	}
	return race
}

func newKill(interrupted Statement) Statement {
	return Statement{Kind: Kill, Process: interrupted.Process, Delay: 5 * time.Millisecond, Sequences: [][]Statement{{interrupted}}}
}

func withError(s Statement) Statement {
	s.Error = "Error: busy"
	return s
}

func newExpectation(relation Relation, callID int, expected any, path ...any) Expectation {
	return Expectation{Relation: relation, Selections: []Selection{{callID, path}}, Want: expected}
}

var recordedCases = []struct {
	name, bug   string
	statements  []Statement
	expectation Expectation
}{
	{"sequential", "changes-values", []Statement{newOpen(0), newAdd(1, 0, true), newRead(2, 1)}, newExpectation(Equals, 2, true, 0)},
	{"error in a race", "raises", []Statement{newOpen(0), newOpen(1), newRace(newAdd(1, 0, "a"), withError(newAdd(2, 1, "b")))}, newExpectation(Succeeds, 2, nil)},
	{"failed open", "cannot-open", []Statement{withError(newOpen(0))}, Expectation{Relation: Succeeds}},
	{
		"race across processes with an error that does not recur", "loses-updates",
		[]Statement{newOpen(0), newOpen(1), newRace(newAdd(1, 0, "a"), newAdd(2, 1, `'b"`), withError(newAdd(3, 1, "c"))), newRead(4, "a")},
		newExpectation(HasAllItems, 4, value.List{"a", `'b"`}),
	},
	{
		"calls that depend on the order of an earlier race", "changes-values",
		[]Statement{newOpen(0), newOpen(1), newRace(newAdd(1, 0, "a"), newAdd(2, 1, "b")), newRead(3, "a", "b"), newAdd(4, 0, true), newRead(5, "a", "b", 1)},
		newExpectation(Equals, 5, value.List{"a", "b", true}),
	},
	{
		"kill", "splits-batches",
		[]Statement{newOpen(1), newAdd(1, 1, 1, 2, 3, 4, 5), newKill(newAdd(2, 1, 6, 7, 8, 9, 10)), newOpen(0), newRead(3, 1, 2, 3, 4, 5, 6)},
		newExpectation(Unchecked, 3, nil),
	},
}

// forEachLanguage runs test in parallel for each interpreter that is installed.
func forEachLanguage(t *testing.T, test func(*testing.T, shim.Language)) {
	t.Helper()
	for _, language := range []shim.Language{shim.Python, shim.JavaScript} {
		t.Run(getInterpreter(language), func(t *testing.T) {
			t.Parallel()
			if _, err := exec.LookPath(getInterpreter(language)); err != nil {
				t.Skip(err)
			}
			test(t, language)
		})
	}
}

func getInterpreter(language shim.Language) string { return shim.Choose(language, "python3", "node") }

// requireExitCode runs the script of c for at most that many seconds, on the store with that bug.
func requireExitCode(t *testing.T, expectedCode int, c Case, bug, seconds string) {
	t.Helper()
	modulePath, err := filepath.Abs("testdata/log_store" + string(c.Language))
	require.NoError(t, err)
	scriptPath, temporaryDirectory := filepath.Join(t.TempDir(), "case"+string(c.Language)), t.TempDir()
	require.NoError(t, os.WriteFile(scriptPath, []byte(c.Render()), 0o600))
	cmd := exec.CommandContext(t.Context(), getInterpreter(c.Language), scriptPath, modulePath, seconds)
	cmd.Env = append(os.Environ(), "BUG="+bug, "TMPDIR="+temporaryDirectory, "PYTHONDONTWRITEBYTECODE=1")
	output, _ := cmd.CombinedOutput()
	require.Equal(t, expectedCode, cmd.ProcessState.ExitCode(), "with BUG=%s:\n%s", bug, output)
	require.Contains(t, string(output), []string{"no failure in", "reproduced in round", "no server"}[expectedCode])
	locations, _ := filepath.Glob(filepath.Join(temporaryDirectory, "ac_*"))
	assert.Empty(t, locations)
}

func TestScriptFailsOnlyOnAStoreWithTheBug(t *testing.T) {
	if testing.Short() {
		t.Skip("each script starts several interpreters")
	}
	for _, recorded := range recordedCases {
		t.Run(recorded.name, func(t *testing.T) {
			t.Parallel()
			forEachLanguage(t, func(t *testing.T, language shim.Language) {
				c := Case{Language: language, Statements: withStyle(recorded.statements, shim.Choose(language, "call", "await")), Expectation: recorded.expectation}
				requireExitCode(t, 1, c, recorded.bug, "60")
				requireExitCode(t, 0, c, "", "1")
			})
		})
	}
}

// withStyle returns a copy of statements whose calls have that style.
func withStyle(statements []Statement, style string) (styled []Statement) {
	for _, s := range statements {
		sequences := s.Sequences
		s.Style, s.Sequences = style, nil
		for _, sequence := range sequences {
			s.Sequences = append(s.Sequences, withStyle(sequence, style))
		}
		styled = append(styled, s)
	}
	return styled
}

func TestAnotherErrorIsNotTheBug(t *testing.T) {
	forEachLanguage(t, func(t *testing.T, language shim.Language) {
		c := Case{Language: language, Statements: withStyle(recordedCases[0].statements, shim.Choose(language, "call", "await")), Expectation: recordedCases[0].expectation}
		requireExitCode(t, 0, c, "raises", "0")
		requireExitCode(t, 2, c, "cannot-open", "0")
	})
}

func TestTraceOmitsCallsThatDoNotMatter(t *testing.T) {
	c := Case{Language: shim.JavaScript, Expectation: newExpectation(Equals, 5, nil), Statements: []Statement{
		newOpen(0), newRace(newAdd(1, 0, "a"), withError(newAdd(2, 1, "b"))), newRead(3), newKill(newAdd(4, 2, 1)), newRead(5),
	}}
	assert.Equal(t, []string{
		"at the same time:\n- store1.add([\"a\"])\n- store2.add([\"b\"]) [in process 2] → Error: busy",
		"SIGKILL during store3.add([1]) [in process 3]",
		"store1.read()",
	}, c.Trace())
}

// A script is several files joined into one, so no two of them may declare the same name.
func TestInlinedFilesShareNoName(t *testing.T) {
	declaration := regexp.MustCompile(`(?m)^(?:export )?(?:async )?(?:def|class|function|const|let) (\w+)`)
	call := newAdd(1, 1)
	call.Receiver = value.Helpers("langgraph_helpers")
	for _, language := range []shim.Language{shim.Python, shim.JavaScript} {
		declared := map[string]bool{}
		for _, match := range declaration.FindAllStringSubmatch(Case{Language: language, Statements: []Statement{call}}.Render(), -1) {
			assert.False(t, declared[match[1]], "%s is declared twice in a %s script", match[1], language)
			declared[match[1]] = true
		}
	}
}
