package inputs

import (
	"math"
	"math/big"
	"strconv"

	"github.com/agentconform/agentconform/conformance/internal/shim"
	"github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite/value"
)

// ValueFamily is a set of values that one serialization bug tends to damage.
type ValueFamily struct {
	Kind   string
	Values []any
	// IsOrdinary is set if applications store such values daily, so that an error is a failure too.
	IsOrdinary bool
	// Only names the one language that has these values, or is "".
	Only shim.Language
}

// IsFor reports whether language has the family's values.
func (f ValueFamily) IsFor(language shim.Language) bool { return f.Only == "" || f.Only == language }

func nest(depth int) (v any) {
	v = "leaf"
	for range depth / 2 {
		v = value.Dict{"a": value.List{v}}
	}
	return v
}

func listNumbers(count int) (list value.List, dict value.Dict) {
	dict = value.Dict{}
	for i := range count {
		list, dict["k"+strconv.Itoa(i)] = append(list, i), i
	}
	return list, dict
}

var longList, wideDict = listNumbers(1100)

// JSONFamilies are values that JSON can hold.
var JSONFamilies = []ValueFamily{
	{Kind: "falsy", IsOrdinary: true, Values: []any{
		nil, false, 0, "", value.List{}, value.Dict{}, value.List{nil}, value.Dict{"a": nil}, value.Dict{"a": value.Dict{}, "b": value.List{}}, true,
	}},
	{Kind: "numbers", IsOrdinary: true, Values: []any{
		-1, 0.1, 0.30000000000000004, 1 << 31, 1<<53 - 1, -(1<<53 - 1), 1700000000.123456, 1e-7,
	}},
	{Kind: "extreme-floats", Values: []any{1e21, 1.2345678901234567e25, math.MaxFloat64, math.SmallestNonzeroFloat64}},
	{Kind: "large-integers", Only: shim.Python, Values: []any{
		1<<53 + 1, math.MaxInt64, math.MinInt64, new(big.Int).Lsh(big.NewInt(1), 63), new(big.Int).Add(new(big.Int).Lsh(big.NewInt(1), 70), big.NewInt(1)),
	}},
	{Kind: "text", IsOrdinary: true, Values: []any{
		"\u00e9\u65e5\U0001f600", "e\u0301", " padded \n", "a\r\nb\n\nc", `'";--\`, `\u0000 \n %s $1 :a ?`, "\u2028\u0085\x1f\x7f", "\ufeffa", "\ufffd\uffff",
	}},
	{Kind: "text-like-other-types", IsOrdinary: true, Values: []any{
		"123", "1.0", "007", "true", "null", `{"a": 1}`, "[1]", `"quoted"`, "2027-01-02T03:04:05.000Z", "2027-01-02", "NaN", "aGk=", `\x00`,
	}},
	{Kind: "keys", Values: []any{
		value.Dict{"a.b": 1, "a": value.Dict{"b": 2}}, value.Dict{"$a": 1}, value.Dict{"$": 1}, value.Dict{"": 1}, value.Dict{"a": 1, "A": 2, "a ": 3},
		value.Dict{`a"b`: 1, "a'b": 2, `a\b`: 3}, value.Dict{"_id": 1, "id": 2}, value.Dict{"snake_case": 1, "camelCase": 2}, value.Dict{"\U0001f600": 1, "2": 2, "10": 3},
	}},
	{Kind: "prototype-keys", Values: []any{value.Dict{"__proto__": value.Dict{"a": 1}}, value.Dict{"constructor": 1, "toString": 2, "toJSON": 3}}},
	{Kind: "nul", Values: []any{"a\x00b", "\x00", value.Dict{"a\x00b": 1}, value.List{value.Dict{"a": "b\x00"}}}},
	{Kind: "surrogates", Values: []any{"a\xed\xa0\x80", "\xed\xb0\x80b", value.Dict{"\xed\xa0\x80": 1}}},
	{Kind: "shapes", Values: []any{nest(12), nest(40), longList, wideDict, value.List{1, 1, "1", value.List{1}}}},
	{Kind: "sizes", Values: []any{
		value.Repeat{Text: "x", Count: 4100}, value.Repeat{Text: "\u00e9", Count: 1<<15 + 1}, value.Repeat{Text: "abc\U0001f600", Count: 160_000},
		value.Repeat{Text: "x", Count: 16<<20 + 1},
	}},
}

// NativeFamilies are values that JSON cannot hold, for an interface with a serializer of its own.
var NativeFamilies = []ValueFamily{
	{Kind: "bytes", Values: []any{
		[]byte{0xff, 0xd8, 0xff, 0xe0}, []byte{}, []byte{0, 1, 0}, []byte("text"), []byte("\xef\xbb\xbfa"), value.Dict{"a": []byte{0x80}}, value.List{[]byte{0xc3}},
	}},
	{Kind: "collections", Values: []any{
		value.Set{1, "a"}, value.Set{}, value.Map{{1, "a"}, {"1", "b"}}, value.Dict{"a": value.Set{2}}, value.Tuple{1, value.Tuple{2}},
	}},
	{Kind: "non-finite", Values: []any{math.NaN(), math.Inf(1), value.Dict{"a": math.Inf(-1)}}},
	{Kind: "dates", Only: shim.JavaScript, Values: []any{value.Typed{Type: "datetime", Text: "2027-01-02T03:04:05.678Z"}}},
	{Kind: "standard-types", Only: shim.Python, Values: []any{
		value.Typed{Type: "datetime", Text: "2027-01-02T03:04:05.678901+02:00"}, value.Typed{Type: "decimal", Text: "1.10"},
		value.Typed{Type: "uuid", Text: "12345678-1234-4234-8234-123456789abc"},
	}},
}
