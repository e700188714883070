package value

import (
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/agentconform/agentconform/conformance/internal/shrink"
)

// Walk calls visit on v and on every value inside it.
func Walk(v any, visit func(any)) {
	visit(v)
	for _, child := range listChildren(v) {
		Walk(child, visit)
	}
}

func listChildren(v any) List {
	switch v := v.(type) {
	case Dict:
		return mapItems(slices.Sorted(maps.Keys(v)), func(key string) any { return v[key] })
	case Object:
		return listChildren(v.Fields)
	case Set:
		return List(v)
	case Map:
		return mapItems(v, func(pair [2]any) any { return List(pair[:]) })
	case Construct:
		return List{v.Module, v.Args, v.Keywords}
	}
	return GetItems(v)
}

// Shrink yields simpler values than v, the largest reduction first.
func Shrink(v Any) iter.Seq[Any] {
	return shrink.Build(v, func(b *shrink.Builder[Any]) {
		add := func(candidate any) { b.Add(func(a *Any) { a.Value = candidate }) }
		if _, isInt := v.Value.(int); !isInt {
			add(1)
		}
		for _, child := range listChildren(v.Value) {
			add(child)
		}
		switch v := v.Value.(type) {
		case Repeat:
			for count := range shrink.Bisect(1, v.Count) {
				add(Repeat{v.Text, count})
			}
		case List:
			for list := range shrink.RemoveChunks(v) {
				add(append(List{}, list...))
			}
		case Dict:
			for dict := range ShrinkDict(v) {
				add(dict)
			}
		}
	})
}

// ShrinkDict yields copies of d without some keys, and then with one simpler value.
func ShrinkDict(d Dict) iter.Seq[Dict] {
	return shrink.Build(d, func(b *shrink.Builder[Dict]) {
		keys := slices.Sorted(maps.Keys(d))
		for kept := range shrink.RemoveChunks(keys) {
			b.Add(func(candidate *Dict) {
				*candidate = Dict{}
				for _, key := range kept {
					(*candidate)[key] = d[key]
				}
			})
		}
		for _, key := range keys {
			for simpler := range Shrink(Any{d[key]}) {
				b.Add(func(candidate *Dict) {
					*candidate = maps.Clone(d)
					(*candidate)[key] = simpler.Value
				})
			}
		}
	})
}

// MaxSize limits the data that one operation of a saved case may describe.
const MaxSize = 64 << 20

// ValidateSize returns an error if copies copies of v describe more than [MaxSize] bytes.
func ValidateSize(v any, copies int) error {
	size := 0
	Walk(v, func(part any) {
		size += 8
		switch part := part.(type) {
		case Repeat:
			size += len(part.Text) * part.Count
		case string:
			size += len(part)
		}
	})
	if size > MaxSize/max(1, copies) {
		return fmt.Errorf("%d copies of a value of %d bytes, want at most %d bytes in all", copies, size, MaxSize)
	}
	return nil
}
