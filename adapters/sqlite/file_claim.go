package sqlite

import (
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/agentconform/agentconform/driver"
)

// minFileSize is SQLite's smallest page size. Shorter files are rejected here, because
// SQLite would treat a 1-byte file as empty and overwrite it.
const minFileSize = 512

// claims lists the files that this process has open.
var claims struct {
	sync.Mutex
	files []*fileClaim
}

// fileClaim reserves a database file for one binding within this process. It is held from
// before the first connection opens until after the last one closes.
//
// Only SQLite may open the file, because closing any descriptor of it releases every POSIX
// lock that the process holds on it. Files are therefore compared with os.Stat.
type fileClaim struct {
	binding Binding
	path    string      // absolute, without symbolic links
	info    fs.FileInfo // when it was claimed
}

// claimFile creates the file at path if it is missing, and reserves it for binding. It
// returns ErrOtherBinding if another binding has a claim on the same file.
func claimFile(binding Binding, path string) (*fileClaim, error) {
	if binding.Name == "" || binding.Connect == nil || binding.Code == nil {
		return nil, fmt.Errorf("%w: binding %q must set Name, Connect and Code", driver.ErrInvalid, binding.Name)
	}
	path, err := makeAbsolute(path)
	if err != nil {
		return nil, err
	}

	claims.Lock()
	defer claims.Unlock()
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		info, err = createFile(binding, path)
	}
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() || (info.Size() > 0 && info.Size() < minFileSize) {
		return nil, ErrNotDatabase
	}
	if path, err = filepath.EvalSymlinks(path); err != nil {
		return nil, err
	}
	for _, other := range claims.files {
		if !os.SameFile(info, other.info) {
			continue
		}
		if other.binding.Name != binding.Name {
			return nil, fmt.Errorf("%w: %s has it open as %s", ErrOtherBinding, other.binding.Name, other.path)
		}
		// SQLite names the WAL after the path, so all hard links must use the same path.
		if currentInfo, err := os.Stat(other.path); err == nil && os.SameFile(info, currentInfo) {
			path = other.path
		}
	}
	f := &fileClaim{binding: binding, path: path, info: info}
	claims.files = append(claims.files, f)
	return f, nil
}

// makeAbsolute returns path as an absolute path. Unlike filepath.Abs it does not clean
// path on Unix, where ".." after a symbolic link cannot be resolved lexically.
func makeAbsolute(path string) (string, error) {
	switch {
	case path == "" || strings.ContainsRune(path, 0):
		return "", fmt.Errorf("%w: path is %q, must be non-empty and contain no NUL", driver.ErrInvalid, path)
	case filepath.IsAbs(path):
		return path, nil
	case filepath.Separator != '/':
		return filepath.Abs(path)
	}
	dir, err := os.Getwd()
	return strings.TrimSuffix(dir, "/") + "/" + path, err
}

// createFile creates an empty database file by opening and closing an SQLite connection.
func createFile(binding Binding, path string) (fs.FileInfo, error) {
	dir, _ := filepath.Split(path)
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return nil, fmt.Errorf("%w: %s", ErrMissingDirectory, dir)
	}
	if isReadOnly(dir) {
		return nil, fmt.Errorf("%w: cannot write %s", ErrReadOnly, dir)
	}
	conn, err := binding.Connect(formatFileURI(path, "rwc"))
	if err == nil {
		err = conn.Close()
	}
	// If the file now exists, err does not matter: another process may have created and locked it.
	info, statErr := os.Stat(path)
	if statErr != nil {
		return nil, errors.Join(binding.classifyError(err), statErr)
	}
	return info, nil
}

// release removes the claim. It is idempotent.
func (f *fileClaim) release() {
	claims.Lock()
	defer claims.Unlock()
	claims.files = slices.DeleteFunc(claims.files, func(other *fileClaim) bool { return other == f })
}

// checkWritable returns ErrReadOnly for a file that SQLite would silently open read-only.
// The directory must be writable too, because SQLite creates the journal there.
func (f *fileClaim) checkWritable() error {
	for _, path := range []string{f.path, filepath.Dir(f.path)} {
		if isReadOnly(path) {
			return fmt.Errorf("%w: cannot write %s", ErrReadOnly, path)
		}
	}
	return nil
}

// newConnector returns a connector for the file in the SQLite URI mode "ro" or "rw".
// Neither mode recreates a file that has been deleted.
func (f *fileClaim) newConnector(mode string) connector {
	return connector{binding: f.binding, uri: formatFileURI(f.path, mode)}
}

func formatFileURI(path, mode string) string {
	path = filepath.ToSlash(path)
	if !strings.HasPrefix(path, "/") {
		path = "/" + path // the path starts with a Windows drive letter
	}
	return (&url.URL{Scheme: "file", Path: path, RawQuery: "mode=" + mode}).String()
}
