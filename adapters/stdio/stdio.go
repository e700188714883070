// Package stdio carries the driver contract over a pair of byte streams, as
// JSON-RPC 2.0 with one object on each line. A [Client] uses a driver written in
// any language, and a [Server] exposes a Go driver. docs/protocol.md specifies
// the messages.
package stdio

import (
	"github.com/agentconform/agentconform/driver"
	"github.com/agentconform/agentconform/internal/jsonrpc"
)

const protocolVersion = 1

// Hello is a driver's response to the hello request: its name, traits and limits.
type Hello struct {
	Name   string
	Traits []string
	Limits driver.Limits
}

// ProtocolError ends a connection whose peer violated the protocol. Its Cause
// describes the violation, and its Line is the start of the offending line.
type ProtocolError = jsonrpc.ProtocolError
