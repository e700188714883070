package builtin_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentconform/agentconform/conformance"
	"github.com/agentconform/agentconform/conformance/builtin"
	"github.com/agentconform/agentconform/conformance/report"
)

// Each file is a bug that the suite found in the reference. The files are never
// rewritten, so they also hold every later version to reading their format.
func TestFoundBugsStayFixed(t *testing.T) {
	paths, err := filepath.Glob("testdata/found/*.json")
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		saved, err := report.ReadCounterexampleFile(path)
		require.NoError(t, err)
		result, err := conformance.Replay(t.Context(), conformance.Options{}, builtin.Default()[0], saved)
		require.NoError(t, err)
		check := result.Subjects[0].Checks[0]
		assert.Equal(t, report.Pass, check.Status, "%s: %s", path, check.Explain())
	}
}
