package secret

import (
	"fmt"
	"html"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

const (
	// minFragmentRunes is the shortest part of a truncated credential that is masked.
	minFragmentRunes = 2
	// maxEncodingBytes is the length of the longest encoding of one rune.
	maxEncodingBytes = 14
)

// pattern matches one credential. Encoders differ in which runes they escape, so each rune
// may independently be in any of its encodings.
type pattern struct {
	before, after string
	encodings     [][]string // for each rune, longest first
	isFirstByte   [256]bool
	wholeWord     bool
}

func newPattern(c credential, wholeWord bool) pattern {
	p := pattern{before: c.before, after: c.after, wholeWord: wholeWord}
	for rest := c.value; rest != ""; {
		_, size := utf8.DecodeRuneInString(rest)
		p.encodings, rest = append(p.encodings, listEncodings(rest[:size])), rest[size:]
	}
	for _, encoding := range p.encodings[0] {
		p.isFirstByte[encoding[0]] = true
	}
	return p
}

// listEncodings returns the URL, JSON, HTML and Go encodings of one rune, each also quoted once
// and twice more, as in an error message within a JSON line within a protocol error.
func listEncodings(char string) []string {
	if isAlphanumeric(char[0]) {
		return []string{char}
	}
	encodings := []string{char, html.EscapeString(char), trimQuotes(strconv.QuoteToASCII(char))}
	switch char {
	case " ":
		encodings = append(encodings, "+")
	case "/", "'":
		encodings = append(encodings, `\`+char)
	}
	for _, verb := range []string{"x", "X"} {
		var percent, unicode string
		for _, b := range []byte(char) {
			percent += fmt.Sprintf("%%%02"+verb, b)
		}
		for _, unit := range utf16.Encode([]rune(char)) {
			unicode += fmt.Sprintf(`\u%04`+verb, unit)
		}
		encodings = append(encodings, percent, unicode)
	}
	for _, encoding := range encodings {
		quoted := trimQuotes(strconv.Quote(encoding))
		encodings = append(encodings, quoted, trimQuotes(strconv.Quote(quoted)))
	}
	slices.Sort(encodings)
	slices.SortStableFunc(encodings, func(a, b string) int { return len(b) - len(a) })
	return slices.Compact(encodings)
}

func trimQuotes(quoted string) string { return quoted[1 : len(quoted)-1] }

func isAlphanumeric(b byte) bool {
	return 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z' || '0' <= b && b <= '9'
}

// findAll returns the spans of text that hold the credential or a truncated part of it.
func (p *pattern) findAll(text string) (spans []span) {
	for start := range len(text) {
		if !p.isFirstByte[text[start]] || !strings.HasSuffix(text[:start], p.before) {
			continue
		}
		if end, ok := p.match(text, start, 0, minFragmentRunes); ok && p.isDelimited(text, start, end) {
			spans = append(spans, span{start, end})
		}
	}
	if p.before != "" {
		return spans
	}
	start := 0
	for part := range strings.SplitAfterSeq(text, TruncationMark) {
		if start > 0 {
			if end, ok := p.matchSuffix(text, start); ok {
				spans = append(spans, span{start, end})
			}
		}
		start += len(part)
	}
	return spans
}

// match returns the end of the runes from runeIndex on, if they are at offset in text. From
// the rune minTruncatedIndex on, a truncation mark also ends the match.
func (p *pattern) match(text string, offset, runeIndex, minTruncatedIndex int) (end int, ok bool) {
	if runeIndex == len(p.encodings) {
		return offset, true
	}
	rest := text[offset:]
	for _, encoding := range p.encodings[runeIndex] {
		if strings.HasPrefix(rest, encoding) {
			if end, ok := p.match(text, offset+len(encoding), runeIndex+1, minTruncatedIndex); ok {
				return end, true
			}
		}
	}
	if runeIndex < minTruncatedIndex {
		return 0, false
	}
	partial, _, isTruncated := strings.Cut(rest[:min(len(rest), 2*maxEncodingBytes)], TruncationMark)
	partial = strings.TrimSuffix(partial, `"`)
	return offset + len(partial), isTruncated && slices.ContainsFunc(p.encodings[runeIndex], func(encoding string) bool { return strings.HasPrefix(encoding, partial) })
}

// matchSuffix returns the end of the longest suffix of the credential at offset in text. The
// suffix may start inside the encoding of a rune.
func (p *pattern) matchSuffix(text string, offset int) (end int, ok bool) {
	for runeIndex := range len(p.encodings) - minFragmentRunes + 1 {
		for _, encoding := range p.encodings[runeIndex] {
			for skipped := range len(encoding) {
				if partial := encoding[skipped:]; strings.HasPrefix(text[offset:], partial) {
					if end, ok := p.match(text, offset+len(partial), runeIndex+1, runeIndex+minFragmentRunes); ok {
						return end, true
					}
				}
			}
		}
	}
	return 0, false
}

// isDelimited reports whether the text around a match is what the pattern requires.
func (p *pattern) isDelimited(text string, start, end int) bool {
	isWordByte := func(index int) bool {
		return index >= 0 && index < len(text) && (isAlphanumeric(text[index]) || text[index] == '-' || text[index] == '_')
	}
	switch {
	case p.after != "":
		return strings.HasPrefix(text[end:], p.after)
	case p.before != "":
		return !isWordByte(end)
	case p.wholeWord:
		followsEscape := start >= 2 && text[start-2] == '\\' || start >= 3 && text[start-3] == '%'
		return (!isWordByte(start-1) || followsEscape) && !isWordByte(end) && !strings.HasPrefix(text[end:], "://")
	}
	return true
}
