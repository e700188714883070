// Package drivertarget makes a [subject.Driver] a target for the engine: it opens handles in
// this process or in child processes, with every call guarded by the harness. The driver,
// conversation and runtime suites all use it.
package drivertarget

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/agentconform/agentconform/adapters/stdio"
	"github.com/agentconform/agentconform/conformance/internal/harness"
	"github.com/agentconform/agentconform/conformance/internal/process"
	"github.com/agentconform/agentconform/conformance/subject"
	"github.com/agentconform/agentconform/driver"
)

// Target is one driver for the length of a run. It is safe for concurrent use.
type Target struct {
	Name   string // from a command's hello, or ""
	Traits subject.Traits
	Limits driver.Limits // no field is 0
	SQLite *subject.SQLite

	subject subject.Driver
	harness *harness.Harness
	pool    *process.Pool[*stdio.Client]

	getBaselineErrors func() BaselineErrors
	checkSharedStore  func() error

	hasEndlessScan atomic.Bool // set by a [ScanMonitor]
}

// Validate returns an error if d lacks a hook that it must have.
func Validate(d subject.Driver) error {
	switch {
	case d.Command != "":
	case d.Open == nil:
		return errors.New("the driver has no Open hook")
	case d.Lock == nil && !d.Traits.Has(subject.Lockless|subject.Exclusive):
		return errors.New("the driver has no Lock hook: give it one, or declare the trait Lockless")
	case d.SQLite != nil && (d.SQLite.Prefix == "" || d.SQLite.Open == nil || d.SQLite.SetVersion == nil):
		return errors.New("the driver's SQLite hooks need Prefix, Open and SetVersion")
	}
	return nil
}

// Open returns the target for d, once it has shown that d can open a location. The caller
// closes the target, and then h.
func Open(ctx context.Context, h *harness.Harness, d subject.Driver) (*Target, error) {
	t := &Target{Traits: d.Traits, Limits: d.Limits, SQLite: d.SQLite, subject: d, harness: h}
	t.pool = process.NewPool(t.startChild)
	probeCtx := context.WithoutCancel(ctx)
	t.getBaselineErrors = sync.OnceValue(func() BaselineErrors { return t.measureBaselineErrors(probeCtx) })
	t.checkSharedStore = sync.OnceValue(func() error { return t.runProbe(probeCtx, harness.CaseOptions{}, probeSharedStore) })
	if err := t.initialize(ctx); err != nil {
		t.Close()
		return nil, err
	}
	return t, nil
}

// initialize completes the traits and limits, and opens a first location.
func (t *Target) initialize(ctx context.Context) error {
	if t.IsCommand() {
		peer, err := t.pool.Get(ctx)
		if err != nil {
			return err
		}
		t.pool.Put(peer)
	}
	limits := t.Limits.OrDefault()
	if min(limits.MaxData, limits.MaxChange, limits.MaxItems) < 0 {
		return fmt.Errorf("it declares a negative limit: %+v", t.Limits)
	}
	t.Limits = driver.Limits{
		MaxData: min(limits.MaxData, driver.MaxData), MaxChange: min(limits.MaxChange, driver.MaxChange), MaxItems: min(limits.MaxItems, driver.MaxItems),
	}
	return t.runProbe(ctx, harness.CaseOptions{}, func(ctx context.Context, env *Env) error {
		if _, err := env.PrimaryHost().Open(ctx, env.NewLocation()); err != nil {
			return harness.Mismatch(err, "a handle from Open")
		}
		return nil
	})
}

// MeasureLatency returns the mean latency of a small commit and a small read, or 0 if they fail.
func (t *Target) MeasureLatency(ctx context.Context) (latency time.Duration) {
	_ = t.runProbe(ctx, harness.CaseOptions{ShortTimeouts: true}, func(ctx context.Context, env *Env) error { // the rules report its errors
		handle, err := env.PrimaryHost().Open(ctx, env.NewLocation())
		if err != nil {
			return err
		}
		latency = harness.MeasureLatency(func(index int) error {
			_ = handle.Commit(ctx, driver.Change{Conversation: "c", Expected: int64(index), Entries: []driver.Entry{{Log: "a", Position: int64(index + 1)}}})
			_, _ = handle.Head(ctx, "c")
			return ctx.Err() // an occasional error is allowed, and takes as long as a result
		}) / 2
		return nil
	})
	return latency
}

// startChild starts a process that serves the driver. The first child of a command also
// declares the target's name, traits and limits.
func (t *Target) startChild(ctx context.Context, number int) (peer process.Peer[*stdio.Client], err error) {
	if t.IsCommand() {
		peer.Process, err = process.StartShell(t.subject.Command)
	} else {
		peer.Process, err = t.harness.StartSelf("", t.subject.ChildEnv)
	}
	if err != nil {
		return peer, err
	}
	peer.Client = stdio.NewClient(peer.Process.Output, peer.Process.Input, t.harness.NewTracer(number))
	return peer, harness.Handshake(ctx, t.harness, peer, func(ctx context.Context) error {
		hello, err := peer.Client.Hello(ctx)
		if err == nil && number == 1 && t.IsCommand() {
			t.Name, t.Limits = cmp.Or(hello.Name, "exec"), hello.Limits
			t.Traits, err = subject.ParseTraits(hello.Traits)
		}
		return err
	})
}

// runProbe runs a case that belongs to no rule.
func (t *Target) runProbe(ctx context.Context, options harness.CaseOptions, body func(context.Context, *Env) error) error {
	return t.harness.RunCase(ctx, options, func(ctx context.Context, run *harness.CaseRun) error { return body(ctx, t.NewEnv(run)) })
}

// Close stops the target's child processes.
func (t *Target) Close() { t.pool.Close() }

// IsCommand reports whether the driver is another program, reached over the wire protocol.
func (t *Target) IsCommand() bool { return t.subject.Command != "" }

// IsMultiProcess reports whether other processes can reach the driver's data.
func (t *Target) IsMultiProcess() bool { return process.Supported && !t.Traits.Has(subject.Volatile) }

// NeedsSeparatePurge reports whether a purge must be sent in a change of its own. That is so
// for a driver with no transactions: no version check, and one item in a change.
func (t *Target) NeedsSeparatePurge() bool {
	return t.Traits.Has(subject.Unconditional) && t.Limits.MaxItems == 1
}

// ExplainUnsuitable says why the driver cannot host a layer that needs every driver method and
// the minimum limits, or returns "" if it can.
func (t *Target) ExplainUnsuitable(minimum driver.Limits) string {
	if traits := t.Traits & subject.Partial; traits != 0 {
		return traits.String()
	}
	if t.Limits.MaxData < minimum.MaxData || t.Limits.MaxChange < minimum.MaxChange || t.Limits.MaxItems < minimum.MaxItems {
		return fmt.Sprintf("the store's limits are too small: these cases need %+v", minimum)
	}
	return ""
}
