package dbosdb

import (
	"context"
	"fmt"

	"github.com/dbos-inc/dbos-transact-golang/dbos"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/agentconform/agentconform/adapters/postgres"
)

// OpenPostgres opens DBOS in a schema of the database at url, with
// synchronous_commit=on. It removes DBOS's variables from the process's environment.
func OpenPostgres(ctx context.Context, url, schema string) (*Instance, error) {
	config, err := postgres.ParseConfig(url)
	if err != nil {
		return nil, err
	}
	config.MaxConns = 10 // from 4 to 64, none was faster on two cores
	config.AfterConnect = enableSynchronousCommit
	// Given a URL instead of a pool, DBOS would create a missing database.
	pool, err := pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		return nil, err
	}
	if err := openAllConnections(ctx, pool); err != nil {
		pool.Close()
		return nil, fmt.Errorf("connect DBOS: %w", err)
	}
	return newInstance(ctx, dbos.Config{SystemDBPool: pool, DatabaseSchema: schema}, func() error { pool.Close(); return nil })
}

func enableSynchronousCommit(ctx context.Context, conn *pgx.Conn) error {
	_, err := conn.Exec(ctx, `SET synchronous_commit = on`)
	return err
}

// openAllConnections fills pool, so that no timed workflow waits for a connection to open.
func openAllConnections(ctx context.Context, pool *pgxpool.Pool) error {
	for range pool.Config().MaxConns {
		conn, err := pool.Acquire(ctx)
		if err != nil {
			return err
		}
		defer conn.Release()
	}
	return nil
}
