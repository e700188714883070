package stdio

import (
	"cmp"
	"encoding/json"
	"errors"
	"strconv"

	"github.com/agentconform/agentconform/driver"
	"github.com/agentconform/agentconform/internal/jsonrpc"
	"github.com/agentconform/agentconform/internal/secret"
)

// errorKinds pairs each "kind" of the protocol with its Go error. Encoding uses
// the first entry that matches the error, and decoding the first with the kind.
var errorKinds = []struct {
	kind string
	err  error
}{
	{"conflict", driver.ErrConflict},
	{"busy", driver.ErrBusy},
	{"closed", driver.ErrClosed},
	{"invalid", driver.ErrInvalid},
	{"too_large", driver.ErrTooLarge},
	{"not_found", driver.ErrNotFound},
	{"invalid", jsonrpc.ErrInvalidParams},
}

// errorData is the "data" member of an error response.
type errorData struct {
	Kind   string          `json:"kind"`
	Actual json.RawMessage `json:"actual,omitempty"` // the head's version, for a conflict
}

// encodeErrorData returns the errorData for err, or nil if err has no kind,
// which tells the client that the outcome of the call is unknown.
func encodeErrorData(err error) any {
	if conflict, ok := errors.AsType[*driver.ConflictError](err); ok {
		return errorData{"conflict", strconv.AppendInt(nil, conflict.Actual, 10)}
	}
	for _, entry := range errorKinds {
		if errors.Is(err, entry.err) {
			return errorData{Kind: entry.kind}
		}
	}
	return nil
}

// remoteError is an error response. It has the peer's message, truncated, and unwraps to
// the error of package driver that its kind names.
type remoteError struct {
	code    jsonrpc.Code
	message string
	cause   error // nil if the response has no known kind
}

func (e *remoteError) Error() string { return e.message }
func (e *remoteError) Unwrap() error { return e.cause }

// decodeError converts an error response, whose data may be any JSON value.
func decodeError(response *jsonrpc.Error) error {
	var data errorData
	_ = json.Unmarshal(response.Data, &data) // data of another type has no kind
	remote := &remoteError{code: response.Code, message: secret.Truncate(cmp.Or(response.Message, data.Kind, "an error with no message"))}
	for _, entry := range errorKinds {
		if entry.kind == data.Kind {
			remote.cause = entry.err
			break
		}
	}
	if actual, err := strconv.ParseInt(string(data.Actual), 10, 64); err == nil && data.Kind == "conflict" {
		remote.cause = &driver.ConflictError{Actual: actual}
	}
	return remote
}
