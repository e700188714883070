package fuzz

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
)

// decodeCache maps an encoding to its decoded value, since generators often repeat values and
// decoding is the slowest part of a step. It is nil, and caches nothing, unless T is flat.
type decodeCache[T any] map[string]T

const maxCacheEntries = 1 << 12

func newDecodeCache[T any]() decodeCache[T] {
	if !isFlat(reflect.TypeFor[T]()) {
		return nil
	}
	return decodeCache[T]{}
}

// isFlat reports whether t has only numbers, booleans and strings, so that assignment makes a
// deep copy.
func isFlat(t reflect.Type) bool {
	if t.Kind() != reflect.Struct {
		return t.Kind() <= reflect.Complex128 || t.Kind() == reflect.String
	}
	for field := range t.Fields() {
		if !isFlat(field.Type) {
			return false
		}
	}
	return true
}

// decode sets *value from the cache, or else by calling unmarshal on text.
func (cache decodeCache[T]) decode(text []byte, value *T, unmarshal func([]byte, any) error) error {
	cached, ok := cache[string(text)]
	*value = cached // on a miss, the zero value that unmarshal must start from
	if ok {
		return nil
	}
	err := unmarshal(text, value)
	if err == nil && cache != nil && len(cache) < maxCacheEntries {
		cache[string(text)] = *value
	}
	return err
}

// checkRoundTrip encodes *value, decodes it into *decoded and returns the encoding. The law
// Codec requires the two values to be equal. An error breaks Codec or, if that is off, Snapshot.
func checkRoundTrip[T, S, M, C any](c *checker[S, M, C], cache decodeCache[T], name string, value, decoded *T) []byte {
	text, err := c.spec.Marshal(value)
	if err == nil {
		err = cache.decode(text, decoded, c.spec.Unmarshal)
	}
	law := Snapshot
	if c.spec.hasLaw(Codec) {
		law = Codec
	}
	if typeErr, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && typeErr.Type != nil && typeErr.Type.Kind() == reflect.Interface {
		err = fmt.Errorf("%w\n%v is an interface. For the message type, list its concrete types in Spec.Variants. Otherwise set Spec.Marshal and Spec.Unmarshal", err, typeErr.Type)
	}
	if err != nil {
		c.fail(law, fmt.Sprintf("the codec cannot encode and decode the %s: %v", name, err))
	} else if law == Codec {
		c.requireEqual(Codec, name, decoded, value, "after the codec", "before it")
	}
	return text
}
