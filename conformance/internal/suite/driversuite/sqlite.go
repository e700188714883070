package driversuite

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/agentconform/agentconform/conformance/internal/drivertarget"
	"github.com/agentconform/agentconform/conformance/internal/engine"
	"github.com/agentconform/agentconform/conformance/internal/harness"
	"github.com/agentconform/agentconform/conformance/internal/rules"
	"github.com/agentconform/agentconform/conformance/internal/suite/driversuite/executor"
	"github.com/agentconform/agentconform/conformance/subject"
	"github.com/agentconform/agentconform/driver"
)

// SQLiteChecks returns the checks of the sqlite/ rules. They need a target with SQLite hooks.
func SQLiteChecks() []engine.Check[*drivertarget.Target] {
	return []check{{
		Rule: newRule(rules.SQLiteOwnTables,
			"Only objects with the driver's prefix are created or changed; the application's tables, user_version and application_id are unchanged.",
			"The schema version kept in user_version, or a table or index without the prefix."),
		Properties: []property{newSQLiteProperty(4, (*sqliteFile).checkApplicationTables)},
	}, {
		Rule: newRule(rules.SQLiteVersion,
			"The schema version is in the driver's own table; Open rejects an unknown version, and leaves the file unchanged.",
			"CREATE TABLE IF NOT EXISTS and an upsert of the version, without reading the stored one."),
		Properties: []property{newSQLiteProperty(4, (*sqliteFile).checkUnknownVersion)},
	}, {
		Rule: newRule(rules.SQLitePartial,
			"Open rejects the driver's tables without a version, or a version with tables missing, and never repairs them.",
			"CREATE TABLE IF NOT EXISTS at every Open, which makes lost data look like an empty store."),
		Properties: []property{newSQLiteProperty(12, (*sqliteFile).checkPartialSchema)},
	}}
}

// sqliteCase selects one of a check's ways to prepare a database file.
type sqliteCase struct {
	Variant int `json:"variant"`
}

func newSQLiteProperty(caseCount int, runVariant func(*sqliteFile, context.Context, int) error) property {
	return engine.Spec[*drivertarget.Target, sqliteCase]{
		Kind: "file", Cases: caseCount,
		Generate: func(d draw) sqliteCase { return sqliteCase{Variant: d.Index} },
		Validate: func(c sqliteCase) error { return engine.CheckRange("variant", c.Variant, 0, 1<<30) },
		Run: drivertarget.WithEnv(func(ctx context.Context, env *drivertarget.Env, c sqliteCase) error {
			f := &sqliteFile{env: env, hooks: env.Target.SQLite, location: env.NewLocation()}
			err := runVariant(f, ctx, c.Variant)
			env.Run.Counters.Operations.Add(int64(len(f.trace)))
			return harness.PrependTrace(err, f.trace...)
		}),
	}
}

// sqliteFile inspects and edits a driver's database file, through the subject's SQLite hooks.
type sqliteFile struct {
	env      *drivertarget.Env
	hooks    *subject.SQLite
	location string
	trace    []string
}

// checkApplicationTables uses the driver on a file that an application created, with tables
// that have the names a driver might choose. Nothing outside the driver's prefix may change.
func (f *sqliteFile) checkApplicationTables(ctx context.Context, variant int) error {
	statements := []string{"PRAGMA journal_mode = " + []string{"WAL", "DELETE"}[variant%2]}
	if variant/2%2 == 0 {
		statements = append(statements, "PRAGMA user_version = 7", "PRAGMA application_id = 1234")
	}
	f.trace = append(f.trace, "an application creates the file, with its own tables and "+strings.Join(statements, "; "))
	isForeign := func(name string) bool { return !strings.HasPrefix(name, f.hooks.Prefix) }
	// The last name matches the prefix in a LIKE pattern, where "_" is a wildcard.
	for _, table := range []string{"meta", "heads", "entries", "runs", "admissions", strings.ReplaceAll(f.hooks.Prefix, "_", "x") + "orders"} {
		if isForeign(table) {
			statements = append(statements, fmt.Sprintf("CREATE TABLE %[1]s (conversation); INSERT INTO %[1]s VALUES ('c')", quoteIdentifier(table)))
		}
	}
	if err := f.execStatements(ctx, statements); err != nil {
		return err
	}
	return f.requireUnchanged(ctx, isForeign, func() error { return errors.Join(f.useDriver(ctx, "c"), f.useDriver(ctx, "d")) })
}

