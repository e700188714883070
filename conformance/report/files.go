package report

import (
	"errors"
	"fmt"
	"io"

	"github.com/agentconform/agentconform/internal/output"
)

// Files are the paths to write a report to. An empty one is left out.
type Files struct {
	JSON     string
	JUnit    string // XML with one test case for each check
	Markdown string // for a job summary
	HTML     string // one page that needs no other file
}

// Probe returns an error if a file could not be written, and changes none.
func (f Files) Probe() error {
	for _, path := range []string{f.JSON, f.JUnit, f.Markdown, f.HTML} {
		if err := output.CheckWritable(path); err != nil {
			return fmt.Errorf("cannot write a report: %w", err)
		}
	}
	return nil
}

// Write writes each file that it can.
func (f Files) Write(r *Report) error {
	return errors.Join(output.WriteFile(f.JSON, r.WriteJSON), output.WriteFile(f.JUnit, r.writeJUnit),
		output.WriteFile(f.Markdown, r.writeMarkdown), output.WriteFile(f.HTML, r.writeHTML))
}

// WriteJSON writes the report as indented JSON.
func (r *Report) WriteJSON(w io.Writer) error { return output.WriteJSON(w, r) }
