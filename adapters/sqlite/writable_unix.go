//go:build unix

package sqlite

import (
	"errors"
	"io/fs"
	"syscall"
)

// isReadOnly reports whether this process is denied write access to path. It does not open
// path, because closing a file releases all of the process's POSIX locks on it.
func isReadOnly(path string) bool {
	const writeAccess = 2 // W_OK
	if syscall.Getuid() != syscall.Geteuid() || syscall.Getgid() != syscall.Getegid() {
		return false // access(2) checks the real user, not the effective one; leave the check to SQLite
	}
	err := syscall.Access(path, writeAccess)
	return errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS)
}
