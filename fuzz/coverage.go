package fuzz

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
)

// Coverage reports what the traces exercised. Each map holds counts of steps.
type Coverage struct {
	Traces, Steps int
	Messages      map[string]int // by [Spec.Kind]
	Causes        map[string]int // by the reason for the message, such as "timer" or "late answer"
	States        map[string]int // by the names in [Spec.States]

	hadEffect bool // some step changed the state or emitted a command
}

func (c Coverage) String() string {
	text := fmt.Sprintf("%d traces, %d steps\nmessages: %s\ncauses:   %s", c.Traces, c.Steps, formatCounts(c.Messages), formatCounts(c.Causes))
	if len(c.States) > 0 {
		text += "\nstates:   " + formatCounts(c.States)
	}
	return text
}

// formatCounts formats counts as "a 1, b 2", sorted by name.
func formatCounts(counts map[string]int) string {
	var items []string
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		items = append(items, fmt.Sprintf("%s %d", name, counts[name]))
	}
	return strings.Join(items, ", ")
}

// validate returns an error if the traces passed vacuously: no message had any effect, or a
// named state was never reached.
func (c Coverage) validate() error {
	if !c.hadEffect {
		return errors.New("no message changed the state or produced a command, so nothing was checked")
	}
	var missed []string
	for _, name := range slices.Sorted(maps.Keys(c.States)) {
		if c.States[name] == 0 {
			missed = append(missed, name)
		}
	}
	if len(missed) > 0 {
		return fmt.Errorf("no trace reached the states %q: widen the generators, or raise -rapid.steps", missed)
	}
	return nil
}

// recordCoverage counts step by its cause, its message's kind and the named states that it reaches.
func (c *checker[S, M, C]) recordCoverage(cause cause, step *Step[S, M, C]) {
	coverage, kind := &c.coverage, c.spec.Kind(step.Message)
	if len(coverage.Messages) >= maxKinds && coverage.Messages[kind] == 0 {
		kind = "others"
	}
	coverage.Steps++
	coverage.Causes[string(cause)]++
	coverage.Messages[kind]++
	for name, matches := range c.spec.States {
		if matches(step.After) {
			coverage.States[name]++
		}
	}
	coverage.hadEffect = coverage.hadEffect || len(step.Commands) > 0 || !c.comparer.equal(&step.After, &step.Before)
}

// maxKinds bounds the size of Coverage.Messages. Further kinds are counted as "others".
const maxKinds = 50

// newDefaultKindFunc returns the default for [Spec.Kind]. It is not safe for concurrent use.
func newDefaultKindFunc[M any]() func(M) string {
	kindFields := map[reflect.Type][]int{} // for each struct type, the index of its field Kind or Type
	buffer := new(M)                       // avoids an allocation for each message
	return func(message M) string {
		*buffer = message
		v := reflect.ValueOf(buffer)
		for v.Kind() == reflect.Pointer || v.Kind() == reflect.Interface {
			v = v.Elem()
		}
		if !v.IsValid() {
			return "nil"
		}
		index, cached := kindFields[v.Type()]
		if !cached && v.Kind() == reflect.Struct {
			field, _ := v.Type().FieldByNameFunc(func(name string) bool { return name == "Kind" || name == "Type" })
			index, kindFields[v.Type()] = field.Index, field.Index
		}
		switch {
		case len(index) == 1 && v.Field(index[0]).Type() == reflect.TypeFor[string]():
			return v.Field(index[0]).String()
		case len(index) == 1:
			return fmt.Sprint(v.Field(index[0]))
		case v.Type().PkgPath() != "" && (v.Kind() == reflect.String || v.CanInt() || v.CanUint()):
			return fmt.Sprint(v)
		}
		return v.Type().String()
	}
}
