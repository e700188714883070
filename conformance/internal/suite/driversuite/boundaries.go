package driversuite

import (
	"strings"

	"github.com/agentconform/agentconform/conformance/internal/suite/driversuite/testcase"
	"github.com/agentconform/agentconform/driver"
)

// similarNames lists groups of distinct names that some store treats as equal, or of which it
// treats one as a pattern that matches the others.
var similarNames = [][]string{
	// LIKE, glob and regular expression patterns.
	{"a_b", "a-b", "a%", "%", "_", `a\_b`},
	{"a*", "a?", "[a]", "a", "ab", "*"},
	{"a.", "a+", "a|b", "(a", "^a$", "aa", "a"},
	// Prefixes, and the upper bounds of prefix ranges.
	{"foo", "foobar", "fo", "barfoo", "foo\x01", "foo~"},
	{"foo", "foo\x7f", "foo\u00ff", "foo\uffff", "foo\U0010ffff", "foo\U0010ffffx"},
	// Case, accents and Unicode normalization.
	{"Key", "key", "KEY", "k\u00e9y", "K\u00c9Y", "\u212aey"},
	{"\u00e9", "e\u0301", "e", "\u00c5", "\u212b", "\uff45"},
	{"ss", "\u00df", "i", "\u0130", "\u0131", "\ufb01", "fi"},
	// Whitespace and invisible characters.
	{"a", "a ", " a", "a  ", " ", "a\u00a0"},
	{"a", "a\n", "a\r\n", "a\t", "\n", "a\nb", "a\u2028"},
	{"a", "\ufeffa", "a\u200b", "a\u00ad", "a\x1b", "\ufeff"},
	// Names that are equal as numbers.
	{"1", "01", "1.0", "1e0", "+1", "0x1", "1 "},
	{"0", "-0", "00", "10", "2", "9007199254740992", "9007199254740993"},
	// Truncation, and names that grow when escaped.
	{makeLongestName(254, "a"), makeLongestName(254, "b"), makeLongestName(254, "a")[:254], makeLongestName(0, "a"), makeLongestName(0, "b")},
	{makeLongestName(32, "a"), makeLongestName(32, "b"), makeLongestName(64, "a"), makeLongestName(128, "a"), makeLongestName(192, "a"), makeLongestName(192, "b")},
	{strings.Repeat("\u4e16", 85), strings.Repeat("\u4e16", 84) + "\u754c", strings.Repeat("\U0001f600", 63), strings.Repeat("/", 255), strings.Repeat(`"`, 255)},
	// Paths, escaping and quoting.
	{".", "..", "a/b", "a//b", "a/./b", "a/", "a"},
	{"a/b", `a\b`, "a_b", "a:b", "a.b", "a b", "ab"},
	{"a b", "a+b", "a%20b", "a%2520b", "a/b", "a%2Fb", "a%2fb"},
	{"a:b", "a%3Ab", "a%3ab", `a\:b`, "a::b", "a|b", "a%7Cb"},
	{"a'b", "a''b", `a"b`, `a\"b`, `a\`, `a\\`, "a`b"},
	{"a", `\u0061`, `\x61`, `"a"`, "'a'", "61", "YQ=="},
	// Placeholders, markup and the reserved words of other languages.
	{"?", "$1", ":a", "%s", "{a}", "$a", "a; --"},
	{"<a>", "&lt;a&gt;", "a&b", "a,b", "a=b", "#a", "a"},
	{"__proto__", "constructor", "toString", "length", "hasOwnProperty", "get"},
	{"null", "NULL", "undefined", "true", "NaN", "None", "{}", "[]"},
	// Lossy conversion of characters.
	{"\U0001f600", "\U0001f601", "\ufffd", "?", "??", "\uffee", "\uf600"},
	{"\u0101", "\u0201", "\x01", "\u00e9", "\u00c3\u00a9", "\u00e8"},
	// Hash collisions.
	{"Aa", "BB", "plumless", "buckeroo", "costarring", "liquid", "ab", "ba"},
	// A store's own key names.
	{"head", "version", "meta", "runs", "active", "admissions", "log"},
	{"r", "e", "a", "h", "run", "entries", "history", "lock"},
	// UUIDs and dates, which a store may normalize.
	{"123e4567-e89b-12d3-a456-426614174000", "123E4567-E89B-12D3-A456-426614174000", "123e4567e89b12d3a456426614174000", "2020-01-01", "2020-1-1"},
}

// makeLongestName returns a name of the maximum length that has marker at offset.
func makeLongestName(offset int, marker string) string {
	return strings.Repeat("n", offset) + marker + strings.Repeat("n", driver.MaxName-offset-len(marker))
}

// separators are the strings with which a store might join names into one key.
var separators = append(
	[]string{"", "::", "__", "--", "//", "||", ":run:", ":log:", "/runs/", "/log/", "\u00ff", "\uffff", "\u241f"},
	strings.Split("!\"#$%&'*+,-./:;=>?@\\^_`|~ \t\n\x01\x02\x1c\x1d\x1e\x1f\x7f", "")...)

// specialValues are data that a store corrupts if it treats them as text, JSON, a number or
// a compressed stream.
var specialValues = func() []testcase.Data {
	everyByte := make([]byte, 256)
	for i := range everyByte {
		everyByte[i] = byte(i)
	}
	values := []testcase.Data{{}, {Nil: true}, {Bytes: everyByte}}
	for _, text := range []string{
		"\x00", "a\x00b", "a\x00\x00", "\x00a", "\xff", "\xff\xfe", "\xc3", "\xc0\x80", "\xed\xa0\xbd", "\xfb\xef\xff",
		"\ufeffa", "\u00e9", "e\u0301", "\U0001f600", "\ufffd", "\u2028", "\x80", "\x1a",
		`\ud83d`, `"\ud83d"`, `"\u0000"`, `\`, `\x41`, `\n`, `'`, `"`, "%00", "%s",
		"9007199254740993", `{"n":9007199254740993}`, `{"b":1, "a":2}`, `{"a":1,"a":2}`, `[ 1.0 ]`, `"a"`, `""`,
		"null", "NULL", "true", "NaN", "undefined", "{}", "0", "007", "1.0", "1e3", "-0", "12",
		" ", " a ", "a\n", "a\r\nb", "\n", "a\tb", "a,b", "YQ==", "=", "2020-01-01T00:00:00.000Z",
		"\x1f\x8b\x08\x00", "\x78\x9c", "\x28\xb5\x2f\xfd", "\x01", "<a>&amp;",
		// User data that resembles a store's own encoding.
		"base64:YQ==", "b64:YQ==", "hex:61", "0x61", `{"type":"Buffer","data":[97]}`, `{"$binary":"YQ=="}`, "__deleted__",
		"\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\x03\x4b\x04\x00\x43\xbe\xb7\xe8\x01\x00\x00\x00", // "a" in gzip,
		"\x78\x9c\x4b\x04\x00\x00\x62\x00\x62",                                                 // zlib
		"\x28\xb5\x2f\xfd\x20\x01\x09\x00\x00\x61",                                             // and zstd
	} {
		values = append(values, testcase.NewText(text))
	}
	return values
}()
