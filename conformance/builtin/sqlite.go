package builtin

import (
	"context"
	"database/sql"
	"path/filepath"

	"github.com/agentconform/agentconform/adapters/sqlite"
	"github.com/agentconform/agentconform/conformance"
	"github.com/agentconform/agentconform/conformance/subject"
	"github.com/agentconform/agentconform/driver"
)

func newSQLiteSubject(name string, binding sqlite.Binding) conformance.Subject {
	file := func(location string) string { return filepath.Join(location, "store.db") }
	return conformance.Subject{Name: name, Driver: &subject.Driver{
		Open: func(ctx context.Context, location string) (driver.Driver, error) {
			handle, err := sqlite.Open(ctx, binding, file(location))
			if err != nil {
				return nil, err
			}
			return handle, nil
		},
		Lock: func(ctx context.Context, location, _ string) (func() error, error) {
			return sqlite.HoldWriteLock(ctx, binding, file(location))
		},
		SQLite: &subject.SQLite{
			Prefix:     sqlite.DefaultPrefix,
			Open:       func(location string) (*sql.DB, error) { return sqlite.OpenDB(binding, file(location)) },
			SetVersion: setVersion,
		},
	}}
}

func setVersion(ctx context.Context, db *sql.DB, version int) error {
	_, err := db.ExecContext(ctx, `UPDATE `+sqlite.DefaultPrefix+`meta SET value = ? WHERE key = 'schema_version'`, version)
	return err
}
