package report_test

import (
	"encoding/xml"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentconform/agentconform/conformance/report"
)

const unsafeText = "</pre><script>alert(1)</script>]]>&amp;\x00\x1b[2J\xff\ufffe\u202e|\n````\n# [link](x)"

func writeReports(t *testing.T) (junit, markdown, page string) {
	check := func(id string, status report.Status) report.Check {
		return report.Check{ID: id, Status: status}
	}
	failed, waived := check("store/trim", report.Fail), check("store/crash", report.Waived)
	failed.Failure = &report.Failure{Story: []string{unsafeText}, Got: unsafeText, Log: unsafeText, Picture: `<p title="x">picture</p>`}
	failed.Failure.Counterexample.Subject, waived.Reason = unsafeText, unsafeText
	known := failed
	known.ID, known.Known = "store/purge", true
	r := &report.Report{Gate: report.Broken, Subjects: []report.Subject{
		{Name: unsafeText, Checks: []report.Check{check("store/empty", report.Pass), failed, known, waived, check("store/open", report.Inconclusive)}},
		{Name: "dead", Error: unsafeText},
	}}

	dir := t.TempDir()
	files := report.Files{JUnit: filepath.Join(dir, "x"), Markdown: filepath.Join(dir, "m"), HTML: filepath.Join(dir, "h")}
	require.NoError(t, files.Write(r))
	read := func(path string) string {
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		assert.True(t, utf8.Valid(text))
		assert.False(t, strings.ContainsAny(string(text), "\x00\x1b"))
		return string(text)
	}
	return read(files.JUnit), read(files.Markdown), read(files.HTML)
}

func TestJUnitHasOneCaseForEachCheck(t *testing.T) {
	junit, _, _ := writeReports(t)
	var got struct {
		Tests    int `xml:"tests,attr"`
		Failures int `xml:"failures,attr"`
		Errors   int `xml:"errors,attr"`
		Skipped  int `xml:"skipped,attr"` // invalid on testsuites
		Cases    []struct {
			Name    string `xml:"name,attr"`
			Failure string `xml:"failure"`
		} `xml:"testsuite>testcase"`
	}
	require.NoError(t, xml.Unmarshal([]byte(junit), &got))
	require.Len(t, got.Cases, 6) // the subject that does not start is one
	assert.Equal(t, []int{6, 1, 2, 0}, []int{got.Tests, got.Failures, got.Errors, got.Skipped})
	assert.Regexp(t, `<testsuite [^>]*skipped="2"`, junit)
	assert.Equal(t, "store/trim", got.Cases[1].Name)
	assert.Contains(t, got.Cases[1].Failure, `</pre><script>alert(1)</script>]]>&amp;\x00\x1b[2J\xff`)
}

func TestMarkdownKeepsASubjectsTextInCode(t *testing.T) {
	_, markdown, _ := writeReports(t)
	fence := ""
	for line := range strings.SplitSeq(markdown, "\n") {
		switch trimmed := strings.TrimSpace(line); {
		case fence != "":
			if strings.HasPrefix(trimmed, fence) {
				fence = ""
			}
		case strings.HasSuffix(line, "`text"):
			fence = strings.TrimSuffix(line, "text")
		case strings.Contains(line, "<script>"):
			assert.Regexp(t, "^[^<]*````` [^|]* `````[^<]*$", line)
		default:
			assert.NotContains(t, line, "[link]")
		}
	}
	assert.Empty(t, fence)
	assert.Contains(t, markdown, "| ` store/trim ` | **fail** | |\n| ` store/purge ` | known failure | |")
}

func TestThePageEscapesASubjectsText(t *testing.T) {
	_, _, page := writeReports(t)
	assert.NotContains(t, page, "<script")
	assert.Contains(t, page, "&lt;/pre&gt;&lt;script&gt;alert(1)")
	assert.Contains(t, page, `srcdoc="&lt;p title=&#34;x&#34;&gt;picture`)
}
