//go:build !unix

package pgtest

import (
	"fmt"
	"syscall"
)

func assignToServerUser(string) (*syscall.SysProcAttr, error) {
	return nil, fmt.Errorf("%w on this system: set %s", ErrUnavailable, URLEnvVar)
}
