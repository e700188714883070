package sqlite

import (
	"fmt"
	"regexp"
	"strings"
)

const schemaVersion = "1"

// schemaObjects lists the tables and indexes, with "@" for the prefix. No name is a suffix
// of another, so different prefixes never produce the same name.
//
// Conversations, logs, run IDs and keys are blobs, which compare as bytes in every text
// encoding. Records are in rowid tables, so that an index search reads only keys and no
// record data. Indexes are created explicitly, so that their names have the prefix too.
var schemaObjects = []struct{ name, sql string }{
	{"meta", `CREATE TABLE @meta (key TEXT PRIMARY KEY, value) WITHOUT ROWID`},
	{"heads", `CREATE TABLE @heads (conversation BLOB PRIMARY KEY, version INTEGER) WITHOUT ROWID`},
	{"entries", `CREATE TABLE @entries (conversation BLOB, log BLOB, position INTEGER, data BLOB)`},
	{"entries_by_position", `CREATE UNIQUE INDEX @entries_by_position ON @entries (conversation, log, position)`},
	{"recent", `CREATE TABLE @recent (conversation BLOB, version INTEGER NOT NULL, log BLOB, position INTEGER, data BLOB)`},
	{"runs", `CREATE TABLE @runs (conversation BLOB, id BLOB, active INTEGER, data BLOB)`},
	{"runs_by_id", `CREATE UNIQUE INDEX @runs_by_id ON @runs (conversation, id)`},
	{"runs_if_active", `CREATE INDEX @runs_if_active ON @runs (conversation, id) WHERE active`},
	{"admissions", `CREATE TABLE @admissions (conversation BLOB, key BLOB, data BLOB)`},
	{"admissions_by_key", `CREATE UNIQUE INDEX @admissions_by_key ON @admissions (conversation, key)`},
}

var prefixPattern = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]{0,63}$`)

// schema is the adapter's set of tables under one prefix.
type schema struct{ prefix string }

func (s schema) validatePrefix() error {
	if !prefixPattern.MatchString(s.prefix) || strings.HasPrefix(strings.ToLower(s.prefix), "sqlite_") {
		return fmt.Errorf(`%w %q: must be 1 to 64 letters, digits and underscores, not starting with a digit or "sqlite_"`, ErrBadPrefix, s.prefix)
	}
	return nil
}

// expandPrefix replaces each "@" in sql with the prefix.
func (s schema) expandPrefix(sql string) string { return strings.ReplaceAll(sql, "@", s.prefix) }

// checkObjects reports whether the schema is complete (true) or absent (false). Any other
// state is ErrPartialSchema or ErrUnknownVersion. It needs an open transaction and writes
// nothing.
func (s schema) checkObjects(c *conn) (bool, error) {
	definitions, err := s.readDefinitions(c)
	if err != nil || len(definitions) == 0 {
		return false, err
	}
	// Check the version first, because another version may have different tables.
	if err := s.checkVersion(c); err != nil {
		return false, err
	}
	for _, object := range schemaObjects[1:] {
		switch sql, ok := definitions[object.name]; {
		case !ok:
			return false, fmt.Errorf("%w: %s%s is missing", ErrPartialSchema, s.prefix, object.name)
		case !strings.EqualFold(sql, s.expandPrefix(object.sql)):
			return false, fmt.Errorf("%w: %s%s has an unexpected definition: %s", ErrPartialSchema, s.prefix, object.name, sql)
		}
	}
	return true, nil
}

// readDefinitions returns the CREATE statement of each existing object that has a name in
// schemaObjects, keyed by that name. Like SQLite, it ignores ASCII case.
func (s schema) readDefinitions(c *conn) (map[string]string, error) {
	names := make([]string, len(schemaObjects))
	for i, object := range schemaObjects {
		names[i] = "'@" + object.name + "'"
	}
	query := `SELECT name, sql FROM sqlite_master WHERE type != 'trigger' AND name COLLATE NOCASE IN (` +
		strings.Join(names, ", ") + `)`
	definitions := map[string]string{}
	var name, sql string
	err := c.forEachRow(query, nil, []any{&name, &sql}, func() bool {
		definitions[strings.ToLower(name[len(s.prefix):])] = sql
		return true
	})
	return definitions, err
}

// checkVersion returns an error unless the table meta holds schemaVersion.
func (s schema) checkVersion(c *conn) error {
	const query = `SELECT CAST(value AS TEXT) FROM @meta WHERE key = 'schema_version' AND value IS NOT NULL`
	var version string
	found, err := c.queryFirstRow(query, nil, &version)
	switch {
	case err != nil && c.binding.Code(err) != codeError: // codeError: no such table or column
		return err
	case !found:
		return fmt.Errorf("%w: no schema_version in %smeta", ErrPartialSchema, s.prefix)
	case version != schemaVersion:
		return fmt.Errorf("%w %q in %smeta, expected %s", ErrUnknownVersion, version, s.prefix, schemaVersion)
	}
	return nil
}

// createObjects creates the schema in one transaction, unless another connection has
// created it since the last check.
func (s schema) createObjects(c *conn) error {
	if err := c.exec(beginWriteSQL); err != nil {
		return err
	}
	exists, err := s.checkObjects(c)
	if err == nil && !exists {
		var script strings.Builder
		for _, object := range schemaObjects {
			script.WriteString(object.sql + ";\n")
		}
		script.WriteString(`INSERT INTO @meta VALUES ('schema_version', ` + schemaVersion + `)`)
		err = c.execScript(s.expandPrefix(script.String()))
	}
	return c.endTransaction(err)
}
