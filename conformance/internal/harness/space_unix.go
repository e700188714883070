//go:build linux || darwin

package harness

import "syscall"

// getFreeBytes returns the space available in the file system of directory.
func getFreeBytes(directory string) (free uint64, ok bool) {
	var stat syscall.Statfs_t
	err := syscall.Statfs(directory, &stat)
	return stat.Bavail * uint64(stat.Bsize), err == nil && stat.Blocks > 0
}
