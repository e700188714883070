package secret

import (
	"fmt"
	"unicode/utf8"
)

// TruncationMark must adjoin the point at which a subject's text was truncated, so that a
// [Masker] can recognize the remaining part of a credential. A closing quote may precede it.
const TruncationMark = "…"

// maxTextBytes limits one piece of a subject's text in a report. It fits a child's log.
const maxTextBytes = 6 << 10

// Truncate removes the middle of a text longer than maxTextBytes.
func Truncate(text string) string {
	if len(text) <= maxTextBytes {
		return text
	}
	head, tail := KeepHead(text, maxTextBytes/4), KeepTail(text, maxTextBytes/4)
	return fmt.Sprintf("%s (%d bytes omitted) %s", head, len(text)-len(head)-len(tail)+2*len(TruncationMark), tail)
}

// KeepHead returns at most the first maxBytes of text, and a [TruncationMark] if there was more.
func KeepHead[T ~string | ~[]byte](text T, maxBytes int) string {
	if len(text) <= maxBytes {
		return string(text)
	}
	end := maxBytes
	for end > max(0, maxBytes-utf8.UTFMax) && !utf8.RuneStart(text[end]) {
		end--
	}
	return string(text[:end]) + TruncationMark
}

// KeepTail returns at most the last maxBytes of text, after a [TruncationMark] if there was more.
func KeepTail[T ~string | ~[]byte](text T, maxBytes int) string {
	if len(text) <= maxBytes {
		return string(text)
	}
	start := len(text) - maxBytes
	for limit := min(len(text), start+utf8.UTFMax); start < limit && !utf8.RuneStart(text[start]); {
		start++
	}
	return TruncationMark + string(text[start:])
}
