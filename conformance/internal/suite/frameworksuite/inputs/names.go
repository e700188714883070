// Package inputs lists the unusual names and values that every interface's generators use. They come
// in families, and a case uses only one, so that a store's bug in one family does not hide another.
package inputs

import "strings"

// NameFamily is a set of pairs of names that a store may mistake for each other.
type NameFamily struct {
	Kind  string
	Pairs [][2]string
}

// withLength returns two names of that many bytes, which differ only in the last.
func withLength(size int) [2]string {
	return [2]string{strings.Repeat("n", size-1) + "a", strings.Repeat("n", size-1) + "b"}
}

// NameFamilies are the near-miss names. Use each pair in both orders.
var NameFamilies = []NameFamily{
	{"prefix", [][2]string{{"a", "ab"}, {"a", "a:b"}, {"a", "a|b"}, {"a", "a/b"}, {"a", "a.b"}, {"a", "a-1"}, {"a", "a_b"}, {"a", "b:a"}, {"a", "a:items"}}},
	{"letter-case", [][2]string{{"a", "A"}, {"\u00e9", "\u00c9"}, {"ss", "\u00df"}}},
	{"unicode", [][2]string{{"e", "\u00e9"}, {"\u00e9", "e\u0301"}, {"\U0001f600", "\U0001f601"}, {"\u65e5", "\u672c"}, {"a", "a\u200b"}, {"\uffff", "\U00010000"}}},
	{"spaces", [][2]string{{"a", "a "}, {"a", " a"}, {"a b", "a_b"}, {"a", "a\n"}, {"a b", "a\tb"}}},
	{"wildcards", [][2]string{{"a%", "ab"}, {"a_", "ab"}, {"a*", "ab"}, {"a?", "ab"}, {"a.", "ab"}, {"[ab]", "a"}, {"a+", "aa"}, {`a\b`, "ab"}}},
	{"punctuation", [][2]string{{"a'b", "a''b"}, {`a"b`, "ab"}, {"a/b", "a_b"}, {"a:b", "a_b"}, {"a/b", "a%2Fb"}, {"a-b", "a_b"}, {"b", "a/../b"}, {"$a", "a"}, {"{a}", "a"}}},
	{"numbers", [][2]string{{"1", "01"}, {"1", "1.0"}, {"1000", "1e3"}, {"9007199254740992", "9007199254740993"}}},
	{"reserved", [][2]string{{"__proto__", "constructor"}, {"null", "None"}, {"undefined", "0"}, {"__empty__", "default"}}},
	{"long", [][2]string{withLength(65), withLength(129), withLength(192), withLength(256), withLength(1100)}},
	{"nul", [][2]string{{"a", "a\x00"}, {"a\x00b", "a\x00c"}}},
	{"surrogates", [][2]string{{"a\xed\xa0\x80", "a\xed\xa0\x81"}, {"a\xed\xa0\x80", "a\ufffd"}}},
}

// Separators are what a store may put between the parts of a compound key. For each, the parts
// ("a" + separator + "b", "c") and ("a", "b" + separator + "c") must stay apart.
var Separators = []string{":", "::", "|", "/", "$", "#", "-", "_", "__", ".", ",", " ", "\x1f", "\x00", ""}
