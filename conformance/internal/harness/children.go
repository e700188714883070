package harness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/agentconform/agentconform/conformance/internal/process"
	"github.com/agentconform/agentconform/internal/secret"
)

// StartSelf starts this program again, with the role rolePrefix + Config.Role and env
// added to its environment. The caller kills it.
func (h *Harness) StartSelf(rolePrefix string, env []string) (*process.Process, error) {
	// GOTMPDIR, because a killed child cannot remove the directories of its t.TempDir.
	return process.StartSelf(rolePrefix+h.config.Role, h.config.ChildArgs, slices.Concat([]string{"GOTMPDIR=" + h.rootDirectory}, env))
}

// NewTracer returns the trace hook for the child with that number, or nil without Config.Trace.
func (h *Harness) NewTracer(number int) func(sent bool, line []byte) {
	if h.config.Trace == nil {
		return nil
	}
	return func(sent bool, line []byte) {
		arrow := "←"
		if sent {
			arrow = "→"
		}
		text := string(line)
		if !sent && strings.Contains(text, `"error"`) && strings.Contains(text, `"message"`) {
			text = secret.Truncate(text)
		}
		text = h.secrets.Mask(text)
		h.traceMu.Lock()
		defer h.traceMu.Unlock()
		_, _ = fmt.Fprintf(h.config.Trace, "%d %s %s\n", number, arrow, text) // a trace never fails a run
	}
}

// Handshake calls hello on a new child, with twice the call timeout. If that fails, it kills
// the child and returns an error that ends with the child's standard error.
func Handshake[C process.Connection](ctx context.Context, h *Harness, peer process.Peer[C], hello func(context.Context) error) error {
	timeout := 2 * h.config.CallTimeout
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	err := hello(ctx)
	if err == nil {
		return nil
	}
	cause := cmp.Or(peer.DescribeFailure(), "hello: "+err.Error())
	if errors.Is(err, context.DeadlineExceeded) {
		cause = fmt.Sprintf("no response to hello in %v", timeout)
	}
	peer.Process.Kill()
	if log := peer.Process.Log(); log != "" {
		cause += "\nits standard error ends:\n" + log
	}
	return errors.New(h.Sanitize(cause))
}

// child is a process that a case has borrowed.
type child struct {
	process         *process.Process
	describeFailure func() string
	returnToPool    func()
}

// Borrow takes a child from pool for the rest of the case. The case fails if the child exits
// or breaks the protocol without having been killed.
func Borrow[C process.Connection](ctx context.Context, r *CaseRun, pool *process.Pool[C]) (process.Peer[C], error) {
	if err := context.Cause(ctx); err != nil {
		return process.Peer[C]{}, err
	}
	peer, err := pool.Get(ctx)
	if err != nil {
		err = fmt.Errorf("another process does not start: %w", err)
		r.Abort(err)
		return peer, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.children = append(r.children, child{peer.Process, peer.DescribeFailure, func() { pool.Put(peer) }})
	return peer, nil
}

// checkChildren aborts the case if a child has exited or broken the protocol.
func (r *CaseRun) checkChildren() {
	for _, c := range r.children {
		if c.process.WasKilled() {
			continue
		}
		if failure := c.describeFailure(); failure != "" {
			r.Abort(Mismatch(failure, "one line of JSON-RPC in response to each request"))
		}
	}
}

// killChildrenIfAborted kills the children of an aborted case, which may be hung or in a call.
func (r *CaseRun) killChildrenIfAborted() {
	if r.ctx.Err() != nil {
		for _, c := range r.children {
			c.process.Kill()
		}
	}
}

// readChildLogs returns the standard error of the last two children that wrote any.
func (r *CaseRun) readChildLogs() string {
	var logs []string
	for _, c := range r.children {
		if log := c.process.Log(); log != "" {
			logs = append(logs, log)
		}
	}
	return strings.Join(logs[max(0, len(logs)-2):], "\n")
}

// A child that was sent more than maxPooledBytes in one case is not reused, since a runtime
// with a garbage collector keeps the memory.
const maxPooledBytes = 12 << 20

// releaseChildren returns the idle, healthy children to their pools, and kills the others.
func (r *CaseRun) releaseChildren() {
	for _, c := range r.children {
		if r.ctx.Err() != nil || c.process.WasKilled() || c.describeFailure() != "" {
			c.process.Kill()
			continue
		}
		if r.sentBytes.Load() > maxPooledBytes {
			c.process.Retire()
		}
		c.returnToPool()
	}
}
