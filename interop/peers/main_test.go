package main

import (
	"context"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentconform/agentconform/internal/pgtest"
)

func TestRatiosAreWritten(t *testing.T) {
	o := options{workloads: []workload{{runCount: 2, turnCount: 3}}, rounds: 2, jsonPath: filepath.Join(t.TempDir(), "ratios.json"), postgresURL: pgtest.Start(t).URL}
	require.NoError(t, runComparisons(t.Context(), o, io.Discard))
	text, err := os.ReadFile(o.jsonPath)
	require.NoError(t, err)
	var written struct{ Ratios map[string]float64 }
	require.NoError(t, json.Unmarshal(text, &written))
	assert.Positive(t, written.Ratios["sqlite_2x3"])
	assert.Positive(t, written.Ratios["postgres_2x3"])
}

// noopRunner reports success without executing a run.
type noopRunner struct{ runner }

func (noopRunner) executeRun(context.Context, string) error { return nil }

func TestRunThatIsNotStoredFailsVerification(t *testing.T) {
	for _, runtime := range runtimes {
		_, err := measureStepRate(t.Context(), database{}, workload{1, 1}, func(ctx context.Context, loc location, s script) (runner, error) {
			r, err := runtime.open(ctx, loc, s)
			return noopRunner{r}, err
		})
		assert.ErrorContains(t, err, "verify the runs: ", runtime.name)
	}
}
