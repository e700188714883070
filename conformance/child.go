package conformance

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/agentconform/agentconform/adapters/stdio"
	"github.com/agentconform/agentconform/conformance/internal/process"
	"github.com/agentconform/agentconform/conformance/internal/suite/runtimesuite"
)

// IsChild reports whether this process is a copy that the suite started, to crash
// a subject or to race it. A child repeats the set-up that comes before the call
// of the suite. Use IsChild to skip what must happen only once, such as starting
// a server, and the subject's ChildEnv to pass the child what the parent made.
func IsChild() bool { return process.Role() != "" }

// getRole identifies the subject to a child process.
func (s Subject) getRole() string {
	if s.testName != "" {
		return fmt.Sprintf("subject %d of %s", s.ordinal, s.testName)
	}
	return "subject " + s.Name
}

// serveAsChild serves the subject that this child is for, and exits. It returns
// only if that is none of subjects.
func serveAsChild(subjects []Subject) error {
	for _, s := range subjects {
		in, out := process.Pipes()
		if s.Runtime != nil && runtimesuite.ChildRolePrefix+s.getRole() == process.Role() {
			runtimesuite.ServeChild(in, out, *s.Runtime)
			os.Exit(0)
		}
		if s.getRole() != process.Role() || s.Driver == nil {
			continue
		}
		server := stdio.Server{Hello: stdio.Hello{Name: s.Name}, Open: s.Driver.Open, Lock: s.Driver.Lock}
		if err := server.Serve(context.Background(), in, out); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		os.Exit(0)
	}
	return errors.New("this process is a child for " + process.Role())
}

// getChildArgs returns the arguments with which this program reaches the same call again.
func getChildArgs(test string) []string {
	if test == "" && testing.Testing() {
		test = findCallingTest()
	}
	if test == "" {
		return os.Args[1:]
	}
	userArgs := slices.DeleteFunc(slices.Clone(os.Args[1:]), func(arg string) bool {
		return strings.HasPrefix(arg, "-test.") && !strings.HasPrefix(arg, "-test.short")
	})
	return append([]string{"-test.run=" + buildTestPattern(test)}, userArgs...)
}

// buildTestPattern returns the -run pattern that matches exactly the test name.
func buildTestPattern(name string) string {
	return "^" + strings.ReplaceAll(regexp.QuoteMeta(name), "/", "$/^") + "$"
}

var testFunction = regexp.MustCompile(`^(?:.*/)?[^./]+\.((?:Test|Example|Fuzz)[^.\[]*)`)

// findCallingTest returns the outermost test function on the stack, or "".
func findCallingTest() (name string) {
	callers := make([]uintptr, 128)
	frames := runtime.CallersFrames(callers[:runtime.Callers(0, callers)])
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		if match := testFunction.FindStringSubmatch(frame.Function); match != nil && match[1] != "TestMain" {
			name = match[1]
		}
	}
	return name
}
