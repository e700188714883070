package bench_test

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/perf/benchfmt"

	"github.com/agentconform/agentconform/bench"
	"github.com/agentconform/agentconform/conformance"
	"github.com/agentconform/agentconform/conformance/builtin"
	"github.com/agentconform/agentconform/driver"
)

func BenchmarkMemory(b *testing.B) { bench.Driver(b, *builtin.Default()[0].Driver) }

// runOneRound measures the workloads that match a pattern, and checks that no temporary file remains.
func runOneRound(t *testing.T, workloads string, subjects ...conformance.Subject) *bench.Report {
	t.Helper()
	tempDir := t.TempDir()
	t.Setenv("TMPDIR", tempDir)
	report, err := bench.Run(t.Context(), bench.Options{Run: regexp.MustCompile(workloads), Rounds: 1}, subjects...)
	require.NoError(t, err)
	leftovers, err := os.ReadDir(tempDir)
	require.NoError(t, err)
	assert.Empty(t, leftovers)
	return report
}

// oneOfEachKind matches one workload of each kind, omitting the sizes that are slow to set up.
const oneOfEachKind = `size=300B|under-writes|recover|busy|entries=5000$|turns=100$|resume`

func TestEveryKindOfWorkloadIsMeasured(t *testing.T) {
	results := runOneRound(t, oneOfEachKind, builtin.Default()[0]).Results
	require.Len(t, results, 9)
	for _, r := range results {
		assert.Empty(t, r.Error+r.Skipped, r.Workload)
		assert.Positive(t, r.PerSecond, r.Workload)
		assert.GreaterOrEqual(t, r.P99, r.P50, r.Workload)
	}
}

func TestSQLiteHasBothFloors(t *testing.T) {
	r := runOneRound(t, "writers=1/size=300B", builtin.Default()[1]).Results[0]
	assert.Positive(t, r.Ratios["fsync"])
	assert.Positive(t, r.Ratios["transaction"])
}

// lossyDriver drops the data of every entry, and every active run.
type lossyDriver struct{ driver.Driver }

func (f lossyDriver) Commit(ctx context.Context, change driver.Change) error {
	change.Entries = slices.Clone(change.Entries)
	for i := range change.Entries {
		change.Entries[i].Data = nil
	}
	change.Runs = slices.DeleteFunc(slices.Clone(change.Runs), func(r driver.Run) bool { return r.Active })
	return f.Driver.Commit(ctx, change)
}

func TestDataLossFailsTheWorkload(t *testing.T) {
	s := builtin.Default()[0]
	open := s.Driver.Open
	s.Driver.Open = func(ctx context.Context, location string) (driver.Driver, error) {
		db, err := open(ctx, location)
		return lossyDriver{db}, err
	}
	for _, r := range runOneRound(t, strings.Replace(oneOfEachKind, "busy|", "", 1), s).Results {
		assert.Contains(t, r.Line(), "FAILED")
		assert.Zero(t, r.PerSecond, r.Workload)
		assert.True(t, r.Lost || strings.Contains(r.Workload, "turns"), r.Line())
	}
}

func TestFormats(t *testing.T) {
	s := builtin.Default()[0]
	s.Name = "<script>\x1b[2J a"
	report := runOneRound(t, "busy|head", s)

	var page, lines, saved bytes.Buffer
	require.NoError(t, report.WriteHTML(&page))
	assert.Equal(t, 2, strings.Count(page.String(), "<rect"))
	assert.NotContains(t, page.String(), "<script>")
	assert.NotContains(t, page.String()+report.Results[0].Line(), "\x1b")

	require.NoError(t, report.WriteBenchstat(&lines))
	reader := benchfmt.NewReader(&lines, "")
	for _, r := range report.Results {
		require.True(t, reader.Scan())
		require.IsType(t, &benchfmt.Result{}, reader.Result())
		seconds, _ := reader.Result().(*benchfmt.Result).Value("sec/op")
		assert.InEpsilon(t, 1/r.PerSecond, seconds, 1e-4)
	}

	require.NoError(t, report.WriteJSON(&saved))
	path := filepath.Join(t.TempDir(), "base.json")
	require.NoError(t, os.WriteFile(path, append([]byte("\ufeff"), saved.Bytes()...), 0o600))
	loaded, err := bench.ReadReport(path)
	require.NoError(t, err)
	assert.Equal(t, report.Results[0].Rounds, loaded.Results[0].Rounds)

	require.NoError(t, os.WriteFile(path, []byte(`{"seed": 1}`), 0o600))
	_, err = bench.ReadReport(path)
	assert.ErrorContains(t, err, "is no benchmark report")
}
