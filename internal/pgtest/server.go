package pgtest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// cleanupScript waits for EOF on stdin, stops the server with pg_ctl ($1) and removes the
// cluster directory ($2). The EOF arrives on Close, or when this process exits or is
// killed.
const cleanupScript = `read -r _; "$1" stop --pgdata "$2/data" --mode immediate --no-wait
for _ in $(seq 500); do "$1" status --pgdata "$2/data" || break; sleep 0.02; done; rm -rf "$2"`

// Server is a temporary cluster on loopback. It has PostgreSQL's default
// settings, fsync included, and does not outlive this process.
type Server struct {
	URL  string // of its superuser, with a random password
	Addr string // host:port

	binDir, dir  string
	settings     []string
	processAttrs *syscall.SysProcAttr
	cleanup      *exec.Cmd
	cleanupStdin io.Closer
	process      *os.Process
	exited       chan struct{}
}

// Launch creates and starts a cluster, with settings such as "fsync=off". The
// error is [ErrUnavailable] if PostgreSQL is not installed.
func Launch(settings ...string) (_ *Server, err error) {
	s := &Server{settings: settings}
	if s.binDir, err = findBinDir(); err != nil {
		return nil, err
	}
	if s.dir, err = os.MkdirTemp("", "pgtest-"); err != nil {
		return nil, err
	}
	if err := s.startCleanupProcess(); err != nil {
		return nil, errors.Join(err, os.Remove(s.dir))
	}
	if err := s.initCluster(); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// findBinDir returns the directory that contains initdb, searching PATH and then Debian's
// location.
func findBinDir() (string, error) {
	if path, err := exec.LookPath("initdb"); err == nil {
		path, err = filepath.EvalSymlinks(path)
		return filepath.Dir(path), err
	}
	if paths, _ := filepath.Glob("/usr/lib/postgresql/*/binDir/initdb"); len(paths) > 0 { // the pattern is well formed
		return filepath.Dir(paths[len(paths)-1]), nil
	}
	return "", fmt.Errorf("%w: initdb is in neither PATH nor /usr/lib/postgresql; install PostgreSQL or set %s", ErrUnavailable, URLEnvVar)
}

func (s *Server) newCommand(path string, args ...string) *exec.Cmd {
	cmd := exec.Command(path, args...)
	cmd.Dir, cmd.SysProcAttr = s.dir, s.processAttrs
	return cmd
}

// startCleanupProcess starts cleanupScript, with a pipe from this process as its stdin.
func (s *Server) startCleanupProcess() (err error) {
	if s.processAttrs, err = assignToServerUser(s.dir); err != nil {
		return err
	}
	s.cleanup = s.newCommand("sh", "-c", cleanupScript, "sh", filepath.Join(s.binDir, "pg_ctl"), s.dir)
	if s.cleanupStdin, err = s.cleanup.StdinPipe(); err != nil {
		return err
	}
	return s.cleanup.Start()
}

// initCluster runs initdb with a random password, picks a free loopback port and starts
// the server.
func (s *Server) initCluster() error {
	password, file := rand.Text(), filepath.Join(s.dir, "password")
	if err := os.WriteFile(file, []byte(password), 0o644); err != nil { // the directory is private
		return err
	}
	initdb := s.newCommand(filepath.Join(s.binDir, "initdb"), "--pgdata=data", "--username=postgres", "--pwfile="+file,
		"--auth=scram-sha-256", "--encoding=UTF8", "--locale=C", "--no-sync")
	if out, err := initdb.CombinedOutput(); err != nil {
		return fmt.Errorf("initdb: %w\n%s", err, out)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	s.Addr = listener.Addr().String()
	s.URL = fmt.Sprintf("postgres://postgres:%s@%s/postgres?sslmode=disable", password, s.Addr)
	if err := listener.Close(); err != nil {
		return err
	}
	return s.Restart()
}

// Restart starts the server after [Server.Kill], and waits until it has recovered.
func (s *Server) Restart() error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
		// A start fails until the last backend of a killed server has exited.
		if !s.isRunning() {
			if err := s.startProcess(); err != nil {
				return err
			}
		}
		if conn, err := pgconn.Connect(ctx, s.URL); err == nil {
			return conn.Close(ctx)
		}
	}
	log, err := os.ReadFile(filepath.Join(s.dir, "log"))
	return errors.Join(fmt.Errorf("PostgreSQL at %s accepted no connection within a minute; its log:\n%s", s.Addr, log), err)
}

func (s *Server) isRunning() bool {
	select {
	case <-s.exited:
		return false
	default:
		return s.process != nil
	}
}

// startProcess starts the postgres process and does not wait for it to accept connections.
func (s *Server) startProcess() error {
	log, err := os.Create(filepath.Join(s.dir, "log"))
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }() // the server has its own descriptor
	host, port, _ := strings.Cut(s.Addr, ":")
	// With mmap, shared memory is files in the data directory, so a killed server leaks none.
	args := []string{"-D", "data", "-h", host, "-p", port, "-c", "unix_socket_directories=", "-c", "dynamic_shared_memory_type=mmap"}
	for _, setting := range s.settings {
		args = append(args, "-c", setting)
	}
	cmd := s.newCommand(filepath.Join(s.binDir, "postgres"), args...)
	cmd.Stderr = log
	if err := cmd.Start(); err != nil {
		return err
	}
	exited := make(chan struct{})
	s.process, s.exited = cmd.Process, exited
	go func() {
		_ = cmd.Wait() // the log file has the reason for the exit
		close(exited)
	}()
	return nil
}

// Kill sends SIGKILL to the server's main process. The others then exit without
// writing what they hold in memory.
func (s *Server) Kill() error {
	err := s.process.Kill()
	<-s.exited
	return err
}

// Close stops the server and removes its files.
func (s *Server) Close() error {
	err := errors.Join(s.cleanupStdin.Close(), s.cleanup.Wait())
	if s.process != nil {
		<-s.exited
	}
	return err
}
