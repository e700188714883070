package stdio

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentconform/agentconform/adapters/memory"
	"github.com/agentconform/agentconform/driver"
)

func newMemoryServer(store *memory.Store) Server {
	return Server{
		Hello: Hello{Name: "memory", Traits: []string{"volatile"}},
		Open:  func(context.Context, string) (driver.Driver, error) { return store.Open(), nil },
		Lock:  func(context.Context, string, string) (func() error, error) { return store.HoldWriteLock() },
	}
}

// connectClient returns a client of server, and a function that closes the server's input and waits for Serve to return.
func connectClient(t *testing.T, server Server, trace func(bool, []byte)) (client *Client, disconnect func()) {
	serverIn, clientOut := io.Pipe()
	clientIn, serverOut := io.Pipe()
	go func() { serverOut.CloseWithError(server.Serve(context.Background(), serverIn, serverOut)) }()
	client = NewClient(clientIn, clientOut, trace)
	disconnect = func() {
		assert.NoError(t, clientOut.Close())
		<-client.Done()
		assert.Equal(t, io.EOF, client.Err())
	}
	t.Cleanup(disconnect)
	return client, disconnect
}

// stubDriver returns fixed results that would be slow or impossible to set up in a real store.
type stubDriver struct {
	driver.Driver
	page   []driver.Entry
	closed chan struct{}
}

func (s *stubDriver) Read(context.Context, string, string, int64, int) ([]driver.Entry, error) {
	return s.page, nil
}

func (s *stubDriver) Recoverable(_ context.Context, cursor string, _ int) (driver.RecoverablePage, error) {
	return driver.RecoverablePage{Cursor: cursor + "\xff\x00"}, nil
}

// Head signals on s.closed that it has started, then blocks until Close.
func (s *stubDriver) Head(context.Context, string) (driver.Head, error) {
	s.closed <- struct{}{}
	<-s.closed
	return driver.Head{}, nil
}

func (s *stubDriver) Close() error {
	close(s.closed)
	return nil
}

func openStub(t *testing.T, s *stubDriver) (handle driver.Driver, disconnect func()) {
	s.closed = make(chan struct{})
	client, disconnect := connectClient(t, Server{Open: func(context.Context, string) (driver.Driver, error) { return s, nil }}, nil)
	handle, err := client.Open(t.Context(), "l")
	require.NoError(t, err)
	return handle, disconnect
}

func TestRequestsOverlap(t *testing.T) {
	s := new(stubDriver)
	handle, _ := openStub(t, s)
	go func() {
		<-s.closed
		_ = handle.Close()
	}()
	_, err := handle.Head(t.Context(), "c")
	assert.NoError(t, err)
}

func TestCursorsOfAnyBytes(t *testing.T) {
	handle, _ := openStub(t, new(stubDriver))
	page, err := handle.Recoverable(t.Context(), "", 1)
	require.NoError(t, err)
	page, err = handle.Recoverable(t.Context(), page.Cursor, 1)
	require.NoError(t, err)
	assert.Equal(t, "/wD/AA==", page.Cursor)
	_, err = handle.Recoverable(t.Context(), "made up", 1)
	assert.ErrorIs(t, err, driver.ErrInvalid)
}

func TestPageOverTheLineLimitIsTruncated(t *testing.T) {
	if testing.Short() {
		t.Skip("moves 107 MiB")
	}
	s, data := new(stubDriver), make([]byte, driver.MaxData)
	for position := range int64(7) {
		s.page = append(s.page, driver.Entry{Log: "a", Position: position + 1, Data: data})
	}
	handle, _ := openStub(t, s)
	page, err := handle.Read(t.Context(), "c", "a", 0, 7)
	require.NoError(t, err)
	assert.True(t, assert.ObjectsAreEqual(s.page[:5], page), "got %d entries", len(page))
}

func TestEndOfInputReleasesHandlesAndLocks(t *testing.T) {
	s := new(stubDriver)
	_, disconnect := openStub(t, s)
	disconnect()
	_, open := <-s.closed
	assert.False(t, open)

	store := new(memory.Store)
	client, disconnect := connectClient(t, newMemoryServer(store), nil)
	_, err := client.Lock(t.Context(), "l", "c")
	require.NoError(t, err)
	disconnect()
	assert.NoError(t, store.Open().Commit(t.Context(), driver.Change{Conversation: "c"}))
}

func TestServeReturnsStreamAndContextErrors(t *testing.T) {
	server := newMemoryServer(new(memory.Store))
	assert.ErrorContains(t, server.Serve(t.Context(), new(endlessLine), io.Discard), "over the limit")

	blockedInput, closed := io.Pipe()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	assert.ErrorIs(t, server.Serve(ctx, blockedInput, io.Discard), context.Canceled)

	require.NoError(t, closed.Close())
	assert.ErrorIs(t, server.Serve(t.Context(), strings.NewReader(`{"id":1,"method":"hello"}`), closed), io.ErrClosedPipe)
}

