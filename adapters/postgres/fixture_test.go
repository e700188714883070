package postgres_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"log"
	"os"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/agentconform/agentconform/adapters/postgres"
	"github.com/agentconform/agentconform/driver"
	"github.com/agentconform/agentconform/internal/pgtest"
)

func TestMain(m *testing.M) {
	if os.Getenv(workerEnvVar) != "" {
		if err := runWorker(); err != nil {
			log.Fatal(err)
		}
		return
	}
	code := m.Run()
	for _, err := range []error{pgtest.StopShared(), goleak.Find()} {
		if err != nil {
			fmt.Fprintln(os.Stderr, err)
			code = 1
		}
	}
	os.Exit(code)
}

// fixture is a temporary schema on a test server. admin is a separate pool, which acts as
// another program.
type fixture struct {
	testing.TB
	url, schema string
	admin       *pgxpool.Pool
}

func newFixture(tb testing.TB) *fixture { return newFixtureAt(tb, pgtest.URL(tb)) }

func newFixtureAt(tb testing.TB, url string) *fixture {
	f := &fixture{TB: tb, url: url, schema: "test_" + strings.ToLower(rand.Text())}
	f.admin = f.newPool(func(*pgxpool.Config) {})
	f.exec("CREATE SCHEMA " + f.schema)
	tb.Cleanup(func() { f.exec("DROP SCHEMA IF EXISTS " + f.schema + " CASCADE") })
	return f
}

// newPool returns a pool whose search path is f.schema, after configure has adjusted its
// configuration.
func (f *fixture) newPool(configure func(*pgxpool.Config)) *pgxpool.Pool {
	config, err := postgres.ParseConfig(f.url)
	require.NoError(f, err)
	config.ConnConfig.RuntimeParams["search_path"] = f.schema
	configure(config)
	pool, err := pgxpool.NewWithConfig(context.Background(), config)
	require.NoError(f, err)
	f.Cleanup(pool.Close)
	return pool
}

func (f *fixture) exec(sql string) {
	f.Helper()
	_, err := f.admin.Exec(context.Background(), sql)
	require.NoError(f, err)
}

func (f *fixture) queryStrings(sql string) []string {
	f.Helper()
	rows, _ := f.admin.Query(f.Context(), sql)
	texts, err := pgx.CollectRows(rows, pgx.RowTo[string])
	require.NoError(f, err)
	return texts
}

// holdTransaction runs sql in a transaction that stays open until release is called.
func (f *fixture) holdTransaction(sql string) (release func()) {
	tx, err := f.admin.Begin(f.Context())
	require.NoError(f, err)
	release = func() { _ = tx.Rollback(context.Background()) }
	f.Cleanup(release)
	_, err = tx.Exec(f.Context(), sql)
	require.NoError(f, err)
	return release
}

func (f *fixture) tryOpen(options ...postgres.Option) (*postgres.Driver, error) {
	d, err := postgres.Open(f.Context(), f.url, append([]postgres.Option{postgres.WithSchema(f.schema)}, options...)...)
	if err == nil {
		f.Cleanup(func() { assert.NoError(f, d.Close()) })
	}
	return d, err
}

func (f *fixture) open(options ...postgres.Option) *postgres.Driver {
	f.Helper()
	d, err := f.tryOpen(options...)
	require.NoError(f, err)
	return d
}

func (f *fixture) openOnPool(pool *pgxpool.Pool) *postgres.Driver {
	f.Helper()
	d, err := postgres.OpenPool(f.Context(), pool)
	require.NoError(f, err)
	return d
}

// newAppendChange returns a change that appends one entry at position expected+1, so that
// a conversation always has as many entries as its version.
func newAppendChange(conversation string, expected int64) driver.Change {
	return driver.Change{
		Conversation: conversation, Expected: expected,
		Entries: []driver.Entry{{Log: "log", Position: expected + 1, Data: make([]byte, 300)}},
	}
}

// requireConsistentVersion returns the version of a conversation written by
// newAppendChange. It requires one entry per version, with no gaps, which shows that every
// commit was atomic.
func requireConsistentVersion(tb testing.TB, d driver.Driver, conversation string) int64 {
	tb.Helper()
	head, err := d.Head(tb.Context(), conversation)
	require.NoError(tb, err)
	var count int64
	for {
		page, err := d.Read(tb.Context(), conversation, "log", count, driver.MaxPage)
		require.NoError(tb, err)
		if len(page) == 0 {
			require.Equal(tb, head.Version, count, "entries of %s", conversation)
			return count
		}
		count += int64(len(page))
		require.Equal(tb, count, page[len(page)-1].Position)
	}
}

// getError returns the error of a call that has two results.
func getError[T any](_ T, err error) error { return err }
