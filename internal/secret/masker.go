// Package secret keeps the credentials of the command line and the environment out of reports
// and logs. docs/credentials.md states its rules.
package secret

import (
	"cmp"
	"os"
	"regexp"
	"slices"
	"strings"
)

const (
	mask = "xxxxx"

	// minValueBytes is the length below which a value is masked only in its context, as in ":pw@".
	minValueBytes = 4
	// maxCommonWordBytes is the length up to which a plain word, such as "postgres", is assumed
	// to occur in ordinary text even if it is a password.
	maxCommonWordBytes = 8
)

var plainWord = regexp.MustCompile(`^(?:[A-Z]?[a-z]+|\d+)$`)

// Masker replaces known credentials in text. It is safe for concurrent use.
type Masker struct{ patterns, namePatterns []pattern }

// NewMasker returns a masker for the credentials in this process's arguments and environment,
// those in extraEnv ("NAME=value"), and whatever [RedactCommand] withholds from commands.
func NewMasker(extraEnv []string, commands ...string) *Masker {
	credentials := findInArguments(os.Args[1:])
	for _, variable := range slices.Concat(os.Environ(), extraEnv) {
		name, value, _ := strings.Cut(variable, "=")
		credentials = append(credentials, findInVariable(name, value)...)
	}
	for _, command := range commands {
		credentials = append(credentials, scanCommand(command).credentials...)
	}
	m, seen := new(Masker), map[credential]bool{}
	for _, c := range credentials {
		for _, variant := range c.listVariants() {
			if !seen[variant] {
				seen[variant] = true
				m.addPattern(variant)
			}
		}
	}
	return m
}

func (m *Masker) addPattern(c credential) {
	hasContext := c.before != ""
	if c.value == "" || c.value == mask || !hasContext && len(c.value) < minValueBytes {
		return
	}
	isPlain := !hasContext && plainWord.MatchString(c.value)
	isCommon := isPlain && len(c.value) <= maxCommonWordBytes
	p := newPattern(c, isCommon || isPlain && c.isUnconfirmed)
	m.patterns = append(m.patterns, p)
	if !isCommon {
		m.namePatterns = append(m.namePatterns, p)
	}
}

// Mask replaces each credential in text, in any encoding, and each part of one that adjoins
// a [TruncationMark].
func (m *Masker) Mask(text string) string { return maskPatterns(text, m.patterns) }

// Sanitize is [Truncate] followed by [Masker.Mask].
func (m *Masker) Sanitize(text string) string { return m.Mask(Truncate(text)) }

// SanitizeName is [Masker.Sanitize] for a subject's name, which known-failures files and baselines
// refer to. A short plain word is masked only in the context in which it is a credential.
func (m *Masker) SanitizeName(name string) string {
	return maskPatterns(Truncate(name), m.namePatterns)
}

type span struct{ start, end int }

func maskPatterns(text string, patterns []pattern) string {
	var spans []span
	for _, p := range patterns {
		spans = append(spans, p.findAll(text)...)
	}
	return maskSpans(text, spans)
}

// maskSpans replaces each span of text, or each run of overlapping spans, with one mask.
func maskSpans(text string, spans []span) string {
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	var masked strings.Builder
	end := 0
	for _, s := range spans {
		if s.start >= end {
			masked.WriteString(text[end:s.start])
			masked.WriteString(mask)
		}
		end = max(end, s.end)
	}
	return masked.String() + text[end:]
}
