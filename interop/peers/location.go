package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/agentconform/agentconform/adapters/postgres"
)

// location is an SQLite file, or else a schema of the PostgreSQL database at url.
type location struct{ file, url, schema string }

// createLocation creates an empty schema in the database at postgresURL or, if
// that is "", a temporary directory for an SQLite file.
func createLocation(postgresURL string) (_ location, remove func() error, _ error) {
	if postgresURL == "" {
		directory, err := os.MkdirTemp("", "agentconform-peers-")
		return location{file: filepath.Join(directory, "bench.db")}, func() error { return os.RemoveAll(directory) }, err
	}
	schema := "agentconform_peers_" + strings.ToLower(rand.Text())
	remove = func() error { return executeStatement(postgresURL, "DROP SCHEMA "+schema+" CASCADE") }
	return location{url: postgresURL, schema: schema}, remove, executeStatement(postgresURL, "CREATE SCHEMA "+schema)
}

// executeStatement uses its own connection and context, so that neither Ctrl-C nor
// a broken pool can leave a CREATE SCHEMA in doubt or prevent a DROP SCHEMA.
func executeStatement(url, statement string) error {
	config, err := postgres.ParseConfig(url)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), 20*time.Second)
	defer cancel()
	conn, err := pgx.ConnectConfig(ctx, config.ConnConfig)
	if err == nil {
		_, err = conn.Exec(ctx, statement)
		_ = conn.Close(ctx) // the statement's outcome is already known
	}
	if err != nil {
		return fmt.Errorf("%s: %w", statement, err)
	}
	return nil
}
