//go:build !unix

package sqlite

import "os"

// isReadOnly reports whether path is a file with the read-only attribute.
func isReadOnly(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.IsDir() && info.Mode().Perm()&0o200 == 0
}
