package process

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/agentconform/agentconform/internal/jsonrpc"
)

// Connection is the parent's side of the JSON-RPC connection to a child.
type Connection interface {
	Done() <-chan struct{} // closed when the connection has failed
	Err() error            // the reason
}

// Peer is a child process and the client that calls it.
type Peer[C Connection] struct {
	Process *Process
	Client  C
}

// DescribeFailure says why the child can no longer be called, or returns "" if it can.
func (p Peer[C]) DescribeFailure() string {
	select {
	case <-p.Client.Done():
	default:
		return ""
	}
	if _, ok := errors.AsType[*jsonrpc.ProtocolError](p.Client.Err()); ok {
		return p.Client.Err().Error()
	}
	return "the subject's process ended: " + cmp.Or(p.Process.WaitForExit(time.Second), "it closed its output")
}

// maxConcurrentStarts bounds the children that are starting at one time. Start-up uses the processor, and
// a caller that waits often gets a child that has become idle before a new one is ready.
const maxConcurrentStarts = 2

// maxIdleCount bounds the memory of idle children. It exceeds the number that one case uses.
const maxIdleCount = 8

// Pool keeps child processes between cases, so that their start-up time is paid once.
type Pool[C Connection] struct {
	start  func(ctx context.Context, number int) (Peer[C], error)
	ctx    context.Context // of the children that are starting
	cancel context.CancelFunc
	starts sync.WaitGroup

	mu            sync.Mutex
	changed       *sync.Cond
	idle          []Peer[C]
	startedCount  int
	startingCount int
	failureCount  int
	lastFailure   error
}

// NewPool returns an empty pool. start starts a child and waits until it is ready. Children are numbered from 1.
func NewPool[C Connection](start func(ctx context.Context, number int) (Peer[C], error)) *Pool[C] {
	p := &Pool[C]{start: start}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	p.changed = sync.NewCond(&p.mu)
	return p
}

// Get returns the first child that is idle or has started. The caller kills it or passes it to Put.
func (p *Pool[C]) Get(ctx context.Context) (Peer[C], error) {
	defer context.AfterFunc(ctx, func() { p.update(func() {}) })()
	p.mu.Lock()
	defer p.mu.Unlock()
	for failureCount := p.failureCount; len(p.idle) == 0; p.changed.Wait() {
		if ctx.Err() != nil {
			return Peer[C]{}, context.Cause(ctx)
		}
		if p.failureCount > failureCount {
			return Peer[C]{}, p.lastFailure
		}
		// The first child starts alone. Later ones start together, since a case that needs one often needs more.
		for p.startingCount < maxConcurrentStarts && (p.startedCount != 1 || p.startingCount == 0) {
			p.startInBackground()
		}
	}
	peer := p.idle[len(p.idle)-1]
	p.idle = p.idle[:len(p.idle)-1]
	return peer, nil
}

// startInBackground needs p.mu.
func (p *Pool[C]) startInBackground() {
	p.startedCount++
	p.startingCount++
	number := p.startedCount
	p.starts.Go(func() {
		peer, err := p.start(p.ctx, number)
		p.update(func() {
			p.startingCount--
			if err != nil {
				p.failureCount, p.lastFailure = p.failureCount+1, err
			} else {
				p.idle = append(p.idle, peer)
			}
		})
	})
}

// update changes the pool's state, and wakes the callers of Get.
func (p *Pool[C]) update(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
	p.changed.Broadcast()
}

// Put returns an idle child to the pool. It stops the child instead if it is retired, or the pool is full.
func (p *Pool[C]) Put(peer Peer[C]) {
	isKept := false
	p.update(func() {
		isKept = len(p.idle) < maxIdleCount && !peer.Process.retired.Load()
		if isKept {
			p.idle = append(p.idle, peer)
		}
	})
	if !isKept {
		peer.Process.Stop()
	}
}

// Close stops the children that are idle or starting.
func (p *Pool[C]) Close() {
	p.cancel()
	p.starts.Wait()
	p.StopIdle()
}

// StopIdle stops the idle children, to free their memory.
func (p *Pool[C]) StopIdle() {
	var idle []Peer[C]
	p.update(func() { idle, p.idle = p.idle, nil })
	var stops sync.WaitGroup
	for _, peer := range idle {
		stops.Go(peer.Process.Stop)
	}
	stops.Wait()
}
