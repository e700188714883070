package dbosagent_test

import (
	"context"
	"path/filepath"
	"testing"

	"github.com/dbos-inc/dbos-transact-golang/dbos"
	"github.com/stretchr/testify/require"

	"github.com/agentconform/agentconform/interop/peers/internal/dbosdb"
)

// This confirms a finding with DBOS alone. The workflow saves a new step after each
// restart and every shutdown is clean, yet the second restart exhausts its recovery attempts.
func TestCleanRestartsUseUpRecoveryAttempts(t *testing.T) {
	path := filepath.Join(t.TempDir(), "dbos.db")
	for restartCount := range 3 {
		db, err := dbosdb.OpenSQLite(t.Context(), path)
		require.NoError(t, err)
		progressed := make(chan struct{})
		workflow := func(ctx dbos.Context, _ string) (string, error) {
			for range restartCount + 1 {
				if _, err := dbos.RunAsStep(ctx, func(context.Context) (int, error) { return 0, nil }, dbos.WithStepName("step")); err != nil {
					return "", err
				}
			}
			close(progressed)
			<-ctx.Done()
			return "", ctx.Err()
		}
		dbos.RegisterWorkflow(db.Context, workflow, dbos.WithWorkflowName("w"), dbos.WithMaxRecoveryAttempts(1))
		require.NoError(t, dbos.Launch(db.Context))
		handle, err := dbos.RunWorkflow(db.Context, workflow, "", dbos.WithWorkflowID("id"))
		if restartCount < 2 {
			require.NoError(t, err)
			<-progressed
		} else {
			if err == nil {
				_, err = handle.GetResult()
			}
			require.ErrorIs(t, err, dbos.ErrDeadLetterQueue)
		}
		require.NoError(t, db.Close())
	}
}
