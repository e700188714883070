package postgres

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

// HoldLock takes a conversation's write lock as another program would, and holds it on one
// of pool's connections until unlock is called. The conversation need not exist. It
// returns [driver.ErrBusy] if the lock is already held.
func HoldLock(ctx context.Context, pool *pgxpool.Pool, conversation string, options ...Option) (unlock func() error, err error) {
	defer wrapError(&err, "lock")
	s, err := resolveSchema(ctx, pool, options)
	if err != nil {
		return nil, err
	}
	tx, err := beginTransaction(ctx, pool, minLockTimeout)
	if err != nil {
		return nil, err
	}
	unlock = func() error { return rollBack(ctx, tx) }
	// The advisory lock comes first. In the other order, a concurrent first commit could
	// create the head row after the row lock had found nothing to lock.
	_, err = tx.Exec(ctx, fmt.Sprintf(`SELECT pg_advisory_xact_lock(%d)`, s.computeFirstCommitLockKey(conversation)))
	if err == nil {
		_, err = tx.Exec(ctx, s.expandPrefix(`SELECT FROM @heads WHERE conversation = $1 FOR UPDATE NOWAIT`), pgx.QueryExecModeExec, []byte(conversation))
	}
	if err != nil {
		_ = unlock() // a failed rollback closes the connection, which also releases the locks
		return nil, err
	}
	return unlock, nil
}

// Drop removes a store with all its data. It also removes the schema named by
// [WithSchema], if that is then empty. It returns the same errors as [Open] for a damaged
// schema, and nil if the store does not exist.
func Drop(ctx context.Context, pool *pgxpool.Pool, options ...Option) (err error) {
	defer wrapError(&err, "drop")
	s, err := resolveSchema(ctx, pool, options)
	if err != nil {
		return err
	}
	hasExplicitSchema := newSchema(options).namespace != ""
	return withTransaction(ctx, pool, schemaLockTimeout, func(tx pgx.Tx) error {
		if err := s.lockNamespace(ctx, tx); err != nil {
			return err
		}
		if exists, err := s.checkObjects(ctx, tx); !exists {
			return err
		}
		if _, err := tx.Exec(ctx, s.expandPrefix(`DROP TABLE @meta, `+dataTables)); err != nil || !hasExplicitSchema {
			return err
		}
		_, err := tx.Exec(ctx, `SAVEPOINT tables_dropped; DROP SCHEMA `+s.quoteNamespace())
		if hasCode(err, codeHasDependents) {
			_, err = tx.Exec(ctx, `ROLLBACK TO tables_dropped`)
		}
		return err
	})
}
