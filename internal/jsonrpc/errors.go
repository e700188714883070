package jsonrpc

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"

	"github.com/agentconform/agentconform/internal/secret"
)

var (
	// ErrLineTooLong is wrapped by the error for a request over [Options.MaxLineBytes]. Nothing was sent.
	ErrLineTooLong = errors.New("line too long")

	// ErrInvalidParams is wrapped by the error that [Options.ErrorData] receives for params that cannot be decoded.
	ErrInvalidParams = errors.New("invalid params")
)

// Code is the code of an error response. JSON-RPC reserves the negative ones.
type Code int

// CodeMethodNotFound means that the peer does not implement the method.
const CodeMethodNotFound Code = -32601

const (
	codeMethodFailed   Code = 1
	codeParseError     Code = -32700
	codeInvalidRequest Code = -32600
	codeInvalidParams  Code = -32602
)

// UnmarshalJSON decodes anything but an integer as 0: a peer may forward a
// library's string code, such as "SQLITE_BUSY".
func (code *Code) UnmarshalJSON(value []byte) error {
	number, _ := strconv.Atoi(string(value))
	*code = Code(number)
	return nil
}

// Error is the error object of a response.
type Error struct {
	Code    Code            `json:"code"`
	Message string          `json:"message"`
	Data    json.RawMessage `json:"data,omitzero"`
}

func (e *Error) Error() string { return e.Message }

// ProtocolError ends a connection whose peer violated the protocol.
type ProtocolError struct {
	Cause string
	Line  string // the start of the offending line
}

func (e *ProtocolError) Error() string {
	return fmt.Sprintf("protocol error: %s: %q", e.Cause, e.Line)
}

// newProtocolError quotes at most the first 200 bytes of line.
func newProtocolError(cause string, line []byte) *ProtocolError {
	const maxQuotedBytes = 200
	return &ProtocolError{cause, secret.KeepHead(line, maxQuotedBytes)}
}

// maxValueBytes limits a peer's value in the cause of a [ProtocolError].
const maxValueBytes = 40

// describeDecodeError rewords an error of encoding/json without Go type names,
// which mean nothing to the author of a peer in another language.
func describeDecodeError(err error) string {
	if _, ok := errors.AsType[base64.CorruptInputError](err); ok {
		return "bad base64: " + err.Error()
	}
	mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err)
	switch {
	case !ok:
		return err.Error()
	case mismatch.Field == "":
		return fmt.Sprintf("a result of the wrong shape: %s, want an object", secret.KeepHead(mismatch.Value, maxValueBytes))
	}
	return fmt.Sprintf("a result of the wrong shape: unexpected %s in %q", secret.KeepHead(mismatch.Value, maxValueBytes), mismatch.Field)
}
