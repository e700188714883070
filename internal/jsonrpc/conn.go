// Package jsonrpc is the transport between the suite and its child processes:
// JSON-RPC 2.0 with one object per line. Either end of a [Conn] can send
// requests and notifications. Batches are not supported.
//
// Messages are encoded with encoding/json, which replaces invalid UTF-8 in a
// string. Use []byte for a value that must arrive unchanged.
package jsonrpc

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"sync"
	"time"
)

// DefaultMaxLineBytes is the line limit when [Options.MaxLineBytes] is 0.
const DefaultMaxLineBytes = 128 << 20

// exitGracePeriod is how long a failed write waits for the peer's output to
// end. If the peer has exited, EOF or its last line explains the failure better
// than a broken pipe does.
const exitGracePeriod = time.Second

// Options configures a [Conn]. The zero value is a client that serves no requests.
type Options struct {
	// Handler serves incoming requests and notifications. If it is nil, every
	// incoming line must be a response.
	Handler Handler

	// ErrorData, if not nil, returns the "data" member of the error response for
	// err, which a [Method] returned or which wraps [ErrInvalidParams].
	ErrorData func(err error) any

	// ServerOnly makes the connection treat every incoming line as a request and
	// send an error response to a malformed one, as a JSON-RPC server must.
	// Otherwise a malformed line ends the connection with a [*ProtocolError].
	// It requires a Handler.
	ServerOnly bool

	// MaxLineBytes limits a line in both directions, excluding the line ending.
	MaxLineBytes int

	// Trace, if not nil, receives every line without its ending. Calls do not
	// overlap, and line is valid only during the call.
	Trace func(sent bool, line []byte)
}

// Conn is one end of a connection. It is safe for concurrent use.
type Conn struct {
	options Options
	done    chan struct{}

	// ctx is passed to every Method. It is cancelled if a response cannot be written.
	ctx    context.Context
	cancel context.CancelCauseFunc

	writer    io.Writer
	writeLock chan struct{} // a mutex that a select can wait for
	traceMu   sync.Mutex

	mu       sync.Mutex
	err      error
	lastID   int64
	pending  map[int64]*pendingCall
	handlers sync.WaitGroup // incremented under mu, and only while err is nil
}

// NewConn returns a connection that reads from r and writes to w. It ends when
// ctx ends, a stream ends or fails, or the peer violates the protocol. It closes
// neither stream, so its goroutine exits only when a read of r returns.
//
// Reading starts at once: a Handler may run before NewConn returns. A [Method]
// that needs the connection gets it with [FromContext].
func NewConn(ctx context.Context, r io.Reader, w io.Writer, options Options) *Conn {
	options.MaxLineBytes = cmp.Or(options.MaxLineBytes, DefaultMaxLineBytes)
	c := &Conn{
		options: options, done: make(chan struct{}), pending: map[int64]*pendingCall{},
		writer: w, writeLock: make(chan struct{}, 1),
	}
	c.ctx, c.cancel = context.WithCancelCause(context.WithValue(ctx, connKey{}, c))
	context.AfterFunc(c.ctx, func() { c.terminate(context.Cause(c.ctx)) })
	go func() { c.terminate(readLines(r, options.MaxLineBytes, c.dispatchLine)) }()
	return c
}

type connKey struct{}

// FromContext returns the connection that passed ctx to a [Method].
func FromContext(ctx context.Context) *Conn { return ctx.Value(connKey{}).(*Conn) }

// Done returns a channel that is closed when the connection ends, before any
// call fails for that reason. Later calls fail immediately.
func (c *Conn) Done() <-chan struct{} { return c.done }

// Err returns nil until Done is closed. Then it returns [io.EOF] if the peer's
// output ended, a [*ProtocolError] if the peer violated the protocol, or the
// error of a stream or of the connection's context.
func (c *Conn) Err() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.err
}

// Wait blocks until the connection has ended and every accepted request has
// been served. It returns the error of the connection's context or of a failed
// response write, if there is one, and otherwise [Conn.Err].
func (c *Conn) Wait() error {
	<-c.done
	c.handlers.Wait()
	return cmp.Or(context.Cause(c.ctx), c.Err())
}

// terminate ends the connection with err, unless it has already ended.
func (c *Conn) terminate(err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.err == nil {
		c.err = err
		close(c.done)
	}
}

// sendRequest returns once request is next in the output order. The write runs
// in another goroutine, because it blocks forever if the peer hangs and the
// caller must still be able to return.
func (c *Conn) sendRequest(ctx context.Context, request outgoingMessage) error {
	if err := cmp.Or(ctx.Err(), c.Err()); err != nil {
		return err
	}
	line, err := encodeLine(request, c.options.MaxLineBytes)
	if err != nil {
		return err
	}
	select {
	case c.writeLock <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	case <-c.done:
		return c.Err()
	}
	go func() {
		if err := c.writeAndUnlock(line); err != nil {
			select {
			case <-c.done:
			case <-time.After(exitGracePeriod):
				c.terminate(fmt.Errorf("the peer stopped reading its input: %w", err))
			}
		}
	}()
	return nil
}

// writeAndUnlock writes line and releases writeLock, which the caller acquired.
func (c *Conn) writeAndUnlock(line []byte) error {
	defer func() { <-c.writeLock }()
	c.traceLine(true, line[:len(line)-1])
	_, err := c.writer.Write(line)
	return err
}

func (c *Conn) traceLine(sent bool, line []byte) {
	if c.options.Trace != nil {
		c.traceMu.Lock()
		defer c.traceMu.Unlock()
		c.options.Trace(sent, line)
	}
}
