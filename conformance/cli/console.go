package cli

import (
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"

	"github.com/agentconform/agentconform/conformance/report"
)

// console prints results, in color on a terminal. It keeps the first write
// error and prints nothing after it.
type console struct {
	w          io.Writer
	isTerminal bool // a line can be redrawn
	color      bool
	err        error
	explained  map[[2]string]bool // by subject and rule ID
}

func newConsole(file *os.File) *console {
	isTerminal := term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
	return &console{w: file, explained: map[[2]string]bool{}, isTerminal: isTerminal, color: isTerminal && os.Getenv("NO_COLOR") == ""}
}

func (c *console) print(text string) {
	if c.err == nil {
		_, c.err = io.WriteString(c.w, text)
	}
}

func (c *console) println(text string) { c.print(text + "\n") }

// colorize colors text by the status or verdict that it reports.
func (c *console) colorize(outcome, text string) string {
	if !c.color {
		return text
	}
	const red, green, yellow = 31, 32, 33
	color := yellow
	switch report.Status(outcome) {
	case report.Pass:
		color = green
	case report.Fail:
		color = red
	}
	return fmt.Sprintf("\x1b[%dm%s\x1b[0m", color, text)
}

func (c *console) printCheck(subject string, check report.Check) {
	status := string(check.Status)
	c.println(report.Printable(subject) + "  " + strings.Replace(check.Line(), status, c.colorize(status, status), 1))
}

// printExplanation explains a check that needs the user's attention, at most once.
func (c *console) printExplanation(subject string, check report.Check) {
	needsAttention := check.FailsGate() || check.Status == report.Warn && !check.Known ||
		check.LacksVerdict() && !strings.HasPrefix(check.Reason, report.StoppedPrefix)
	key := [2]string{subject, check.ID}
	if check.Status == report.Inconclusive {
		key[1], _, _ = strings.Cut(check.Reason, ";") // one cause, such as a full disk, can stop many checks
	}
	if needsAttention && !c.explained[key] {
		c.explained[key] = true
		c.println("\n" + c.colorize(string(check.Status), "--- "+report.Printable(subject)+":") + " " + check.Explain() + "\n")
	}
}

// printSummary explains what has not been explained yet, such as a smaller counterexample for a
// bug that was already shown, and then gives the verdicts.
func (c *console) printSummary(result *report.Report) {
	for _, subject := range result.Subjects {
		for _, check := range subject.Checks {
			if check.SameCauseAs == "" && (subject.Error == "" || check.FailsGate()) {
				c.printExplanation(subject.Name, check)
			}
		}
	}
	c.println("")
	for _, subject := range result.Subjects {
		var details string // such as a traceback
		subject.Error, details, _ = strings.Cut(strings.TrimSpace(subject.Error), "\n")
		c.println(c.colorize(string(subject.Verdict), subject.Line()))
		for line := range strings.Lines(details) {
			c.println(formatDetail(line))
		}
	}
}

// printError prints an error, which may quote a file or a subject.
func printError(err error) {
	summary, details, _ := strings.Cut(strings.TrimSpace(err.Error()), "\n")
	fmt.Fprintln(os.Stderr, "agentconform: "+report.Printable(summary))
	for line := range strings.Lines(details) {
		fmt.Fprintln(os.Stderr, formatDetail(line))
	}
}

// formatDetail indents a continuation line, so that a subject's text cannot pass for a result.
func formatDetail(line string) string {
	return "  " + report.Printable(strings.ReplaceAll(strings.TrimSuffix(line, "\n"), "\t", "  "))
}
