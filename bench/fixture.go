package bench

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/agentconform/agentconform/conformance"
	"github.com/agentconform/agentconform/driver"
)

// target is a started subject.
type target struct {
	name    string
	subject conformance.DriverSubject     // of a module, it has only the traits
	module  *conformance.ModuleConnection // nil for a driver
}

// startTarget starts s. stop ends its processes.
func startTarget(ctx context.Context, s conformance.Subject) (_ target, stop func() error, err error) {
	if s.Module != nil {
		module, err := conformance.ConnectModule(ctx, s)
		if err != nil {
			return target{}, nil, err
		}
		return target{module.Name, conformance.DriverSubject{Traits: module.Traits}, module}, module.Close, nil
	}
	if s, stop, err = conformance.Connect(ctx, s); err != nil {
		return target{}, nil, err
	}
	return target{name: s.Name, subject: *s.Driver}, stop, nil
}

// fixture owns the store and the other temporary resources of one benchmark case.
type fixture struct {
	target
	location string
	db       driver.Driver // nil while the store is closed
	cleanups []func() error
}

func (f *fixture) addCleanup(cleanup func() error) { f.cleanups = append(f.cleanups, cleanup) }

// close runs the cleanups in reverse order. A second call does nothing.
func (f *fixture) close() (err error) {
	for _, cleanup := range slices.Backward(f.cleanups) {
		err = errors.Join(err, cleanup())
	}
	f.cleanups = nil
	return err
}

// createLocation creates a temporary directory that close removes. Its name is a
// valid SQL identifier, because a driver for a server may use it as a schema name.
func (f *fixture) createLocation() (string, error) {
	location, err := filepath.Abs(filepath.Join(os.TempDir(), "ac_bench_"+strings.ToLower(rand.Text()[:16])))
	if err != nil {
		return "", err
	}
	f.addCleanup(func() error { return os.RemoveAll(location) })
	return location, os.Mkdir(location, 0o700)
}

// createStore opens an empty store in a new location.
func (f *fixture) createStore(ctx context.Context) (err error) {
	if f.location, err = f.createLocation(); err != nil {
		return err
	}
	if f.subject.Drop != nil {
		f.addCleanup(func() error {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), phaseTimeout)
			defer cancel()
			return f.subject.Drop(ctx, f.location)
		})
	}
	f.addCleanup(f.closeStore)
	return f.openStore(ctx)
}

func (f *fixture) openStore(ctx context.Context) error {
	db, err := f.subject.Open(ctx, f.location)
	if err == nil {
		f.db = db
	}
	return err
}

func (f *fixture) closeStore() error {
	db := f.db
	if db == nil {
		return nil
	}
	f.db = nil
	return db.Close()
}

// measureDiskBytes closes the store, sums the sizes of its files, and opens it
// again. Closing first checkpoints any write-ahead log, which would distort the sum.
func (f *fixture) measureDiskBytes(ctx context.Context) (size int64, err error) {
	if err = f.closeStore(); err != nil {
		return 0, err
	}
	err = filepath.Walk(f.location, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode().IsRegular() {
			size += info.Size()
		}
		return err
	})
	return size, errors.Join(err, f.openStore(ctx))
}
