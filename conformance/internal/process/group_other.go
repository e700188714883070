//go:build !unix

package process

import (
	"errors"
	"os"
	"os/exec"
)

// Supported reports whether this system has process groups.
const Supported = false

func startInGroup(*exec.Cmd) (killGroup func(), err error) {
	return nil, errors.New("child processes need a Unix system")
}

// RemoveOnExit does nothing on a system without process groups.
func RemoveOnExit(string) (cancel func(), err error) { return func() {}, nil }

func setCloseOnExec(*os.File) {}
