//go:build unix

package process

import (
	"io"
	"os"
	"os/exec"
	"syscall"
)

// Supported reports whether this system has process groups.
const Supported = true

// watchdog is a shell that runs a script when its input is closed, which happens when this
// process dies. It leads its own process group, so Ctrl-C in the terminal does not reach it.
type watchdog struct {
	cmd   *exec.Cmd
	input io.Closer // stays open until cmd.Wait
}

func startWatchdog(script string, args ...string) (watchdog, error) {
	cmd := exec.Command("/bin/sh", append([]string{"-c", "read _; " + script, "agentconform-watcher"}, args...)...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	input, err := cmd.StdinPipe()
	if err != nil {
		return watchdog{}, err
	}
	return watchdog{cmd, input}, cmd.Start()
}

// killGroup kills the watchdog's process group. The group's ID cannot have been reused,
// since its leader is reaped only here.
func (w watchdog) killGroup() {
	_ = syscall.Kill(-w.cmd.Process.Pid, syscall.SIGKILL) // fails only if every member has exited
	_ = w.cmd.Wait()                                      // reports the signal
}

// startInGroup starts cmd in the group of a watchdog that kills it if this process dies.
func startInGroup(cmd *exec.Cmd) (killGroup func(), err error) {
	w, err := startWatchdog("kill -9 0")
	if err != nil {
		return nil, err
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: w.cmd.Process.Pid}
	if err := cmd.Start(); err != nil {
		w.killGroup()
		return nil, err
	}
	return w.killGroup, nil
}

// RemoveOnExit removes directory if this process dies before it calls cancel.
func RemoveOnExit(directory string) (cancel func(), err error) {
	// The second rm removes what a child wrote just before it was killed.
	w, err := startWatchdog(`rm -rf -- "$1"; sleep 1; rm -rf -- "$1"`, directory)
	return w.killGroup, err
}

func setCloseOnExec(file *os.File) { syscall.CloseOnExec(int(file.Fd())) }
