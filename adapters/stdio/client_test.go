package stdio

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentconform/agentconform/driver"
	"github.com/agentconform/agentconform/internal/jsonrpc"
)

// fakePeer is a client together with the driver's ends of its two pipes.
type fakePeer struct {
	*Client
	requests  *bufio.Scanner
	responses *io.PipeWriter
	input     *io.PipeReader
}

func newFakePeer(t *testing.T) *fakePeer {
	peerIn, clientOut := io.Pipe()
	clientIn, peerOut := io.Pipe()
	t.Cleanup(func() { assert.NoError(t, errors.Join(peerIn.Close(), peerOut.Close())) })
	return &fakePeer{NewClient(clientIn, clientOut, nil), bufio.NewScanner(peerIn), peerOut, peerIn}
}

func (p *fakePeer) readRequest() string {
	p.requests.Scan()
	return p.requests.Text()
}

func (p *fakePeer) writeOutput(text string) { _, _ = io.WriteString(p.responses, text) }

func (p *fakePeer) newHandle() driver.Driver { return remoteDriver{p.Client, 1} }

// newScriptedPeer returns a peer that writes output after the first request, then closes its output.
func newScriptedPeer(t *testing.T, output string) *fakePeer {
	p := newFakePeer(t)
	go func() {
		p.readRequest()
		p.writeOutput(output)
		_ = p.responses.Close()
	}()
	return p
}

var callsByMethod = map[string]func(context.Context, *fakePeer) (any, error){
	"hello": func(ctx context.Context, p *fakePeer) (any, error) { return p.Hello(ctx) },
	"open":  func(ctx context.Context, p *fakePeer) (any, error) { return p.Open(ctx, "l") },
	"lock":  func(ctx context.Context, p *fakePeer) (any, error) { return p.Lock(ctx, "l", "c") },
	"drop":  func(ctx context.Context, p *fakePeer) (any, error) { return nil, p.Drop(ctx, "l") },
	"commit": func(ctx context.Context, p *fakePeer) (any, error) {
		return nil, p.newHandle().Commit(ctx, driver.Change{})
	},
	"head":        func(ctx context.Context, p *fakePeer) (any, error) { return p.newHandle().Head(ctx, "c") },
	"run":         func(ctx context.Context, p *fakePeer) (any, error) { return p.newHandle().Run(ctx, "c", "r") },
	"admission":   func(ctx context.Context, p *fakePeer) (any, error) { return p.newHandle().Admission(ctx, "c", "k") },
	"read":        func(ctx context.Context, p *fakePeer) (any, error) { return p.newHandle().Read(ctx, "c", "a", 0, 1) },
	"recoverable": func(ctx context.Context, p *fakePeer) (any, error) { return p.newHandle().Recoverable(ctx, "", 1) },
}

var validResponses = []struct {
	method, output string
	want           any
}{
	{"hello", `{"id":1,"result":{"protocol":1,"name":"n","traits":null,"version":"2.1","maxData":9}}`, Hello{Name: "n", Limits: driver.Limits{MaxData: 9}}},
	{"commit", "\r\n \n" + `{"id":1,"result":{"version":"x"},"error":null,"took":1}` + "\r\n", nil},
	{"commit", `{"id":1,"result":null}`, nil},
	{"commit", `{"result":null,"id":1}`, nil},
	{"drop", `{"id":1,"error":{"code":-32601,"message":"no"}}`, nil},
	{"head", `{"result":{"version":3,"active":null}, "id": 1 }`, driver.Head{Version: 3, Active: []driver.Run{}}},
	{"run", `{"id":1,"result":{"id":"r","active":true,"data":null}}`, driver.Run{ID: "r", Active: true}},
	{"admission", `{"id":1,"result":{"key":"k","data":"\/w=="}}`, driver.Admission{Key: "k", Data: []byte{0xff}}},
	{"read", `{"id":1,"result":{}}`, []driver.Entry{}},
	{"read", `{"id":1,"result":{"entries":[{"log":"a","position":9007199254740991}]}}`, []driver.Entry{{Log: "a", Position: driver.MaxPosition}}},
	{"recoverable", `{"id":1,"result":{"cursor":null}}`, driver.RecoverablePage{Runs: []driver.RunRef{}}},
}

