package conformance

import (
	"context"
	"errors"
	"fmt"
)

// Connect makes a subject's driver callable from Go. If it is a Command, Connect starts
// it and fills in the name, hooks, traits and limits; stop ends its processes.
func Connect(ctx context.Context, s Subject) (_ Subject, stop func() error, err error) {
	if s.Driver == nil {
		return s, nil, fmt.Errorf("subject %q has no Driver", s.Name)
	}
	if err := s.validate(); err != nil || s.Driver.Command == "" {
		return s, func() error { return nil }, err
	}
	t, err := s.openTargets(ctx, Options{})
	if err != nil {
		return s, nil, err
	}
	hooks, err := t.driver.BuildDriver(ctx)
	if err != nil {
		return s, nil, errors.Join(errors.New(t.harness.Sanitize(err.Error())), t.close())
	}
	return Subject{Name: t.name, Driver: &hooks, Runtime: s.Runtime}, t.close, nil
}
