package value

import (
	"bytes"
	"fmt"
	"hash/maphash"
	"maps"
	"math"
	"math/big"
	"slices"
	"strings"
	"unicode/utf8"
)

// Path leads into a value. A string is a key or an attribute, an int is an index, and [Each] maps
// the rest of the path over a list.
type Path []any

// Each is the step of a [Path] that selects from every item of a list.
type Each struct{}

// Get returns the part of v at path, or nil if there is none.
func Get(v any, path ...any) any {
	if len(path) == 0 {
		return v
	}
	switch step := path[0].(type) {
	case string:
		if object, ok := v.(Object); ok {
			v = object.Fields
		}
		fields, _ := v.(Dict)
		return Get(fields[step], path[1:]...)
	case int:
		if items := GetItems(v); step < len(items) {
			return Get(items[step], path[1:]...)
		}
	case Each:
		if items := GetItems(v); items != nil {
			return List(mapItems(items, func(item any) any { return Get(item, path[1:]...) }))
		}
	}
	return nil
}

// GetItems returns the items of a list or a tuple, and nil for any other value.
func GetItems(v any) List {
	if tuple, ok := v.(Tuple); ok {
		return List(tuple)
	}
	list, _ := v.(List)
	return list
}

// expand converts the types that are only a notation for another.
func expand(v any) any {
	switch v := v.(type) {
	case Repeat:
		return strings.Repeat(v.Text, v.Count)
	case Text:
		return string(v)
	case Tuple:
		return List(v)
	}
	return v
}

// Equal reports whether a and b are the same data. Numbers are compared by their exact value, so 1
// equals 1.0, and NaN equals NaN. A tuple equals a list. A key whose value is undefined is absent.
func Equal(a, b any) bool {
	_, differs := FindDifference(a, b)
	return !differs
}

// FindDifference returns the path of the smallest part in which a and b are not [Equal].
func FindDifference(a, b any) (path Path, differs bool) {
	b = expand(b)
	switch a := expand(a).(type) {
	case List:
		b, ok := b.(List)
		if !ok || len(a) != len(b) {
			return nil, true
		}
		for i := range a {
			if path, differs := FindDifference(a[i], b[i]); differs {
				return append(Path{i}, path...), true
			}
		}
		return nil, false
	case Dict:
		b, ok := b.(Dict)
		keys := listDefinedKeys(a)
		if !ok || !slices.Equal(keys, listDefinedKeys(b)) {
			return nil, true
		}
		for _, key := range keys {
			if path, differs := FindDifference(a[key], b[key]); differs {
				return append(Path{key}, path...), true
			}
		}
		return nil, false
	case Object:
		if b, ok := b.(Object); ok && a.Class == b.Class {
			return FindDifference(a.Fields, b.Fields)
		}
		return nil, true
	case Set:
		b, ok := b.(Set)
		return nil, !ok || !HaveSameItems(List(a), List(b))
	case Map:
		b, ok := b.(Map)
		toList := func(pair [2]any) any { return List(pair[:]) }
		return nil, !ok || !HaveSameItems(mapItems(a, toList), mapItems(b, toList))
	case []byte:
		b, ok := b.([]byte)
		return nil, !ok || !bytes.Equal(a, b)
	case int, float64, *big.Int:
		return nil, !areEqualNumbers(a, b)
	default:
		return nil, a != b
	}
}

func listDefinedKeys(d Dict) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(d)), func(key string) bool { return d[key] == Undefined{} })
}

func areEqualNumbers(a, b any) bool {
	toBig := func(v any) (_ *big.Float, isNaN bool) {
		switch v := v.(type) {
		case int:
			return new(big.Float).SetInt64(int64(v)), false
		case *big.Int:
			return new(big.Float).SetInt(v), false
		case float64:
			if !math.IsNaN(v) {
				return big.NewFloat(v), false
			}
			return nil, true
		}
		return nil, false
	}
	x, xIsNaN := toBig(a)
	y, yIsNaN := toBig(b)
	return xIsNaN && yIsNaN || x != nil && y != nil && x.Cmp(y) == 0
}

// Subtract returns items without one [Equal] item for each of removed.
func Subtract(items, removed List) List {
	byHash := map[uint64]List{}
	for _, item := range removed {
		byHash[hash(item)] = append(byHash[hash(item)], item)
	}
	return slices.DeleteFunc(slices.Clone(items), func(item any) bool {
		key := hash(item)
		i := slices.IndexFunc(byHash[key], func(other any) bool { return Equal(item, other) })
		if i >= 0 {
			byHash[key] = slices.Delete(byHash[key], i, i+1)
		}
		return i >= 0
	})
}

var hashSeed = maphash.MakeSeed()

// hash is equal for [Equal] values. It depends only on the strings in v.
func hash(v any) (sum uint64) {
	Walk(v, func(part any) {
		if text, ok := expand(part).(string); ok {
			sum += maphash.String(hashSeed, text)
		}
	})
	return sum
}

// HaveSameItems reports whether a and b are equal but for their order.
func HaveSameItems(a, b List) bool { return len(a) == len(b) && len(Subtract(a, b)) == 0 }

// Classify names the kind of v, in enough detail to tell one serialization bug from another.
func Classify(v any) string {
	s, ok := expand(v).(string)
	switch {
	case !ok:
		return fmt.Sprintf("%T", expand(v))
	case strings.Contains(s, "\x00"):
		return "string with NUL"
	case !utf8.ValidString(s):
		return "string with a lone surrogate"
	case len(s) > 250:
		return "long string"
	}
	return "string"
}

// HasEach reports whether the path selects from every item of some list.
func (p Path) HasEach() bool { return slices.Contains(p, any(Each{})) }
