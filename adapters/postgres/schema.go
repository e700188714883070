package postgres

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"regexp"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/agentconform/agentconform/driver"
)

const schemaVersion = 1

// activeKey is an expression that equals the conversation. Only the index runs_if_active
// contains it, so the planner cannot choose runs_by_id, which also covers every ended run.
const activeKey = `(conversation || ''::bytea)`

// schemaObjects lists the tables and indexes, with "@" for the schema-qualified prefix and
// "#" for the unqualified one. No name is a suffix of another, so different prefixes never
// produce the same name. description is the expected output of describeObjectsSQL. sql is
// empty for an index that its table's constraint creates.
//
// Conversations, logs, run IDs and keys are bytea, which compares as bytes in every
// encoding and collation. vacuum_truncate is off because truncation locks the table.
var schemaObjects = []struct{ name, description, sql string }{
	{"meta", "table (schema_version integer)", `CREATE TABLE @meta (schema_version integer NOT NULL)`},
	{"heads", "table (conversation bytea, version bigint)", `CREATE TABLE @heads (
		conversation bytea, version bigint NOT NULL,
		CONSTRAINT #heads_by_name PRIMARY KEY (conversation)) WITH (vacuum_truncate = off, fillfactor = 50)`},
	{"heads_by_name", "unique index on #heads (conversation bytea)", ""},
	{"entries", "table (conversation bytea, log bytea, position bigint, data bytea)", `CREATE TABLE @entries (
		conversation bytea, log bytea, position bigint, data bytea NOT NULL,
		CONSTRAINT #entries_by_position PRIMARY KEY (conversation, log, position)) WITH (vacuum_truncate = off)`},
	{"entries_by_position", "unique index on #entries (conversation bytea, log bytea, position bigint)", ""},
	{"runs", "table (conversation bytea, id bytea, active boolean, data bytea)", `CREATE TABLE @runs (
		conversation bytea, id bytea, active boolean NOT NULL, data bytea NOT NULL,
		CONSTRAINT #runs_by_id PRIMARY KEY (conversation, id)) WITH (vacuum_truncate = off)`},
	{"runs_by_id", "unique index on #runs (conversation bytea, id bytea)", ""},
	{"runs_if_active", "partial index on #runs (expr bytea, id bytea)", `CREATE INDEX #runs_if_active ON @runs (` + activeKey + `, id) WHERE active`},
	{"admissions", "table (conversation bytea, key bytea, data bytea)", `CREATE TABLE @admissions (
		conversation bytea, key bytea, data bytea NOT NULL,
		CONSTRAINT #admissions_by_key PRIMARY KEY (conversation, key)) WITH (vacuum_truncate = off)`},
	{"admissions_by_key", "unique index on #admissions (conversation bytea, key bytea)", ""},
}

// describeObjectsSQL returns the name and a one-line description of each relation in
// namespace $1 whose name is in $2. It reads one snapshot of the catalog and locks no
// table.
const describeObjectsSQL = `SELECT c.relname::text, concat(
		CASE WHEN c.relpersistence <> 'p' THEN 'unlogged ' END, CASE WHEN c.relkind = 'r' THEN 'table' END,
		(SELECT concat(CASE WHEN NOT indisvalid THEN 'invalid ' END, CASE WHEN indisunique THEN 'unique ' END,
				CASE WHEN indpred IS NOT NULL THEN 'partial ' END, 'index on ', (SELECT relname FROM pg_class WHERE oid = indrelid))
			FROM pg_index WHERE indexrelid = c.oid),
		' (', array_to_string(ARRAY(SELECT attname || ' ' || format_type(atttypid, atttypmod) FROM pg_attribute
			WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped ORDER BY attnum), ', '), ')')
	FROM pg_class c WHERE c.relnamespace = (SELECT oid FROM pg_namespace WHERE nspname = $1) AND c.relname = ANY ($2::name[])`

// maxIdentifierBytes is the length beyond which PostgreSQL silently truncates a name.
const maxIdentifierBytes = 63

