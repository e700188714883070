package builtin_test

import (
	"context"
	"crypto/rand"
	"errors"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentconform/agentconform/conformance"
	"github.com/agentconform/agentconform/conformance/builtin"
	"github.com/agentconform/agentconform/conformance/report"
	"github.com/agentconform/agentconform/driver"
	"github.com/agentconform/agentconform/internal/pgtest"
)

// newTrackedSubject returns the subject for url, and fails the test if a schema that this
// process opens outlives it. It calls onOpen with the count of Opens so far.
func newTrackedSubject(t *testing.T, url string, onOpen func(count int)) conformance.Subject {
	subject, err := builtin.Lookup(url)
	require.NoError(t, err)
	var mu sync.Mutex
	var schemas []string
	open := subject.Driver.Open
	subject.Driver.ChildEnv = []string{pgtest.URLEnvVar + "=" + url}
	subject.Runtime.ChildEnv = subject.Driver.ChildEnv
	subject.Driver.Open = func(ctx context.Context, location string) (driver.Driver, error) {
		mu.Lock()
		schemas = append(schemas, filepath.Base(location))
		onOpen(len(schemas))
		mu.Unlock()
		return open(ctx, location)
	}
	t.Cleanup(func() {
		ctx := context.Background()
		conn, err := pgx.Connect(ctx, url)
		require.NoError(t, err)
		mu.Lock()
		defer mu.Unlock()
		var left []string
		err = conn.QueryRow(ctx, `SELECT array_agg(nspname::text) FROM pg_namespace WHERE nspname = ANY ($1)`, schemas).Scan(&left)
		require.NoError(t, errors.Join(err, conn.Close(ctx)))
		assert.Empty(t, left, "schemas left behind")
	})
	return subject
}

func TestPostgres(t *testing.T) {
	url := pgtest.URL(t)
	t.Cleanup(func() { assert.NoError(t, pgtest.StopShared()) })

	t.Run("conforms", func(t *testing.T) {
		options := conformance.Options{Seed: new(int64(1))}
		if testing.Short() {
			options.Run = regexp.MustCompile("store/(conflict|close)|lock/(recovers|own-queue)|replay/ended")
		} else {
			options.Shard = firstHalf
		}
		conformance.Test(t, options, newTrackedSubject(t, url, func(int) {}))
	})
	if conformance.IsChild() {
		return
	}
	t.Run("dropped while locked", func(t *testing.T) {
		d, location := newTrackedSubject(t, url, func(int) {}).Driver, "test_"+strings.ToLower(rand.Text())
		handle, err := d.Open(t.Context(), location)
		require.NoError(t, err)
		_, err = d.Lock(t.Context(), location, "c")
		assert.NoError(t, errors.Join(err, handle.Close(), d.Drop(t.Context(), location)))
	})
	t.Run("interrupted", func(t *testing.T) {
		ctx, interrupt := context.WithCancel(t.Context())
		defer interrupt()
		subject := newTrackedSubject(t, url, func(count int) {
			if count == 8 {
				interrupt()
			}
		})
		result, err := conformance.Check(ctx, conformance.Options{Run: regexp.MustCompile("store/(empty|overwrite|order|trim)")}, subject)
		require.NoError(t, err)
		assert.Equal(t, report.NoVerdict, result.Subjects[0].Verdict)
	})
}

func TestPostgresNameHasNoPassword(t *testing.T) {
	for _, pattern := range []string{
		"postgres://u:*@127.0.0.1/db",
		"postgresql://:*@127.0.0.1:5432,127.0.0.1:5433/db?sslmode=disable",
		"postgres://u@127.0.0.1/db?password=*&sslmode=disable",
		"postgres://u:*@127.0.0.1?sslpassword=*&pass%77ord=*",
	} {
		for _, password := range []string{"p", "$HOME", `a:b;c'd"e#f|%40`} {
			subject, err := builtin.Lookup(strings.ReplaceAll(pattern, "*", password))
			require.NoError(t, err)
			assert.Equal(t, strings.ReplaceAll(pattern, "*", "xxxxx"), subject.Name)
		}
	}
	for _, mistyped := range []string{"postgress://u:hunter@h", "password=hunter", "postgres://u:a@hunter@h"} {
		_, err := builtin.Lookup(mistyped)
		require.Error(t, err)
		assert.NotContains(t, err.Error(), "hunter")
	}
}
