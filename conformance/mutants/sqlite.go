package mutants

import "github.com/agentconform/agentconform/conformance/internal/rules"

// listSQLiteMutants returns bugs in sharing an SQLite file and versioning its schema.
func (b bases) listSQLiteMutants() []Mutant {
	const versioned = "('schema_version', 1)"
	return []Mutant{
		newDriverMutant(rules.SQLiteOwnTables, "sets-user-version", "keeps its version in user_version too", b.patchSQL(versioned, versioned+"; PRAGMA user_version = 1")),
		newDriverMutant(rules.SQLiteOwnTables, "unprefixed-index", "names an index without the prefix", b.patchSQL("@active", "active_runs")),
		newDriverMutant(rules.SQLiteVersion, "version-unread", "never reads the schema version", b.newTestDriver(testDriverOptions{skipSchemaValidation: true})),
		newDriverMutant(rules.SQLiteVersion, "older-is-fine", "rejects only schema versions above its own", b.patchSQL("SELECT value FROM", "SELECT max(value, 1) FROM")),
		newDriverMutant(rules.SQLitePartial, "repairs-schema", "creates any missing table or index", b.newTestDriver(testDriverOptions{
			recreateMissingTables: true,
			sqlPatch:              []string{"CREATE TABLE", "CREATE TABLE IF NOT EXISTS", "CREATE INDEX", "CREATE INDEX IF NOT EXISTS", "INSERT INTO @meta", "INSERT OR IGNORE INTO @meta"},
		})),
		newDriverMutant(rules.SQLitePartial, "no-version-is-first", "treats a missing schema version as version 1", b.patchSQL("SELECT value FROM", "SELECT coalesce(max(value), 1) FROM")),
	}
}
