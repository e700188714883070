package builtin_test

import (
	"context"
	"errors"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/agentconform/agentconform/adapters/modernc"
	"github.com/agentconform/agentconform/conformance"
	"github.com/agentconform/agentconform/conformance/builtin"
	"github.com/agentconform/agentconform/conformance/subject"
	"github.com/agentconform/agentconform/driver"
)

// withOwnStore is the reference as an application would run it, on a file of its own.
type withOwnStore struct {
	subject.Instance
	subject.Replayer
	db driver.Driver
}

func (w withOwnStore) Close() error { return errors.Join(w.Instance.Close(), w.db.Close()) }

func TestReferenceSurvivesSIGKILL(t *testing.T) {
	runtime := builtin.Reference()
	runtime.Standalone = true
	runtime.Boot = func(ctx context.Context, env subject.Env) (_ subject.Instance, err error) {
		if env.Store, err = modernc.Open(ctx, filepath.Join(env.Location, "agent.db")); err != nil {
			return nil, err
		}
		instance, err := builtin.Reference().Boot(ctx, env)
		return withOwnStore{instance, instance.(subject.Replayer), env.Store}, err
	}
	rules := "replay/(resume|one-owner|deterministic)|cancel/(late-results|remote|suspend)"
	if testing.Short() {
		rules = "replay/ended"
	}
	conformance.Test(t, conformance.Options{Seed: new(int64(1)), Run: regexp.MustCompile(rules)}, conformance.Subject{Runtime: &runtime})
}
