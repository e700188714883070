package main

import (
	"context"
	"testing"

	"github.com/agentconform/agentconform/conformance"
	"github.com/agentconform/agentconform/conformance/subject"
	"github.com/agentconform/agentconform/examples/runtime"
)

func TestRuntime(t *testing.T) {
	conformance.Runtime(t, conformance.RuntimeSubject{
		Boot:  func(_ context.Context, env subject.Env) (subject.Instance, error) { return runtime.Loop{Env: env}, nil },
		Lacks: subject.AllBut(subject.IdempotencyKeys),
	})
}
