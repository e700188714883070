// Package testruntime is a small agent runtime that shares only the conversation store
// with the reference runtime. It obeys every rule unless a [Bug] is injected, so it shows
// both that the suite catches bugs and that it reports no false positive.
//
// A pure reducer (reduce.go, toolcalls.go) turns each journal entry into a new state and
// commands. A runner (runner.go) commits the entry and then executes the commands.
package testruntime

import (
	"context"
	"slices"
	"time"

	"github.com/agentconform/agentconform/conformance/subject"
	"github.com/agentconform/agentconform/reference/store"
)

// jitter is the largest fraction by which a retry delay exceeds its nominal length.
const jitter = 0.1

// Subject returns the runtime as a subject with every feature, and with bugs injected.
func Subject(bugs ...Bug) subject.Runtime {
	return subject.Runtime{
		Jitter: [2]float64{1, 1 + jitter},
		Boot:   func(_ context.Context, env subject.Env) (subject.Instance, error) { return New(env, bugs...), nil },
	}
}

// New returns an instance of the runtime in env, with bugs injected.
func New(env subject.Env, bugs ...Bug) *Runtime {
	policy := store.BusyPolicy{Clock: env.Clock}
	if slices.Contains(bugs, BusyNotRetried) || slices.Contains(bugs, BusyRerunsStep) {
		policy.Timeout = -1 // disables the store's own retries
	}
	return &Runtime{Store: store.New(env.Store, store.WithBusyPolicy(policy)), bugs: bugs, env: env}
}

// Runtime implements [subject.Instance] and [subject.Replayer].
type Runtime struct {
	bugs  bugSet
	env   subject.Env
	Store *store.Store // the conversation store over Env.Store
}

func (rt *Runtime) now() timestamp { return time.Duration(rt.env.Clock.Now().UnixNano()) }

// Run starts or resumes the requested run.
func (rt *Runtime) Run(ctx context.Context, request subject.Request) (outcome subject.Outcome, err error) {
	if !rt.bugs.has(BusyRerunsStep) {
		return rt.runOnce(ctx, request)
	}
	err = store.BusyPolicy{Clock: rt.env.Clock}.Do(ctx, func() error {
		outcome, err = rt.runOnce(ctx, request)
		request.TakeOver = true
		return err
	})
	return outcome, err
}

// runOnce admits the run, acquires its lease, executes it and reports the outcome.
func (rt *Runtime) runOnce(ctx context.Context, request subject.Request) (subject.Outcome, error) {
	r := &runner{Runtime: rt, request: request, ctx: ctx, storeCtx: context.WithoutCancel(ctx)}
	var err error
	r.run, err = rt.Store.Admit(r.storeCtx, store.Admission{Conversation: request.Conversation, Key: request.Key, Input: []byte(request.Input)})
	if err != nil {
		return subject.Outcome{}, err
	}
	err = r.acquireLease()
	if r.lease != nil {
		err = r.execute()
	}
	return r.finish(err)
}

// Cancel stores a cancel request for the run with the given key.
func (rt *Runtime) Cancel(ctx context.Context, conversation, key string) (won bool, err error) {
	run, err := rt.Store.Find(ctx, conversation, key)
	if err == nil && rt.bugs.has(CorruptionBlocksCancel) {
		_, err = rt.loadState(ctx, run, func(*cursor, []command) {})
	}
	if err == nil {
		_, won, err = rt.Store.RequestCancel(ctx, conversation, run.ID)
	}
	return won, err
}

// Close does nothing, since Run releases all that it acquires.
func (rt *Runtime) Close() error { return nil }