// checkUnknownVersion sets a schema version that no driver has, which Open must reject.
func (f *sqliteFile) checkUnknownVersion(ctx context.Context, variant int) error {
	if err := f.useDriver(ctx, "c"); err != nil {
		return err
	}
	version := []int{9999, 1 << 30, -7, 1000}[variant%4]
	f.trace = append(f.trace, fmt.Sprint("set the schema version to ", version))
	if err := f.setVersion(ctx, version); err != nil {
		return err
	}
	return f.requireOpenFails(ctx)
}

// checkPartialSchema removes part of the driver's schema, which Open must reject: one table, the
// version row, every table but the version's, or every table but one that holds data.
func (f *sqliteFile) checkPartialSchema(ctx context.Context, variant int) error {
	tables, versionTable, err := f.discoverTables(ctx)
	if err != nil {
		return err
	}
	var corruptions [][]string
	var dropDataTables []string
	for _, table := range tables {
		if len(tables) > 1 {
			corruptions = append(corruptions, []string{"DROP TABLE " + table})
		}
		if table != versionTable {
			dropDataTables = append(dropDataTables, "DROP TABLE "+table)
		}
	}
	corruptions = append(corruptions, []string{"DELETE FROM " + versionTable})
	if len(dropDataTables) > 1 {
		corruptions = append(corruptions, dropDataTables, append([]string{"DROP TABLE " + versionTable}, dropDataTables[1:]...))
	}
	statements := corruptions[variant%len(corruptions)]

	f.location, f.trace = f.env.NewLocation(), nil // discoverTables changed the first file's version
	if err := f.useDriver(ctx, "c"); err != nil {
		return err
	}
	f.trace = append(f.trace, strings.Join(statements, "; "))
	if err := f.execStatements(ctx, statements); err != nil {
		return err
	}
	return f.requireOpenFails(ctx)
}

// discoverTables returns the quoted names of the driver's tables, and of the one that SetVersion changes.
func (f *sqliteFile) discoverTables(ctx context.Context) (tables []string, versionTable string, err error) {
	if err := f.useDriver(ctx, "c"); err != nil {
		return nil, "", err
	}
	before, after, err := f.dumpAround(ctx, func() error { return f.setVersion(ctx, 9999) })
	if err != nil {
		return nil, "", err
	}
	for _, name := range slices.Sorted(maps.Keys(before)) {
		if strings.HasPrefix(name, f.hooks.Prefix) && strings.HasPrefix(before[name], name+": table") {
			tables = append(tables, quoteIdentifier(name))
			if before[name] != after[name] {
				versionTable = quoteIdentifier(name)
			}
		}
	}
	if versionTable == "" {
		return nil, "", harness.Mismatch(fmt.Sprintf("that SetVersion changes no table with the prefix %q", f.hooks.Prefix), "the version in the driver's own table")
	}
	return tables, versionTable, nil
}

// useDriver opens the driver, commits a purge and a record of each kind to conversation, and closes it.
func (f *sqliteFile) useDriver(ctx context.Context, conversation string) error {
	f.trace = append(f.trace, "Open, commit, Close")
	handle, err := executor.OpenHandle(ctx, f.env.PrimaryHost(), f.location)
	if err != nil {
		return err
	}
	if _, err := commitInParts(ctx, f.env, handle, driver.Change{
		Conversation: conversation, Purge: !f.env.Target.Traits.Has(subject.NoPurge), Entries: []driver.Entry{{Log: "a", Position: 1}},
		Runs: []driver.Run{{ID: "a", Active: true}}, Admissions: []driver.Admission{{Key: "a"}},
	}); err != nil {
		return err
	}
	return f.env.RetryBusy(handle.Close)
}

// requireOpenFails returns a violation unless Open fails, other than with ErrBusy, and changes nothing.
func (f *sqliteFile) requireOpenFails(ctx context.Context) error {
	f.trace = append(f.trace, "Open")
	return f.requireUnchanged(ctx, func(string) bool { return true }, func() error {
		if _, err := f.env.PrimaryHost().Open(ctx, f.location); err == nil || errors.Is(err, driver.ErrBusy) {
			return harness.Mismatch(executor.DescribeOutcome(err), "an error other than ErrBusy")
		}
		return nil
	})
}