var prefixPattern = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]{0,39}$`)

// schema is the location of one store's tables: a prefix within a namespace. A namespace
// is what SQL calls a schema.
type schema struct{ namespace, prefix string }

// validateAndNormalize checks the prefix and the namespace, and lowercases the prefix.
func (s *schema) validateAndNormalize() error {
	if !prefixPattern.MatchString(s.prefix) {
		return fmt.Errorf("%w %q: must be 1 to 40 letters, digits and underscores, not starting with a digit", ErrBadPrefix, s.prefix)
	}
	if s.namespace != "" && (len(s.namespace) > maxIdentifierBytes || driver.ValidateNames(s.namespace) != nil) {
		return fmt.Errorf("%w %q: must be at most %d bytes of UTF-8 without NUL", ErrBadSchema, s.namespace, maxIdentifierBytes)
	}
	s.prefix = strings.ToLower(s.prefix)
	return nil
}

func (s schema) quoteNamespace() string { return pgx.Identifier{s.namespace}.Sanitize() }

// expandPrefix replaces "@" in sql with the schema-qualified prefix, and "#" with the
// unqualified one.
func (s schema) expandPrefix(sql string) string {
	return strings.NewReplacer("@", s.quoteNamespace()+"."+s.prefix, "#", s.prefix).Replace(sql)
}

// hashLockKey derives an advisory lock key from names. It must not change: all programs
// that share a store must derive the same keys.
func hashLockKey(names ...string) int64 {
	sum := sha256.Sum256([]byte(strings.Join(names, "\x00")))
	return int64(binary.BigEndian.Uint64(sum[:]))
}

// computeFirstCommitLockKey returns the key of the advisory lock that replaces the row
// lock for a conversation that has no head row yet.
func (s schema) computeFirstCommitLockKey(conversation string) int64 {
	return hashLockKey(s.namespace, s.prefix, conversation)
}

// lockNamespace takes the advisory lock that serializes creating and dropping stores in
// the namespace. It waits up to schemaLockTimeout, and the lock is held until tx ends.
func (s schema) lockNamespace(ctx context.Context, tx pgx.Tx) error {
	_, err := tx.Exec(ctx, fmt.Sprintf(`SET LOCAL lock_timeout = '%s'; SELECT pg_advisory_xact_lock(%d)`, schemaLockTimeout, hashLockKey(s.namespace)))
	return err
}

// checkObjects reports whether the schema is complete (true) or absent (false). Any other
// state is ErrPartialSchema or ErrUnknownVersion.
func (s schema) checkObjects(ctx context.Context, tx pgx.Tx) (bool, error) {
	descriptions, err := s.describeObjects(ctx, tx)
	if err != nil || len(descriptions) == 0 {
		return false, err
	}
	for _, object := range schemaObjects {
		name := s.prefix + object.name
		switch description, ok := descriptions[name]; {
		case !ok:
			return false, fmt.Errorf("%w: %s is missing", ErrPartialSchema, name)
		case description != s.expandPrefix(object.description):
			return false, fmt.Errorf("%w: %s has an unexpected definition: %s", ErrPartialSchema, name, description)
		case object.name == "meta": // checked first, because another version may have different tables
			if err := s.checkVersion(ctx, tx); err != nil {
				return false, err
			}
		}
	}
	return true, nil
}

// describeObjects returns the description of each of the store's objects that exists, by
// its prefixed name.
func (s schema) describeObjects(ctx context.Context, tx pgx.Tx) (map[string]string, error) {
	var names []string
	for _, object := range schemaObjects {
		names = append(names, s.prefix+object.name)
	}
	descriptions := map[string]string{}
	var name, description string
	rows, _ := tx.Query(ctx, describeObjectsSQL, s.namespace, names) // an error is reported through rows
	_, err := pgx.ForEachRow(rows, []any{&name, &description}, func() error {
		descriptions[name] = description
		return nil
	})
	return descriptions, err
}

// checkVersion returns an error unless the table meta holds exactly one version,
// schemaVersion.
func (s schema) checkVersion(ctx context.Context, tx pgx.Tx) error {
	rows, _ := tx.Query(ctx, s.expandPrefix(`SELECT schema_version FROM @meta WHERE schema_version IS NOT NULL`), pgx.QueryExecModeExec) // an error is reported through rows
	versions, err := pgx.CollectRows(rows, pgx.RowTo[int])
	switch {
	case err != nil:
		return err
	case len(versions) != 1:
		return fmt.Errorf("%w: %d versions in %smeta, expected 1", ErrPartialSchema, len(versions), s.prefix)
	case versions[0] != schemaVersion:
		return fmt.Errorf("%w %d in %smeta, expected %d", ErrUnknownVersion, versions[0], s.prefix, schemaVersion)
	}
	return nil
}

// ensureObjects validates the schema, or creates it if it is absent. It checks again after
// locking the namespace, because another connection may have created it in between.
func (s schema) ensureObjects(ctx context.Context, tx pgx.Tx) error {
	if exists, err := s.checkObjects(ctx, tx); exists || err != nil {
		return err
	}
	if err := s.lockNamespace(ctx, tx); err != nil {
		return err
	}
	if exists, err := s.checkObjects(ctx, tx); exists || err != nil {
		return err
	}
	// CREATE SCHEMA IF NOT EXISTS would require the CREATE privilege even if the namespace exists.
	var hasNamespace bool
	if err := tx.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_namespace WHERE nspname = $1)`, s.namespace).Scan(&hasNamespace); err != nil {
		return err
	}
	var script []string
	if !hasNamespace {
		script = append(script, "CREATE SCHEMA "+s.quoteNamespace())
	}
	for _, object := range schemaObjects {
		script = append(script, s.expandPrefix(object.sql))
	}
	script = append(script, s.expandPrefix(fmt.Sprintf(`INSERT INTO @meta VALUES (%d)`, schemaVersion)))
	_, err := tx.Exec(ctx, strings.Join(script, ";\n"))
	return err
}
