package mutants

import (
	"context"
	"slices"

	"github.com/agentconform/agentconform/conformance"
	"github.com/agentconform/agentconform/conformance/mutants/internal/testruntime"
	"github.com/agentconform/agentconform/conformance/subject"
)

// newRuntimeMutant returns a mutant that rule must catch. The description says what its bug is.
func newRuntimeMutant(rule, name, description string, runtime subject.Runtime) Mutant {
	return Mutant{Subject: conformance.Subject{Name: "mutant:" + name, Runtime: &runtime}, Rule: rule, Mistake: description}
}

// newBugMutant returns a mutant that is the test runtime with bug injected.
func newBugMutant(rule, name, description string, bug testruntime.Bug) Mutant {
	return newRuntimeMutant(rule, name, description, testruntime.Subject(bug))
}

// withEnv returns the correct test runtime, booted in an Env that edit has modified.
func withEnv(edit func(env *subject.Env)) subject.Runtime {
	runtime := testruntime.Subject()
	runtime.Boot = func(_ context.Context, env subject.Env) (subject.Instance, error) {
		edit(&env)
		return testruntime.New(env), nil
	}
	return runtime
}

// withSpec returns the correct test runtime, with an agent Spec that edit has modified.
func withSpec(edit func(agent *subject.Spec)) subject.Runtime {
	return withEnv(func(env *subject.Env) {
		env.Agent.Tools = slices.Clone(env.Agent.Tools)
		edit(&env.Agent)
	})
}

// withRetryPolicies applies edit to every enabled retry policy, the model's and the tools'.
func withRetryPolicies(edit func(policy *subject.Retry)) subject.Runtime {
	return withSpec(func(agent *subject.Spec) {
		policies := []*subject.Retry{&agent.Retry}
		for i := range agent.Tools {
			policies = append(policies, &agent.Tools[i].Retry)
		}
		for _, policy := range policies {
			if policy.MaxAttempts > 0 {
				edit(policy)
			}
		}
	})
}

// incrementIfSet adds 1 to a limit, unless it is 0, which disables it.
func incrementIfSet(limit *int) {
	if *limit > 0 {
		*limit++
	}
}

// wrappedInstance is an instance of the correct test runtime whose Run and Cancel a mutant
// can replace.
type wrappedInstance struct {
	*testruntime.Runtime
	run    func(context.Context, subject.Request) (subject.Outcome, error)
	cancel func(ctx context.Context, conversation, key string) (bool, error)
}

func (w *wrappedInstance) Run(ctx context.Context, request subject.Request) (subject.Outcome, error) {
	return w.run(ctx, request)
}

func (w *wrappedInstance) Cancel(ctx context.Context, conversation, key string) (bool, error) {
	return w.cancel(ctx, conversation, key)
}

// withInstance returns the correct test runtime, with edit applied to each new instance.
func withInstance(edit func(w *wrappedInstance)) subject.Runtime {
	runtime := testruntime.Subject()
	runtime.Boot = func(_ context.Context, env subject.Env) (subject.Instance, error) {
		inner := testruntime.New(env)
		w := &wrappedInstance{Runtime: inner, run: inner.Run, cancel: inner.Cancel}
		edit(w)
		return w, nil
	}
	return runtime
}

// runWrapper replaces Run. The inner instance is correct.
type runWrapper func(ctx context.Context, inner *testruntime.Runtime, request subject.Request) (subject.Outcome, error)

// withRun returns the correct test runtime, with wrapper called in place of Run.
func withRun(wrapper runWrapper) subject.Runtime {
	return withInstance(func(w *wrappedInstance) {
		w.run = func(ctx context.Context, request subject.Request) (subject.Outcome, error) {
			return wrapper(ctx, w.Runtime, request)
		}
	})
}

// withOutcome returns the correct test runtime, with edit applied to the results of Run.
func withOutcome(edit func(outcome *subject.Outcome, err error) error) subject.Runtime {
	return withRun(func(ctx context.Context, inner *testruntime.Runtime, request subject.Request) (subject.Outcome, error) {
		outcome, err := inner.Run(ctx, request)
		err = edit(&outcome, err)
		return outcome, err
	})
}
