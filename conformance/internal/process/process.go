// Package process starts, pools and kills child processes. A child never outlives its
// parent, even if the parent gets SIGKILL.
package process

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/agentconform/agentconform/internal/secret"
)

// Process is a running child, with a pipe in each direction.
type Process struct {
	Input  io.WriteCloser // the child reads it
	Output io.ReadCloser  // the child writes it

	cmd       *exec.Cmd
	killGroup func()
	log       tailBuffer
	exited    chan struct{}
	killOnce  sync.Once
	killed    atomic.Bool
	retired   atomic.Bool
}

// StartShell starts a shell command line that communicates on its standard input and output.
func StartShell(line string) (*Process, error) {
	return start(exec.Command("/bin/sh", "-c", line), func(cmd *exec.Cmd, in, out *os.File) { cmd.Stdin, cmd.Stdout = in, out })
}

// StartShellOnPipes starts a shell command line with the positional parameters args, and env added
// to its environment. It communicates on descriptors 3 and 4, and its standard output joins its log.
func StartShellOnPipes(line string, args, env []string) (*Process, error) {
	cmd := exec.Command("/bin/sh", append([]string{"-c", line, "sh"}, args...)...)
	cmd.Env = append(os.Environ(), env...)
	return start(cmd, attachExtraFiles)
}

func attachExtraFiles(cmd *exec.Cmd, in, out *os.File) { cmd.ExtraFiles = []*os.File{in, out} }

// start runs cmd in a new process group. attach gives cmd the child's ends of the two pipes.
func start(cmd *exec.Cmd, attach func(cmd *exec.Cmd, in, out *os.File)) (*Process, error) {
	childInput, input, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer closePipe(childInput)
	output, childOutput, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, input.Close())
	}
	defer closePipe(childOutput)

	p := &Process{Input: input, Output: output, cmd: cmd, exited: make(chan struct{})}
	cmd.Stdout, cmd.Stderr = &p.log, &p.log
	cmd.WaitDelay = 200 * time.Millisecond // for a descendant that keeps the log open
	attach(cmd, childInput, childOutput)
	killGroup, err := startInGroup(cmd)
	if err != nil {
		return nil, errors.Join(err, input.Close(), output.Close())
	}
	p.killGroup = sync.OnceFunc(killGroup)
	go func() {
		_ = cmd.Wait() // WaitForExit reads the result
		p.killGroup()  // a descendant that keeps Output open would hide the exit
		close(p.exited)
	}()
	return p, nil
}

// closePipe ignores the error, since closing a pipe cannot lose data.
func closePipe(pipe io.Closer) { _ = pipe.Close() }

// Kill sends SIGKILL to the child and its descendants, and waits for the child.
// Output stays readable for one more second.
func (p *Process) Kill() {
	p.killed.Store(true)
	p.killOnce.Do(func() {
		p.killGroup()
		<-p.exited
		closePipe(p.Input)
		time.AfterFunc(time.Second, func() { closePipe(p.Output) })
	})
}

// WasKilled reports whether Kill has been called.
func (p *Process) WasKilled() bool { return p.killed.Load() }

// Retire marks the child to be stopped, not reused, when it is next put in a [Pool].
func (p *Process) Retire() { p.retired.Store(true) }

// Stop closes Input, gives the child one second to exit, and kills what is left.
func (p *Process) Stop() {
	closePipe(p.Input)
	p.WaitForExit(time.Second)
	p.Kill()
}

// WaitForExit returns the child's exit status, or "" if it is still running after timeout.
func (p *Process) WaitForExit(timeout time.Duration) string {
	select {
	case <-p.exited:
		return p.cmd.ProcessState.String()
	case <-time.After(timeout):
		return ""
	}
}

// Log returns the last maxLogSize bytes of the child's standard error.
func (p *Process) Log() string { return p.log.String() }

const maxLogSize = 4 << 10

// tailBuffer keeps the last maxLogSize bytes that were written to it.
type tailBuffer struct {
	mu   sync.Mutex
	text []byte
}

func (t *tailBuffer) Write(data []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.text = append(t.text, data...)
	t.text = t.text[max(0, len(t.text)-maxLogSize-1):] // one more byte shows that the log is truncated
	return len(data), nil
}

func (t *tailBuffer) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return strings.TrimSpace(secret.KeepTail(t.text, maxLogSize))
}
