package report

import (
	"encoding/xml"
	"fmt"
	"io"
	"strings"
)

type junitCounts struct {
	Tests    int    `xml:"tests,attr"`
	Failures int    `xml:"failures,attr"`
	Errors   int    `xml:"errors,attr"`
	Time     string `xml:"time,attr,omitempty"`
}

type junitSuite struct {
	Name string `xml:"name,attr"`
	junitCounts
	Skipped    int             `xml:"skipped,attr"` // Jenkins xUnit's schema forbids it on testsuites
	Properties []junitProperty `xml:"properties>property"`
	Cases      []junitCase     `xml:"testcase"`
}

type junitProperty struct {
	Name  string `xml:"name,attr"`
	Value string `xml:"value,attr"`
}

type junitCase struct {
	Name    string     `xml:"name,attr"`
	Class   string     `xml:"classname,attr"`
	Time    string     `xml:"time,attr"`
	Failure *junitNote `xml:"failure"`
	Error   *junitNote `xml:"error"`
	Skipped *junitNote `xml:"skipped"`
}

type junitNote struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

func (r *Report) writeJUnit(w io.Writer) error {
	var all struct {
		XMLName xml.Name `xml:"testsuites"`
		junitCounts
		Suites []junitSuite `xml:"testsuite"`
	}
	for _, s := range r.Subjects {
		suite := junitSuite{Name: Printable(s.Name), Properties: []junitProperty{{"seed", fmt.Sprint(r.Seed)}, {"profile", r.Profile}}}
		suite.Time = formatSeconds(s.Seconds)
		for _, check := range s.listChecksWithError() {
			c := newJUnitCase(suite.Name, check)
			suite.Cases = append(suite.Cases, c)
			if c.Skipped != nil {
				suite.Skipped++
			}
			suite.add(c)
			all.add(c)
		}
		all.Suites = append(all.Suites, suite)
	}
	text, err := xml.MarshalIndent(all, "", "  ")
	if err == nil {
		_, err = fmt.Fprintf(w, "%s%s\n", xml.Header, text)
	}
	return err
}

// listChecksWithError lets a subject that does not start show as a check without a verdict.
func (s Subject) listChecksWithError() []Check {
	if s.Error == "" {
		return s.Checks
	}
	return append([]Check{{Rule: Rule{ID: "the subject"}, Status: Inconclusive, Reason: s.Error}}, s.Checks...)
}

func newJUnitCase(subject string, check Check) junitCase {
	c := junitCase{Name: check.ID, Class: subject, Time: formatSeconds(check.Seconds)}
	note := &junitNote{Text: check.Explain()}
	note.Message, _, _ = strings.Cut(note.Text, "\n")
	switch {
	case check.FailsGate():
		c.Failure = note
	case check.LacksVerdict():
		c.Error = note
	case check.Status == Fail:
		c.Skipped, note.Message = note, "known failure: "+note.Message
	case check.Status == Warn:
		c.Skipped, note.Message = note, "warn: "+note.Message
	case check.Status != Pass:
		c.Skipped = note
	}
	return c
}

func (n *junitCounts) add(c junitCase) {
	n.Tests++
	switch {
	case c.Failure != nil:
		n.Failures++
	case c.Error != nil:
		n.Errors++
	}
}

func formatSeconds(s float64) string { return fmt.Sprintf("%.3f", s) }
