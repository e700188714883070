package postgres

import (
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/agentconform/agentconform/driver"
)

// The adapter wraps these errors; match them with [errors.Is].
var (
	// ErrBadURL means that the connection string cannot be used.
	ErrBadURL = errors.New("bad connection string")
	// ErrBadPrefix means that the table prefix is not one that [WithPrefix] allows.
	ErrBadPrefix = errors.New("bad table prefix")
	// ErrBadSchema means that the name given to [WithSchema] is not allowed, or
	// that none was given and the search path has no schema.
	ErrBadSchema = errors.New("bad schema name")
	// ErrUnknownVersion means that the tables have a schema version that this
	// adapter does not know.
	ErrUnknownVersion = errors.New("unknown schema version")
	// ErrPartialSchema means that some of the adapter's table or index names exist, but do not
	// form a complete, versioned schema. The adapter never repairs it.
	ErrPartialSchema = errors.New("partial schema")
)

// SQLSTATE codes, from https://www.postgresql.org/docs/current/errcodes-appendix.html.
const (
	codeNoStatement        = "26000"
	codeHasDependents      = "2BP01"
	codeDuplicateStatement = "42P05"
	codeLockNotAvailable   = "55P03"
	codeCanceled           = "57014"
)

// asRollbackError returns the server error in err, and reports whether it proves that the
// transaction was rolled back. Severity ERROR does. FATAL does not, because the server can
// send it after the commit.
func asRollbackError(err error) (*pgconn.PgError, bool) {
	pgErr, ok := errors.AsType[*pgconn.PgError](err)
	return pgErr, ok && pgErr.SeverityUnlocalized == "ERROR"
}

// hasCode reports whether err is a rollback error with the given SQLSTATE code.
func hasCode(err error, code string) bool {
	pgErr, ok := asRollbackError(err)
	return ok && pgErr.Code == code
}

// classifyError wraps a lock_not_available error in [driver.ErrBusy], and returns any
// other error unchanged.
func classifyError(err error) error {
	if hasCode(err, codeLockNotAvailable) {
		return fmt.Errorf("%w: %w", driver.ErrBusy, err)
	}
	return err
}

// isInternalLockTimeout reports whether lock_timeout expired on one of the server's short
// internal locks, such as the relation extension lock. A timeout on a row lock differs in
// having a non-empty Where, and a NOWAIT failure in its Routine. A timeout that fires just
// as the lock is granted can be reported as query_canceled.
func isInternalLockTimeout(err error) bool {
	pgErr, ok := asRollbackError(err)
	return ok && pgErr.Routine == "ProcessInterrupts" &&
		(pgErr.Code == codeCanceled || pgErr.Code == codeLockNotAvailable && pgErr.Where == "")
}

// wrapError classifies *err, unless it is nil, and prefixes it with the operation.
func wrapError(err *error, operation string) {
	if *err != nil {
		*err = fmt.Errorf("postgres: %s: %w", operation, classifyError(*err))
	}
}
