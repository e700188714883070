package main

import (
	"context"
	"testing"

	"github.com/agentconform/agentconform/adapters/modernc"
	"github.com/agentconform/agentconform/adapters/sqlite"
	"github.com/agentconform/agentconform/conformance"
	"github.com/agentconform/agentconform/driver"
)

func TestDriver(t *testing.T) {
	conformance.Driver(t, conformance.DriverSubject{
		Open: func(ctx context.Context, dir string) (driver.Driver, error) { return modernc.Open(ctx, dir+"/db") },
		Lock: func(ctx context.Context, dir, _ string) (func() error, error) { // or Traits: conformance.Lockless
			return sqlite.HoldWriteLock(ctx, modernc.Binding(), dir+"/db")
		},
	})
}
