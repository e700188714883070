// Package pgtest gives tests and benchmarks a real PostgreSQL server.
//
// A test calls [URL], or [Start] if it must own the server. Any other program
// calls [Launch].
package pgtest

import (
	"errors"
	"os"
	"sync"
	"testing"
)

const (
	// URLEnvVar names the environment variable that holds the URL of a server to use instead
	// of a temporary one.
	URLEnvVar = "AGENTCONFORM_POSTGRES"
	// RequireEnvVar names the environment variable that, if set to 1, makes tests fail instead
	// of skip when no server is available.
	RequireEnvVar = "AGENTCONFORM_REQUIRE_POSTGRES"
)

// ErrUnavailable means that this machine cannot run a temporary cluster.
var ErrUnavailable = errors.New("no PostgreSQL server can be started")

var shared struct {
	sync.Mutex
	server *Server
}

// URL returns the server in [URLEnvVar], or else a temporary cluster that the
// process's tests share. If there is neither, it skips the test.
func URL(tb testing.TB) string {
	tb.Helper()
	if url := os.Getenv(URLEnvVar); url != "" {
		return url
	}
	shared.Lock()
	defer shared.Unlock()
	if shared.server == nil {
		shared.server = launchOrSkip(tb)
	}
	return shared.server.URL
}

// StopShared removes the cluster that [URL] started, if any. Call it in TestMain;
// otherwise the cluster is removed only after the process has exited.
func StopShared() error {
	shared.Lock()
	defer shared.Unlock()
	server := shared.server
	shared.server = nil
	if server == nil {
		return nil
	}
	return server.Close()
}

// Start launches a cluster for tb alone, ignoring [URLEnvVar], and removes it when tb
// ends. settings are as for [Launch]. It skips the test if PostgreSQL is unavailable.
func Start(tb testing.TB, settings ...string) *Server {
	tb.Helper()
	server := launchOrSkip(tb, settings...)
	tb.Cleanup(func() {
		if err := server.Close(); err != nil {
			tb.Error(err)
		}
	})
	return server
}

// launchOrSkip calls Launch. If PostgreSQL is unavailable it skips tb, or fails it if
// RequireEnvVar is set.
func launchOrSkip(tb testing.TB, settings ...string) *Server {
	tb.Helper()
	server, err := Launch(settings...)
	if errors.Is(err, ErrUnavailable) && os.Getenv(RequireEnvVar) != "1" {
		tb.Skipf("skipped: %v", err)
	}
	if err != nil {
		tb.Fatal(err)
	}
	return server
}
