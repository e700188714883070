package agent

import (
	"context"
	"fmt"
	"reflect"
	"slices"
)

// Resource is a value, such as a connection, that the handlers share while a process executes a run.
type Resource struct {
	valueType reflect.Type
	acquire   func(context.Context) (any, func(), error)
}

// Provide returns a resource that handlers look up by type with [Use]. Resources are
// acquired in order at each start or resume, and each can use the earlier ones. They are
// released exactly once, in reverse order, before Run returns; release may be nil. If
// acquire fails, Run returns its error and the run stays resumable.
func Provide[T any](acquire func(ctx context.Context) (value T, release func(), err error)) Resource {
	if acquire == nil {
		return Resource{}
	}
	return Resource{reflect.TypeFor[T](), func(ctx context.Context) (any, func(), error) { return acquire(ctx) }}
}

type resourceKey struct{ valueType reflect.Type }

// Use returns the resource of type T. It panics if the agent provides none.
func Use[T any](ctx context.Context) T {
	value, ok := ctx.Value(resourceKey{reflect.TypeFor[T]()}).(T)
	if !ok {
		panic(fmt.Sprintf("agent: no resource of type %v", reflect.TypeFor[T]()))
	}
	return value
}

// acquireResources acquires the agent's resources in order. It returns a context that holds
// them, and a function that releases them. On failure it releases those already acquired.
func (r *runner) acquireResources(ctx context.Context) (context.Context, func(), error) {
	var releases []func()
	releaseAll := func() {
		for _, release := range slices.Backward(releases) {
			r.runCallback("release", release)
		}
	}
	for _, resource := range r.agent.config.Resources {
		var release func()
		value, err := callWithRecover(r.logger, "the acquire function", func() (value any, err error) {
			value, release, err = resource.acquire(ctx)
			return value, err
		})
		if err != nil {
			releaseAll()
			return nil, nil, fmt.Errorf("acquire %v: %w", resource.valueType, err)
		}
		if release != nil {
			releases = append(releases, release)
		}
		ctx = context.WithValue(ctx, resourceKey{resource.valueType}, value)
	}
	return ctx, releaseAll, nil
}