func TestClientAcceptsValidResponses(t *testing.T) {
	for _, c := range validResponses {
		p := newScriptedPeer(t, c.output)
		got, err := callsByMethod[c.method](t.Context(), p)
		require.NoError(t, err, c.output)
		assert.Equal(t, c.want, got, c.output)
		<-p.Done()
		assert.Equal(t, io.EOF, p.Err())
	}
}

var invalidResponses = []struct{ method, output, cause string }{
	{"hello", "ready\n", `stray text on standard output: "ready"`},
	{"hello", "no line ending", "stray text"},
	{"hello", `[{"id":1,"result":{}}]`, "stray text"},
	{"hello", `{"level":"info"}`, "stray JSON with no id"},
	{"hello", `{"id":1,` + "\n", "bad JSON"},
	{"hello", `{"id":1,"result":{"protocol":2}}`, "protocol version 2, want 1"},
	{"hello", `{"id":1,"result":{"name":"n"}}`, `no "protocol"`},
	{"hello", `{"id":1,"result":{"protocol":1,"maxItems":-1}}`, "a negative limit"},
	{"commit", `{"id":2,"result":{}}`, "2 was never sent"},
	{"commit", `{"id":"1","result":{}}`, `"1" was never sent`},
	{"commit", `{"id":null,"error":{"code":-32700,"message":"too long"}}`, `the peer could not parse a request: "too long" (code -32700)`},
	{"commit", `{"id":null,"result":{}}`, "null was never sent"},
	{"commit", `{"id":1}`, "neither a result nor an error"},
	{"commit", `{"id":1,"result":false}`, "wrong shape: bool, want an object"},
	{"commit", `{"id":1,"error":"boom"}`, `unexpected string in "error"`},
	{"open", `{"id":1,"result":{}}`, `no "handle"`},
	{"lock", `{"id":1,"result":{"lock":"a"}}`, "wrong shape"},
	{"head", `{"id":1,"result":{"active":[]}}`, `no "version"`},
	{"head", `{"result":{"version":"1"},"id":1}`, `unexpected string in "version"`},
	{"read", `{"id":1,"result":[]}`, "wrong shape"},
	{"read", `{"id":1,"result":null}`, "neither a result nor an error"},
	{"run", `{"id":1,"result":{"id":"r","data":"a_b"}}`, `the response to "run" has bad base64`},
}

func TestInvalidResponseEndsTheConnection(t *testing.T) {
	for _, c := range invalidResponses {
		p := newScriptedPeer(t, c.output)
		_, err := callsByMethod[c.method](t.Context(), p)
		assert.ErrorContains(t, err, c.cause, c.output)
		assert.False(t, driver.Refused(err), c.output)
		var protocolErr *ProtocolError
		require.ErrorAs(t, p.Err(), &protocolErr, c.output)
		_, err = p.Hello(t.Context())
		assert.ErrorIs(t, err, protocolErr, c.output)
	}
}

func TestDuplicateResponseIsAProtocolError(t *testing.T) {
	p := newScriptedPeer(t, strings.Repeat(`{"id":1,"result":{}}`+"\n", 2))
	require.NoError(t, p.newHandle().Close())
	<-p.Done()
	assert.ErrorContains(t, p.Err(), "1 was already answered")
}

func TestTruncatedLastResponseIsEOF(t *testing.T) {
	assert.ErrorIs(t, newScriptedPeer(t, `{"id":1,"res`).newHandle().Close(), io.EOF)
}

// endlessLine is a reader without a line ending. Its value is the number of bytes read.
type endlessLine int

func (e *endlessLine) Read(p []byte) (int, error) {
	clear(p)
	*e += endlessLine(len(p))
	return len(p), nil
}

func TestReadingStopsAtTheLineLimit(t *testing.T) {
	var read endlessLine
	client := NewClient(&read, io.Discard, nil)
	<-client.Done()
	assert.ErrorContains(t, client.Err(), "over the limit of 128 MiB")
	assert.Less(t, len(client.Err().Error()), 1000)
	assert.InDelta(t, jsonrpc.DefaultMaxLineBytes, int(read), 64<<10)
}

