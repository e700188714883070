package dbosdb

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"

	"github.com/dbos-inc/dbos-transact-golang/dbos"
	_ "github.com/dbos-inc/dbos-transact-golang/dbos/driver/sqlite" // modernc.org/sqlite, the only binding DBOS has
)

// OpenSQLite opens DBOS on the file at path, in WAL mode with synchronous=FULL.
// It removes DBOS's variables from the process's environment.
func OpenSQLite(ctx context.Context, path string) (*Instance, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	settings := url.Values{
		"_txlock": {"immediate"},
		"_pragma": {"busy_timeout(5000)", "foreign_keys(ON)", "journal_mode(WAL)", "synchronous(FULL)"},
	}
	db, err := sql.Open("sqlite", (&url.URL{Scheme: "file", Path: path, RawQuery: settings.Encode()}).String())
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(1) // with more, concurrent workflows sleep in SQLite's busy handler
	// Checked at the close too, in case DBOS has changed a setting.
	closeDB := func() error { return errors.Join(verifyDurability(db), db.Close()) }
	if err := verifyDurability(db); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return newInstance(ctx, dbos.Config{SQLiteSystemDB: db}, closeDB)
}

// verifyDurability checks the journal and sync modes of db's only connection.
func verifyDurability(db *sql.DB) error {
	const full = 2
	var mode string
	var synchronous int
	if err := db.QueryRow(`SELECT * FROM pragma_journal_mode, pragma_synchronous`).Scan(&mode, &synchronous); err != nil {
		return fmt.Errorf("read DBOS's SQLite settings: %w", err)
	}
	if mode != "wal" || synchronous != full {
		return fmt.Errorf("DBOS's connection has journal_mode=%s and synchronous=%d, want wal and %d", mode, synchronous, full)
	}
	return nil
}
