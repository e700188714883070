package stdio

import (
	"context"
	"errors"
	"io"

	"github.com/agentconform/agentconform/driver"
	"github.com/agentconform/agentconform/internal/jsonrpc"
)

// Server exposes a Go driver over the protocol.
type Server struct {
	Hello Hello

	// Open returns a handle on the store at location. It is required.
	Open func(ctx context.Context, location string) (driver.Driver, error)

	// Lock holds the write lock that covers a conversation until unlock is
	// called. If it is nil, a lock request fails with "method not found".
	Lock func(ctx context.Context, location, conversation string) (unlock func() error, err error)

	// Drop removes a location's data. If it is nil, a drop request fails with "method not found".
	Drop func(ctx context.Context, location string) error
}

// session is the state of one call of Serve.
type session struct {
	server  Server
	handles *registry[driver.Driver]
	locks   *registry[heldLock]
}

// Serve reads requests from r, executes them concurrently, and writes responses
// to w. It returns nil at the end of r, and an error if a stream fails, a line is
// over the limit or ctx ends; a read of r may then still be blocked. Before it
// returns, it responds to every accepted request and releases every lock and handle.
//
// A panic in the driver is not recovered.
func (s Server) Serve(ctx context.Context, r io.Reader, w io.Writer) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	state := &session{server: s, handles: newRegistry[driver.Driver](), locks: newRegistry[heldLock]()}
	conn := jsonrpc.NewConn(ctx, r, w, jsonrpc.Options{Handler: state.newHandler(), ErrorData: encodeErrorData, ServerOnly: true})
	<-conn.Done()

	// Release the locks before Wait, since an accepted request may be blocked on one.
	unlockErr := state.locks.closeAll()
	err := conn.Wait()
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return errors.Join(err, unlockErr, state.handles.closeAll())
}
