package jsonrpc

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
)

// A Handler returns the [Method] for one incoming message, or the zero Method
// if there is none of that name. It runs on the reading goroutine.
//
// Each request is served on its own goroutine. A notification is served on the
// reading goroutine, so it takes effect before any later message; its Method
// must not wait for a [Conn.Call]. Panics are not recovered.
type Handler func(method string) Method

// Method decodes and serves incoming messages of one method. Create it with [Bind].
type Method struct {
	newParams func() any // returns a pointer to decode into
	serve     func(ctx context.Context, params any) (any, error)
}

// Bind returns a Method that decodes the params and passes them to serve. A nil
// result is sent as {}, and an error as code 1 with the error's text. The end of
// the peer's output does not cancel ctx.
func Bind[Params any](serve func(ctx context.Context, params Params) (result any, err error)) Method {
	return Method{
		newParams: func() any { return new(Params) },
		serve:     func(ctx context.Context, params any) (any, error) { return serve(ctx, *params.(*Params)) },
	}
}

// acceptRequest serves request, unless the connection has ended.
func (c *Conn) acceptRequest(request *incomingMessage) error {
	c.mu.Lock()
	err := c.err
	if err == nil {
		c.handlers.Add(1)
	}
	c.mu.Unlock()
	if err != nil {
		return err
	}
	serve := func() {
		defer c.handlers.Done()
		if response := c.serveRequest(request); response.ID != nil {
			c.sendResponse(response)
		}
	}
	if request.id == nil {
		serve()
	} else {
		go serve()
	}
	return nil
}

// serveRequest runs the request's Method and returns the response. The
// response to a well-formed notification has no ID and is not sent.
func (c *Conn) serveRequest(request *incomingMessage) outgoingMessage {
	response := outgoingMessage{ID: request.id}
	switch {
	case request.syntaxErr != nil:
		response.ID = json.RawMessage("null")
		response.Error = &Error{Code: codeParseError, Message: "bad JSON: " + request.syntaxErr.Error()}
	case request.methodName == "":
		response.ID = json.RawMessage("null")
		response.Error = &Error{Code: codeInvalidRequest, Message: `a request must be an object with a string "method"`}
	case request.method.serve == nil:
		response.Error = &Error{Code: CodeMethodNotFound, Message: fmt.Sprintf("method not found: %.40q", request.methodName)}
	case request.decodeErr != nil:
		response.Error = c.encodeError(codeInvalidParams, fmt.Errorf("%w: %w", ErrInvalidParams, request.decodeErr))
	default:
		result, err := request.method.serve(c.ctx, request.params)
		if err != nil {
			response.Error = c.encodeError(codeMethodFailed, err)
		} else {
			response.Result = cmp.Or[any](result, struct{}{})
		}
	}
	return response
}

// encodeError converts err to an error object, with the data from [Options.ErrorData].
func (c *Conn) encodeError(code Code, err error) *Error {
	object := &Error{Code: code, Message: err.Error()}
	if c.options.ErrorData != nil {
		if data := c.options.ErrorData(err); data != nil {
			object.Data, _ = json.Marshal(data) // data that cannot be encoded is omitted
		}
	}
	return object
}

// sendResponse writes response even after the input has ended, since the peer
// may still be reading. A failure cancels the connection's context.
func (c *Conn) sendResponse(response outgoingMessage) {
	line, err := encodeLine(response, c.options.MaxLineBytes)
	if err != nil {
		// The method has run, so this error has no data that could mark it as a rejection.
		failure := &Error{Code: codeMethodFailed, Message: "cannot send the result: " + err.Error()}
		line, err = encodeLine(outgoingMessage{ID: response.ID, Error: failure}, c.options.MaxLineBytes)
	}
	if err == nil {
		c.writeLock <- struct{}{}
		err = c.writeAndUnlock(line)
	}
	if err != nil {
		c.cancel(fmt.Errorf("write the response to id %.40s: %w", response.ID, err))
	}
}
