package jsonrpc

import (
	"context"
	"errors"
	"io"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type payload struct {
	Number int    `json:"number"`
	Text   string `json:"text,omitempty"`
}

type methods map[string]func(context.Context, payload) (any, error)

func (m methods) findMethod(name string) Method {
	if m[name] == nil {
		return Method{}
	}
	return Bind(m[name])
}

func echoParams(_ context.Context, params payload) (any, error) { return params, nil }

// connectPair returns the two ends of an in-memory connection.
func connectPair(t *testing.T, leftOptions, rightOptions Options) (left, right *Conn) {
	leftInput, rightOutput := io.Pipe()
	rightInput, leftOutput := io.Pipe()
	t.Cleanup(func() { assert.NoError(t, errors.Join(leftOutput.Close(), rightOutput.Close())) })
	return NewConn(t.Context(), leftInput, leftOutput, leftOptions), NewConn(t.Context(), rightInput, rightOutput, rightOptions)
}

// Both ends number their requests from 1, so a request must not be mistaken
// for the response to the pending call with the same id.
func TestConcurrentCallsInBothDirections(t *testing.T) {
	callBack := func(ctx context.Context, params payload) (any, error) {
		var result payload
		err := FromContext(ctx).Call(ctx, "echo", params, &result)
		return result, err
	}
	left, _ := connectPair(t, Options{Handler: methods{"echo": echoParams}.findMethod}, Options{Handler: methods{"callBack": callBack}.findMethod})
	var callers sync.WaitGroup
	for number := range 100 {
		callers.Go(func() {
			var result payload
			assert.NoError(t, left.Call(t.Context(), "callBack", payload{Number: number}, &result))
			assert.Equal(t, number, result.Number)
		})
	}
	callers.Wait()
}

func TestNotificationsArriveInOrderBeforeTheResponse(t *testing.T) {
	var got []int
	record := func(_ context.Context, params payload) (any, error) {
		got = append(got, params.Number)
		return nil, nil
	}
	stream := func(ctx context.Context, params payload) (any, error) {
		for number := range params.Number {
			assert.NoError(t, FromContext(ctx).Notify(ctx, "chunk", payload{Number: number}))
		}
		return nil, nil
	}
	left, _ := connectPair(t, Options{Handler: methods{"chunk": record}.findMethod}, Options{Handler: methods{"stream": stream}.findMethod})
	require.NoError(t, left.Call(t.Context(), "stream", payload{Number: 5}, nil))
	assert.Equal(t, []int{0, 1, 2, 3, 4}, got)
}

func TestErrorResponses(t *testing.T) {
	fail := func(context.Context, payload) (any, error) { return nil, errors.New("disk full") }
	left, _ := connectPair(t, Options{}, Options{
		Handler:   methods{"fail": fail}.findMethod,
		ErrorData: func(err error) any { return errors.Is(err, ErrInvalidParams) },
	})
	assert.Equal(t, &Error{1, "disk full", []byte("false")}, left.Call(t.Context(), "fail", nil, nil))
	assert.Equal(t, &Error{CodeMethodNotFound, `method not found: "absent"`, nil}, left.Call(t.Context(), "absent", nil, nil))

	var response *Error
	require.ErrorAs(t, left.Call(t.Context(), "fail", []int{1}, nil), &response)
	assert.Equal(t, codeInvalidParams, response.Code)
	assert.Equal(t, "true", string(response.Data))
}

func TestLateResponseIsDiscarded(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	callReturned := make(chan struct{})
	respondLate := func(context.Context, payload) (any, error) {
		cancel()
		<-callReturned
		return payload{Number: 7}, nil
	}
	left, _ := connectPair(t, Options{}, Options{Handler: methods{"late": respondLate}.findMethod})
	var result payload
	assert.ErrorIs(t, left.Call(ctx, "late", nil, &result), context.Canceled)
	close(callReturned)
	assert.NoError(t, left.Call(t.Context(), "late", nil, nil))
	assert.Zero(t, result)
}

func TestCallReturnsWhileItsWriteIsBlocked(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	input, _ := io.Pipe()
	unread, output := io.Pipe()
	defer func() { assert.NoError(t, errors.Join(input.Close(), unread.Close())) }()
	conn := NewConn(t.Context(), input, output, Options{Trace: func(bool, []byte) { cancel() }})
	assert.ErrorIs(t, conn.Call(ctx, "echo", nil, nil), context.Canceled)
}

func TestLineLimit(t *testing.T) {
	long := payload{Text: strings.Repeat("x", 300)}
	returnLong := func(context.Context, payload) (any, error) { return long, nil }
	left, right := connectPair(t, Options{}, Options{MaxLineBytes: 200, Handler: methods{"long": returnLong}.findMethod})
	assert.ErrorIs(t, right.Call(t.Context(), "echo", long, nil), ErrLineTooLong)
	assert.ErrorContains(t, left.Call(t.Context(), "long", nil, nil), "cannot send the result: line too long")
	require.NoError(t, left.Notify(t.Context(), "long", long))
	assert.ErrorContains(t, right.Wait(), "a line over the limit")
}

func TestMalformedLineEndsTheConnection(t *testing.T) {
	for line, want := range map[string]string{
		"ready":                "stray text",
		`{"id":`:               "bad JSON",
		`{"level":"info"}`:     "stray JSON with no id",
		`{"id":3,"result":{}}`: "3 was never sent",
	} {
		conn := NewConn(t.Context(), strings.NewReader(line+"\n"), io.Discard, Options{Handler: methods{}.findMethod})
		var protocolErr *ProtocolError
		require.ErrorAs(t, conn.Wait(), &protocolErr, line)
		assert.Contains(t, protocolErr.Cause, want)
		assert.Equal(t, line, protocolErr.Line)
		assert.ErrorIs(t, conn.Call(t.Context(), "echo", nil, nil), protocolErr)
	}
}

func TestAcceptedRequestIsServedAfterEndOfInput(t *testing.T) {
	echoAfterEOF := func(ctx context.Context, params payload) (any, error) {
		<-FromContext(ctx).Done()
		return params, ctx.Err()
	}
	const request, response = `{"params":{"number":2},"method":"echo","id":"a"}`, `{"jsonrpc":"2.0","id":"a","result":{"number":2}}`
	var output strings.Builder
	traced := map[bool]string{}
	conn := NewConn(t.Context(), strings.NewReader(request), &output, Options{
		Handler: methods{"echo": echoAfterEOF}.findMethod,
		Trace:   func(sent bool, line []byte) { traced[sent] = string(line) },
	})
	assert.Equal(t, io.EOF, conn.Wait())
	assert.Equal(t, response+"\n", output.String())
	assert.Equal(t, map[bool]string{false: request, true: response}, traced)
}
