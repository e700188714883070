package conformance_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentconform/agentconform/conformance"
	"github.com/agentconform/agentconform/conformance/mutants"
)

func TestTheEnvironmentGatesAGoTest(t *testing.T) {
	dir := t.TempDir()
	known := filepath.Join(dir, "known")
	t.Setenv("AGENTCONFORM_KNOWN_FAILURES", known)
	t.Setenv("AGENTCONFORM_UPDATE_KNOWN_FAILURES", "1")
	t.Setenv("AGENTCONFORM_REPORTS", dir)
	t.Setenv("AGENTCONFORM_SHARD", "1/2")
	t.Setenv("AGENTCONFORM_TIMEOUT", "5m")
	unusedBase := conformance.Subject{Driver: &conformance.DriverSubject{}} // only driver mutants open it
	all := mutants.All(unusedBase, unusedBase)
	broken := all[slices.IndexFunc(all, func(m mutants.Mutant) bool { return m.Subject.Name == "mutant:text-is-the-answer" })].Subject
	broken.Name = "my runtime #1"
	conformance.Test(t, conformance.Options{Run: regexp.MustCompile("agent/(loop|prompt)")}, broken)

	text, err := os.ReadFile(known)
	require.NoError(t, err)
	assert.Equal(t, "\"my runtime #1\" agent/loop  # fail\n", string(text))
	reports, err := filepath.Glob(filepath.Join(dir, t.Name()+"-1.*"))
	require.NoError(t, err)
	assert.Len(t, reports, 4)

	t.Setenv("AGENTCONFORM_UPDATE_KNOWN_FAILURES", "")
	conformance.Test(t, conformance.Options{Run: regexp.MustCompile("agent/(loop|prompt)")}, broken)
}