// edgeCaseRequests maps a request to a substring of its response, or to "" if it has none.
var edgeCaseRequests = map[string]string{
	`{"params":{"location":"l","x":1},"method":"open","id":"a"}` + "\r\n\n": `"id":"a","result":{"handle":1}`,
	`{"id":1,"method":"hello","params":null}`:                               `"protocol":1`,
	`{"method":"hello"}`:                   "",
	`hello`:                                `"id":null,"error":{"code":-32700`,
	`[1]`:                                  `"code":-32600`,
	`{"id":1,"method":7}`:                  `"code":-32600`,
	`{"id":1,"method":"dance"}`:            `"id":1,"error":{"code":-32601`,
	`{"id":1,"method":"head","params":[]}`: `"code":-32602`,
	`{"id":1,"method":"commit","params":{"runs":[{"data":"!"}]}}`: `"code":-32602`,
	`{"id":1,"method":"head","params":{"handle":1}}`:              `"kind":"invalid"`,
	`{"id":1,"method":"close","params":{"handle":1}}`:             `"kind":"invalid"`,
	`{"id":1,"method":"unlock","params":{"lock":1}}`:              `"kind":"invalid"`,
}

func serveInput(t *testing.T, input string) string {
	var output strings.Builder
	require.NoError(t, newMemoryServer(new(memory.Store)).Serve(t.Context(), strings.NewReader(input), &output))
	return output.String()
}

func TestServerHandlesEdgeCaseRequests(t *testing.T) {
	for request, want := range edgeCaseRequests {
		got := serveInput(t, request)
		assert.Contains(t, got, want, request)
		assert.Equal(t, want == "", got == "", request)
	}
}

func FuzzServer(f *testing.F) {
	for request := range edgeCaseRequests {
		f.Add(request)
	}
	f.Add(`{"id":1,"method":"open"}` + "\n" + `{"id":2,"method":"commit","params":{"handle":1,"conversation":"c","entries":[{"log":"a","position":1}]}}`)
	f.Fuzz(func(t *testing.T, input string) {
		for line := range strings.Lines(serveInput(t, input)) {
			var response struct{ ID, Result, Error json.RawMessage }
			require.NoError(t, json.Unmarshal([]byte(line), &response))
			assert.NotNil(t, response.ID, line)
			assert.NotEqual(t, response.Result == nil, response.Error == nil, line)
		}
	})
}

func TestTranscriptInTheDocs(t *testing.T) {
	var transcript strings.Builder
	client, _ := connectClient(t, newMemoryServer(new(memory.Store)), func(sent bool, line []byte) {
		transcript.WriteString(map[bool]string{true: "→ ", false: "← "}[sent] + string(line) + "\n")
	})
	ctx, location := t.Context(), "/tmp/stores/ac_1"
	hello, err := client.Hello(ctx)
	require.NoError(t, err)
	assert.Equal(t, Hello{Name: "memory", Traits: []string{"volatile"}}, hello)
	store, err := client.Open(ctx, location)
	require.NoError(t, err)

	change := driver.Change{
		Conversation: "c",
		Trims:        []driver.Trim{{Log: "history", From: 2, To: 9}},
		Entries:      []driver.Entry{{Log: "history", Position: 1, Data: []byte("hi")}},
		Runs:         []driver.Run{{ID: "r1", Active: true, Data: []byte{}}},
		Admissions:   []driver.Admission{{Key: "k1", Data: []byte("r1")}},
	}
	require.NoError(t, store.Commit(ctx, change))
	assert.Equal(t, &driver.ConflictError{Actual: 1}, errors.Unwrap(store.Commit(ctx, driver.Change{Conversation: "c"})))
	requireValue := func(got any, err error) any {
		require.NoError(t, err)
		return got
	}
	assert.Equal(t, driver.Head{Version: 1, Active: change.Runs}, requireValue(store.Head(ctx, "c")))
	assert.Equal(t, change.Runs[0], requireValue(store.Run(ctx, "c", "r1")))
	assert.Equal(t, change.Admissions[0], requireValue(store.Admission(ctx, "c", "k1")))
	_, err = store.Admission(ctx, "c", "k2")
	assert.ErrorIs(t, err, driver.ErrNotFound)
	assert.Equal(t, change.Entries, requireValue(store.Read(ctx, "c", "history", 0, 10)))
	assert.Equal(t, driver.RecoverablePage{Runs: []driver.RunRef{{Conversation: "c", ID: "r1"}}}, requireValue(store.Recoverable(ctx, "", 10)))

	unlock, err := client.Lock(ctx, location, "c")
	require.NoError(t, err)
	assert.ErrorIs(t, store.Commit(ctx, driver.Change{Conversation: "c", Expected: 1, Purge: true}), driver.ErrBusy)
	require.NoError(t, unlock())

	require.NoError(t, store.Close())
	_, err = store.Head(ctx, "c")
	assert.ErrorIs(t, err, driver.ErrClosed)
	require.NoError(t, store.Close())
	require.NoError(t, client.Drop(ctx, location))

	page, err := os.ReadFile("../../docs/protocol.md")
	require.NoError(t, err)
	_, documented, _ := strings.Cut(string(page), "```text\n")
	documented, _, _ = strings.Cut(documented, "```")
	assert.Equal(t, transcript.String(), documented, "docs/protocol.md should show:\n%s", &transcript)
}
