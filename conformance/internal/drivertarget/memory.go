package drivertarget

import (
	"context"
	"sync"

	"github.com/agentconform/agentconform/adapters/memory"
	"github.com/agentconform/agentconform/conformance/subject"
	"github.com/agentconform/agentconform/driver"
)

// Memory describes the memory adapter, which also hosts a runtime that is given no driver.
func Memory() subject.Driver {
	var stores sync.Map // by location
	getStore := func(location string) *memory.Store {
		store, _ := stores.LoadOrStore(location, new(memory.Store))
		return store.(*memory.Store)
	}
	return subject.Driver{
		Traits: subject.Volatile,
		Open: func(_ context.Context, location string) (driver.Driver, error) {
			return getStore(location).Open(), nil
		},
		Lock: func(_ context.Context, location, _ string) (func() error, error) {
			return getStore(location).HoldWriteLock()
		},
		Drop: func(_ context.Context, location string) error {
			stores.Delete(location)
			return nil
		},
	}
}
