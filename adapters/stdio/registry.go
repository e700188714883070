package stdio

import (
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/agentconform/agentconform/driver"
)

// registry assigns ids to the open handles or held locks of one connection. It
// never reuses an id, so it can distinguish a closed item from an unknown one.
type registry[T io.Closer] struct {
	mu     sync.Mutex
	lastID int64
	items  map[int64]T // nil after closeAll
}

func newRegistry[T io.Closer]() *registry[T] { return &registry[T]{items: map[int64]T{}} }

// add stores item and returns its id. After closeAll it closes item instead.
func (r *registry[T]) add(item T) (int64, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.lastID++
	if r.items == nil {
		return r.lastID, item.Close()
	}
	r.items[r.lastID] = item
	return r.lastID, nil
}

// get returns the item with id. The error is [driver.ErrClosed] if it was
// closed, and wraps [driver.ErrInvalid] if id was never issued.
func (r *registry[T]) get(id int64) (T, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	item, found := r.items[id]
	switch {
	case found:
		return item, nil
	case id < 1 || id > r.lastID:
		return item, fmt.Errorf("%w: no handle or lock %d was issued", driver.ErrInvalid, id)
	}
	return item, driver.ErrClosed
}

// closeItem closes the item with id, and does nothing if it is already closed.
// It removes the item only after Close returns, so that concurrent calls on a
// handle still reach the driver, whose handling of that race is under test.
func (r *registry[T]) closeItem(id int64) error {
	item, err := r.get(id)
	if errors.Is(err, driver.ErrClosed) {
		return nil
	} else if err != nil {
		return err
	}
	err = item.Close()
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.items, id)
	return err
}

// closeAll closes and removes every item.
func (r *registry[T]) closeAll() (err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, item := range r.items {
		err = errors.Join(err, item.Close())
	}
	r.items = nil
	return err
}

// heldLock is the function that releases a lock, as an [io.Closer].
type heldLock func() error

func (unlock heldLock) Close() error { return unlock() }
