package childprocess

import (
	"context"
	"fmt"
	"net"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentconform/agentconform/conformance/internal/suite/runtimesuite/testcase"
	"github.com/agentconform/agentconform/conformance/subject"
	"github.com/agentconform/agentconform/driver"
)

// connectPair returns one end of an in-memory connection. Both ends serve with serve.
func connectPair(t *testing.T, serve serveFunc) *connection {
	near, far := net.Pipe()
	t.Cleanup(func() { assert.NoError(t, near.Close()) })
	newConnection(far, far, serve)
	return newConnection(near, near, serve)
}

func TestValuesCrossUnchanged(t *testing.T) {
	conn := connectPair(t, func(_ context.Context, _ *connection, _ string, args message) (message, error) { return args, nil })
	want := message{
		Text:     "\xff\x00\u2028",
		Agent:    subject.Spec{Instructions: "invalid \xc3", Stages: []string{"second"}, StopWhen: true, Silence: 1},
		Prompt:   []subject.Message{{Role: subject.Assistant, Content: "\xed\xa0\x80", Provider: []byte{0xff}}},
		Scenario: testcase.Scenario{Instances: []testcase.Instance{{NewConfig: &testcase.Config{}}}},
	}
	got, err := conn.call(context.Background(), "Echo", want)
	require.NoError(t, err)
	assert.Equal(t, want, got)
}

func TestErrorsAndPanicsReachTheCaller(t *testing.T) {
	errs := map[string]error{"busy": driver.ErrBusy, "canceled": context.Canceled, "tagged": &subject.ToolError{Tag: "tag"}}
	conn := connectPair(t, func(_ context.Context, _ *connection, method string, _ message) (message, error) {
		if method == "panic" {
			panic("the value")
		}
		return message{}, fmt.Errorf("wrapped: %w", errs[method])
	})
	call := func(method string) error {
		_, err := conn.call(t.Context(), method, message{})
		return err
	}
	assert.ErrorIs(t, call("busy"), driver.ErrBusy)
	assert.ErrorIs(t, call("canceled"), context.Canceled)
	assert.Equal(t, errs["tagged"], call("tagged"))
	assert.PanicsWithValue(t, "the value", func() { _ = call("panic") })
}

// The handler cancels Run's context just before it returns. Run must see the cancel as soon as it
// has the handler's response.
func TestResponseDoesNotOvertakeSignal(t *testing.T) {
	cancels := make(chan context.CancelFunc, 1)
	conn := connectPair(t, func(ctx context.Context, conn *connection, method string, _ message) (message, error) {
		if method == "Handler" {
			(<-cancels)()
			return message{}, nil
		}
		_, err := conn.call(context.Background(), "Handler", message{})
		return message{Flag: ctx.Err() != nil}, err
	})
	for range 200 {
		ctx, cancel := context.WithCancel(t.Context())
		cancels <- cancel
		results, err := conn.call(ctx, "Run", message{})
		require.NoError(t, err)
		require.True(t, results.Flag)
	}
}

func TestRequestDoesNotOvertakeSignal(t *testing.T) {
	conn := connectPair(t, func(_ context.Context, conn *connection, _ string, args message) (message, error) {
		return message{Flag: conn.importSignal(args.AbortID).ctx.Err() != nil}, nil
	})
	abort := make(chan struct{})
	close(abort)
	for range 200 {
		results, err := conn.call(t.Context(), "Run", message{AbortID: conn.exportSignal(abort)})
		require.NoError(t, err)
		require.True(t, results.Flag)
	}
}
