package script

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite/value"
)

// writeExpectation writes the comparison that ends the case.
func (w *writer) writeExpectation() {
	e := w.Expectation
	var selected []string
	var recorded value.List
	for _, s := range e.Selections {
		selected, recorded = append(selected, w.renderSelection(s)), append(recorded, value.Get(w.FindResult(s.CallID), s.Path...))
	}
	got, want := strings.Join(selected, ", "), e.Want
	lacksNone, addsNone := w.choose("not subtract(want, got)", "subtract(want, got).length === 0"), w.choose("not subtract(got, want)", "subtract(got, want).length === 0")
	var condition string
	switch e.Relation {
	case Succeeds, Fails:
		return
	case IsFasterThan:
		limit := e.Want.(time.Duration).Seconds() * 1000
		w.writeLine(1, `check(got < %.2f, got, "under %.2f ms")`, limit, limit)
		return
	case Unchecked:
		got, want = "["+got+"]", "any result other than this recorded one"
		condition = fmt.Sprintf(w.choose("list_scalars(got) != %s", "!areEqual(listScalars(got), %s)"), w.render(listScalars(recorded)))
		if w.comparesWithReference {
			want = "the killed call's whole effect, or none of it"
			condition = w.choose("is_whole_or_absent(round_number, len(list_scalars(got)))", "isWholeOrAbsent(roundNumber, listScalars(got).length)")
		}
	case Equals:
		condition = w.choose("normalize(got) == normalize(want)", "areEqual(got, want)")
	case IsOneOf:
		condition = w.choose("normalize(got) in normalize(want)", "want.some((allowed) => areEqual(got, allowed))")
	default:
		got = fmt.Sprintf("%s(%s)", w.choose("list_items", "listItems"), got)
		condition = map[Relation]string{HasAllItems: lacksNone, HasOnlyItems: addsNone, HasSameItems: lacksNone + w.choose(" and ", " && ") + addsNone}[e.Relation]
	}
	w.noteImports(want)
	declare := w.choose("", "const ")
	w.writeLine(1, "%sgot = %s", declare, got)
	w.writeLine(1, "%swant = %s", declare, w.render(want))
	w.writeLine(1, "check(%s, got, want)", condition)
}

// renderSelection returns an expression that, like [value.Get], gives nothing for a missing part.
func (w *writer) renderSelection(s Selection) string {
	arguments := []string{fmt.Sprintf("result[%d]", s.CallID)}
	if len(s.Path) == 0 {
		return arguments[0]
	}
	for _, step := range s.Path {
		if step == (value.Each{}) {
			arguments = append(arguments, w.choose("...", "EACH"))
		} else {
			arguments = append(arguments, w.render(step))
		}
	}
	return "select(" + strings.Join(arguments, ", ") + ")"
}

// minTimestamp is the magnitude from which an integer may be a time, which differs between runs.
const minTimestamp = 1_000_000_000

// listScalars returns the strings and small integers in v, as the templates' function of that name does.
func listScalars(v any) (scalars value.List) {
	children := value.GetItems(v)
	switch v := v.(type) {
	case string:
		return value.List{v}
	case int:
		if max(v, -v) < minTimestamp {
			return value.List{v}
		}
	case value.Object:
		return listScalars(v.Fields)
	case value.Dict:
		for _, key := range slices.Sorted(maps.Keys(v)) {
			children = append(children, v[key])
		}
	}
	for _, child := range children {
		scalars = append(scalars, listScalars(child)...)
	}
	return scalars
}
