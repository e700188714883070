package mutants

import (
	"bytes"
	"cmp"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentconform/agentconform/conformance"
	"github.com/agentconform/agentconform/conformance/report"
)

const (
	frameworksVariable = "AGENTCONFORM_FRAMEWORKS"
	seedVariable       = "AGENTCONFORM_SEED"
	variantVariable    = "AGENTCONFORM_VARIANT"

	// Without frameworksVariable, only this interface's mutants run, one in each sampleInterval.
	dependencyFreeInterface = "openai-agents"
	sampleInterval          = 9
)

// interpreters maps a module's file extension to the program that runs it.
var interpreters = map[string]string{"py": "python3", "mjs": "node"}

// moduleVariant is one entry of a variants.json, in one of its languages.
type moduleVariant struct {
	name     string
	rule     string // the rule that must catch it; empty for a conforming variant
	summary  string
	iface    string
	language string
	path     string
}

// loadModuleVariants reads modules/*/variants.json.
func loadModuleVariants(t *testing.T) (variants []moduleVariant) {
	t.Helper()
	manifests, err := filepath.Glob("modules/*/variants.json")
	require.NoError(t, err)
	for _, manifest := range manifests {
		text, err := os.ReadFile(manifest)
		require.NoError(t, err)
		var entries []struct {
			Name        string   `json:"name"`
			Rule        string   `json:"rule"`
			Description string   `json:"description"`
			Languages   []string `json:"languages"`
			Module      string   `json:"module"`
		}
		decoder := json.NewDecoder(bytes.NewReader(text))
		decoder.DisallowUnknownFields()
		require.NoError(t, decoder.Decode(&entries), manifest)
		directory, err := filepath.Abs(filepath.Dir(manifest))
		require.NoError(t, err)
		for _, entry := range entries {
			require.NotEmpty(t, entry.Languages, "%s: %s has no languages", manifest, entry.Name)
			for _, language := range entry.Languages {
				variants = append(variants, moduleVariant{
					name: entry.Name, rule: entry.Rule, summary: entry.Description, iface: filepath.Base(directory),
					language: language, path: filepath.Join(directory, entry.Module+"."+language),
				})
			}
		}
	}
	return variants
}

func (v moduleVariant) formatID() string {
	return v.iface + "/" + v.language + "/" + v.name
}

func (v moduleVariant) newSubject() conformance.Subject {
	return conformance.Subject{Name: v.formatID(), Module: &conformance.ModuleSubject{
		Interface:   v.iface,
		Path:        v.path,
		Interpreter: "env " + variantVariable + "=" + v.name + " " + interpreters[v.language],
	}}
}

func areFrameworksEnabled() bool {
	return os.Getenv(frameworksVariable) == "1"
}

func readModuleSeed(t *testing.T) *int64 {
	t.Helper()
	parsed, err := strconv.ParseInt(cmp.Or(os.Getenv(seedVariable), strconv.FormatInt(seed, 10)), 10, 64)
	require.NoError(t, err, seedVariable)
	return &parsed
}

func TestModuleManifestsAreValid(t *testing.T) {
	ids := map[string]bool{}
	for _, v := range loadModuleVariants(t) {
		id := v.formatID()
		assert.False(t, ids[id], "%s is listed twice", id)
		ids[id] = true
		assert.Regexp(t, `^[\w-]+$`, v.name, id)
		assert.NotEmpty(t, v.summary, "%s has no description", id)
		assert.Contains(t, interpreters, v.language, id)
		assert.FileExists(t, v.path, id)
		if v.rule != "" {
			assert.Regexp(t, "^"+v.iface+"/", v.rule, id)
		}
	}
}

func TestEveryModuleMutantIsCaught(t *testing.T) {
	for i, v := range loadModuleVariants(t) {
		if v.rule == "" || !areFrameworksEnabled() && (testing.Short() || v.iface != dependencyFreeInterface || i%sampleInterval != 0) {
			continue
		}
		t.Run(v.formatID(), func(t *testing.T) {
			if _, err := exec.LookPath(interpreters[v.language]); err != nil && !areFrameworksEnabled() {
				t.Skip(err)
			}
			requireMutantCaught(t, v)
		})
	}
}

func requireMutantCaught(t *testing.T, v moduleVariant) {
	t.Helper()
	options := conformance.Options{Seed: readModuleSeed(t), Run: regexp.MustCompile("^" + v.rule + "$"), Out: t.TempDir()}
	check, expected := checkMutant(t, options, v.newSubject()), report.Fail
	if check.Advisory {
		expected = report.Warn
	}
	require.Equal(t, expected, check.Status, "%s: %s %s", v.rule, v.summary, check.Reason)
	t.Log(check.Explain())
	if check.Failure.Racy {
		return
	}
	require.NotEmpty(t, check.Failure.ScriptFile, "the failure has no standalone script")
	for variant, expectedCode := range map[string]int{v.name: 1, "": 0} {
		script := exec.CommandContext(t.Context(), interpreters[v.language], check.Failure.ScriptFile)
		script.Env = append(os.Environ(), variantVariable+"="+variant)
		output, err := script.CombinedOutput()
		assert.Equal(t, expectedCode, script.ProcessState.ExitCode(), "the script with %s=%s: %v\n%s", variantVariable, variant, err, output)
	}
}

func TestConformingModulesPass(t *testing.T) {
	if !areFrameworksEnabled() {
		t.Skipf("set %s=1 to run it", frameworksVariable)
	}
	for _, v := range loadModuleVariants(t) {
		if v.rule != "" {
			continue
		}
		t.Run(v.formatID(), func(t *testing.T) {
			result, err := conformance.Check(t.Context(), conformance.Options{Seed: readModuleSeed(t)}, v.newSubject())
			require.NoError(t, err)
			require.Empty(t, result.Subjects[0].Error)
			for _, check := range result.Subjects[0].Checks {
				if !check.Advisory {
					assert.Contains(t, []report.Status{report.Pass, report.Waived}, check.Status, check.Explain())
				} else if check.Status != report.Pass {
					t.Log(check.Explain())
				}
			}
		})
	}
}
