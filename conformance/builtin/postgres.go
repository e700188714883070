package builtin

import (
	"context"
	"errors"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/agentconform/agentconform/adapters/postgres"
	"github.com/agentconform/agentconform/conformance"
	"github.com/agentconform/agentconform/conformance/subject"
	"github.com/agentconform/agentconform/driver"
)

// A process's handles share one pool. That saves a login for each, and keeps the
// suite and its children well within a default server's 100 connections.
const (
	suiteConnections = 20
	childConnections = 3
)

func isPostgres(name string) bool {
	return strings.HasPrefix(name, "postgres://") || strings.HasPrefix(name, "postgresql://")
}

// newPostgresSubject makes each location a schema of its own on the server at address.
func newPostgresSubject(address string) (conformance.Subject, error) {
	config, err := postgres.ParseConfig(address)
	if err != nil {
		return conformance.Subject{}, err
	}
	config.MaxConns = suiteConnections
	if conformance.IsChild() {
		config.MaxConns = childConnections
	}
	// A subject has no Close, so idle connections are closed. The lifetime is short because a
	// connection keeps the prepared statements of every dropped schema.
	config.MinConns, config.MinIdleConns = 0, 0
	config.MaxConnIdleTime, config.HealthCheckPeriod, config.MaxConnLifetime = time.Second, time.Second/2, 5*time.Second
	if config.ConnConfig.ConnectTimeout == 0 {
		config.ConnConfig.ConnectTimeout = 5 * time.Second
	}
	pool, err := pgxpool.NewWithConfig(context.Background(), config)
	if err != nil {
		return conformance.Subject{}, err
	}
	var locks heldLocks
	schema := func(location string) postgres.Option { return postgres.WithSchema(filepath.Base(location)) }
	return conformance.Subject{Name: maskPasswords(address), Runtime: new(Reference()), Driver: &subject.Driver{
		Open: func(ctx context.Context, location string) (driver.Driver, error) {
			handle, err := postgres.OpenPool(ctx, pool, schema(location))
			if err != nil {
				return nil, err
			}
			return handle, nil
		},
		Lock: func(ctx context.Context, location, conversation string) (func() error, error) {
			unlock, err := postgres.HoldLock(ctx, pool, conversation, schema(location))
			if err != nil {
				return nil, err
			}
			return locks.track(ctx, location, unlock)
		},
		Drop: func(ctx context.Context, location string) error {
			return errors.Join(locks.release(location), postgres.Drop(ctx, pool, schema(location)))
		},
	}}, nil
}

// heldLocks lets Drop release a lock that an interrupted suite did not wait to
// receive, and which would keep the schema from being dropped.
type heldLocks struct {
	held sync.Map // of *heldLock
}

type heldLock struct {
	location string
	unlock   func() error
}

func (h *heldLocks) track(ctx context.Context, location string, unlock func() error) (func() error, error) {
	lock := &heldLock{location: location}
	lock.unlock = sync.OnceValue(func() error { h.held.Delete(lock); return unlock() })
	h.held.Store(lock, nil)
	if err := ctx.Err(); err != nil { // Drop may have looked already
		return nil, errors.Join(err, lock.unlock())
	}
	return lock.unlock, nil
}

func (h *heldLocks) release(location string) (err error) {
	for key := range h.held.Range {
		if lock := key.(*heldLock); lock.location == location {
			err = errors.Join(err, lock.unlock())
		}
	}
	return err
}

var (
	userPassword = regexp.MustCompile(`^(\w+://[^:@]*:)[^@]*@`)
	parameter    = regexp.MustCompile(`[?&][^?&=]*=[^&]*`)
)

// maskPasswords takes a URL that [postgres.ParseConfig] accepts. Unlike a word
// of a command line, a password in it may hold quotes, spaces and semicolons.
func maskPasswords(address string) string {
	return parameter.ReplaceAllStringFunc(userPassword.ReplaceAllString(address, "${1}xxxxx@"), func(pair string) string {
		key, _, _ := strings.Cut(pair, "=")
		if decoded, err := url.PathUnescape(key); err != nil || strings.Contains(strings.ToLower(decoded), "password") {
			return key + "=xxxxx"
		}
		return pair
	})
}
