//go:build !linux && !darwin

package harness

func getFreeBytes(string) (free uint64, ok bool) { return 0, false }
