package postgres_test

import (
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/agentconform/agentconform/adapters/postgres"
	"github.com/agentconform/agentconform/driver"
)

const listObjectsSQL = `SELECT relname || ' ' || oid || ' ' || xmin FROM pg_class WHERE relnamespace = current_schema()::regnamespace ORDER BY 1`

func TestDamagedSchemaIsRejectedUnmodified(t *testing.T) {
	for damage, want := range map[string]error{
		`UPDATE @meta SET schema_version = 2`:                   postgres.ErrUnknownVersion,
		`UPDATE @meta SET schema_version = 0; DROP TABLE @runs`: postgres.ErrUnknownVersion,
		`DELETE FROM @meta`:                                     postgres.ErrPartialSchema,
		`DROP TABLE @meta`:                                      postgres.ErrPartialSchema,
		`DROP TABLE @admissions`:                                postgres.ErrPartialSchema,
		`DROP INDEX @runs_if_active`:                            postgres.ErrPartialSchema,
		`ALTER TABLE @entries DROP COLUMN data`:                 postgres.ErrPartialSchema,
		`ALTER TABLE @entries SET UNLOGGED`:                     postgres.ErrPartialSchema,
		`DROP TABLE @meta, @heads, @entries, @runs, @admissions; CREATE VIEW @heads AS SELECT 1`: postgres.ErrPartialSchema,
	} {
		t.Run(damage, func(t *testing.T) {
			f := newFixture(t)
			f.openOnPool(f.admin)
			f.exec(strings.ReplaceAll(damage, "@", postgres.DefaultPrefix))
			before := f.queryStrings(listObjectsSQL)
			_, err := f.tryOpen()
			assert.ErrorIs(t, err, want)
			assert.ErrorIs(t, postgres.Drop(t.Context(), f.admin), want)
			assert.Equal(t, before, f.queryStrings(listObjectsSQL))
		})
	}
}

func TestPrefixesAreSeparateStoresBesideOtherTables(t *testing.T) {
	f := newFixture(t)
	f.exec(`CREATE TABLE orders (id integer)`)
	before, longPrefix := f.queryStrings(listObjectsSQL), postgres.WithPrefix(strings.Repeat("p", 40))
	require.NoError(t, f.open(postgres.WithPrefix("One_")).Commit(t.Context(), newAppendChange("c", 0)))
	f.open(longPrefix)
	assert.EqualValues(t, 0, requireConsistentVersion(t, f.open(longPrefix), "c"))
	require.NoError(t, postgres.Drop(t.Context(), f.admin, longPrefix, postgres.WithSchema(f.schema)))
	assert.EqualValues(t, 1, requireConsistentVersion(t, f.open(postgres.WithPrefix("oNE_")), "c"))
	require.NoError(t, postgres.Drop(t.Context(), f.admin, postgres.WithPrefix("one_"), postgres.WithSchema(f.schema)))
	assert.Equal(t, before, f.queryStrings(listObjectsSQL))
}

func TestConcurrentFirstOpensCreateOneStore(t *testing.T) {
	f := newFixture(t)
	specialCharacters := postgres.WithSchema(f.schema + ` "@#';é`)
	var openers errgroup.Group
	for i := range 6 {
		openers.Go(func() error {
			d, err := f.tryOpen(specialCharacters)
			if err != nil {
				return err
			}
			return d.Commit(t.Context(), newAppendChange(string(rune('a'+i)), 0))
		})
	}
	assert.NoError(t, openers.Wait())
	assert.EqualValues(t, 1, requireConsistentVersion(t, f.open(specialCharacters), "f"))
	require.NoError(t, postgres.Drop(t.Context(), f.admin, specialCharacters))
	assert.Equal(t, []string{f.schema}, f.queryStrings(`SELECT nspname FROM pg_namespace WHERE starts_with(nspname, current_schema())`))
}

func TestInvalidNamesAreRejected(t *testing.T) {
	f := newFixture(t)
	for _, prefix := range []string{"", "1a", "a-b", "a;", strings.Repeat("p", 41)} {
		_, err := f.tryOpen(postgres.WithPrefix(prefix))
		assert.ErrorIs(t, err, postgres.ErrBadPrefix, prefix)
	}
	for _, schema := range []string{"a\x00b", strings.Repeat("s", 64)} {
		_, err := f.tryOpen(postgres.WithSchema(schema))
		assert.ErrorIs(t, err, postgres.ErrBadSchema, schema)
	}
	_, err := postgres.OpenPool(t.Context(), f.newPool(func(c *pgxpool.Config) { c.ConnConfig.RuntimeParams["search_path"] = f.schema + "_not" }))
	assert.ErrorIs(t, err, postgres.ErrBadSchema)
	_, err = f.open().Recoverable(t.Context(), "nonsense", 1)
	assert.ErrorIs(t, err, driver.ErrInvalid)
}

func TestURLErrorsContainNoPassword(t *testing.T) {
	for _, url := range []string{
		"postgres://u:hunter@hunter@127.0.0.1/db",
		"postgres://u:hunter/hunter@127.0.0.1/db",
		"postgres://u:12?hunter@127.0.0.1/db",
		"postgres://u:hunter%zz@127.0.0.1/db",
		"postgres://u:hunter hunter@127.0.0.1/db",
		"postgres://u:hunter@127.0.0.1:port/db",
		"postgres://u:hunter@127.0.0.1/db?sslmode=nonsense",
		"postgres://127.0.0.1?password=hunter@hunter",
		"postgres://127.0.0.1/db?password=hunter&hunter",
		"postgres://127.0.0.1/db?pass%77ord=hunter%zz",
		"host=127.0.0.1 password = hunter hunter",
	} {
		_, err := postgres.ParseConfig(url)
		if assert.ErrorIs(t, err, postgres.ErrBadURL, url) {
			assert.NotContains(t, err.Error(), "hunter", url)
		}
	}
	_, err := postgres.ParseConfig("postgres://u:hunter@127.0.0.1/db?sslmode=nonsense")
	assert.ErrorContains(t, err, "sslmode")
}
