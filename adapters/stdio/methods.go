package stdio

import (
	"context"
	"encoding/base64"
	"fmt"
	"sync"

	"github.com/agentconform/agentconform/driver"
	"github.com/agentconform/agentconform/internal/jsonrpc"
)

// newHandler returns the handler for all methods that the session's server supports.
func (s *session) newHandler() jsonrpc.Handler {
	methods := map[string]jsonrpc.Method{
		"hello":       jsonrpc.Bind(s.serveHello),
		"open":        jsonrpc.Bind(s.serveOpen),
		"close":       jsonrpc.Bind(func(_ context.Context, p closeParams) (any, error) { return nil, s.handles.closeItem(p.Handle) }),
		"unlock":      jsonrpc.Bind(func(_ context.Context, p unlockParams) (any, error) { return nil, s.locks.closeItem(p.Lock) }),
		"commit":      bindToHandle(s, serveCommit),
		"head":        bindToHandle(s, serveHead),
		"run":         bindToHandle(s, serveRun),
		"admission":   bindToHandle(s, serveAdmission),
		"read":        bindToHandle(s, serveRead),
		"recoverable": bindToHandle(s, serveRecoverable),
	}
	if s.server.Lock != nil {
		methods["lock"] = jsonrpc.Bind(s.serveLock)
	}
	if s.server.Drop != nil {
		methods["drop"] = jsonrpc.Bind(s.serveDrop)
	}
	return func(name string) jsonrpc.Method { return methods[name] }
}

// bindToHandle returns a method that calls serve with the driver that the request's handle identifies.
func bindToHandle[Params interface{ getHandle() int64 }](s *session, serve func(context.Context, driver.Driver, Params) (any, error)) jsonrpc.Method {
	return jsonrpc.Bind(func(ctx context.Context, p Params) (any, error) {
		d, err := s.handles.get(p.getHandle())
		if err != nil {
			return nil, err
		}
		return serve(ctx, d, p)
	})
}

func (s *session) serveHello(context.Context, struct{}) (any, error) {
	h := s.server.Hello
	return helloResult{new(protocolVersion), h.Name, h.Traits, h.Limits.MaxData, h.Limits.MaxChange, h.Limits.MaxItems}, nil
}

func (s *session) serveOpen(ctx context.Context, p locationParams) (any, error) {
	d, err := s.server.Open(ctx, string(p.Location))
	if err != nil {
		return nil, err
	}
	handle, err := s.handles.add(d)
	return openResult{&handle}, err
}

func (s *session) serveLock(ctx context.Context, p lockParams) (any, error) {
	unlock, err := s.server.Lock(ctx, string(p.Location), string(p.Conversation))
	if err != nil {
		return nil, err
	}
	lock, err := s.locks.add(sync.OnceValue(unlock)) // two unlock requests may overlap
	return lockResult{&lock}, err
}

func (s *session) serveDrop(ctx context.Context, p locationParams) (any, error) {
	return nil, s.server.Drop(ctx, string(p.Location))
}

func serveCommit(ctx context.Context, d driver.Driver, p commitParams) (any, error) {
	return nil, d.Commit(ctx, driver.Change{
		Conversation: string(p.Conversation), Expected: p.Expected, Purge: p.Purge,
		Trims: mapSlice(p.Trims, decodeTrim), Entries: mapSlice(p.Entries, decodeEntry),
		Runs: mapSlice(p.Runs, decodeRun), Admissions: mapSlice(p.Admissions, decodeAdmission),
	})
}

func serveHead(ctx context.Context, d driver.Driver, p conversationParams) (any, error) {
	head, err := d.Head(ctx, string(p.Conversation))
	return headResult{&head.Version, mapSlice(head.Active, encodeRun)}, err
}

func serveRun(ctx context.Context, d driver.Driver, p runParams) (any, error) {
	found, err := d.Run(ctx, string(p.Conversation), string(p.ID))
	return encodeRun(found), err
}

func serveAdmission(ctx context.Context, d driver.Driver, p admissionParams) (any, error) {
	found, err := d.Admission(ctx, string(p.Conversation), string(p.Key))
	return encodeAdmission(found), err
}

func serveRead(ctx context.Context, d driver.Driver, p readParams) (any, error) {
	entries, err := d.Read(ctx, string(p.Conversation), string(p.Log), p.After, p.Limit)
	return readResult{mapSlice(truncateToLineLimit(entries), encodeEntry)}, err
}

// truncateToLineLimit returns a prefix of entries whose encoding fits in one line.
// It keeps at least one entry, because an empty page means the end of the log.
func truncateToLineLimit(entries []driver.Entry) []driver.Entry {
	const envelopeBytes, entryOverheadBytes, maxEscapeBytes = 4096, 64, len(`\u0000`)
	size := envelopeBytes
	for i, e := range entries {
		size += entryOverheadBytes + maxEscapeBytes*len(e.Log) + base64.StdEncoding.EncodedLen(len(e.Data))
		if size > jsonrpc.DefaultMaxLineBytes {
			return entries[:max(i, 1)]
		}
	}
	return entries
}

// serveRecoverable encodes cursors as base64, because a Go driver's cursor may
// contain any bytes and a JSON string must be UTF-8.
func serveRecoverable(ctx context.Context, d driver.Driver, p recoverableParams) (any, error) {
	cursor, err := base64.StdEncoding.DecodeString(string(p.Cursor))
	if err != nil {
		return nil, fmt.Errorf("%w: cursor %.40q: %w", driver.ErrInvalid, p.Cursor, err)
	}
	page, err := d.Recoverable(ctx, string(cursor), p.Limit)
	return recoverableResult{mapSlice(page.Runs, encodeRunRef), base64.StdEncoding.EncodeToString([]byte(page.Cursor))}, err
}
