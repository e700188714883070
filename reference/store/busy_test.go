package store_test

import (
	"context"
	"testing"
	"time"

	"github.com/benbjohnson/clock"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentconform/agentconform/driver"
	"github.com/agentconform/agentconform/reference/store"
)

// autoAdvanceClock is a mock clock that records the delay of each timer and fires it at once.
type autoAdvanceClock struct {
	*clock.Mock
	delays []time.Duration
}

func (c *autoAdvanceClock) Timer(d time.Duration) *clock.Timer {
	c.delays = append(c.delays, d)
	defer c.Add(d)
	return c.Mock.Timer(d)
}

func returnBusy() error { return driver.ErrBusy }

func TestBusyPolicyRetriesUntilItsTimeout(t *testing.T) {
	for timeout, want := range map[time.Duration]time.Duration{0: 5 * time.Second, 30 * time.Millisecond: 30 * time.Millisecond, -1: 0} {
		c := &autoAdvanceClock{Mock: clock.NewMock()}
		start := c.Now()
		require.ErrorIs(t, store.BusyPolicy{Timeout: timeout, Clock: c}.Do(t.Context(), returnBusy), driver.ErrBusy)
		assert.Equal(t, want, c.Since(start))
		for i, delay := range c.delays {
			assert.LessOrEqual(t, delay, min(time.Millisecond<<min(i, 10), 100*time.Millisecond))
		}
	}
}

func TestBusyPolicyStopsAtAnyOtherError(t *testing.T) {
	c := &autoAdvanceClock{Mock: clock.NewMock()}
	err := store.BusyPolicy{Clock: c}.Do(t.Context(), func() error {
		if len(c.delays) < 3 {
			return driver.ErrBusy
		}
		return driver.ErrClosed
	})
	require.ErrorIs(t, err, driver.ErrClosed)
	assert.Len(t, c.delays, 3)
}

func TestBusyPolicyStopsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	assert.ErrorIs(t, store.BusyPolicy{Clock: clock.NewMock()}.Do(ctx, returnBusy), context.Canceled)
}