// requireUnchanged returns a violation if action creates, changes or drops an object for which isProtected is true.
func (f *sqliteFile) requireUnchanged(ctx context.Context, isProtected func(name string) bool, action func() error) error {
	before, after, err := f.dumpAround(ctx, action)
	if err != nil {
		return err
	}
	for _, name := range slices.Concat(slices.Sorted(maps.Keys(before)), slices.Sorted(maps.Keys(after))) {
		if isProtected(name) && before[name] != after[name] {
			return harness.Mismatch(cmp.Or(after[name], "no "+name), cmp.Or(before[name], "no "+name))
		}
	}
	return nil
}

// dumpAround returns the result of [dumpObjects] before and after action.
func (f *sqliteFile) dumpAround(ctx context.Context, action func() error) (before, after map[string]string, err error) {
	before, after = map[string]string{}, map[string]string{}
	if err := f.withDatabase(ctx, func(db *sql.DB) error { return dumpObjects(ctx, db, before) }); err != nil {
		return nil, nil, err
	}
	if err := action(); err != nil {
		return nil, nil, err
	}
	return before, after, f.withDatabase(ctx, func(db *sql.DB) error { return dumpObjects(ctx, db, after) })
}

func (f *sqliteFile) setVersion(ctx context.Context, version int) error {
	return f.withDatabase(ctx, func(db *sql.DB) error { return f.hooks.SetVersion(ctx, db, version) })
}

func (f *sqliteFile) execStatements(ctx context.Context, statements []string) error {
	return f.withDatabase(ctx, func(db *sql.DB) error {
		for _, statement := range statements {
			if _, err := db.ExecContext(ctx, statement); err != nil {
				return fmt.Errorf("%s: %w", statement, err)
			}
		}
		return nil
	})
}

// withDatabase opens the file with one connection, calls use, and closes it, all under the call timeout.
func (f *sqliteFile) withDatabase(ctx context.Context, use func(*sql.DB) error) error {
	return f.env.Run.Call(ctx, "an SQLite hook", 0, func() error {
		db, err := f.hooks.Open(f.location)
		if err != nil {
			return fmt.Errorf("the SQLite Open hook: %w", err)
		}
		db.SetMaxOpenConns(1)
		return errors.Join(use(db), db.Close())
	})
}

// dumpObjects adds to objects, by name, a description of each pragma that belongs to the
// application and of each schema object, including a table's rows.
func dumpObjects(ctx context.Context, db *sql.DB, objects map[string]string) error {
	for _, pragma := range []string{"PRAGMA user_version", "PRAGMA application_id"} {
		rows, err := selectRows(ctx, db, pragma)
		if err != nil {
			return err
		}
		objects[pragma] = fmt.Sprint(pragma, ": ", rows)
	}
	schema, err := selectRows(ctx, db, `SELECT name, type, sql FROM sqlite_master WHERE name NOT GLOB 'sqlite_*'`)
	for _, object := range schema {
		name, kind, definition := object[0], object[1], object[2]
		var rows [][]string
		if kind == "table" && err == nil {
			rows, err = selectRows(ctx, db, "SELECT * FROM "+quoteIdentifier(name))
		}
		objects[name] = fmt.Sprintf("%s: %s %q with rows %q", name, kind, definition, rows)
	}
	return err
}

// selectRows returns the result of query as text, with NULL as "".
func selectRows(ctx context.Context, db *sql.DB, query string) (result [][]string, err error) {
	rows, err := db.QueryContext(ctx, query)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, rows.Close()) }()
	columns, err := rows.Columns()
	for err == nil && rows.Next() {
		cells := buildSlice(len(columns), func() any { return new(sql.NullString) })
		err = rows.Scan(cells...)
		var row []string
		for _, cell := range cells {
			row = append(row, cell.(*sql.NullString).String)
		}
		result = append(result, row)
	}
	return result, cmp.Or(err, rows.Err())
}

func quoteIdentifier(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }
