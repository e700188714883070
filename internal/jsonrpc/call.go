package jsonrpc

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strconv"

	"github.com/agentconform/agentconform/internal/secret"
)

// A Validator is a result type that checks its own fields after decoding. An
// error ends the connection with `the response to "METHOD" has ` and its text.
type Validator interface{ Validate() error }

// pendingCall is a request without a response. It remains registered after its
// caller's context ends, so that a late response is not a protocol error.
type pendingCall struct {
	method string
	// result is a **T, where the caller passed a *T. Decoding into this private
	// value keeps a late response from writing to the caller's memory.
	result    reflect.Value
	allowNull bool
	done      chan error
}

// Call sends a request and decodes the response's result, a JSON object, into
// the value that result points to. If result is nil, any object or null is
// accepted. Calls may overlap, and responses may arrive in any order.
//
// An error response is returned as an [*Error]. If the connection ends first,
// the error wraps [Conn.Err]. If ctx has already ended, nothing is sent. If it
// ends later, Call returns at once, the peer is not notified, and the response
// is discarded.
func (c *Conn) Call(ctx context.Context, method string, params, result any) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	call := &pendingCall{method: method, allowNull: result == nil, done: make(chan error, 1)}
	if result == nil {
		result = new(struct{})
	}
	call.result = reflect.New(reflect.TypeOf(result))
	c.mu.Lock()
	c.lastID++
	id := c.lastID
	c.pending[id] = call
	c.mu.Unlock()

	err := c.sendRequest(ctx, outgoingMessage{ID: strconv.AppendInt(nil, id, 10), Method: method, Params: params})
	if err != nil {
		c.removeCall(id)
	} else {
		err = c.waitForResponse(ctx, call)
	}
	switch {
	case err == nil && !call.allowNull:
		reflect.ValueOf(result).Elem().Set(call.result.Elem().Elem())
	case err != nil && errors.Is(err, c.Err()):
		return fmt.Errorf("no response to %s: %w", method, err)
	}
	return err
}

// Notify sends a request that has no response. When it returns nil, the
// notification precedes every message that this end sends afterwards.
func (c *Conn) Notify(ctx context.Context, method string, params any) error {
	return c.sendRequest(ctx, outgoingMessage{Method: method, Params: params})
}

// waitForResponse prefers a response that has arrived to the end of the connection.
func (c *Conn) waitForResponse(ctx context.Context, call *pendingCall) error {
	select {
	case err := <-call.done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	case <-c.done:
		if len(call.done) > 0 {
			return <-call.done
		}
		return c.Err()
	}
}

func (c *Conn) removeCall(id int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.pending, id)
}

// maxParseErrorBytes limits the message of an error response that has no id.
const maxParseErrorBytes = 200

// completeCall delivers a response to its pending call. It returns an error if
// the response violates the protocol.
func (c *Conn) completeCall(response *incomingMessage) error {
	call := response.call
	if call == nil {
		if failure := response.errorObject; failure != nil && (response.id == nil || string(response.id) == "null") {
			return fmt.Errorf("the peer could not parse a request: %q (code %d)", secret.KeepHead(failure.Message, maxParseErrorBytes), failure.Code)
		}
		return c.describeUnknownID(response.id)
	}
	c.removeCall(response.callID)
	if response.decodeErr == nil && response.errorObject != nil {
		call.done <- response.errorObject
		return nil
	}
	if err := call.validateResult(response); err != nil {
		// The suite groups failures by their unquoted text, and one wrong type can affect several methods.
		return fmt.Errorf("the response to %q has %s", call.method, describeDecodeError(err))
	}
	call.done <- nil
	return nil
}

// validateResult checks that response has a result of the type that the call expects.
func (call *pendingCall) validateResult(response *incomingMessage) error {
	result := call.result.Elem()
	switch {
	case response.decodeErr != nil:
		return response.decodeErr
	case call.allowNull && response.hasNullResult:
		return nil
	case result.IsNil():
		return errors.New("neither a result nor an error")
	}
	if validator, ok := result.Interface().(Validator); ok {
		return validator.Validate()
	}
	return nil
}

// describeUnknownID explains why no pending call matches a response's id.
func (c *Conn) describeUnknownID(id json.RawMessage) error {
	if id == nil {
		return errors.New("stray JSON with no id on standard output")
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if number, err := strconv.ParseInt(string(id), 10, 64); err == nil && number >= 1 && number <= c.lastID {
		return fmt.Errorf("a wrong id: %d was already answered", number)
	}
	return fmt.Errorf("a wrong id: %s was never sent", secret.KeepHead(id, maxValueBytes))
}
