package value

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// MaxRepeatSize limits the string that a [Repeat] in a saved case may describe.
const MaxRepeatSize = 32 << 20

// MarshalJSON encodes the value as JSON in which {"$": tag, "v": payload} stands for anything
// that plain JSON cannot hold.
func (a Any) MarshalJSON() ([]byte, error) { return json.Marshal(encode(a.Value)) }

// UnmarshalJSON is the inverse of MarshalJSON, for values that are not expressions.
func (a *Any) UnmarshalJSON(text []byte) (err error) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	var data any
	if err := decoder.Decode(&data); err != nil {
		return err
	}
	defer func() {
		if cause := recover(); cause != nil { // a payload of the wrong type
			err = fmt.Errorf("malformed tagged value: %v", cause)
		}
	}()
	a.Value = decode(data)
	return nil
}

// MarshalJSON encodes as [Any] does.
func (t Text) MarshalJSON() ([]byte, error) { return Any{string(t)}.MarshalJSON() }

// MarshalJSON encodes as [Any] does.
func (l List) MarshalJSON() ([]byte, error) { return Any{l}.MarshalJSON() }

// MarshalJSON encodes as [Any] does.
func (d Dict) MarshalJSON() ([]byte, error) { return Any{d}.MarshalJSON() }

// UnmarshalJSON decodes as [Any] does.
func (t *Text) UnmarshalJSON(text []byte) error { return unmarshalAs(text, (*string)(t)) }

// UnmarshalJSON decodes as [Any] does.
func (l *List) UnmarshalJSON(text []byte) error { return unmarshalAs(text, l) }

// UnmarshalJSON decodes as [Any] does.
func (d *Dict) UnmarshalJSON(text []byte) error { return unmarshalAs(text, d) }

func unmarshalAs[T any](text []byte, target *T) error {
	var decoded Any
	if err := decoded.UnmarshalJSON(text); err != nil {
		return err
	}
	var ok bool
	if *target, ok = decoded.Value.(T); !ok {
		return fmt.Errorf("%.40s is not a %T", text, *target)
	}
	return nil
}

func tag(name string, payload any) any { return map[string]any{"$": name, "v": payload} }

