package report

import (
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
)

// GitHub rejects a job summary above 1 MiB.
const (
	maxSummarySize     = 900 << 10
	maxExplanationSize = 8 << 10
)

func (r *Report) writeMarkdown(w io.Writer) error {
	var page strings.Builder
	fmt.Fprintf(&page, "## agentconform: %s\n\nSeed %d, profile %s.\n\n", r.Gate, r.Seed, r.Profile)
	header := "| Rule |"
	for _, s := range r.Subjects {
		fmt.Fprintf(&page, "- %s\n", formatCodeSpan(s.Line()))
		header += " " + formatCodeSpan(Printable(s.Name)) + " |"
	}

	rows, explained := r.buildMatrix()
	rows = slices.DeleteFunc(rows, func(r row) bool {
		return !slices.ContainsFunc(r.Cells, func(c *cell) bool { return c != nil && c.Label() != string(Pass) })
	})
	if len(rows) > 0 {
		fmt.Fprintf(&page, "\nThe rules that did not simply pass:\n\n%s\n|%s\n", header, strings.Repeat("---|", len(r.Subjects)+1))
	}
	for _, row := range rows {
		page.WriteString("| " + formatCodeSpan(row.ID) + " |")
		for _, c := range row.Cells {
			switch {
			case c == nil:
				page.WriteString(" |")
			case c.FailsGate():
				page.WriteString(" **" + c.Label() + "** |")
			default:
				page.WriteString(" " + c.Label() + " |")
			}
		}
		page.WriteString("\n")
	}

	for i, c := range explained {
		if page.Len() > maxSummarySize {
			fmt.Fprintf(&page, "\n%d more are in the other reports.\n", len(explained)-i)
			break
		}
		text := truncate(c.Explain())
		fence := "``" + chooseDelimiter(text)
		fmt.Fprintf(&page, "\n### %s on %s: %s\n\n%stext\n%s\n%s\n", formatCodeSpan(c.ID), formatCodeSpan(Printable(c.Subject)), c.Label(), fence, text, fence)
	}
	_, err := io.WriteString(w, page.String())
	return err
}

var backticks = regexp.MustCompile("`+")

// chooseDelimiter returns more backticks than text has in a row.
func chooseDelimiter(text string) string {
	longest := ""
	for _, run := range backticks.FindAllString(text, -1) {
		longest = max(longest, run)
	}
	return longest + "`"
}

// formatCodeSpan keeps one printable line from being markup, a link or the end of a table's cell.
func formatCodeSpan(text string) string {
	text = strings.ReplaceAll(truncate(text), "|", `\x7c`)
	return chooseDelimiter(text) + " " + text + " " + chooseDelimiter(text)
}

func truncate(text string) string {
	if len(text) <= maxExplanationSize {
		return text
	}
	return strings.ToValidUTF8(text[:maxExplanationSize], "") + "…"
}
