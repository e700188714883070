package fuzz

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"
)

// A child process runs the current test again, as far as the same call of Reducer, and there
// replays traces in other environments. childVariable names its directory, which has these files.
const (
	childVariable = "AGENTCONFORM_FUZZ_CHILD"
	requestFile   = "request.json"
	reportFile    = "report.txt" // empty for a pass
	testLogFile   = "testlog.txt"

	childTimeout = time.Minute
)

// The state of the process before any test or TestMain changed it.
var (
	childDirectory      = os.Getenv(childVariable) // "" unless this process is a child
	initialVariables    = os.Environ()
	initialDirectory, _ = os.Getwd()
)

// childRequest tells a child which call of Reducer to check.
type childRequest struct {
	CallID        string
	VariableNames []string             // the environment variables to vary
	Results       map[string]*Coverage // of the test's earlier calls by ID, nil for a failure
}

// callLog records the calls of Reducer in this process.
var callLog = struct {
	sync.Mutex
	counts  map[string]int                  // by test name and spec
	results map[string]map[string]*Coverage // by test name, then call ID
}{counts: map[string]int{}, results: map[string]map[string]*Coverage{}}

// newCallID returns an ID for a call of Reducer that is the same in the parent and the child.
func newCallID(testName, specName string) string {
	callLog.Lock()
	defer callLog.Unlock()
	key := testName + " " + specName
	callLog.counts[key]++
	return fmt.Sprint(key, " ", callLog.counts[key])
}

// recordResult saves a call's coverage, or nil for a failure, for the test's later children.
func recordResult(testName, callID string, coverage *Coverage) {
	callLog.Lock()
	defer callLog.Unlock()
	if callLog.results[testName] == nil {
		callLog.results[testName] = map[string]*Coverage{}
	}
	callLog.results[testName][callID] = coverage
}

// checkEnvironments returns the report of a dependence on the time zone or the environment, or "".
// If the reducer reads environment variables, a second child varies them.
func checkEnvironments(testName, callID string) (string, error) {
	report, variableNames, err := runChild(testName, childRequest{CallID: callID})
	if err == nil && len(variableNames) > 0 {
		report, _, err = runChild(testName, childRequest{CallID: callID, VariableNames: variableNames})
	}
	return report, err
}

// runChild runs one child, and returns its report and the variables that the reducer read.
func runChild(testName string, request childRequest) (report string, variableNames []string, err error) {
	executable, err := os.Executable()
	if err != nil {
		return "", nil, err
	}
	directory, err := os.MkdirTemp("", "agentconform-fuzz-")
	if err != nil {
		return "", nil, err
	}
	defer func() { _ = os.RemoveAll(directory) }()
	callLog.Lock()
	request.Results = callLog.results[testName]
	text, err := json.Marshal(request)
	callLog.Unlock()
	if err = errors.Join(err, os.WriteFile(filepath.Join(directory, requestFile), text, 0o600)); err != nil {
		return "", nil, err
	}

	ctx, cancel := context.WithTimeout(context.Background(), childTimeout)
	defer cancel()
	command := exec.CommandContext(ctx, executable, buildChildArguments(testName, directory)...)
	command.Dir = initialDirectory
	command.Env = append([]string{childVariable + "=" + directory, "GORACE=atexit_sleep_ms=0"}, initialVariables...)
	exitErr := command.Run()
	if text, err = os.ReadFile(filepath.Join(directory, reportFile)); err != nil {
		return "", nil, errors.Join(errors.New("the child process did not complete this call of Reducer"), exitErr)
	}
	testLog, _ := os.ReadFile(filepath.Join(directory, testLogFile)) // without it, no variable is varied
	return string(text), parseVariableNames(string(testLog)), nil
}

// buildChildArguments returns flags that select only testName, and repeat those that affect its traces.
func buildChildArguments(testName, directory string) (arguments []string) {
	flag.Visit(func(f *flag.Flag) {
		if !strings.HasPrefix(f.Name, "test.") || f.Name == "test.short" || f.Name == "test.count" {
			arguments = append(arguments, "-"+f.Name+"="+f.Value.String())
		}
	})
	return append(arguments, "-test.run=^"+strings.ReplaceAll(regexp.QuoteMeta(testName), "/", "$/^")+"$",
		"-test.testlogfile="+filepath.Join(directory, testLogFile), "-test.timeout="+childTimeout.String(),
		"-rapid.nofailfile", "-rapid.shrinktime=10s")
}

// serveChildRequest is Reducer in a child. It returns false for a call that failed in the
// parent, which must run again so that the test continues as it did there.
func serveChildRequest[S, M, C any](t rapid.TB, spec *Spec[S, M, C], callID string) (Coverage, bool) {
	var request childRequest
	text, err := os.ReadFile(filepath.Join(childDirectory, requestFile))
	if err = errors.Join(err, json.Unmarshal(text, &request)); err != nil {
		t.Fatalf("fuzz: cannot read the request in %s=%s: %v", childVariable, childDirectory, err)
	}
	if coverage, found := request.Results[callID]; found && coverage == nil {
		return Coverage{}, false
	} else if found {
		return *coverage, true
	} else if callID != request.CallID {
		return Coverage{}, true
	}

	s, environments := newSearch(spec, searchReplicaCount), listEnvironments(request.VariableNames)
	s.checker.environments = environments
	s.checker.comparer.options = append(s.checker.comparer.options, equateLocalZones(environments))
	collector := &errorCollector{TB: t}
	s.runPhases(collector, childPhases)
	if collector.Failed() && s.failure == nil {
		t.Fatal(collector.text) // a generator failed, so there is no report
	}
	if err := os.WriteFile(filepath.Join(childDirectory, reportFile), []byte(collector.text), 0o600); err != nil {
		t.Fatal(err)
	}
	if test, ok := t.(*testing.T); ok {
		test.SkipNow() // unlike os.Exit, runs the cleanup of the test and of TestMain
	}
	return s.checker.coverage, true
}

// errorCollector keeps the error of a search instead of failing the test.
type errorCollector struct {
	rapid.TB
	text string
}

func (c *errorCollector) Errorf(format string, args ...any) { c.text = fmt.Sprintf(format, args...) }
func (c *errorCollector) Failed() bool                      { return c.text != "" }
func (c *errorCollector) FailNow()                          {}