func mapItems[T any](items []T, convert func(T) any) []any {
	converted := make([]any, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

func encodePair(pair [2]any) any { return mapItems(pair[:], encode) }

// encode returns a tree that encoding/json marshals to v's wire form.
func encode(v any) any {
	switch v := v.(type) {
	case nil, bool, int:
		return v
	case float64:
		if math.IsInf(v, 0) || math.IsNaN(v) {
			return tag("float", formatFloat(v))
		}
		return json.Number(formatFloat(v))
	case *big.Int:
		return tag("bigint", v.String())
	case Text:
		return encode(string(v))
	case string:
		if !utf8.ValidString(v) {
			return tag("utf16", toUTF16(v))
		}
		return v
	case []byte:
		return tag("bytes", base64.StdEncoding.EncodeToString(v))
	case List:
		return mapItems(v, encode)
	case Dict:
		fields := make(map[string]any, len(v))
		for key, item := range v {
			if key == "$" || !utf8.ValidString(key) {
				return tag("dict", mapItems(slices.Sorted(maps.Keys(v)), func(key string) any { return encodePair([2]any{key, v[key]}) }))
			}
			fields[key] = encode(item)
		}
		return fields
	case Tuple:
		return tag("tuple", mapItems(v, encode))
	case Set:
		return tag("set", mapItems(v, encode))
	case Map:
		return tag("map", mapItems(v, encodePair))
	case Undefined:
		return tag("undefined", nil)
	case Typed:
		return tag(v.Type, v.Text)
	case Repeat:
		return tag("repeat", encodePair([2]any{v.Text, v.Count}))
	case Object:
		return tag("object", encodePair([2]any{v.Class, v.Fields}))
	case Store:
		return tag("store", nil)
	case Variable:
		return tag("variable", string(v))
	case Module:
		return tag("module", string(v))
	case Helpers:
		return tag("helpers", string(v))
	case Construct:
		return tag("construct", encode(List{string(v.Module), v.Name, v.Args, v.Keywords}))
	}
	panic(fmt.Sprintf("%T is not a value", v))
}

// formatFloat returns text that both languages read as a float, not as an integer.
func formatFloat(f float64) string {
	text := strings.NewReplacer("+Inf", "Infinity", "Inf", "Infinity").Replace(strconv.FormatFloat(f, 'g', -1, 64))
	if !strings.ContainsAny(text, ".eIN") {
		text += ".0"
	}
	return text
}

// decode converts a tree from encoding/json, and panics if it is malformed.
func decode(data any) any {
	switch data := data.(type) {
	case json.Number:
		if n, err := strconv.Atoi(data.String()); err == nil {
			return n
		}
		return must(data.Float64())
	case []any:
		return List(mapItems(data, decode))
	case map[string]any:
		if name, ok := data["$"]; ok {
			return decodeTagged(name.(string), decode(data["v"]))
		}
		for key, item := range data {
			data[key] = decode(item)
		}
		return Dict(data)
	}
	return data
}

func decodeTagged(name string, payload any) any {
	switch name {
	case "float":
		return must(strconv.ParseFloat(payload.(string), 64))
	case "bigint":
		n := new(big.Int)
		return must(n, n.UnmarshalText([]byte(payload.(string))))
	case "utf16":
		return fromUTF16(payload.(List))
	case "bytes":
		return must(base64.StdEncoding.DecodeString(payload.(string)))
	case "dict":
		dict := Dict{}
		for _, pair := range payload.(List) {
			dict[pair.(List)[0].(string)] = pair.(List)[1]
		}
		return dict
	case "map":
		pairs := Map{}
		for _, pair := range payload.(List) {
			pairs = append(pairs, [2]any(pair.(List)))
		}
		return pairs
	case "tuple":
		return Tuple(payload.(List))
	case "set":
		return Set(payload.(List))
	case "undefined":
		return Undefined{}
	case "datetime", "decimal", "uuid":
		return Typed{name, payload.(string)}
	case "object":
		return Object{payload.(List)[0].(string), payload.(List)[1].(Dict)}
	case "repeat":
		repeat := Repeat{payload.(List)[0].(string), payload.(List)[1].(int)}
		if repeat.Count < 0 || repeat.Count > MaxRepeatSize/max(1, len(repeat.Text)) {
			panic(fmt.Sprintf("repeat count is %d, want a string of at most %d bytes", repeat.Count, MaxRepeatSize))
		}
		return repeat
	}
	panic(fmt.Sprintf("unknown tag %q", name))
}

func must[T any](result T, err error) T {
	if err != nil {
		panic(err)
	}
	return result
}

// listCodePoints decodes WTF-8.
func listCodePoints(s string) (points []rune) {
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		if size == 1 && len(s) >= 3 && s[0] == 0xed {
			r, size = 0xd000|rune(s[1]&0x3f)<<6|rune(s[2]&0x3f), 3
		}
		points, s = append(points, r), s[size:]
	}
	return points
}

func toUTF16(s string) (units []uint16) {
	for _, r := range listCodePoints(s) {
		if utf16.IsSurrogate(r) {
			units = append(units, uint16(r))
		} else {
			units = utf16.AppendRune(units, r)
		}
	}
	return units
}

func fromUTF16(units List) string {
	var text []byte
	for i := 0; i < len(units); i++ {
		r := rune(units[i].(int))
		if i+1 < len(units) {
			if combined := utf16.DecodeRune(r, rune(units[i+1].(int))); combined != utf8.RuneError {
				r = combined
				i++
			}
		}
		if utf16.IsSurrogate(r) {
			text = append(text, 0xed, 0x80|byte(r>>6)&0x3f, 0x80|byte(r)&0x3f)
		} else {
			text = utf8.AppendRune(text, r)
		}
	}
	return string(text)
}
