package executor

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestBubbleReportsDeadlockOrPanicBeforeValidation(t *testing.T) {
	var isValidated atomic.Bool
	deadlock := func() { <-make(chan int) }
	require.ErrorContains(t, runInBubble(t.Context(), time.Minute, deadlock, &isValidated, new(atomic.Int64)), "deadlock")
	require.ErrorContains(t, runInBubble(t.Context(), time.Minute, func() { panic("a test panic") }, &isValidated, new(atomic.Int64)), "a test panic")
	isValidated.Store(true)
	require.NoError(t, runInBubble(t.Context(), time.Minute, deadlock, &isValidated, new(atomic.Int64)))
}
