package sqlite

import (
	"errors"
	"fmt"

	"github.com/agentconform/agentconform/driver"
)

// The adapter wraps these errors; match them with [errors.Is].
var (
	// ErrNotDatabase means that the path names something other than an SQLite database.
	ErrNotDatabase = errors.New("not an SQLite database")
	// ErrMissingDirectory means that the file's directory does not exist.
	ErrMissingDirectory = errors.New("directory does not exist")
	// ErrReadOnly means that this process may not write the file or its directory.
	ErrReadOnly = errors.New("database is read-only")
	// ErrDiskFull means that the operating system rejected a write. SQLite reports a full
	// disk, a quota, a file size limit and a failing device alike.
	ErrDiskFull = errors.New("disk is full or rejects writes")
	// ErrBadPrefix means that the table prefix is not one that [WithPrefix] allows.
	ErrBadPrefix = errors.New("bad table prefix")
	// ErrUnknownVersion means that the tables have a schema version that this
	// adapter does not know.
	ErrUnknownVersion = errors.New("unknown schema version")
	// ErrPartialSchema means that some of the adapter's table or index names exist, but do not
	// form a complete, versioned schema. The adapter never repairs it.
	ErrPartialSchema = errors.New("partial schema")
	// ErrOtherBinding means that this process has the file open through another
	// binding. Two copies of SQLite in a process do not see each other's locks,
	// and would lose acknowledged commits.
	ErrOtherBinding = errors.New("file is open through another SQLite binding")
)

// Result codes, from https://sqlite.org/rescode.html. The low byte of an
// extended code is its primary code.
const (
	codeError    = 1
	codeBusy     = 5
	codeLocked   = 6
	codeReadOnly = 8
	codeFull     = 13
	codeProtocol = 15 // lost a race for a WAL lock too many times
	codeNotADB   = 26

	codeIOWrite   = 778
	codeIOShmSize = 4874
)

// classifyError wraps err, an error of the binding, in the sentinel error that matches its
// SQLite result code. It returns any other error unchanged.
func (b Binding) classifyError(err error) error {
	if err == nil {
		return nil
	}
	var sentinel error
	code := b.Code(err)
	switch primary := code & 0xff; {
	case primary == codeBusy, primary == codeLocked, primary == codeProtocol:
		sentinel = driver.ErrBusy
	case primary == codeReadOnly:
		sentinel = ErrReadOnly
	case primary == codeNotADB:
		sentinel = ErrNotDatabase
	case primary == codeFull, code == codeIOWrite, code == codeIOShmSize:
		sentinel = ErrDiskFull
	default:
		return err
	}
	return fmt.Errorf("%w: %w", sentinel, err)
}

// wrapError prefixes *err, unless it is nil, with the operation and the file's path.
func wrapError(err *error, operation, path string) {
	if *err != nil {
		*err = fmt.Errorf("sqlite: %s %q: %w", operation, path, *err)
	}
}
