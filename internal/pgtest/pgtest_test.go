package pgtest

import (
	"net"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestCloseStopsServerAndRemovesFiles(t *testing.T) {
	s := launchOrSkip(t)
	require.True(t, s.isRunning())
	require.NoError(t, s.Close())
	assert.NoDirExists(t, s.dir)
	_, err := net.Dial("tcp", s.Addr)
	assert.Error(t, err)
}

func TestURLPrefersEnvironmentVariable(t *testing.T) {
	t.Setenv(URLEnvVar, "postgres://given")
	assert.Equal(t, "postgres://given", URL(t))
	assert.Nil(t, shared.server)
}
