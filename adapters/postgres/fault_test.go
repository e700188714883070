package postgres_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentconform/agentconform/adapters/postgres"
	"github.com/agentconform/agentconform/driver"
	"github.com/agentconform/agentconform/internal/pgtest"
)

const testTimeout = 30 * time.Second

func TestFaults(t *testing.T) {
	// With these settings, a kill loses up to 10 s of commits unless the adapter overrides synchronous_commit.
	server := pgtest.Start(t, "synchronous_commit=off", "wal_writer_delay=10s")
	newProxiedFixture := func(t *testing.T) (*fixture, *proxy) {
		f, p := newFixtureAt(t, server.URL), newProxy(t, server.Addr)
		f.url = strings.Replace(f.url, server.Addr, p.addr, 1) + "&pool_max_conns=2"
		return f, p
	}
	for name, test := range map[string]func(*testing.T, *fixture, *proxy){
		"connection cut": testDisconnectDuringCommit, "server unresponsive": testUnresponsiveServer, "calls cancelled": testCancelledCalls,
	} {
		t.Run(name, func(t *testing.T) {
			f, p := newProxiedFixture(t)
			// This runs after the test's handles are closed.
			t.Cleanup(func() {
				assert.Eventually(t, func() bool { return p.openConnections.Load() == 0 }, testTimeout, time.Millisecond, "connections left open")
			})
			test(t, f, p)
		})
	}
	t.Run("server killed", func(t *testing.T) { testServerKill(t, server) })
}

// resendUntilApplied resends a change whose outcome is unknown until it succeeds or
// conflicts with itself. It reports whether the original attempt had been applied.
func resendUntilApplied(t *testing.T, d driver.Driver, change driver.Change) (wasApplied bool) {
	t.Helper()
	var err error
	require.Eventually(t, func() bool {
		err = d.Commit(t.Context(), change)
		return err == nil || errors.Is(err, driver.ErrConflict)
	}, testTimeout, time.Millisecond)
	if err != nil {
		require.Equal(t, &driver.ConflictError{Actual: change.Expected + 1}, err)
	}
	return err != nil
}

// testDisconnectDuringCommit measures the bytes of one commit, then cuts the connection at
// evenly spaced offsets of the request and of the response. Each cut must be reported as
// an unknown outcome, and the change must be applied entirely or not at all.
func testDisconnectDuringCommit(t *testing.T, f *fixture, p *proxy) {
	d := f.openOnPool(f.newPool(func(c *pgxpool.Config) {
		c.MaxConns = 1
		c.ShouldPing = func(context.Context, pgxpool.ShouldPingParams) bool { return false } // a ping would be counted
	}))
	var version int64
	commit := func() error {
		version++
		return d.Commit(t.Context(), newAppendChange("c", version-1))
	}
	roundTrips := p.roundTrips.Load()
	require.NoError(t, commit())
	require.NoError(t, commit())
	sent, received := p.sent.Load(), p.received.Load()
	require.NoError(t, commit())
	sent, received = p.sent.Load()-sent, p.received.Load()-received
	assert.EqualValues(t, 3, p.roundTrips.Load()-roundTrips, "one round trip for each commit, the first included")

	cuts, outcomes := int64(12), map[bool]int{}
	if testing.Short() {
		cuts = 2
	}
	for bytesUntilCut, size := range map[*atomic.Int64]int64{&p.requestBytesUntilCut: sent, &p.responseBytesUntilCut: received} {
		for i := range cuts + 1 {
			bytesUntilCut.Store((size - 1) * i / cuts)
			err := commit()
			require.Error(t, err)
			require.False(t, driver.Refused(err), err)
			outcomes[resendUntilApplied(t, d, newAppendChange("c", version-1))]++
			require.Equal(t, version, requireConsistentVersion(t, d, "c"))
		}
	}
	assert.Len(t, outcomes, 2, "some cuts come before the commit and some after")
}

