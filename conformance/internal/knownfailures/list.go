// Package knownfailures reads, applies and updates a known-failures file.
package knownfailures

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/agentconform/agentconform/conformance/internal/rules"
	"github.com/agentconform/agentconform/conformance/report"
)

const maxFileSize = 1 << 20

// List is the lines of a file.
type List []line

// line has no rule if it is blank or a comment, and no subject if it is for all.
type line struct {
	text, subject, rule string
}

var (
	lineEnd = regexp.MustCompile(`\r\n?|\n`)
	// entry matches "[subject[:]] rule [# comment]". The subject may be quoted.
	entry = regexp.MustCompile(`^[\s\p{Zs}]*(?:("(?:\\.|[^"\\])*"):?[\s\p{Zs}]+|(?:([^#]*?):?[\s\p{Zs}]+)??)([^#\s\p{Zs}]+)[\s\p{Zs}]*(?:#.*)?$`)
)

// Read parses the file at path, and rejects it if it names a rule that is not among knownRules.
// If allowMissing is set, a missing file is an empty list.
func Read(path string, knownRules []report.Rule, allowMissing bool) (List, error) {
	text, err := readText(path)
	if allowMissing && errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("known failures: %w", err)
	}
	var list List
	for i, text := range lineEnd.Split(strings.TrimRight(text, "\r\n"), -1) {
		l := line{text: text}
		if match := entry.FindStringSubmatch(text); match != nil {
			l.subject, l.rule = match[1]+match[2], strings.ToLower(match[3])
			if unquoted, err := strconv.Unquote(l.subject); err == nil {
				l.subject = unquoted
			}
			if !isKnownRule(l.rule, knownRules) {
				return nil, fmt.Errorf("%s:%d: unknown rule %.80q: the rules command lists them", path, i+1, match[3])
			}
			if isKnownRule(strings.Trim(strings.ToLower(l.subject), ",;"), knownRules) {
				return nil, fmt.Errorf("%s:%d: two rules on one line", path, i+1)
			}
		}
		list = append(list, l)
	}
	return list, nil
}

func isKnownRule(id string, knownRules []report.Rule) bool {
	return slices.ContainsFunc(knownRules, func(r report.Rule) bool { return r.ID == id })
}

func readText(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxFileSize+1))
	if len(text) > maxFileSize {
		err = fmt.Errorf("%s is larger than 1 MiB", path)
	}
	return string(text), errors.Join(err, file.Close())
}

// covers reports whether the line names rule for subject.
func (l line) covers(subject, rule string) bool {
	return l.rule == rule && rule != "" && (l.subject == "" || strings.EqualFold(l.subject, subject))
}

// Contains reports whether a rule may fail, or be waived, on a subject.
func (list List) Contains(subject, rule string) bool {
	return slices.ContainsFunc(list, func(l line) bool { return l.covers(subject, rule) })
}

// isStale reports whether the run checked what the line covers, and all of that passed.
func (l line) isStale(result *report.Report) bool {
	passed := false
	for _, s := range result.Subjects {
		for _, check := range s.Checks {
			if l.covers(s.Name, check.ID) {
				if check.Status != report.Pass {
					return false
				}
				passed = true
			}
		}
		if s.Error != "" && l.covers(s.Name, l.rule) {
			return false
		}
	}
	return passed
}

// needsListing reports whether check must be in the file. A blocked rule need not be: the
// failure that blocks it is.
func needsListing(check report.Check) bool {
	return check.Status == report.Fail || check.Strict || check.Status == report.Waived && !check.Blocked && rules.NeedsListedWaiver(check.ID)
}

// Apply marks the checks that are listed, and those that contradict the list.
func (list List) Apply(result *report.Report) {
	stale := slices.DeleteFunc(slices.Clone(list), func(l line) bool { return !l.isStale(result) })
	for _, s := range result.Subjects {
		for i := range s.Checks {
			check := &s.Checks[i]
			check.Known = list.Contains(s.Name, check.ID)
			if stale.Contains(s.Name, check.ID) {
				check.Unexpected = "It passes now, so take it out of the known-failures file."
			} else if check.Status == report.Waived && needsListing(*check) && !check.Known {
				check.Unexpected = "The known-failures file does not list this waiver."
			}
		}
	}
}
