package agentconform_test

import (
	"io/fs"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	module = "github.com/agentconform/agentconform/"
	suites = "conformance/internal/suite/"
)

var (
	pureGo    = []string{"adapters/modernc", "modernc.org"}
	withCgo   = []string{"adapters/cgo", "github.com/mattn/go-sqlite3"}
	postgres  = []string{"adapters/postgres", "github.com/jackc"}
	databases = slices.Concat(pureGo, withCgo, postgres)
	testTools = []string{
		"testing", "github.com/stretchr/testify", "pgregory.net/rapid", "github.com/anishathalye/porcupine",
		"go.uber.org/goleak", "github.com/rogpeppe/go-internal", "internal/pgtest",
	}
	suite = []string{"conformance", "fuzz", "bench", "cmd"}
	// core is the part of the suite that serves every kind of subject.
	core = []string{
		"conformance/internal/engine", "conformance/internal/shrink", "conformance/internal/harness",
		"conformance/internal/process", "conformance/internal/knownfailures", "internal/jsonrpc",
	}
)

// Each path stands for a package and all below it; ours are relative to the module.
var importRules = []struct {
	why                 string
	from, except, never []string
}{
	{why: "what ships in an application links nothing that tests it",
		from: []string{"driver", "adapters", "reference"}, never: slices.Concat(suite, testTools)},
	{why: "an adapter knows only the driver contract",
		from: []string{"adapters"}, never: []string{"reference"}},
	{why: "the runtime works on any driver",
		from: []string{"reference"}, never: slices.Concat(databases, []string{"adapters"})},
	{why: "only a leaf links a database",
		from: []string{"adapters"}, except: databases, never: databases},
	{why: "a leaf links one database", from: pureGo, never: slices.Concat(withCgo, postgres)},
	{why: "a leaf links one database", from: withCgo, never: slices.Concat(pureGo, postgres)},
	{why: "a leaf links one database", from: postgres, never: slices.Concat(pureGo, withCgo)},
	{why: "the suite links no database",
		from: suite, except: []string{"conformance/builtin", "cmd"}, never: slices.Concat(databases, []string{"conformance/builtin"})},
	{why: "the engine does not know the mutants",
		from: []string{"conformance"}, except: []string{"conformance/mutants", "conformance/cli"}, never: []string{"conformance/mutants"}},
	{why: "the core knows no kind of subject",
		from: core, never: []string{"driver", "adapters", "reference", "conformance/subject", "conformance/internal/suite"}},
}

func TestImportDirections(t *testing.T) {
	// The test cache cannot see what go list reads, but it does see this walk.
	require.NoError(t, filepath.WalkDir(".", func(path string, _ fs.DirEntry, err error) error {
		if path == ".git" {
			return fs.SkipDir
		}
		return err
	}))
	var stderr strings.Builder
	list := exec.CommandContext(t.Context(), "go", "list", "-deps", "-f", `{{.ImportPath}} {{.Standard}} {{join .Deps " "}}`, "./...")
	list.Stderr = &stderr
	out, err := list.Output()
	require.NoError(t, err, stderr.String())

	deps, standard := map[string][]string{}, map[string]bool{}
	for line := range strings.Lines(strings.ReplaceAll(string(out), module, "")) {
		fields := strings.Fields(line)
		deps[fields[0]], standard[fields[0]] = fields[2:], fields[1] == "true"
	}

	require.NotEmpty(t, deps["driver"])
	for _, dep := range deps["driver"] {
		assert.True(t, standard[dep], "driver links %s, which is not in the standard library", dep)
	}
	// If these package names were stale, the rules below would match nothing.
	require.Contains(t, deps["adapters/postgres"], "github.com/jackc/pgx/v5")
	require.Contains(t, deps["conformance/builtin"], "adapters/postgres")
	for _, pkg := range core {
		require.Contains(t, deps, pkg)
	}
	for pkg, linked := range deps {
		name, isSuite := strings.CutPrefix(pkg, suites)
		name, _, _ = strings.Cut(name, "/")
		for _, dep := range linked {
			if isSuite && strings.HasPrefix(dep, suites) {
				assert.True(t, isWithin(dep, []string{suites + name}), "%s links %s: no suite imports another", pkg, dep)
			}
			if isSuite && strings.HasSuffix(pkg, "/model") {
				assert.False(t, isWithin(dep, []string{"reference", "adapters"}), "%s links %s: a model shares no code with a subject", pkg, dep)
			}
		}
		for _, rule := range importRules {
			if isWithin(pkg, rule.from) && !isWithin(pkg, rule.except) {
				banned := slices.DeleteFunc(slices.Clone(linked), func(dep string) bool { return !isWithin(dep, rule.never) })
				assert.Empty(t, banned, "%s: %s", pkg, rule.why)
			}
		}
	}
}

func isWithin(pkg string, trees []string) bool {
	return slices.ContainsFunc(trees, func(tree string) bool { return strings.HasPrefix(pkg+"/", tree+"/") })
}
