package memory

import (
	"bytes"
	"cmp"
	"context"

	"github.com/agentconform/agentconform/driver"
)

// handle implements [driver.Driver] on a Store. It copies all data that it stores or
// returns.
type handle struct {
	store  *Store
	closed bool // guarded by store.mu
}

// checkCall returns the reason to reject a call, if there is one. In order of precedence:
// the handle is closed, ctx has ended, or validationErr is not nil. The caller holds
// store.mu.
func (h *handle) checkCall(ctx context.Context, validationErr error) error {
	if h.closed {
		return driver.ErrClosed
	}
	return cmp.Or(ctx.Err(), validationErr)
}

func (h *handle) Commit(ctx context.Context, change driver.Change) error {
	validationErr := change.Validate()
	h.store.mu.Lock()
	defer h.store.mu.Unlock()
	if err := h.checkCall(ctx, validationErr); err != nil {
		return err
	}
	if h.store.writeLocked {
		return driver.ErrBusy
	}
	if version := h.store.getConversation(change.Conversation).version; version != change.Expected {
		return &driver.ConflictError{Actual: version}
	}
	h.store.applyChange(change)
	return nil
}

func (h *handle) Head(ctx context.Context, conversation string) (driver.Head, error) {
	h.store.mu.RLock()
	defer h.store.mu.RUnlock()
	if err := h.checkCall(ctx, driver.ValidateNames(conversation)); err != nil {
		return driver.Head{}, err
	}
	c := h.store.getConversation(conversation)
	head := driver.Head{Version: c.version}
	for id, data := range c.activeRuns {
		head.Active = append(head.Active, driver.Run{ID: id, Active: true, Data: bytes.Clone(data)})
	}
	return head, nil
}

func (h *handle) Run(ctx context.Context, conversation, id string) (driver.Run, error) {
	h.store.mu.RLock()
	defer h.store.mu.RUnlock()
	if err := h.checkCall(ctx, driver.ValidateNames(conversation, id)); err != nil {
		return driver.Run{}, err
	}
	c := h.store.getConversation(conversation)
	if data, ok := c.activeRuns[id]; ok {
		return driver.Run{ID: id, Active: true, Data: bytes.Clone(data)}, nil
	}
	if data, ok := c.endedRuns[id]; ok {
		return driver.Run{ID: id, Data: bytes.Clone(data)}, nil
	}
	return driver.Run{}, driver.ErrNotFound
}

func (h *handle) Admission(ctx context.Context, conversation, key string) (driver.Admission, error) {
	h.store.mu.RLock()
	defer h.store.mu.RUnlock()
	if err := h.checkCall(ctx, driver.ValidateNames(conversation, key)); err != nil {
		return driver.Admission{}, err
	}
	data, ok := h.store.getConversation(conversation).admissions[key]
	if !ok {
		return driver.Admission{}, driver.ErrNotFound
	}
	return driver.Admission{Key: key, Data: bytes.Clone(data)}, nil
}

func (h *handle) Read(ctx context.Context, conversation, log string, after int64, limit int) ([]driver.Entry, error) {
	h.store.mu.RLock()
	defer h.store.mu.RUnlock()
	if err := h.checkCall(ctx, driver.ValidateRead(conversation, log, after, limit)); err != nil {
		return nil, err
	}
	entries := h.store.getConversation(conversation).logs[log]
	if entries == nil {
		return nil, nil
	}
	var page []driver.Entry
	size := 0
	entries.Ascend(after+1, func(position int64, data []byte) bool {
		page = append(page, driver.Entry{Log: log, Position: position, Data: bytes.Clone(data)})
		size += len(data)
		return len(page) < limit && size < driver.MaxData
	})
	return page, nil
}

func (h *handle) Recoverable(ctx context.Context, cursor string, limit int) (driver.RecoverablePage, error) {
	h.store.mu.RLock()
	defer h.store.mu.RUnlock()
	var page driver.RecoverablePage
	if err := h.checkCall(ctx, driver.ValidateLimit(limit)); err != nil {
		return page, err
	}
	h.store.activeRuns.Ascend(cursor, func(next string, run driver.RunRef) bool {
		if len(page.Runs) == limit {
			page.Cursor = next
			return false
		}
		page.Runs = append(page.Runs, run)
		return true
	})
	return page, nil
}

func (h *handle) Close() error {
	h.store.mu.Lock()
	defer h.store.mu.Unlock()
	h.closed = true
	return nil
}
