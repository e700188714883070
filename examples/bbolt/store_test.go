package boltstore_test

import (
	"testing"

	"github.com/agentconform/agentconform/conformance"
	boltstore "github.com/agentconform/agentconform/examples/bbolt"
)

func TestConformance(t *testing.T) {
	conformance.Driver(t, conformance.DriverSubject{Open: boltstore.Open, Traits: conformance.Exclusive})
}
