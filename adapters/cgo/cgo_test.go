package cgo_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agentconform/agentconform/adapters/cgo"
	"github.com/agentconform/agentconform/adapters/sqlite"
)

func TestOpenPassesOptions(t *testing.T) {
	if !cgo.Available {
		t.Skip("built without cgo")
	}
	path := filepath.Join(t.TempDir(), "store.db")
	_, err := cgo.Open(t.Context(), path, sqlite.WithPrefix("invalid prefix"))
	require.ErrorIs(t, err, sqlite.ErrBadPrefix)
	d, err := cgo.Open(t.Context(), path)
	require.NoError(t, err)
	require.NoError(t, d.Close())
}

func TestUnavailableWithoutCgo(t *testing.T) {
	if cgo.Available {
		t.Skip("built with cgo")
	}
	path := filepath.Join(t.TempDir(), "store.db")
	_, err := cgo.Open(t.Context(), path)
	require.ErrorIs(t, err, cgo.ErrUnavailable)
	_, err = sqlite.OpenDB(cgo.Binding(), path)
	require.ErrorIs(t, err, cgo.ErrUnavailable)
	require.NoFileExists(t, path)
}
