package bench

import (
	"cmp"
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/perf/benchfmt"

	"github.com/agentconform/agentconform/conformance/report"
)

// The subject comes last, since its name may be a URL of any length.
const rowFormat = "%-29s %11s %6s %9s %9s %7s %9s %7s %7s  %s"

// Header returns the column titles for the rows of [Result.Line].
func Header() string {
	return fmt.Sprintf(rowFormat, "workload", "ops/s", "spread", "p50", "p99", "allocs", "disk/op", "×fsync", "×txn", "subject")
}

// Line returns the result as a row of a table. It is safe to print on a terminal.
func (r Result) Line() string {
	if len(r.Rounds) == 0 {
		return fmt.Sprintf("%-29s %s  %s", r.Workload, report.Printable(r.Subject), r.formatStatus())
	}
	row := slices.Concat([]any{r.Workload}, r.formatCells(), []any{report.Printable(r.Subject)})
	return strings.TrimRight(fmt.Sprintf(rowFormat, row...)+"  "+r.formatStatus(), " ")
}

// formatStatus describes a skip, a failure or a regression, or returns "".
func (r Result) formatStatus() string {
	switch {
	case r.Skipped != "":
		return "skipped: " + report.Printable(r.Skipped)
	case r.Error != "":
		return "FAILED: " + report.Printable(r.Error)
	case r.Regression != "":
		return "REGRESSED: " + r.Regression
	}
	return ""
}

// formatCells returns the table columns from ops/s to ×txn. Those that do not apply are empty.
func (r Result) formatCells() []any {
	formatNonZero := func(format string, value float64) string {
		if value == 0 {
			return ""
		}
		return fmt.Sprintf(format, value)
	}
	return []any{
		humanize.Comma(int64(r.PerSecond + 0.5)), fmt.Sprintf("±%.0f%%", 100*r.Spread), formatSeconds(r.P50), formatSeconds(r.P99),
		formatNonZero("%.0f", r.Allocs), formatNonZero("%.0f B", r.DiskBytes),
		formatNonZero("%.2f", r.Ratios[fsyncFloor]), formatNonZero("%.2f", r.Ratios[transactionFloor]),
	}
}

// formatSeconds formats a duration with three significant digits.
func formatSeconds(seconds float64) string {
	d, unit := time.Duration(seconds*1e9), time.Nanosecond
	for d >= 1000*unit {
		unit *= 10
	}
	return d.Round(unit).String()
}

// listMetrics returns the measurements in the units of a Go benchmark, omitting those that do not apply.
func (r Result) listMetrics() []benchfmt.Value {
	return slices.DeleteFunc([]benchfmt.Value{
		{Unit: "ns/op", Value: 1e9 / r.PerSecond}, {Unit: "p50-ns", Value: 1e9 * r.P50}, {Unit: "p99-ns", Value: 1e9 * r.P99},
		{Unit: "allocs/op", Value: r.Allocs}, {Unit: "disk-B/op", Value: r.DiskBytes},
		{Unit: "x-fsync", Value: r.Ratios[fsyncFloor]}, {Unit: "x-transaction", Value: r.Ratios[transactionFloor]},
	}, func(m benchfmt.Value) bool { return m.Value == 0 })
}

var invalidNameCharacters = regexp.MustCompile(`[^\w.-]+`)

// WriteBenchstat writes a line for each round, in the format of Go's benchmarks.
func (r *Report) WriteBenchstat(w io.Writer) error {
	var text strings.Builder
	for _, result := range r.Results {
		for _, round := range result.Rounds {
			fmt.Fprintf(&text, "BenchmarkDriver/%s/subject=%s\t%d", result.Workload, invalidNameCharacters.ReplaceAllString(result.Subject, "_"), round.Operations)
			for _, m := range (Result{Rounds: []Round{round}, DiskBytes: result.DiskBytes}).summarizeRounds().listMetrics() {
				fmt.Fprintf(&text, "\t%.6g %s", m.Value, m.Unit)
			}
			text.WriteString("\n")
		}
	}
	_, err := io.WriteString(w, text.String())
	return err
}

//go:embed page.html
var pageSource string

var pageTemplate = template.Must(template.New("").Funcs(template.FuncMap{
	"cells": Result.formatCells, "note": Result.formatStatus, "printable": report.Printable,
	"percent": func(value, whole float64) string { return fmt.Sprintf("%.1f%%", 100*value/whole) },
	"floor": func(r Result) float64 {
		if ratio := cmp.Or(r.Ratios[transactionFloor], r.Ratios[fsyncFloor]); ratio > 0 {
			return r.PerSecond / ratio
		}
		return 0
	},
}).Parse(pageSource))

// WriteHTML writes one page, with a plot for each workload.
func (r *Report) WriteHTML(w io.Writer) error {
	type plot struct {
		Results []Result
		Scale   float64 // the throughput at full width: 3% above the fastest round
	}
	var plots []*plot
	for i, result := range r.Results {
		if i == 0 || result.Workload != r.Results[i-1].Workload {
			plots = append(plots, new(plot))
		}
		p := plots[len(plots)-1]
		p.Results = append(p.Results, result)
		for _, round := range result.Rounds {
			p.Scale = max(p.Scale, 1.03*round.PerSecond)
		}
	}
	return pageTemplate.Execute(w, map[string]any{"Machine": r.Machine, "Plots": plots})
}
