// Package childprocess runs a runtime instance in a child process, so that a crash can be a real
// SIGKILL. The instance's handlers and listeners stay in the parent, and are called over JSON-RPC.
package childprocess

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"

	"github.com/agentconform/agentconform/conformance/internal/harness"
	"github.com/agentconform/agentconform/conformance/internal/suite/runtimesuite/testcase"
	"github.com/agentconform/agentconform/conformance/subject"
	"github.com/agentconform/agentconform/driver"
	"github.com/agentconform/agentconform/internal/jsonrpc"
)

// These are notifications, which take effect before any later message. Every other method
// is a call, named after the Go method or Env field that it invokes.
const (
	methodSignal = "signal" // the channel SignalID has been closed
	methodChunk  = "chunk"  // Text is a chunk of the Model call StreamID
)

// message holds the arguments or the results of any method. Both ends are the same program,
// so it is not a stable format.
type message struct {
	SignalID int // in a call, the caller's context
	AbortID  int // in a call of Run, Request.Abort
	StreamID int64

	Text, Key, Conversation string
	Count                   int
	Flag                    bool
	Agent                   subject.Spec
	Prompt                  []subject.Message
	Turn                    subject.Turn
	Call                    subject.Call
	Result                  subject.Result
	Event                   subject.Event
	Outcome                 subject.Outcome
	Replay                  subject.Fold
	Steps                   []subject.Step
	Scenario                testcase.Scenario
	Violation               *harness.Violation

	Err   *remoteError
	Panic string
}

// payload is a message inside a JSON-RPC line. It is gob, and not JSON, because JSON would
// replace invalid UTF-8 in a string and omit the fields of [subject.Spec] that are tagged "-".
type payload struct{ Gob []byte }

func encodePayload(m message) payload {
	var buffer bytes.Buffer
	_ = gob.NewEncoder(&buffer).Encode(m) // plain data always encodes
	return payload{buffer.Bytes()}
}

func (p payload) decode() (m message, err error) {
	err = gob.NewDecoder(bytes.NewReader(p.Gob)).Decode(&m)
	return m, err
}

// remoteError holds the properties of an error that the suite and the runtime test for.
type remoteError struct {
	Text, ToolTag      string
	IsBusy, IsCanceled bool
}

func newRemoteError(err error) *remoteError {
	result := &remoteError{Text: err.Error(), IsBusy: errors.Is(err, driver.ErrBusy), IsCanceled: errors.Is(err, context.Canceled)}
	if toolErr, ok := errors.AsType[*subject.ToolError](err); ok {
		result.ToolTag = toolErr.Tag
	}
	return result
}

func (e *remoteError) Error() string { return e.Text }

func (e *remoteError) Is(target error) bool {
	return e.IsBusy && target == driver.ErrBusy || e.IsCanceled && target == context.Canceled
}

// serveFunc serves one call or chunk. ctx ends when the caller's context does.
type serveFunc func(ctx context.Context, c *connection, method string, args message) (message, error)

// connection adds to JSON-RPC what a local call has: cancellation, error types and panics.
//
// A signal is a channel that one end closes and the other observes. No message overtakes one:
// a handler that returns after an abort must find the runtime already aborted.
type connection struct {
	serve   serveFunc
	imports sync.Map // the peer's signals, from ID to importedSignal

	mu           sync.Mutex
	rpc          *jsonrpc.Conn
	exports      map[int]<-chan struct{} // the signals whose closing has not been sent, by ID
	lastSignalID int
}

func newConnection(in io.Reader, out io.Writer, serve serveFunc) *connection {
	c := &connection{serve: serve, exports: map[int]<-chan struct{}{}}
	c.mu.Lock() // a request may be served before NewConn returns
	defer c.mu.Unlock()
	c.rpc = jsonrpc.NewConn(context.Background(), in, out, jsonrpc.Options{Handler: func(method string) jsonrpc.Method {
		return jsonrpc.Bind(func(_ context.Context, params payload) (any, error) { return c.dispatch(method, params) })
	}})
	return c
}

// dispatch serves one incoming message and returns the response, or nil for a notification.
func (c *connection) dispatch(method string, params payload) (any, error) {
	args, err := params.decode()
	switch {
	case err != nil:
		return nil, err
	case method == methodSignal:
		c.importSignal(args.SignalID).cancel()
		return nil, nil
	case method == methodChunk:
		_, err = c.serve(context.Background(), c, method, args)
		return nil, err
	}
	results := c.serveCall(method, args)
	c.flushSignals()
	return encodePayload(results), nil
}

// serveCall returns the results of a call, with its error or panic stored in them.
func (c *connection) serveCall(method string, args message) (results message) {
	defer func() {
		if value := recover(); value != nil {
			results.Panic = fmt.Sprint(value)
		}
	}()
	results, err := c.serve(c.importSignal(args.SignalID).ctx, c, method, args)
	if err != nil {
		results.Err = newRemoteError(err)
	}
	return results
}

// call invokes method in the peer. Like a local call, it waits for the results even after ctx
// ends, and it panics if the method panicked.
func (c *connection) call(ctx context.Context, method string, args message) (message, error) {
	args.SignalID = c.exportSignal(ctx.Done())
	c.flushSignals()
	var response payload
	if err := c.rpc.Call(context.Background(), method, encodePayload(args), &response); err != nil {
		return message{}, err
	}
	results, err := response.decode()
	switch {
	case results.Panic != "":
		panic(results.Panic)
	case results.Err == nil:
		return results, err
	case results.Err.ToolTag != "":
		return results, &subject.ToolError{Tag: results.Err.ToolTag}
	}
	return results, results.Err
}

// notify sends a notification. If the connection has ended, the pending calls report that.
func (c *connection) notify(method string, args message) {
	_ = c.rpc.Notify(context.Background(), method, encodePayload(args))
}

// exportSignal returns the ID under which the peer can import signal, which may be nil.
func (c *connection) exportSignal(signal <-chan struct{}) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	if signal == nil {
		return 0
	}
	c.lastSignalID++
	c.exports[c.lastSignalID] = signal
	go func() {
		select {
		case <-signal:
			c.flushSignals()
		case <-c.rpc.Done():
		}
	}()
	return c.lastSignalID
}

// flushSignals notifies the peer of every exported signal that has been closed. It is called
// before any other message is sent.
func (c *connection) flushSignals() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, id := range slices.Sorted(maps.Keys(c.exports)) { // Run's abort signal precedes its context
		select {
		case <-c.exports[id]:
			delete(c.exports, id)
			c.notify(methodSignal, message{SignalID: id})
		default:
		}
	}
}

// importedSignal is the local copy of a signal of the peer.
type importedSignal struct {
	ctx    context.Context
	cancel context.CancelFunc
}

// importSignal returns the signal with that ID, and creates it on first use: the notification
// that closes it may be served before the call that it belongs to.
func (c *connection) importSignal(id int) importedSignal {
	ctx, cancel := context.WithCancel(context.Background())
	signal, _ := c.imports.LoadOrStore(id, importedSignal{ctx, cancel})
	return signal.(importedSignal)
}
