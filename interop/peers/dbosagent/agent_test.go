package dbosagent_test

import (
	"testing"

	"github.com/agentconform/agentconform/conformance"
	"github.com/agentconform/agentconform/interop/peers/dbosagent"
)

func TestConformance(t *testing.T) {
	options := conformance.Options{Seed: new(int64(1)), KnownFailures: "testdata/known-failures.txt", Regressions: "testdata"}
	conformance.Test(t, options, conformance.Subject{Name: "DBOS", Runtime: new(dbosagent.Subject())})
}
