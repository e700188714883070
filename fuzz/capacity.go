package fuzz

import (
	"bytes"
	"fmt"
	"reflect"
	"sync"
	"time"
	"unsafe"
)

// spareCapacity detects writes to the memory between the length and the capacity of a state's
// slices. Comparisons ignore that memory, but all successors of the state share it, so one
// append can overwrite another.
type spareCapacity struct {
	regions [][]byte                        // views of the live memory
	saved   []byte                          // a copy of all regions, concatenated
	visited map[unsafe.Pointer]reflect.Type // prevents infinite recursion on cyclic values
}

// record copies the spare capacity of every slice that is reachable from the pointer value.
func (s *spareCapacity) record(value any) {
	s.regions, s.saved = s.regions[:0], s.saved[:0]
	clear(s.visited)
	s.walk(reflect.ValueOf(value).Elem(), nil, func(region []byte, _ *string) {
		s.regions, s.saved = append(s.regions, region), append(s.saved, region...)
	})
}

// findModifiedRegion returns the first region that has changed since record, or nil.
func (s *spareCapacity) findModifiedRegion() []byte {
	saved := s.saved
	for _, region := range s.regions {
		if !bytes.HasPrefix(saved, region) {
			return region
		}
		saved = saved[len(region):]
	}
	return nil
}

// findPath returns the path, such as ".Items[2]", of the slice in value whose spare capacity is target.
func (s *spareCapacity) findPath(value any, target []byte) (found string) {
	clear(s.visited)
	s.walk(reflect.ValueOf(value).Elem(), new(""), func(region []byte, path *string) {
		if &region[0] == &target[0] {
			found = *path
		}
	})
	return found
}

// walk calls visit on the spare capacity of every slice that is reachable from v. If path is
// nil it builds no paths, which keeps record fast.
func (s *spareCapacity) walk(v reflect.Value, path *string, visit func(region []byte, path *string)) {
	if !v.IsValid() || !mayContainSlices(v.Type()) {
		return
	}
	walkChild := func(child reflect.Value, format string, name func() any) {
		if path == nil {
			s.walk(child, nil, visit)
		} else {
			s.walk(child, new(*path+fmt.Sprintf(format, name())), visit)
		}
	}
	switch v.Kind() {
	case reflect.Struct:
		for i := range v.NumField() {
			walkChild(v.Field(i), ".%s", func() any { return v.Type().Field(i).Name })
		}
	case reflect.Slice, reflect.Array:
		if size := int(v.Type().Elem().Size()); v.Cap() > v.Len() && size > 0 {
			visit(unsafe.Slice((*byte)(v.UnsafePointer()), v.Cap()*size)[v.Len()*size:], path)
		}
		for i := 0; i < v.Len() && mayContainSlices(v.Type().Elem()); i++ {
			walkChild(v.Index(i), "[%d]", func() any { return i })
		}
	case reflect.Map:
		if s.markVisited(v) {
			for entry := v.MapRange(); entry.Next(); {
				walkChild(entry.Value(), "[%#v]", func() any { return entry.Key() })
			}
		}
	case reflect.Pointer:
		if s.markVisited(v) {
			s.walk(v.Elem(), path, visit)
		}
	default:
		s.walk(v.Elem(), path, visit)
	}
}

// markVisited marks the map or pointer v as visited. It returns false if v is nil or was already visited.
func (s *spareCapacity) markVisited(v reflect.Value) bool {
	if v.IsNil() || s.visited[v.UnsafePointer()] == v.Type() {
		return false
	}
	if s.visited == nil {
		s.visited = map[unsafe.Pointer]reflect.Type{}
	}
	s.visited[v.UnsafePointer()] = v.Type()
	return true
}

var containsSlicesCache sync.Map // from reflect.Type to bool

// mayContainSlices reports whether walk must descend into values of type t. It can return a false
// positive, but never a false negative.
func mayContainSlices(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Slice, reflect.Interface, reflect.Pointer:
		return true
	case reflect.Array:
		return mayContainSlices(t.Elem())
	case reflect.Map:
		return t.Elem().Kind() == reflect.Map || mayContainSlices(t.Elem())
	case reflect.Struct:
		if cached, ok := containsSlicesCache.Load(t); ok {
			return cached.(bool)
		}
		containsSlicesCache.Store(t, true) // terminates the recursion for a recursive type
		contains := false
		for field := range t.Fields() {
			contains = contains || mayContainSlices(field.Type)
		}
		containsSlicesCache.Store(t, contains && t != reflect.TypeFor[time.Time]())
		return contains
	default:
		return false
	}
}
