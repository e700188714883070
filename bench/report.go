package bench

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/agentconform/agentconform/internal/output"
)

const reportFormat = 1

// Report is the result of one run. Its JSON form serves as a baseline.
type Report struct {
	Format  int      `json:"format"`
	Machine string   `json:"machine"`
	Results []Result `json:"results"`
}

// Result is one workload on one subject. Its measurements are the medians over its rounds.
type Result struct {
	Workload string `json:"workload"`
	Subject  string `json:"subject"`
	Timing
	Spread    float64 `json:"spread"`                   // half the range of the rounds' throughput, as a fraction of it
	DiskBytes float64 `json:"diskBytesPerOp,omitempty"` // growth of the store's directory per operation
	// Ratios are the throughput as a multiple of that of the floors "fsync" and "transaction".
	Ratios map[string]float64 `json:"ratios,omitempty"`
	Rounds []Round            `json:"rounds,omitempty"`

	Skipped    string `json:"skipped,omitempty"`    // why the subject cannot run it
	Error      string `json:"error,omitempty"`      // why it has no measurements
	Lost       bool   `json:"lost,omitempty"`       // Error is a loss of committed data
	Regression string `json:"regression,omitempty"` // how it is worse than the baseline
}

// Round is one timed interval of a workload, with the floors measured just before it.
type Round struct {
	Timing
	Floors map[string]Timing `json:"floors"`
}

// Timing summarizes the operations of a round.
type Timing struct {
	Operations int     `json:"operations"`
	PerSecond  float64 `json:"perSecond"`
	P50        float64 `json:"p50Seconds"`
	P99        float64 `json:"p99Seconds"`
	Allocs     float64 `json:"allocsPerOp"` // in this process; 0 for reads under writes
}

// mapRounds returns getValue of each round.
func (r Result) mapRounds(getValue func(Round) float64) (values []float64) {
	for _, round := range r.Rounds {
		values = append(values, getValue(round))
	}
	return values
}

func getThroughput(r Round) float64 { return r.PerSecond }

// computeMedian requires at least one value.
func computeMedian(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// summarizeRounds returns r with Timing, Spread and Ratios computed from its rounds.
func (r Result) summarizeRounds() Result {
	if len(r.Rounds) == 0 {
		return r
	}
	medianOf := func(getValue func(Round) float64) float64 { return computeMedian(r.mapRounds(getValue)) }
	r.Timing = Timing{
		Operations: int(medianOf(func(r Round) float64 { return float64(r.Operations) })), PerSecond: medianOf(getThroughput),
		P50: medianOf(func(r Round) float64 { return r.P50 }), P99: medianOf(func(r Round) float64 { return r.P99 }),
		Allocs: medianOf(func(r Round) float64 { return r.Allocs }),
	}
	r.Spread = (slices.Max(r.mapRounds(getThroughput)) - slices.Min(r.mapRounds(getThroughput))) / 2 / r.PerSecond
	r.Ratios = map[string]float64{}
	for floor := range r.Rounds[0].Floors {
		if floor != cpuFloor {
			r.Ratios[floor] = medianOf(func(r Round) float64 { return r.PerSecond / r.Floors[floor].PerSecond })
		}
	}
	return r
}

// WriteJSON writes the report for [ReadReport].
func (r *Report) WriteJSON(w io.Writer) error { return output.WriteJSON(w, r) }

const maxReportBytes = 16 << 20

// ReadReport reads a report from a JSON file of at most 16 MiB, which may start with a byte order mark.
func ReadReport(path string) (*Report, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	text, err := io.ReadAll(io.LimitReader(file, maxReportBytes+1))
	if err := errors.Join(err, file.Close()); err != nil {
		return nil, err
	}
	if len(text) > maxReportBytes {
		return nil, fmt.Errorf("%s is no benchmark report: larger than %d MiB", path, maxReportBytes>>20)
	}
	report := new(Report)
	if text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), text); err == nil {
		err = json.Unmarshal(text, report)
	}
	if err == nil && report.Format != reportFormat {
		err = fmt.Errorf("format is %d, want %d", report.Format, reportFormat)
	}
	if err != nil {
		return nil, fmt.Errorf("%s is no benchmark report: %w", path, err)
	}
	return report, nil
}
