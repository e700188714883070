package drivertarget

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/agentconform/agentconform/conformance/internal/harness"
	"github.com/agentconform/agentconform/conformance/subject"
	"github.com/agentconform/agentconform/driver"
)

// Env is the environment of one case on a driver.
type Env struct {
	Run    *harness.CaseRun
	Target *Target

	// PrimaryHost returns the host in which the case does most of its work: this process
	// for a Go driver, and a child for a command.
	PrimaryHost func() *Host
}

// NewEnv returns the environment of run.
func (t *Target) NewEnv(run *harness.CaseRun) *Env {
	env := &Env{Run: run, Target: t}
	env.PrimaryHost = sync.OnceValue(func() *Host {
		if t.IsCommand() {
			return env.borrowHost(run.Context())
		}
		return &Host{env: env, hooks: t.subject}
	})
	return env
}

// WithEnv adapts a function that runs a case in an [Env] to the engine's signature.
func WithEnv[C any](runCase func(context.Context, *Env, C) error) func(context.Context, *harness.CaseRun, *Target, C) error {
	return func(ctx context.Context, run *harness.CaseRun, t *Target, c C) error {
		return runCase(ctx, t.NewEnv(run), c)
	}
}

// NewLocation returns a new, empty location, which is dropped when the case ends.
func (e *Env) NewLocation() string { return e.Run.CreateLocation(e.dropLocation) }

// dropLocation calls the Drop hook once, and ignores its error: no rule covers it.
func (e *Env) dropLocation(ctx context.Context, location string) {
	host := e.PrimaryHost()
	if host.wasKilled() || e.Target.IsCommand() && host.process == nil {
		if !e.Target.IsMultiProcess() {
			return
		}
		host = e.borrowHost(ctx)
	}
	if host.hooks.Drop != nil {
		_ = e.Run.Call(ctx, "Drop", 0, func() error { return host.hooks.Drop(ctx, location) })
	}
}

// RetryBusy repeats call while it returns [driver.ErrBusy], for a bounded time.
func (e *Env) RetryBusy(call func() error) error { return e.Run.RetryOn(driver.ErrBusy, call) }

// NewChildHost returns a host in a process of its own. If there is none, it aborts the case
// as inconclusive.
func (e *Env) NewChildHost() *Host {
	if !e.Target.IsCommand() {
		if err := e.Target.checkSharedStore(); err != nil {
			e.Run.Abort(fmt.Errorf("a child process does not see what this one wrote (%s): "+
				"pass it what it needs in ChildEnv, or declare the trait Volatile", err.Error()))
		}
	}
	return e.borrowHost(e.Run.Context())
}

// borrowHost returns a host in a pooled child. If that fails, every hook returns the error.
func (e *Env) borrowHost(ctx context.Context) *Host {
	peer, err := harness.Borrow(ctx, e.Run, e.Target.pool)
	if err != nil {
		return &Host{env: e, hooks: subject.Driver{
			Open: func(context.Context, string) (driver.Driver, error) { return nil, err },
			Lock: func(context.Context, string, string) (func() error, error) { return nil, err },
		}}
	}
	return &Host{env: e, process: peer.Process, hooks: subject.Driver{Open: peer.Client.Open, Lock: peer.Client.Lock, Drop: peer.Client.Drop}}
}

// GetLockHolder returns a host that can lock location. It is another process if inChild is
// set, or if the driver is a command, which might not respond while it holds a lock.
func (e *Env) GetLockHolder(ctx context.Context, location string, inChild bool) (*Host, error) {
	if t := e.Target; !inChild && !t.IsCommand() || !t.IsMultiProcess() || t.Traits.Has(subject.Exclusive) {
		return e.PrimaryHost(), nil
	}
	holder := e.NewChildHost()
	if _, err := holder.Open(ctx, location); err != nil {
		return nil, harness.Mismatch(err, "a handle").After("Open, in another process")
	}
	return holder, nil
}

// probeSharedStore checks that a child, which repeats the program's set-up, reaches the same
// store. If it did not, every check across processes would be a false positive.
func probeSharedStore(ctx context.Context, env *Env) error {
	location := env.NewLocation()
	local, err := env.PrimaryHost().Open(ctx, location)
	if err != nil {
		return err
	}
	change := driver.Change{Conversation: "c", Entries: []driver.Entry{{Log: "a", Position: 1}}}
	for range 40 { // until the outcome is known
		if err := env.RetryBusy(func() error { return local.Commit(ctx, change) }); err == nil || driver.Refused(err) {
			break
		}
	}
	readEntry := func(handle driver.Driver) (found bool, err error) {
		err = env.RetryBusy(func() error {
			entries, err := handle.Read(ctx, "c", "a", 0, 1)
			found = len(entries) > 0
			return err
		})
		return found, err
	}
	foundLocally, _ := readEntry(local) // the rules report a store that fails here
	_ = env.RetryBusy(local.Close)
	remote, err := env.borrowHost(ctx).Open(ctx, location)
	if err != nil {
		return err
	}
	if found, err := readEntry(remote); foundLocally && !found {
		return errors.Join(errors.New("the store is empty there"), err)
	}
	return nil
}
