package adk

import (
	"maps"
	"slices"
	"strings"

	"github.com/agentconform/agentconform/conformance/internal/shim"
	fs "github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite"
	"github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite/value"
)

// record is a structure of the framework, with field names in snake case. Unlike a value.Dict, which
// is the user's data, it is renamed for JavaScript, and a result may have further fields.
// A field holds a record, a []record or a value.
type record map[string]any

// translateName returns a name in snake case as the target's language spells it.
func translateName(target *fs.Target, name string) string {
	if target.Language == shim.Python {
		return name
	}
	words := strings.Split(name, "_")
	for i, word := range words[1:] {
		words[i+1] = strings.ToUpper(word[:1]) + word[1:]
	}
	return strings.Join(words, "")
}

// toDict returns r in the target's language.
func (r record) toDict(target *fs.Target) value.Dict {
	dict := value.Dict{}
	for name, field := range r {
		switch nested := field.(type) {
		case record:
			field = nested.toDict(target)
		case []record:
			items := value.List{}
			for _, item := range nested {
				items = append(items, item.toDict(target))
			}
			field = items
		}
		dict[translateName(target, name)] = field
	}
	return dict
}

// merge adds the fields of other to r, merging records and concatenating lists of records.
func (r record) merge(other record) {
	for name, field := range other {
		switch existing := r[name].(type) {
		case record:
			existing.merge(field.(record))
		case []record:
			r[name] = slices.Concat(existing, field.([]record))
		default:
			r[name] = field
		}
	}
}

// check returns a mismatch unless the result at path has every field of r.
func (r record) check(target *fs.Target, broken clause, o fs.Outcome, path ...any) (mismatch *fs.Mismatch) {
	for _, name := range slices.Sorted(maps.Keys(r)) {
		fieldPath := append(slices.Clip(path), translateName(target, name))
		switch field := r[name].(type) {
		case record:
			mismatch = field.check(target, broken, o, fieldPath...)
		case []record:
			mismatch = fs.ExpectEqual(broken, o, append(slices.Clip(fieldPath), len(field)), nil)
			for i := 0; i < len(field) && mismatch == nil; i++ {
				mismatch = field[i].check(target, broken, o, append(slices.Clip(fieldPath), i)...)
			}
		default:
			mismatch = fs.ExpectEqual(broken, o, fieldPath, field)
		}
		if mismatch != nil {
			return mismatch
		}
	}
	return nil
}
