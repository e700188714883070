// Package driverfault intercepts the calls to a driver. The suite's timeouts, its fault
// injection and the driver mutants are all built on [Interceptor].
package driverfault

import (
	"context"

	"github.com/agentconform/agentconform/driver"
)

// Interceptor is a [driver.Driver] whose methods are fields. Replace a field to intercept
// one method, or use [Around] to intercept them all.
type Interceptor struct {
	OnCommit      func(ctx context.Context, change driver.Change) error
	OnHead        func(ctx context.Context, conversation string) (driver.Head, error)
	OnRun         func(ctx context.Context, conversation, id string) (driver.Run, error)
	OnAdmission   func(ctx context.Context, conversation, key string) (driver.Admission, error)
	OnRead        func(ctx context.Context, conversation, log string, after int64, limit int) ([]driver.Entry, error)
	OnRecoverable func(ctx context.Context, cursor string, limit int) (driver.RecoverablePage, error)
	OnClose       func() error
}

// Wrap returns an interceptor that forwards every call to inner.
func Wrap(inner driver.Driver) *Interceptor {
	return &Interceptor{inner.Commit, inner.Head, inner.Run, inner.Admission, inner.Read, inner.Recoverable, inner.Close}
}

// Call describes a call that [Around] has intercepted.
type Call struct {
	Method string         // the name of the [driver.Driver] method, such as "Commit"
	Change *driver.Change // nil unless Method is "Commit"
}

// Middleware handles one call. It may call invoke any number of times, on any goroutine.
// If it returns nil, the caller gets the result of the last invoke.
type Middleware func(ctx context.Context, call Call, invoke func(context.Context) error) error

// Around returns an interceptor that passes every call to inner through middleware.
// For Close, the context is [context.Background].
func Around(inner driver.Driver, middleware Middleware) *Interceptor {
	return &Interceptor{
		OnCommit: func(ctx context.Context, change driver.Change) error {
			return middleware(ctx, Call{"Commit", &change}, func(ctx context.Context) error { return inner.Commit(ctx, change) })
		},
		OnHead: func(ctx context.Context, conversation string) (driver.Head, error) {
			return query(ctx, middleware, "Head", func(ctx context.Context) (driver.Head, error) { return inner.Head(ctx, conversation) })
		},
		OnRun: func(ctx context.Context, conversation, id string) (driver.Run, error) {
			return query(ctx, middleware, "Run", func(ctx context.Context) (driver.Run, error) { return inner.Run(ctx, conversation, id) })
		},
		OnAdmission: func(ctx context.Context, conversation, key string) (driver.Admission, error) {
			return query(ctx, middleware, "Admission", func(ctx context.Context) (driver.Admission, error) {
				return inner.Admission(ctx, conversation, key)
			})
		},
		OnRead: func(ctx context.Context, conversation, log string, after int64, limit int) ([]driver.Entry, error) {
			return query(ctx, middleware, "Read", func(ctx context.Context) ([]driver.Entry, error) {
				return inner.Read(ctx, conversation, log, after, limit)
			})
		},
		OnRecoverable: func(ctx context.Context, cursor string, limit int) (driver.RecoverablePage, error) {
			return query(ctx, middleware, "Recoverable", func(ctx context.Context) (driver.RecoverablePage, error) {
				return inner.Recoverable(ctx, cursor, limit)
			})
		},
		OnClose: func() error {
			return middleware(context.Background(), Call{Method: "Close"}, func(context.Context) error { return inner.Close() })
		},
	}
}

// query does not read result after an error, since an abandoned invoke may still write it.
func query[T any](ctx context.Context, middleware Middleware, method string, read func(context.Context) (T, error)) (T, error) {
	var result, zero T
	err := middleware(ctx, Call{Method: method}, func(ctx context.Context) (err error) {
		result, err = read(ctx)
		return err
	})
	if err != nil {
		return zero, err
	}
	return result, nil
}

// Commit calls OnCommit.
func (i *Interceptor) Commit(ctx context.Context, change driver.Change) error {
	return i.OnCommit(ctx, change)
}

// Head calls OnHead.
func (i *Interceptor) Head(ctx context.Context, conversation string) (driver.Head, error) {
	return i.OnHead(ctx, conversation)
}

// Run calls OnRun.
func (i *Interceptor) Run(ctx context.Context, conversation, id string) (driver.Run, error) {
	return i.OnRun(ctx, conversation, id)
}

// Admission calls OnAdmission.
func (i *Interceptor) Admission(ctx context.Context, conversation, key string) (driver.Admission, error) {
	return i.OnAdmission(ctx, conversation, key)
}

// Read calls OnRead.
func (i *Interceptor) Read(ctx context.Context, conversation, log string, after int64, limit int) ([]driver.Entry, error) {
	return i.OnRead(ctx, conversation, log, after, limit)
}

// Recoverable calls OnRecoverable.
func (i *Interceptor) Recoverable(ctx context.Context, cursor string, limit int) (driver.RecoverablePage, error) {
	return i.OnRecoverable(ctx, cursor, limit)
}

// Close calls OnClose.
func (i *Interceptor) Close() error { return i.OnClose() }
