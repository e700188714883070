package childprocess

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"slices"
	"time"

	"github.com/agentconform/agentconform/conformance/internal/harness"
	"github.com/agentconform/agentconform/conformance/internal/process"
	"github.com/agentconform/agentconform/conformance/internal/suite/runtimesuite/testcase"
	"github.com/agentconform/agentconform/conformance/subject"
)

// RolePrefix starts the role of a child process that must call [Serve].
const RolePrefix = "the runtime of "

// Instance is the parent's proxy for a [subject.Instance] and [subject.Replayer] in a child process.
type Instance struct {
	process *process.Process
	conn    *connection
	env     subject.Env
}

// ExitError is the error of a call during which the child process exited.
type ExitError struct{ Status, Log string }

func (e *ExitError) Error() string { return "the runtime's process exited: " + e.Status + "\n" + e.Log }

// Violation returns the violation for an exit that the suite did not cause.
func (e *ExitError) Violation() *harness.Violation {
	return &harness.Violation{Got: "the runtime's process exited: " + e.Status, Want: "it to keep running", Log: e.Log}
}

// startChild starts a child with the environment variables childEnv, and serves its calls
// from env. The child is killed when ctx or the case ends.
func startChild(ctx context.Context, run *harness.CaseRun, childEnv []string, env subject.Env) (*Instance, error) {
	child, err := run.Harness.StartSelf(RolePrefix, childEnv)
	if err != nil {
		return nil, err
	}
	run.Cleanup(func(context.Context) { child.Kill() })
	context.AfterFunc(ctx, child.Kill)
	i := &Instance{process: child, env: env}
	i.conn = newConnection(child.Output, child.Input, i.serveHandler)
	return i, nil
}

// Boot boots the runtime with env in a new child process, which runs until ctx ends.
func Boot(ctx context.Context, run *harness.CaseRun, childEnv []string, env subject.Env) (subject.Instance, error) {
	i, err := startChild(ctx, run, childEnv, env)
	if err != nil {
		return nil, err
	}
	_, err = i.call(ctx, "Boot", message{Text: env.Location, Agent: env.Agent})
	return i, err
}

// RunScenario executes all of scenario, handlers included, in a new child process. It is for
// scenarios with a panic, which the suite cannot recover on one of the runtime's own goroutines.
func RunScenario(ctx context.Context, run *harness.CaseRun, childEnv []string, scenario testcase.Scenario) error {
	i, err := startChild(ctx, run, childEnv, subject.Env{})
	if err != nil {
		return err
	}
	// A child that exits before it responds to Hello has not violated any rule.
	if _, err := i.call(ctx, "Hello", message{}); err != nil {
		return err
	}
	results, err := i.call(ctx, "RunScenario", message{Scenario: scenario})
	run.Counters.Operations.Add(int64(results.Count))
	if exit, ok := errors.AsType[*ExitError](err); ok {
		return exit.Violation().After("a tool or a listener panics")
	}
	i.process.Stop()
	if results.Violation != nil {
		return results.Violation
	}
	return err
}

// FindBubbleError executes each of scenarios twice at once in one child process. It returns the
// fatal error of package synctest that ends that process, or "". The results of the scenarios
// are ignored, and so is a child that does not start.
func FindBubbleError(ctx context.Context, run *harness.CaseRun, childEnv []string, scenarios []testcase.Scenario) string {
	// Without stack traces, the error is within the part of the log that is kept.
	i, err := startChild(ctx, run, append(slices.Clip(childEnv), "GOTRACEBACK=none"), subject.Env{})
	if err != nil {
		return ""
	}
	defer i.process.Stop()
	for _, scenario := range scenarios {
		err := run.RunParallel(2, func(context.Context, int) error {
			_, err := i.call(ctx, "RunScenario", message{Scenario: scenario})
			if _, hasExited := errors.AsType[*ExitError](err); hasExited {
				return err
			}
			return ctx.Err()
		})
		if err != nil {
			break
		}
	}
	return bubbleErrorPattern.FindString(i.process.Log())
}

var bubbleErrorPattern = regexp.MustCompile(`(?m)^(fatal error|panic): .*(synctest|bubble).*`)

// call invokes method in the child. If the connection ends first, it returns an [*ExitError].
func (i *Instance) call(ctx context.Context, method string, args message) (message, error) {
	results, err := i.conn.call(ctx, method, args)
	if err != nil && errors.Is(err, i.conn.rpc.Err()) {
		return results, &ExitError{cmp.Or(i.process.WaitForExit(time.Second), "it closed its pipe"), i.process.Log()}
	}
	return results, err
}

// serveHandler calls the function of i.env that method names.
func (i *Instance) serveHandler(ctx context.Context, conn *connection, method string, args message) (results message, err error) {
	switch method {
	case "Model":
		results.Turn, err = i.env.Model(ctx, args.Prompt, func(chunk string) {
			conn.flushSignals()
			conn.notify(methodChunk, message{StreamID: args.StreamID, Text: chunk})
		})
	case "Tool":
		results.Text, err = i.env.Tool(ctx, args.Call, args.Key)
	case "Summarize":
		results.Text, err = i.env.Summarize(ctx, args.Prompt)
	case "StopWhen":
		results.Flag = i.env.StopWhen(args.Count)
	case "OnEvent":
		i.env.OnEvent(args.Event)
	case "OnChunk":
		i.env.OnChunk(args.Text)
	case "OnToolError":
		i.env.OnToolError(args.Call, args.Result)
	case "OnStep":
		i.env.OnStep(args.Steps[0])
	}
	return results, err
}

// Kill sends SIGKILL to the child and waits for it to exit.
func (i *Instance) Kill() { i.process.Kill() }

// Run implements [subject.Instance].
func (i *Instance) Run(ctx context.Context, r subject.Request) (subject.Outcome, error) {
	args := message{Conversation: r.Conversation, Key: r.Key, Text: r.Input, Flag: r.TakeOver, AbortID: i.conn.exportSignal(r.Abort)}
	results, err := i.call(ctx, "Run", args)
	return results.Outcome, err
}

// Cancel implements [subject.Instance].
func (i *Instance) Cancel(ctx context.Context, conversation, key string) (bool, error) {
	results, err := i.call(ctx, "Cancel", message{Conversation: conversation, Key: key})
	return results.Flag, err
}

// Close closes the instance but leaves its process running, so that late results still reach it.
func (i *Instance) Close() error {
	_, err := i.call(context.Background(), "Close", message{})
	return err
}

// Replay implements [subject.Replayer].
func (i *Instance) Replay(ctx context.Context, options subject.Fold) ([]subject.Step, error) {
	results, err := i.call(ctx, "Replay", message{Replay: options})
	return results.Steps, err
}

// JournalLog implements [subject.Replayer]. It always fails.
func (i *Instance) JournalLog(context.Context, string, string) (string, error) {
	return "", errors.New("a runtime in a child process has no log in the suite's store")
}
