package report

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Explain returns the check as a bug report: the rule, the operations that
// break it, got against want, the usual cause and how to reproduce it. For a
// check that did not run it gives the reason, and for one with SameCauseAs only that. The text is safe to print
// on a terminal and has no final newline.
func (c Check) Explain() string {
	if c.SameCauseAs != "" {
		return Printable(fmt.Sprintf("%s: %s, with the same cause as %s", c.ID, c.Status, c.SameCauseAs))
	}
	if c.Failure == nil {
		text := Printable(c.ID + ": " + string(c.Status))
		if c.Reason != "" {
			text += ": " + indentTail(c.Reason, 2)
		}
		if c.Unexpected != "" {
			text += "\n  " + indentTail(c.Unexpected, 2)
		}
		return text
	}
	var texts []string
	for _, failure := range c.ListFailures() {
		texts = append(texts, c.explainFailure(failure))
	}
	return strings.Join(texts, "\n\n")
}

func (c Check) explainFailure(f *Failure) string {
	heading := c.ID + " is broken: "
	if c.Status == Warn {
		heading = c.ID + ", an advisory rule, is broken: "
	}
	paragraphs := []string{Printable(heading) + indentTail(c.Statement, 2)}
	if f != c.Failure {
		paragraphs[0] = Printable(c.ID + " is also broken in another way:")
	}
	add := func(lines ...string) {
		if text := strings.Join(lines, ""); text != "" {
			paragraphs = append(paragraphs, strings.TrimSuffix(text, "\n"))
		}
	}
	add(formatSteps(f.Story)...)
	add(formatField("got:  ", f.Got), formatField("want: ", f.Want))
	add(formatField("clause: ", f.Clause))
	if f == c.Failure {
		add(formatField("usual cause: ", c.Cause))
	}
	add(formatField("log: ", shortenLog(f.Log)))
	if f.Racy {
		add("  This depends on timing, so a replay tries it many times.")
	}
	add(formatField("saved in:  ", f.File), formatField("script:    ", f.ScriptFile), formatField("reproduce: ", f.Reproduce))
	return strings.Join(paragraphs, "\n\n")
}

// Line returns the check on one line: its status, its ID, and its cases or the
// reason why it has none. It is safe to print on a terminal.
func (c Check) Line() string {
	detail := formatCounts(c.Cases, c.Operations, c.Points)
	if c.Reason != "" {
		detail, _, _ = strings.Cut(c.Reason, "\n")
	}
	if c.CasesLeft > 0 {
		detail += fmt.Sprintf("; %s not run", pluralize(c.CasesLeft, "case"))
	}
	if c.SameCauseAs != "" {
		detail += "; same cause as " + c.SameCauseAs
	}
	return Printable(fmt.Sprintf("%-12s %-23s %s", c.Status, c.ID, detail))
}

// Line returns the subject's verdict on one line, with the rules that did not pass
// and how much was checked. It is safe to print on a terminal.
func (s Subject) Line() string {
	verdict := string(s.Verdict)
	if s.Verdict == Partial {
		verdict += ": cannot host the runtime"
	}
	if s.Error != "" {
		verdict += ": " + s.Error
	}
	parts := []string{s.Name + ": " + verdict}
	if len(s.Checks) == 0 {
		return Printable(parts[0])
	}

	var cases, operations, points int
	ids := map[Status][]string{}
	for _, check := range s.Checks {
		cases, operations, points = cases+check.Cases, operations+check.Operations, points+check.Points
		if check.Failure != nil && check.Known {
			check.ID += " (known)"
		}
		ids[check.Status] = append(ids[check.Status], check.ID)
	}
	parts = append(parts, fmt.Sprintf("%s passed (%s, %.1f s)",
		pluralize(len(ids[Pass]), "rule"), formatCounts(cases, operations, points), s.Seconds))
	if broken := ids[Fail]; len(broken) > 0 {
		parts = append(parts, "broken: "+strings.Join(broken, ", "))
	}
	if inconclusiveCount := len(ids[Inconclusive]); inconclusiveCount > 0 {
		parts = append(parts, fmt.Sprintf("%d inconclusive", inconclusiveCount))
	}
	for _, status := range []Status{Warn, Skipped, Waived} {
		if len(ids[status]) > 0 {
			parts = append(parts, string(status)+": "+strings.Join(ids[status], ", "))
		}
	}
	if len(s.Traits) > 0 {
		parts = append(parts, "traits: "+strings.Join(s.Traits, ", "))
	}
	return Printable(strings.Join(parts, "; "))
}

// A long trace is shown as its first and last steps, and a long log likewise, so that a
// failure fits on one screen. The JSON report has all of both.
const (
	leadingSteps, trailingSteps       = 4, 10
	leadingLogLines, trailingLogLines = 3, 6
)

func formatSteps(trace []string) (lines []string) {
	for i, step := range trace {
		lines = append(lines, formatField(fmt.Sprintf("%*d. ", len(strconv.Itoa(len(trace))), i+1), step))
	}
	return omitMiddle(lines, leadingSteps, trailingSteps, "  … %d more steps\n")
}

func shortenLog(log string) string {
	return strings.Join(omitMiddle(strings.Split(log, "\n"), leadingLogLines, trailingLogLines, "… %d more lines"), "\n")
}

// omitMiddle replaces all but the leading and trailing lines by one that has their number in format.
func omitMiddle(lines []string, leading, trailing int, format string) []string {
	omitted := len(lines) - leading - trailing
	if omitted < 2 {
		return lines
	}
	return slices.Concat(lines[:leading], []string{fmt.Sprintf(format, omitted)}, lines[leading+omitted:])
}

// Printable returns text as one line that cannot drive a terminal. Control and
// format characters, and bytes that are not UTF-8, become Go escapes.
func Printable(text string) string {
	var out strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if unicode.IsGraphic(r) && (r != utf8.RuneError || size > 1) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.Quote(text[:size]), `"`))
		}
		text = text[size:]
	}
	return out.String()
}

// formatField returns an indented, labelled value, or "" if there is no value.
func formatField(label, value string) string {
	if value == "" {
		return ""
	}
	return "  " + label + indentTail(value, 2+len(label)) + "\n"
}

// indentTail indents every line of text but the first, so that a subject's text
// cannot pass for a line of the report.
func indentTail(text string, indent int) string {
	lines := strings.Split(strings.TrimRight(text, "\n"), "\n")
	for i, line := range lines {
		lines[i] = Printable(strings.ReplaceAll(line, "\t", "    "))
	}
	return strings.Join(lines, "\n"+strings.Repeat(" ", indent))
}

func formatCounts(cases, operations, points int) string {
	text := pluralize(cases, "case")
	if operations > 0 {
		text += ", " + pluralize(operations, "operation")
	}
	if points > 0 {
		text += ", " + pluralize(points, "point")
	}
	return text
}

func pluralize(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}
