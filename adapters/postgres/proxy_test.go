package postgres_test

import (
	"net"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

// proxy is a TCP proxy to a test's server. It counts traffic and injects faults.
type proxy struct {
	addr string
	// The connection is closed after this many more bytes. A negative value disables the fault.
	requestBytesUntilCut, responseBytesUntilCut atomic.Int64
	dropResponses                               atomic.Bool

	sent, received  atomic.Int64 // bytes to and from the server
	roundTrips      atomic.Int64
	openConnections atomic.Int64
}

func newProxy(t *testing.T, server string) *proxy {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	p := &proxy{addr: listener.Addr().String()}
	p.clearFaults()
	var goroutines sync.WaitGroup
	t.Cleanup(func() {
		_ = listener.Close()
		goroutines.Wait()
	})
	goroutines.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			goroutines.Go(func() { p.serve(client, server) })
		}
	})
	return p
}

func (p *proxy) clearFaults() {
	p.requestBytesUntilCut.Store(-1)
	p.responseBytesUntilCut.Store(-1)
	p.dropResponses.Store(false)
}

// serve forwards traffic between client and the server at address, until either closes or
// a fault cuts the connection.
func (p *proxy) serve(client net.Conn, address string) {
	p.openConnections.Add(1)
	defer p.openConnections.Add(-1)
	server, err := net.Dial("tcp", address)
	if err != nil {
		_ = client.Close()
		return
	}
	var awaitingResponse atomic.Bool
	forward := func(from, to net.Conn, bytesUntilCut *atomic.Int64, shouldForward func(n int64) bool) {
		defer func() { _, _ = client.Close(), server.Close() }()
		for buffer := make([]byte, 64<<10); ; {
			n, err := from.Read(buffer)
			if err != nil {
				return
			}
			if !shouldForward(int64(n)) {
				continue
			}
			if remaining := bytesUntilCut.Load(); remaining >= int64(n) {
				bytesUntilCut.Add(-int64(n))
			} else if remaining >= 0 {
				bytesUntilCut.Store(-1)
				_, _ = to.Write(buffer[:remaining])
				return
			}
			if _, err := to.Write(buffer[:n]); err != nil {
				return
			}
		}
	}
	var requests sync.WaitGroup
	defer requests.Wait()
	requests.Go(func() {
		forward(client, server, &p.requestBytesUntilCut, func(n int64) bool {
			p.sent.Add(n)
			awaitingResponse.Store(true)
			return true
		})
	})
	forward(server, client, &p.responseBytesUntilCut, func(n int64) bool {
		p.received.Add(n)
		if awaitingResponse.Swap(false) {
			p.roundTrips.Add(1)
		}
		return !p.dropResponses.Load()
	})
}
