package frameworksuite

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/agentconform/agentconform/conformance/internal/harness"
	"github.com/agentconform/agentconform/conformance/internal/process"
	"github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite/script"
	"github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite/testcase"
	"github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite/value"
	"github.com/agentconform/agentconform/conformance/subject"
)

// session is one location with its processes and clients, and the log of all that was done to it.
type session struct {
	ctx          context.Context
	run          *harness.CaseRun
	target       *Target
	location     string
	useProcesses bool // each client has its own process

	clients    map[int]*Client
	statements []script.Statement
	callCount  atomic.Int64
	// resolvedMethods maps a preferred method to the method and style that served it, for a call with no response.
	resolvedMethods sync.Map
	killCount       int

	mu         sync.Mutex // guards the fields below while clients open concurrently
	peers      map[int]process.Peer[*connection]
	stores     []*openedStore
	storeCount int
}

func newSession(ctx context.Context, run *harness.CaseRun, target *Target, useProcesses bool) *session {
	s := &session{
		ctx: ctx, run: run, target: target, useProcesses: useProcesses && target.isMultiProcess(),
		clients: map[int]*Client{}, peers: map[int]process.Peer[*connection]{},
	}
	s.location = run.CreateLocation(s.cleanUp)
	return s
}

// cleanUp closes the stores and drops the location. It ignores errors, which no rule covers.
func (s *session) cleanUp(ctx context.Context, location string) {
	for _, store := range s.stores {
		if !store.peer.Process.WasKilled() {
			_, _ = s.request(ctx, store.peer, "close", "closing the store", map[string]any{"handle": store.handle}, 0)
		}
	}
	peer, ok := s.peers[0]
	if !ok || peer.Process.WasKilled() {
		if !s.target.hasDrop {
			return
		}
		var err error
		if peer, err = harness.Borrow(ctx, s.run, s.target.pool); err != nil {
			return
		}
	}
	_, _ = s.request(ctx, peer, "drop", "dropping the store", map[string]any{"location": location}, 0)
}

// getPeer returns the process with that number, and borrows it on first use.
func (s *session) getPeer(number int) (peer process.Peer[*connection], err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	peer, ok := s.peers[number]
	if !ok {
		if peer, err = harness.Borrow(s.ctx, s.run, s.target.pool); err == nil {
			s.peers[number] = peer
		}
	}
	return peer, err
}

// response is the result of any request to the shim.
type response struct {
	Error *Error
	// Of open:
	Handle  int
	Type    string
	Members []string
	// Of call:
	Absent        bool
	Method, Style string
	Value         value.Any
}

// request sends one request, which the trace calls description and which carries about byteCount bytes.
func (s *session) request(ctx context.Context, peer process.Peer[*connection], method, description string, params map[string]any, byteCount int) (response, error) {
	var result response
	if err := s.run.Call(ctx, description, byteCount, func() error { return peer.Client.Call(ctx, method, params, &result) }); err != nil {
		return response{}, err
	}
	return result, nil
}

// getClient returns the client with that index. A volatile or exclusive store has only one.
func (s *session) getClient(index int) *Client {
	if !s.target.isMultiProcess() {
		index = 0
	}
	if s.clients[index] == nil {
		s.clients[index] = &Client{Target: s.target, session: s, stores: map[string]*openedStore{}, log: &s.statements}
		if s.useProcesses {
			s.clients[index].process = index
		}
	}
	return s.clients[index]
}

// closeClients closes every store, except a volatile one, whose data would be lost.
func (s *session) closeClients() error {
	if s.target.Traits.Has(subject.Volatile) {
		return nil
	}
	for _, index := range slices.Sorted(maps.Keys(s.clients)) {
		if err := s.clients[index].closeStores(); err != nil {
			return err
		}
	}
	return nil
}

// newClientInOwnProcess returns a client that no step's index refers to, for a process that will be killed.
func (s *session) newClientInOwnProcess() *Client {
	s.killCount++
	return &Client{Target: s.target, session: s, stores: map[string]*openedStore{}, log: &s.statements, process: s.countSharedProcesses() + s.killCount - 1}
}

// countSharedProcesses returns how many process numbers are reserved for the steps' clients.
func (s *session) countSharedProcesses() int {
	if s.useProcesses {
		return testcase.MaxClients
	}
	return 1
}
