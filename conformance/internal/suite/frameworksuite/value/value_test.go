package value

import (
	"encoding/json"
	"math"
	"math/big"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentconform/agentconform/conformance/internal/shim"
)

const loneSurrogate = "\xed\xa0\x80"

// sharedValues exist in both languages.
var sharedValues = List{
	nil, true, false, 0, -1, 1<<53 - 1, 0.1, 1e300, 5e-324, math.NaN(), math.Inf(-1), new(big.Int).Lsh(big.NewInt(1), 70),
	"", "a\x00b", "\"'\\\n\u2028", "é😀", loneSurrogate, "\xed\xb0\x80" + loneSurrogate + "😀", Repeat{"ab", 3}, []byte{}, []byte{0xff, 0xd8, 0},
	List{}, List{List{nil}}, Dict{}, Dict{"$": "bytes", "v": "AA=="}, Dict{"__proto__": Dict{"a": 1}}, Dict{loneSurrogate: 1, "a.b": 2, "": 3},
	Tuple{1}, Set{1, "a"}, Map{{1, []byte{1}}},
}

var valuesByLanguage = map[shim.Language]List{
	shim.Python: append(slices.Clone(sharedValues), math.MaxInt64, Typed{"decimal", "1.10"},
		Typed{"datetime", "2027-01-02T03:04:05+01:00"}, Typed{"uuid", "12345678-1234-5678-1234-567812345678"}),
	shim.JavaScript: append(slices.Clone(sharedValues), Undefined{}, float64(1<<63), Typed{"datetime", "2027-01-02T03:04:05.000Z"}),
}

func TestJSONRoundTrips(t *testing.T) {
	for _, expected := range slices.Concat(valuesByLanguage[shim.Python], valuesByLanguage[shim.JavaScript], List{Object{"Point", Dict{"x": 1}}}) {
		text, err := json.Marshal(Any{expected})
		require.NoError(t, err)
		var decoded Any
		require.NoError(t, json.Unmarshal(text, &decoded))
		assert.IsType(t, expected, decoded.Value)
		assert.True(t, Equal(expected, decoded.Value), "%s became %#v", text, decoded.Value)
	}
}

func TestMalformedTagsAreRejected(t *testing.T) {
	for _, text := range []string{
		`{"$": 1}`, `{"$": "store"}`, `{"$": "bytes", "v": "!"}`, `{"$": "bigint", "v": "x"}`, `{"$": "map", "v": [[1]]}`,
		`{"$": "repeat", "v": ["a", -1]}`, `{"$": "repeat", "v": ["ab", 1000000000]}`,
	} {
		assert.ErrorContains(t, json.Unmarshal([]byte(text), new(Any)), "malformed tagged value", text)
	}
	assert.ErrorContains(t, json.Unmarshal([]byte(`[]`), new(Dict)), "is not a value.Dict")
}

func TestEqual(t *testing.T) {
	for _, pair := range [][2]any{
		{1, 1.0}, {big.NewInt(1), 1}, {0.0, math.Copysign(0, -1)}, {Tuple{1}, List{1}}, {Repeat{"a", 2}, Text("aa")},
		{Dict{"a": Undefined{}}, Dict{}}, {Set{1, 2}, Set{2, 1}}, {Map{{1, 2}, {3, 4}}, Map{{3, 4}, {1, 2}}},
	} {
		assert.True(t, Equal(pair[0], pair[1]) && Equal(pair[1], pair[0]), "%#v", pair)
	}
	for _, pair := range [][2]any{{1<<53 + 1, float64(1 << 53)}, {Dict{"a": nil}, Dict{}}, {loneSurrogate, "\ufffd"}, {Object{"A", Dict{}}, Object{"B", Dict{}}}} {
		assert.False(t, Equal(pair[0], pair[1]) || Equal(pair[1], pair[0]), "%#v", pair)
	}
	for i, a := range sharedValues {
		for j, b := range sharedValues {
			assert.Equal(t, i == j, Equal(a, b), "%#v and %#v", a, b)
		}
	}
}

func TestFindDifferenceLeadsToTheSmallestPart(t *testing.T) {
	got := List{0, Object{"Row", Dict{"a": Tuple{1, 2}}}}
	path, differs := FindDifference(got, List{0, Object{"Row", Dict{"a": List{1, 3}}}})
	require.True(t, differs)
	assert.Equal(t, Path{1, "a", 1}, path)
	assert.Equal(t, 2, Get(got, path...))
	assert.Equal(t, List{nil, 1}, Get(got, Each{}, "a", 0))
	assert.Equal(t, "result[1].a[1]", Renderer{Language: shim.Python}.RenderPath("result", got, path))
}

func TestSubtractCountsDuplicates(t *testing.T) {
	assert.Equal(t, List{"aa", 2}, Subtract(List{"aa", "aa", 1, 2}, List{Repeat{"a", 2}, 1.0, "b"}))
}

func TestRenderAbbreviates(t *testing.T) {
	r := Renderer{Language: shim.Python, Store: "store1", Abbreviate: true}
	assert.Equal(t, "[None, None, None, None, None, None, None, None, … 12 more]", r.Render(make(List, 20)))
	assert.Regexp(t, `^"0{30}"…"0{15}" \(100 bytes\)$`, r.Render(expand(Repeat{"0", 100})))
	assert.Equal(t, "Send(store1_a, arg=Row(x=1))", r.Render(Construct{"langgraph.types", "Send", List{Variable("a")}, Dict{"arg": Object{"Row", Dict{"x": 1}}}}))
}
