package knownfailures_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentconform/agentconform/conformance/internal/knownfailures"
	"github.com/agentconform/agentconform/conformance/report"
)

var rules = []report.Rule{{ID: "store/trim"}, {ID: "store/purge"}, {ID: "lock/reads"}}

func writeFile(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "known-failures.txt")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestReadAcceptsEverySpellingOfALine(t *testing.T) {
	for _, text := range []string{
		"kv store/trim",
		"\ufeffkv store/trim\r\n",
		"# comment\r\r  KV:\tSTORE/TRIM# reason\n\n",
		"\"kv\"\u00a0store/trim",
		"\xff\xfek\x00v\x00 \x00s\x00t\x00o\x00r\x00e\x00/\x00t\x00r\x00i\x00m\x00", // UTF-16
	} {
		list, err := knownfailures.Read(writeFile(t, text), rules, false)
		require.NoError(t, err, "%q", text)
		assert.True(t, list.Contains("kv", "store/trim"), "%q", text)
		assert.False(t, list.Contains("other", "store/trim"), "%q", text)
		assert.False(t, list.Contains("kv", "store/purge"), "%q", text)
	}
}

func TestReadNamesTheInvalidLine(t *testing.T) {
	for text, message := range map[string]string{
		"store/trim\nstore/trims":    `:2: unknown rule "store/trims"`,
		"store/trim, store/purge":    ":1: two rules on one line",
		strings.Repeat("#", 1<<20+1): "larger than 1 MiB",
	} {
		_, err := knownfailures.Read(writeFile(t, text), rules, false)
		assert.ErrorContains(t, err, message)
	}
}

func newReport() *report.Report {
	return &report.Report{Subjects: []report.Subject{{Name: "a #1", Checks: []report.Check{
		{ID: "store/trim", Status: report.Fail},
		{ID: "store/purge", Status: report.Pass},
		{ID: "lock/reads", Status: report.Waived, Reason: "lockless"},
	}}}}
}

func TestApplyMarksStaleLinesAndUnlistedWaivers(t *testing.T) {
	list, err := knownfailures.Read(writeFile(t, "store/trim\nstore/purge"), rules, false)
	require.NoError(t, err)
	result := newReport()
	list.Apply(result)
	checks := result.Subjects[0].Checks
	assert.False(t, checks[0].FailsGate())
	assert.Contains(t, checks[1].Unexpected, "passes now")
	assert.Contains(t, checks[2].Unexpected, "does not list this waiver")
}

func TestUpdateWritesAFileThatReadsBack(t *testing.T) {
	path := writeFile(t, "# kept\nstore/purge\n")
	_, err := knownfailures.Update(path, rules, newReport())
	require.NoError(t, err)
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, "# kept\n\"a #1\" store/trim  # fail\n\"a #1\" lock/reads  # waived: lockless\n", string(text))
	list, err := knownfailures.Read(path, rules, false)
	require.NoError(t, err)
	assert.True(t, list.Contains("a #1", "lock/reads"))
}
