// Package harness isolates the suite from a subject of any kind. It runs each case with
// a timeout on every call, turns a hang, panic or process exit into a [Violation], and
// cleans up the case's locations and child processes.
package harness

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/agentconform/agentconform/conformance/internal/process"
	"github.com/agentconform/agentconform/internal/secret"
)

const defaultCallTimeout = 15 * time.Second

// Config is the part of a harness that the caller chooses.
type Config struct {
	CallTimeout time.Duration // 0 means defaultCallTimeout
	Trace       io.Writer     // if set, gets every line to and from a child process
	Command     string        // the subject's command line, whose credentials are masked
	ChildEnv    []string      // the variables that the subject adds for its children, likewise

	// A child process for a Go subject is this program, started in Role with ChildArgs.
	Role      string
	ChildArgs []string
}

// Harness holds what the cases of one subject share. It is safe for concurrent use.
type Harness struct {
	config         Config
	rootDirectory  string
	locationPrefix string // random, so that runs that share a server do not collide
	locationCount  atomic.Int64
	hasHung        atomic.Bool
	secrets        *secret.Masker
	traceMu        sync.Mutex
	cancelRemoval  func()
}

// New creates a harness and its temporary directory. The caller closes it.
func New(config Config) (*Harness, error) {
	root, err := os.MkdirTemp("", "agentconform-")
	if err == nil {
		root, err = filepath.Abs(root)
	}
	if err != nil {
		return nil, err
	}
	config.CallTimeout = cmp.Or(config.CallTimeout, defaultCallTimeout)
	h := &Harness{
		config: config, rootDirectory: root, secrets: secret.NewMasker(config.ChildEnv, config.Command),
		locationPrefix: "ac_" + strings.ToLower(rand.Text()[:12]),
	}
	if h.cancelRemoval, err = process.RemoveOnExit(root); err != nil {
		return nil, errors.Join(err, os.Remove(root))
	}
	return h, nil
}

// Sanitize prepares text from the subject for a report: it limits its length and masks credentials.
func (h *Harness) Sanitize(text string) string { return h.secrets.Sanitize(text) }

// SanitizeName is [Harness.Sanitize] for the subject's name.
func (h *Harness) SanitizeName(name string) string { return h.secrets.SanitizeName(name) }

// minFreeBytes is the free space that the largest cases need, with a journal, at one time.
const minFreeBytes = 256 << 20

// checkFreeSpace returns an error if the temporary directory is too full to blame the subject for an error.
func (h *Harness) checkFreeSpace() error {
	if free, ok := getFreeBytes(h.rootDirectory); ok && free < minFreeBytes {
		return fmt.Errorf("the temporary directory %s has only %d MiB free: set TMPDIR to one with at least 1 GiB", filepath.Dir(h.rootDirectory), free>>20)
	}
	return nil
}

// GetCallTimeout returns Config.CallTimeout, or its default.
func (h *Harness) GetCallTimeout() time.Duration { return h.config.CallTimeout }

// GetScratchPath returns a path with that base name in the temporary directory.
func (h *Harness) GetScratchPath(name string) string { return filepath.Join(h.rootDirectory, name) }

// Close removes the temporary directory. The subject's processes must have exited.
func (h *Harness) Close() error {
	defer h.cancelRemoval()
	return os.RemoveAll(h.rootDirectory)
}
