// Package agent is a durable LLM agent: it calls a model, runs the tools that the model
// requests, and calls the model again until a turn requests no tool.
//
// [Define] creates an agent from a model, tools and instructions. [Assemble] creates one
// with several stages. Both use the same pure reducer, which package machine runs. With a
// store, every step is committed before its effects start, and the call that started a
// run also resumes it.
package agent
