package jsonrpc

import (
	"encoding/json"
	"errors"
	"strconv"
)

// outgoingMessage is a request, a notification or a response.
type outgoingMessage struct {
	JSONRPC string          `json:"jsonrpc"` // set by encodeLine
	ID      json.RawMessage `json:"id,omitzero"`
	Method  string          `json:"method,omitzero"`
	Params  any             `json:"params,omitzero"`
	Result  any             `json:"result,omitzero"`
	Error   *Error          `json:"error,omitzero"`
}

// incomingMessage is a decoded line. A response's result is stored in call.
type incomingMessage struct {
	id        json.RawMessage // nil if absent
	syntaxErr error           // the line is not JSON
	decodeErr error           // a member has the wrong type or invalid base64

	methodName string // empty in a response
	method     Method
	params     any

	callID        int64
	call          *pendingCall // nil if no pending call has this id
	errorObject   *Error
	hasNullResult bool
}

// dispatchLine handles one incoming line. An error ends the connection.
func (c *Conn) dispatchLine(line []byte) error {
	c.traceLine(false, line)
	message := c.decodeMessage(line)
	switch {
	case c.options.ServerOnly:
		return c.acceptRequest(message)
	case line[0] != '{':
		return newProtocolError("stray text on standard output", line)
	case message.syntaxErr != nil:
		return newProtocolError("bad JSON: "+message.syntaxErr.Error(), line)
	case message.methodName != "":
		return c.acceptRequest(message)
	}
	if err := c.completeCall(message); err != nil {
		return newProtocolError(err.Error(), line)
	}
	return nil
}

// fieldHook is called with a member's raw value when the decoder reaches it.
type fieldHook func(value []byte)

func (hook fieldHook) UnmarshalJSON(value []byte) error {
	hook(value)
	return nil
}

// decodeMessage parses line. The Go type of "params" depends on "method", and
// that of "result" on "id". Nearly every peer writes those two first, so hooks
// select the type during decoding, which saves a second pass over a body of many
// megabytes. A body that comes first is buffered and decoded afterwards.
func (c *Conn) decodeMessage(line []byte) *incomingMessage {
	var (
		message                        incomingMessage
		bufferedParams, bufferedResult json.RawMessage
		members                        struct {
			ID     fieldHook `json:"id"`
			Method fieldHook `json:"method"`
			Params any       `json:"params"`
			Result any       `json:"result"` // a JSON null resets &bufferedResult to nil
			Error  *Error    `json:"error"`
		}
	)
	members.Params, members.Result = &bufferedParams, &bufferedResult
	members.ID = func(value []byte) {
		message.id = append(json.RawMessage(nil), value...)
		message.callID, _ = strconv.ParseInt(string(value), 10, 64) // no call has the id 0
		c.mu.Lock()
		message.call = c.pending[message.callID]
		c.mu.Unlock()
		if message.call != nil && !message.call.allowNull && members.Result != nil {
			members.Result = message.call.result.Interface()
		}
	}
	members.Method = func(value []byte) {
		if c.options.Handler != nil && json.Unmarshal(value, &message.methodName) == nil {
			message.method = c.options.Handler(message.methodName)
		}
		if message.method.serve != nil {
			message.params = message.method.newParams()
			members.Params = message.params
		}
	}
	err := json.Unmarshal(line, &members)
	if _, ok := errors.AsType[*json.SyntaxError](err); ok {
		return &incomingMessage{syntaxErr: err}
	}
	switch {
	case err != nil:
	case message.method.serve != nil && bufferedParams != nil:
		err = json.Unmarshal(bufferedParams, message.params)
	case message.call != nil && bufferedResult != nil && members.Error == nil:
		err = json.Unmarshal(bufferedResult, message.call.result.Interface())
	}
	message.decodeErr, message.errorObject, message.hasNullResult = err, members.Error, members.Result == nil
	return &message
}
