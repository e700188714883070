package postgres

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/agentconform/agentconform/adapters/internal/batch"
)

// DefaultPrefix starts the name of every table and index of the adapter,
// unless [WithPrefix] gives another.
const DefaultPrefix = "agent_runtime_"

// Values of PostgreSQL's lock_timeout setting.
const (
	minLockTimeout      = "1ms"   // the default here; 0 would disable the timeout
	internalLockTimeout = "100ms" // for the retry after isInternalLockTimeout
	schemaLockTimeout   = "10s"   // for creating or dropping a store
)

// Option selects the location of the store within a database.
type Option func(*schema)

// WithPrefix sets the prefix of the adapter's tables and indexes: 1 to 40 ASCII
// letters, digits and underscores, not starting with a digit. Case is ignored,
// as in unquoted SQL names. Each prefix in a schema is a separate store.
func WithPrefix(prefix string) Option { return func(s *schema) { s.prefix = prefix } }

// WithSchema puts the tables in the named schema, which is created with them
// if it is missing. The default is the first schema of the search path.
func WithSchema(name string) Option { return func(s *schema) { s.namespace = name } }

// Open opens the store in the database at url, which is a URL or a list of
// keywords and values, as for [pgxpool.ParseConfig]. It creates the adapter's
// tables if they are missing.
//
// If the tables exist, Open writes nothing and does not wait; it returns
// [driver.ErrBusy] if it cannot read. Concurrent calls that create them are
// serialized. A database that Open rejects is not modified.
func Open(ctx context.Context, url string, options ...Option) (*Driver, error) {
	pool, err := newPool(ctx, url)
	if err != nil {
		return nil, err
	}
	d, err := OpenPool(ctx, pool, options...)
	if err != nil {
		pool.Close()
		return nil, err
	}
	d.ownsPool = true
	return d, nil
}

// newPool returns a connection pool for url. Its errors contain no password.
func newPool(ctx context.Context, url string) (_ *pgxpool.Pool, err error) {
	defer wrapError(&err, "open")
	config, err := ParseConfig(url)
	if err != nil {
		return nil, err
	}
	return pgxpool.NewWithConfig(ctx, config)
}

// OpenPool is like [Open], but uses the caller's pool, which Close leaves open. The
// adapter changes connection settings only for the duration of its own transactions.
func OpenPool(ctx context.Context, pool *pgxpool.Pool, options ...Option) (_ *Driver, err error) {
	defer wrapError(&err, "open")
	s, err := resolveSchema(ctx, pool, options)
	if err != nil {
		return nil, err
	}
	if err := withTransaction(ctx, pool, minLockTimeout, func(tx pgx.Tx) error { return s.ensureObjects(ctx, tx) }); err != nil {
		return nil, err
	}
	d := &Driver{pool: pool, schema: s, sql: s.buildQueries()}
	d.queue = batch.New(batch.Config[*pendingChange]{Run: d.commitBatch, MaxWeight: maxBatchWeight})
	return d, nil
}

// newSchema returns the default schema with options applied.
func newSchema(options []Option) schema {
	s := schema{prefix: DefaultPrefix}
	for _, option := range options {
		option(&s)
	}
	return s
}

// resolveSchema validates options and, if they name no namespace, looks up the first of
// the search path. Every statement then qualifies its table names, so that a later
// change of the search path has no effect.
func resolveSchema(ctx context.Context, pool *pgxpool.Pool, options []Option) (schema, error) {
	s := newSchema(options)
	if err := s.validateAndNormalize(); err != nil || s.namespace != "" {
		return s, err
	}
	err := pool.QueryRow(ctx, `SELECT coalesce(current_schema(), '')`, pgx.QueryExecModeExec).Scan(&s.namespace)
	if err == nil && s.namespace == "" {
		err = fmt.Errorf("%w: no schema of the search path exists", ErrBadSchema)
	}
	return s, err
}

// beginTransaction begins a READ COMMITTED transaction with lockTimeout as its
// lock_timeout.
func beginTransaction(ctx context.Context, pool *pgxpool.Pool, lockTimeout string) (pgx.Tx, error) {
	return pool.BeginTx(ctx, pgx.TxOptions{BeginQuery: beginWriteSQL + "; SET LOCAL lock_timeout = '" + lockTimeout + "'"})
}

// withTransaction calls body in a transaction, and commits unless body returns an error.
func withTransaction(ctx context.Context, pool *pgxpool.Pool, lockTimeout string, body func(pgx.Tx) error) error {
	tx, err := beginTransaction(ctx, pool, lockTimeout)
	if err != nil {
		return err
	}
	defer func() { _ = rollBack(ctx, tx) }() // a failed rollback closes the connection, which also ends tx
	if err := body(tx); err != nil {
		return err
	}
	return tx.Commit(ctx)
}

// rollBack rolls tx back even if ctx has ended, with a timeout of its own.
func rollBack(ctx context.Context, tx pgx.Tx) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	return tx.Rollback(ctx)
}
