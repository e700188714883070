package fuzz

import (
	"fmt"
	"go/token"
	"reflect"
	"slices"
	"strings"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

// comparer compares states, messages and commands, including their unexported fields.
type comparer struct{ options cmp.Options }

// newComparer returns a comparer that uses options, or by default treats NaNs as equal.
func newComparer(options []cmp.Option) comparer {
	if len(options) == 0 {
		options = []cmp.Option{cmpopts.EquateNaNs()}
	}
	return comparer{cmp.Options{cmp.Options(options), cmp.Exporter(func(reflect.Type) bool { return true })}}
}

// equal reports whether a equals b. It tries reflect.DeepEqual first, which is much faster.
func (c comparer) equal(a, b any) bool { return reflect.DeepEqual(a, b) || cmp.Equal(a, b, c.options) }

// describeDifference returns the path of the first difference between got and want, prefixed
// with name, followed by each value at that path under its label.
func (c comparer) describeDifference(name string, got, want any, gotLabel, wantLabel string) string {
	var first differenceReporter
	cmp.Equal(got, want, c.options, cmp.Reporter(&first))
	return fmt.Sprintf("%s%s differs\n  %s: %s\n  %s: %s", name, first.location, wantLabel, first.want, gotLabel, first.got)
}

// differenceReporter is a [cmp.Reporter] that records the first difference.
type differenceReporter struct {
	path                cmp.Path
	location, got, want string
}

func (d *differenceReporter) PushStep(step cmp.PathStep) { d.path = append(d.path, step) }
func (d *differenceReporter) PopStep()                   { d.path = d.path[:len(d.path)-1] }

// Report records the current path and its two values, if they are the first to differ.
func (d *differenceReporter) Report(result cmp.Result) {
	if result.Equal() || d.got != "" {
		return
	}
	path := trimToTextValue(d.path)
	var location strings.Builder
	for _, step := range path {
		switch step := step.(type) {
		case cmp.StructField, cmp.MapIndex:
			location.WriteString(step.String())
		case cmp.SliceIndex:
			gotIndex, wantIndex := step.SplitKeys()
			fmt.Fprintf(&location, "[%d]", max(gotIndex, wantIndex))
		}
	}
	d.location = location.String()
	d.got, d.want = formatPair(path.Last().Values())
}

// trimToTextValue ends path at the innermost value whose text method shows the difference, so
// that a report has a decimal's text rather than its fields. It keeps the exported fields of the root.
func trimToTextValue(path cmp.Path) cmp.Path {
	for i, step := range slices.Backward(path) {
		if field, ok := path.Index(i + 1).(cmp.StructField); ok && i <= 1 && token.IsExported(field.Name()) {
			if _, isIndirect := step.(cmp.Indirect); isIndirect || i == 0 {
				break
			}
		}
		got, want := step.Values()
		gotText, gotOK := callTextMethod(got)
		if wantText, wantOK := callTextMethod(want); gotOK && wantOK && gotText != wantText {
			return path[:i+1]
		}
	}
	return path
}
