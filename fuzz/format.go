package fuzz

import (
	"encoding"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"
)

const (
	maxValueLength = 400    // characters of one value in a report
	maxValueCount  = 10_000 // nested values that one formatter visits
)

// formatValue formats value on one line in Go syntax, without zero fields. A value at any
// depth that has an Error, String or MarshalText method appears as that method's result.
func formatValue(value any) string { return formatReflectValue(reflect.ValueOf(&value).Elem().Elem()) }

func formatReflectValue(v reflect.Value) string {
	return fmt.Sprintf("%.*s", maxValueLength, (&formatter{useMethods: true}).format(v))
}

// formatPair formats two values that differ, so that the difference is visible. If their methods
// return the same text it shows their fields. An invalid value is an absent element or entry.
func formatPair(a, b reflect.Value) (string, string) {
	switch {
	case !a.IsValid():
		return "nothing", formatReflectValue(b)
	case !b.IsValid():
		return formatReflectValue(a), "nothing"
	}
	textA, textB := (&formatter{useMethods: true}).format(a), (&formatter{useMethods: true}).format(b)
	if textA == textB {
		textA, textB = new(formatter).format(a), new(formatter).format(b)
	}
	if textA == textB && a.Kind() == reflect.Interface { // only the dynamic types differ
		textA, textB = fmt.Sprintf("%s (%T)", textA, a.Interface()), fmt.Sprintf("%s (%T)", textB, b.Interface())
	}
	prefixLength := 0
	for prefixLength < min(len(textA), len(textB)) && textA[prefixLength] == textB[prefixLength] {
		prefixLength++
	}
	if offset := prefixLength - maxValueLength/2; offset > 0 {
		textA, textB = "…"+strings.ToValidUTF8(textA[offset:], ""), "…"+strings.ToValidUTF8(textB[offset:], "")
	}
	return fmt.Sprintf("%.*s", maxValueLength, textA), fmt.Sprintf("%.*s", maxValueLength, textB)
}

// formatter formats one value.
type formatter struct {
	useMethods bool
	valueCount int
	ancestors  []reflect.Value // the enclosing pointers, maps and slices, for cycle detection
}

// packageQualifier matches the package prefix of a type name.
var packageQualifier = regexp.MustCompile(`[\w./-]+\.`)

func formatType(t reflect.Type) string { return packageQualifier.ReplaceAllString(t.String(), "") }

func (f *formatter) format(v reflect.Value) string {
	if f.valueCount++; f.valueCount > maxValueCount {
		return "…"
	}
	if !v.IsValid() {
		return "nil"
	}
	v = makeAddressable(v)
	if v.Type() == reflect.TypeFor[time.Time]() {
		return formatTime(v.Interface().(time.Time))
	}
	if f.useMethods {
		if text, ok := callTextMethod(v); ok {
			return text
		}
	}
	if kind := v.Kind(); kind == reflect.Pointer || kind == reflect.Map || kind == reflect.Slice {
		if v.IsNil() {
			return "nil"
		}
		if slices.ContainsFunc(f.ancestors, func(a reflect.Value) bool { return a.Type() == v.Type() && a.Pointer() == v.Pointer() }) {
			return "<cycle>"
		}
		f.ancestors = append(f.ancestors, v)
		defer func() { f.ancestors = f.ancestors[:len(f.ancestors)-1] }()
	}
	var items []string
	switch v.Kind() {
	case reflect.Interface:
		if e := v.Elem(); e.IsValid() && e.Type().PkgPath() != "" && e.Kind() != reflect.Struct && isFlat(e.Type()) {
			return formatType(e.Type()) + "(" + f.format(e) + ")"
		}
		return f.format(v.Elem())
	case reflect.Pointer:
		if text, ok := callTextMethod(v.Elem()); ok && f.useMethods {
			return text
		}
		return "&" + f.format(v.Elem())
	case reflect.Struct:
		for field, value := range v.Fields() {
			if !value.IsZero() || isNamedConstant(value) {
				items = append(items, field.Name+":"+f.format(value))
			}
		}
	case reflect.Slice, reflect.Array:
		for i := range min(v.Len(), maxValueCount) {
			items = append(items, f.format(v.Index(i)))
		}
	case reflect.Map:
		for key, value := range v.Seq2() {
			items = append(items, f.format(key)+":"+f.format(value))
		}
		slices.Sort(items)
	case reflect.String:
		return fmt.Sprintf("%q", v.String())
	case reflect.Uint, reflect.Uint8, reflect.Uint16, reflect.Uint32, reflect.Uint64:
		return fmt.Sprint(v.Uint())
	default:
		return fmt.Sprintf("%#v", v.Interface())
	}
	return formatType(v.Type()) + "{" + strings.Join(items, ",") + "}"
}

// isNamedConstant reports whether v is an enumeration with a text method, whose zero value is informative.
func isNamedConstant(v reflect.Value) bool {
	return (v.CanInt() || v.CanUint()) && v.Type() != reflect.TypeFor[time.Duration]() && hasTextMethod(v.Type())
}

// formatTime formats t as RFC 3339, followed by the name of its location unless that is UTC or empty.
func formatTime(t time.Time) string {
	text := t.Format(time.RFC3339Nano)
	if name := t.Location().String(); name != "" && name != "UTC" {
		text += "[" + name + "]"
	}
	return text
}

// makeAddressable returns v, or a copy of it, on which Addr and Interface are permitted. If v is
// an unexported field, its struct must be addressable.
func makeAddressable(v reflect.Value) reflect.Value {
	if v.CanAddr() {
		return reflect.NewAt(v.Type(), v.Addr().UnsafePointer()).Elem()
	}
	copied := reflect.New(v.Type()).Elem()
	copied.Set(v)
	return copied
}

// hasTextMethod reports whether t or *t has an Error, String or MarshalText method. It is false
// if a struct may inherit the method from one of several fields, since that would omit the others.
func hasTextMethod(t reflect.Type) bool {
	if t.Kind() == reflect.Struct && t.NumField() > 1 {
		for field := range t.Fields() {
			if field.Anonymous && (implementsText(field.Type) || implementsText(reflect.PointerTo(field.Type))) {
				return false
			}
		}
	}
	return implementsText(reflect.PointerTo(t))
}

func implementsText(t reflect.Type) bool {
	return t.Implements(reflect.TypeFor[error]()) || t.Implements(reflect.TypeFor[fmt.Stringer]()) || t.Implements(reflect.TypeFor[encoding.TextMarshaler]())
}

// callTextMethod returns the result of v's Error, String or MarshalText method on one line.
// It returns false if there is no such method, or if it fails, panics or returns "".
func callTextMethod(v reflect.Value) (text string, ok bool) {
	if !v.IsValid() || !hasTextMethod(v.Type()) {
		return "", false
	}
	defer func() { _ = recover() }()
	switch value := makeAddressable(v).Addr().Interface().(type) {
	case *time.Time:
		text = formatTime(*value)
	case error:
		text = value.Error()
	case fmt.Stringer:
		text = value.String()
	case encoding.TextMarshaler:
		if encoded, err := value.MarshalText(); err == nil {
			text = string(encoded)
		}
	}
	return strings.ReplaceAll(text, "\n", `\n`), text != ""
}
