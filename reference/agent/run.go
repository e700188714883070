package agent

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/benbjohnson/clock"

	"github.com/agentconform/agentconform/reference/machine"
	"github.com/agentconform/agentconform/reference/store"
)

// Options configures one run. With the zero value, the run is in memory and has no listeners.
type Options struct {
	// See [machine.Options] for these fields. A Store requires a Conversation and a Key.
	Store             *store.Store
	Conversation, Key string
	Urgent            bool
	Abort             <-chan struct{}
	TakeOver          bool
	Clock             clock.Clock
	Logger            *slog.Logger

	// The listeners are called one at a time, in order, and block the run. A panic in a
	// listener is logged and otherwise ignored.
	OnEvent func(Event)
	OnChunk func(chunk string)
	OnStep  func(Step) // receives each transition of the reducer, for tracing
}

func (o Options) toMachineOptions() machine.Options {
	return machine.Options{
		Store: o.Store, Conversation: o.Conversation, Key: o.Key, Urgent: o.Urgent,
		Abort: o.Abort, TakeOver: o.TakeOver, Clock: o.Clock, Logger: o.Logger,
	}
}

// Result is the current status of a run, and its output if it has one.
type Result struct {
	Conversation, Key string
	RunID             string
	Status            Status
	Reason            string
	Output            Turn // set if Status is Done
	Usage             Usage
	// State holds the conversation of a run that is not Done.
	State State
}

// newResult combines the stored run record with the reducer's state. The state's usage is more
// recent than the record's, unless the run never started.
func newResult(r machine.Result[State]) Result {
	result := Result{
		Conversation: r.Run.Conversation, Key: r.Run.Key, RunID: r.Run.ID,
		Status: r.Run.State, Reason: r.Run.Reason, Usage: r.Run.Usage, State: r.State,
	}
	if len(r.State.Stages) > 0 {
		result.Usage = r.State.Usage
	}
	if result.Status == Done {
		result.Output = Turn{Content: string(r.Run.Answer), Provider: r.Run.Attachment}
	}
	return result
}

// FailedError is the error of a run that has failed or been abandoned.
type FailedError struct {
	Reason string
	Err    error // for ReasonModelError, the last model error; a restart preserves only its text
}

func (e *FailedError) Error() string {
	if e.Err == nil {
		return "the run failed: " + e.Reason
	}
	return fmt.Sprintf("the run failed: %s: %v", e.Reason, e.Err)
}

func (e *FailedError) Unwrap() error { return e.Err }

// Run runs the agent on input, which must be valid UTF-8, until the run ends. With a store,
// repeating the call resumes an unfinished run, or returns the result of a finished one.
//
// The error is nil if the run is done or cancelled, and a [*FailedError] if it failed. Any
// other error, including ctx's, leaves the run resumable; see [machine.Machine.Run].
func (a *Agent) Run(ctx context.Context, input string, options Options) (Result, error) {
	if !utf8.ValidString(input) {
		return Result{}, fmt.Errorf("agent: input is %.100q, must be valid UTF-8", input)
	}
	r := a.newRunner(options)
	final, err := r.buildMachine().Run(ctx, []byte(input), options.toMachineOptions())
	result := newResult(final)
	if err != nil || result.Status == Done || result.Status == Cancelled {
		return result, err
	}
	failure := &FailedError{Reason: result.Reason}
	if modelErr := r.lastModelError.Load(); modelErr != nil && result.Reason == ReasonModelError {
		failure.Err = *modelErr
	} else if result.State.Error != "" {
		failure.Err = errors.New(result.State.Error)
	}
	return result, failure
}

// Load returns the current result of a stored run, without starting or resuming it.
func (a *Agent) Load(ctx context.Context, st *store.Store, conversation, key string) (Result, error) {
	loaded, err := a.Machine(Options{}).Load(ctx, st, conversation, key)
	return newResult(loaded), err
}

// Cancel requests the cancellation of a run, from any process. The run's owner stops at its
// next commit or heartbeat. It returns false if the run is already in another terminal state.
func Cancel(ctx context.Context, st *store.Store, conversation, key string) (accepted bool, err error) {
	run, err := st.Find(ctx, conversation, key)
	if err != nil {
		return false, err
	}
	_, accepted, err = st.RequestCancel(ctx, conversation, run.ID)
	return accepted, err
}

// Recover resumes every unfinished run of agents in options.Store. Conversations run
// concurrently, and the runs of one conversation in queue order. It returns the results of
// the runs that ended, including failed ones, sorted by conversation. Its error joins the
// errors of the runs that did not end. Listeners can be called concurrently for different runs.
func Recover(ctx context.Context, options Options, agents ...*Agent) ([]Result, error) {
	if options.Store == nil {
		return nil, errors.New("agent: Options.Store is nil, but Recover requires one")
	}
	var names []string
	for _, a := range agents {
		if slices.Contains(names, a.config.Name) {
			return nil, fmt.Errorf("agent: two agents have the Name %q", a.config.Name)
		}
		names = append(names, a.config.Name)
	}
	var mu sync.Mutex
	var results []Result
	err := machine.Recover(ctx, options.Store, names, func(ctx context.Context, run store.Run) error {
		final, err := agents[slices.Index(names, run.Kind)].Machine(options).Continue(ctx, run, options.toMachineOptions())
		if err == nil {
			mu.Lock()
			defer mu.Unlock()
			results = append(results, newResult(final))
		}
		return err
	})
	slices.SortStableFunc(results, func(a, b Result) int { return strings.Compare(a.Conversation, b.Conversation) })
	return results, err
}
