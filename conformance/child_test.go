package conformance_test

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/agentconform/agentconform/adapters/modernc"
	"github.com/agentconform/agentconform/conformance"
	"github.com/agentconform/agentconform/conformance/report"
	"github.com/agentconform/agentconform/driver"
)

// newExternalStore keeps its data outside the location, as a server would.
func newExternalStore(dir string) *conformance.DriverSubject {
	return &conformance.DriverSubject{
		Traits: conformance.Lockless,
		Open: func(ctx context.Context, location string) (driver.Driver, error) {
			return modernc.Open(ctx, filepath.Join(dir, filepath.Base(location)))
		},
	}
}

func TestChildGetsSettingsAndServesTheRightSubject(t *testing.T) {
	for _, setting := range []string{"FIRST_STORE", "SECOND_STORE"} {
		dir := t.TempDir()
		if conformance.IsChild() {
			dir = os.Getenv(setting)
		}
		s := newExternalStore(dir)
		s.ChildEnv = []string{setting + "=" + dir}
		conformance.Test(t, selectRules("^store/open$", 1), conformance.Subject{Driver: s})
	}
}

func TestChildWithAnotherStoreIsInconclusive(t *testing.T) {
	check := runChecks(t, selectRules("^store/crash$", 1), conformance.Subject{Name: "separate-store", Driver: newExternalStore(t.TempDir())})[0]
	assert.Equal(t, report.Inconclusive, check.Status)
	assert.Contains(t, check.Reason, "ChildEnv")
}
