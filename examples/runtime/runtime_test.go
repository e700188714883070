package runtime

import (
	"context"
	"testing"

	"github.com/agentconform/agentconform/conformance"
	"github.com/agentconform/agentconform/conformance/subject"
)

func TestConformance(t *testing.T) {
	conformance.Runtime(t, conformance.RuntimeSubject{
		Boot:  func(_ context.Context, env subject.Env) (subject.Instance, error) { return Loop{env}, nil },
		Lacks: subject.AllBut(subject.IdempotencyKeys),
	})
}