// testUnresponsiveServer drops all responses. A commit and a read must each return when
// their context ends, and the handle must work afterwards.
func testUnresponsiveServer(t *testing.T, f *fixture, p *proxy) {
	d := f.open()
	for version, call := range []func(context.Context) error{
		func(ctx context.Context) error { return d.Commit(ctx, newAppendChange("c", 0)) },
		func(ctx context.Context) error { return getError(d.Head(ctx, "c")) },
	} {
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		p.dropResponses.Store(true)
		assert.ErrorIs(t, call(ctx), context.DeadlineExceeded)
		cancel()
		p.clearFaults()
		resendUntilApplied(t, d, newAppendChange("c", int64(version)))
	}
	assert.EqualValues(t, 2, requireConsistentVersion(t, d, "c"))
}

// testCancelledCalls gives concurrent calls random, short timeouts. A commit that returns
// a context error must not have been applied, and no connection may leak.
func testCancelledCalls(t *testing.T, f *fixture, _ *proxy) {
	pool := f.newPool(func(*pgxpool.Config) {})
	d := f.openOnPool(pool)
	var callers sync.WaitGroup
	var cancelled atomic.Int64
	versions := make([]int64, 32)
	for i := range versions {
		callers.Go(func() {
			random, conversation := rand.New(rand.NewPCG(1, uint64(i))), fmt.Sprint(i)
			for range 40 {
				ctx, cancel := context.WithTimeout(t.Context(), time.Duration(random.Int64N(int64(4*time.Millisecond))))
				if i == 0 {
					ctx = t.Context() // this caller has no timeout, and must not be affected by the others'
				}
				err := d.Commit(ctx, newAppendChange(conversation, versions[i]))
				if err == nil {
					versions[i]++
					err = getError(d.Head(ctx, conversation))
				}
				cancel()
				if err != nil {
					cancelled.Add(1)
					assert.ErrorIs(t, err, ctx.Err())
				}
			}
		})
	}
	callers.Wait()
	assert.Positive(t, cancelled.Load())
	for i, version := range versions {
		assert.Equal(t, version, requireConsistentVersion(t, d, fmt.Sprint(i)))
	}

	// While the pool is exhausted, calls must return when their contexts end.
	var acquired []*pgxpool.Conn
	for range pool.Config().MaxConns {
		conn, err := pool.Acquire(t.Context())
		require.NoError(t, err)
		acquired = append(acquired, conn)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	callers.Go(func() { assert.ErrorIs(t, getError(d.Head(ctx, "late")), context.DeadlineExceeded) })
	assert.ErrorIs(t, d.Commit(ctx, newAppendChange("late", 0)), context.DeadlineExceeded)
	callers.Wait()
	for _, conn := range acquired {
		conn.Release()
	}
	assert.Zero(t, requireConsistentVersion(t, d, "late"))
	assert.Zero(t, pool.Stat().AcquiredConns())
}

// testServerKill kills the server during concurrent commits. Every acknowledged commit
// must survive the restart.
func testServerKill(t *testing.T, server *pgtest.Server) {
	d, err := postgres.Open(t.Context(), server.URL)
	require.NoError(t, err)
	defer func() { assert.NoError(t, d.Close()) }()
	versions, kills := make([]int64, 8), 3
	if testing.Short() {
		kills = 1
	}
	for range kills {
		var writers sync.WaitGroup
		var acknowledged atomic.Int64
		for i := range versions {
			writers.Go(func() {
				for ; ; versions[i]++ {
					if err := d.Commit(t.Context(), newAppendChange(fmt.Sprint(i), versions[i])); err != nil {
						assert.False(t, driver.Refused(err), err)
						return
					}
					acknowledged.Add(1)
				}
			})
		}
		assert.Eventually(t, func() bool { return acknowledged.Load() > 300 }, testTimeout, time.Millisecond)
		require.NoError(t, server.Kill())
		writers.Wait()
		require.NoError(t, server.Restart())
		// The same handle must reconnect. If an acknowledged commit had been lost, the head
		// would be below versions[i] and resendUntilApplied would fail.
		for i := range versions {
			resendUntilApplied(t, d, newAppendChange(fmt.Sprint(i), versions[i]))
			versions[i]++
		}
	}
	for i, version := range versions {
		assert.Equal(t, version, requireConsistentVersion(t, d, fmt.Sprint(i)))
	}
}