func TestPeerThatStopsReading(t *testing.T) {
	t.Parallel()
	p := newFakePeer(t)
	require.NoError(t, p.input.Close())
	assert.ErrorIs(t, p.newHandle().Close(), io.ErrClosedPipe)
}

func TestErrorKindsMapToDriverErrors(t *testing.T) {
	for data, want := range map[string]error{
		`{"kind":"conflict","actual":0}`:    &driver.ConflictError{},
		`{"kind":"conflict","actual":3}`:    &driver.ConflictError{Actual: 3},
		`{"kind":"conflict"}`:               driver.ErrConflict,
		`{"kind":"conflict","actual":null}`: driver.ErrConflict,
		`{"kind":"busy","actual":3}`:        driver.ErrBusy,
		`{"kind":"not_found"}`:              driver.ErrNotFound,
		`{"kind":"closed"}`:                 driver.ErrClosed,
		`{"kind":"invalid"}`:                driver.ErrInvalid,
		`{"kind":"too_large"}`:              driver.ErrTooLarge,
		`{"kind":"other"}`:                  nil,
		`"busy"`:                            nil,
		`null`:                              nil,
	} {
		err := newScriptedPeer(t, `{"id":1,"result":null,"error":{"code":"E","message":"why","data":`+data+`}}`).newHandle().Close()
		assert.EqualError(t, err, "why", data)
		assert.Equal(t, want, errors.Unwrap(err), data)
	}
}

func TestResponsesInAnyOrder(t *testing.T) {
	p := newFakePeer(t)
	var callers sync.WaitGroup
	for id := range int64(3) {
		callers.Go(func() {
			head, err := p.newHandle().Head(t.Context(), "c")
			assert.NoError(t, err)
			assert.Equal(t, id+1, head.Version)
		})
		p.readRequest()
	}
	for _, id := range []int{3, 1, 2} {
		p.writeOutput(fmt.Sprintf(`{"id":%d,"result":{"version":%[1]d}}`+"\n", id))
	}
	callers.Wait()
}

func TestSequentialPeerDoesNotDeadlock(t *testing.T) {
	p := newFakePeer(t)
	go func() {
		for p.requests.Scan() {
			id, _, _ := strings.Cut(p.requests.Text(), `,"method"`)
			p.writeOutput(id + `,"result":{}}` + "\n")
		}
	}()
	var callers sync.WaitGroup
	for range 200 {
		callers.Go(func() { assert.NoError(t, p.newHandle().Close()) })
	}
	callers.Wait()
}

func TestCancelledCallsLeaveTheConnectionUsable(t *testing.T) {
	p := newFakePeer(t)
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		p.readRequest()
		cancel()
	}()
	assert.ErrorIs(t, p.Drop(ctx, "abandoned"), context.Canceled)
	assert.ErrorIs(t, p.Drop(ctx, "never sent"), context.Canceled)

	go func() {
		assert.Contains(t, p.readRequest(), `"id":2,"method":"close"`)
		p.writeOutput(`{"id":1,"error":{"message":"late"}}` + "\n" + `{"id":2,"result":{}}` + "\n")
	}()
	assert.NoError(t, p.newHandle().Close())
}

func TestInvalidUTF8NameIsRejected(t *testing.T) {
	_, err := newFakePeer(t).newHandle().Head(t.Context(), "\xff")
	assert.ErrorIs(t, err, driver.ErrInvalid)
}

func FuzzClient(f *testing.F) {
	for _, c := range validResponses {
		f.Add(c.method, c.output)
	}
	for _, c := range invalidResponses {
		f.Add(c.method, c.output)
	}
	f.Fuzz(func(t *testing.T, method, output string) {
		call, known := callsByMethod[method]
		if !known {
			call = callsByMethod["head"]
		}
		p := newScriptedPeer(t, output)
		_, err := call(t.Context(), p)
		if _, isResponse := errors.AsType[*remoteError](err); err != nil && !isResponse {
			require.ErrorIs(t, err, p.Err())
		}
		<-p.Done()
		if protocolErr, ok := errors.AsType[*ProtocolError](p.Err()); ok {
			assert.Less(t, len(protocolErr.Error()), 2000)
		} else {
			assert.Equal(t, io.EOF, p.Err())
		}
	})
}
