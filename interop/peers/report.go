package main

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"text/tabwriter"
)

// comparison holds each round's steps per second, for one workload on one database.
type comparison struct {
	Name string    `json:"name"`
	Ours []float64 `json:"ours"`
	DBOS []float64 `json:"dbos"`
}

// computeRatios returns Ours over DBOS for each round.
func (c comparison) computeRatios() []float64 {
	ratios := make([]float64, len(c.Ours))
	for round := range ratios {
		ratios[round] = c.Ours[round] / c.DBOS[round]
	}
	return ratios
}

func computeMedian(samples []float64) float64 {
	sorted := slices.Sorted(slices.Values(samples))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// writeJSON writes each comparison's median ratio and the rates of all its rounds.
func writeJSON(path string, comparisons []comparison) error {
	ratios := map[string]float64{}
	for _, c := range comparisons {
		ratios[c.Name] = computeMedian(c.computeRatios())
	}
	text, err := json.MarshalIndent(map[string]any{"ratios": ratios, "steps_per_second": comparisons}, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(path, append(text, '\n'), 0o666)
}

func printTable(out io.Writer, comparisons []comparison) error {
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0) // it buffers rows, so Flush reports a write error
	_, _ = fmt.Fprintln(table, "median (min-max)\tours, steps/s\tDBOS, steps/s\tours/DBOS")
	for _, c := range comparisons {
		_, _ = fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", c.Name, formatRange(c.Ours, 0), formatRange(c.DBOS, 0), formatRange(c.computeRatios(), 2))
	}
	return table.Flush()
}

// formatRange returns "median (min-max)".
func formatRange(samples []float64, decimals int) string {
	return fmt.Sprintf("%.*f (%.*f-%.*f)", decimals, computeMedian(samples), decimals, slices.Min(samples), decimals, slices.Max(samples))
}
