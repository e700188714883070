package stdio

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/agentconform/agentconform/driver"
	"github.com/agentconform/agentconform/internal/jsonrpc"
)

// Client calls a driver at the other end of two streams. It is safe for
// concurrent use: requests overlap, and responses may arrive in any order.
//
// A call whose context has ended sends nothing. One whose context ends later
// returns at once; the peer still executes it, and the response is discarded.
// Calls on a closed handle and changes over the peer's limits are forwarded, so
// it is the peer that rejects them.
type Client struct{ conn *jsonrpc.Conn }

// NewClient returns a client that writes requests to w and reads responses from
// r until the connection ends. Call [Client.Hello] first.
//
// If trace is not nil, it receives every line without its ending. Its calls do
// not overlap, and it must not retain line.
func NewClient(r io.Reader, w io.Writer, trace func(sent bool, line []byte)) *Client {
	return &Client{jsonrpc.NewConn(context.Background(), r, w, jsonrpc.Options{Trace: trace})}
}

// Done is closed when the connection ends, before any call fails for that
// reason. Later calls fail immediately.
func (c *Client) Done() <-chan struct{} { return c.conn.Done() }

// Err is nil until Done is closed. Then it is [io.EOF] if the peer's output
// ended, a [*ProtocolError] if the peer violated the protocol, or the error of a stream.
func (c *Client) Err() error { return c.conn.Err() }

// callMethod sends a request, and converts its failure to the errors of package driver.
func (c *Client) callMethod(ctx context.Context, method string, params, result any) error {
	err := c.conn.Call(ctx, method, params, result)
	if response, ok := errors.AsType[*jsonrpc.Error](err); ok {
		return decodeError(response)
	}
	if errors.Is(err, jsonrpc.ErrLineTooLong) {
		return fmt.Errorf("%w: %s request: %w", driver.ErrTooLarge, method, err)
	}
	return err
}

// Hello requests the driver's name, traits and limits. The connection ends if
// the driver implements another version of the protocol.
func (c *Client) Hello(ctx context.Context) (Hello, error) {
	var result helloResult
	err := c.callMethod(ctx, "hello", struct{}{}, &result)
	limits := driver.Limits{MaxData: result.MaxData, MaxChange: result.MaxChange, MaxItems: result.MaxItems}
	return Hello{Name: result.Name, Traits: result.Traits, Limits: limits}, err
}

// Open returns a handle on the store at location. The handle's Close blocks
// until the peer responds or the connection ends.
func (c *Client) Open(ctx context.Context, location string) (driver.Driver, error) {
	var result openResult
	if err := c.callMethod(ctx, "open", locationParams{utf8String(location)}, &result); err != nil {
		return nil, err
	}
	return remoteDriver{c, *result.Handle}, nil
}

// Lock makes the peer hold the write lock that covers conversation until unlock is called.
func (c *Client) Lock(ctx context.Context, location, conversation string) (unlock func() error, err error) {
	var result lockResult
	if err := c.callMethod(ctx, "lock", lockParams{utf8String(location), utf8String(conversation)}, &result); err != nil {
		return nil, err
	}
	return func() error {
		return c.callMethod(context.WithoutCancel(ctx), "unlock", unlockParams{*result.Lock}, nil)
	}, nil
}

// Drop removes a location's data. It returns nil if the peer does not implement drop.
func (c *Client) Drop(ctx context.Context, location string) error {
	err := c.callMethod(ctx, "drop", locationParams{utf8String(location)}, nil)
	if remote, ok := errors.AsType[*remoteError](err); ok && remote.code == jsonrpc.CodeMethodNotFound {
		return nil
	}
	return err
}

// remoteDriver implements [driver.Driver] with requests on one of the peer's handles.
type remoteDriver struct {
	client *Client
	handle int64
}

func (d remoteDriver) newParams(conversation string) conversationParams {
	return conversationParams{d.handle, utf8String(conversation)}
}

func (d remoteDriver) Commit(ctx context.Context, change driver.Change) error {
	return d.client.callMethod(ctx, "commit", commitParams{
		d.newParams(change.Conversation), change.Expected, change.Purge,
		mapSlice(change.Trims, encodeTrim), mapSlice(change.Entries, encodeEntry),
		mapSlice(change.Runs, encodeRun), mapSlice(change.Admissions, encodeAdmission),
	}, nil)
}

func (d remoteDriver) Head(ctx context.Context, conversation string) (driver.Head, error) {
	var result headResult
	if err := d.client.callMethod(ctx, "head", d.newParams(conversation), &result); err != nil {
		return driver.Head{}, err
	}
	return driver.Head{Version: *result.Version, Active: mapSlice(result.Active, decodeRun)}, nil
}

func (d remoteDriver) Run(ctx context.Context, conversation, id string) (driver.Run, error) {
	var result wireRun
	err := d.client.callMethod(ctx, "run", runParams{d.newParams(conversation), utf8String(id)}, &result)
	return decodeRun(result), err
}

func (d remoteDriver) Admission(ctx context.Context, conversation, key string) (driver.Admission, error) {
	var result wireAdmission
	err := d.client.callMethod(ctx, "admission", admissionParams{d.newParams(conversation), utf8String(key)}, &result)
	return decodeAdmission(result), err
}

func (d remoteDriver) Read(ctx context.Context, conversation, log string, after int64, limit int) ([]driver.Entry, error) {
	var result readResult
	if err := d.client.callMethod(ctx, "read", readParams{d.newParams(conversation), utf8String(log), after, limit}, &result); err != nil {
		return nil, err
	}
	return mapSlice(result.Entries, decodeEntry), nil
}

func (d remoteDriver) Recoverable(ctx context.Context, cursor string, limit int) (driver.RecoverablePage, error) {
	var result recoverableResult
	if err := d.client.callMethod(ctx, "recoverable", recoverableParams{d.handle, utf8String(cursor), limit}, &result); err != nil {
		return driver.RecoverablePage{}, err
	}
	return driver.RecoverablePage{Runs: mapSlice(result.Runs, decodeRunRef), Cursor: result.Cursor}, nil
}

func (d remoteDriver) Close() error {
	return d.client.callMethod(context.Background(), "close", closeParams{d.handle}, nil)
}
