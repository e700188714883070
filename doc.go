// Package agentconform is a property-based conformance suite for durable LLM
// agents and the stores under them. It has no API of its own; start with:
//
//   - [github.com/agentconform/agentconform/conformance], to check a store driver or a runtime
//   - [github.com/agentconform/agentconform/fuzz], to fuzz a reducer
//   - [github.com/agentconform/agentconform/bench], to measure a store
//   - [github.com/agentconform/agentconform/reference/agent], to run a durable agent
package agentconform
