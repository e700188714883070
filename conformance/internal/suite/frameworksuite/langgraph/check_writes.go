package langgraph

import (
	"cmp"
	"slices"

	fs "github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite"
	"github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite/script"
	"github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite/value"
)

// checkPendingWrites compares the pending writes at path with those of r.
func (m *model) checkPendingWrites(outcome fs.Outcome, path value.Path, r record, checksOrder bool) *fs.Mismatch {
	got := value.GetItems(value.Get(outcome.Value, path...))
	resolved := resolveWrites(r.writes, got)
	expected := listTriples(resolved)
	missing, extra := value.Subtract(expected, got), value.Subtract(got, expected)
	if len(missing)+len(extra) == 0 {
		if checksOrder {
			return m.checkWriteOrder(outcome, path, resolved)
		}
		return nil
	}
	if len(missing) == 0 {
		broken := writeKey
		if r.deleted != nil {
			broken = deleteAll
		}
		return fs.ExpectItems(broken, script.HasOnlyItems, listCandidates(r.writes, expected, extra), fs.Selection{Outcome: outcome, Path: path})
	}
	// A write that is there with another value is reported by that value.
	lost := resolved[slices.IndexFunc(resolved, func(w pendingWrite) bool { return value.Equal(w.candidates[0], missing[0]) })]
	for _, triple := range extra {
		if value.Equal(value.Get(triple, 0), value.Get(missing[0], 0)) && value.Equal(value.Get(triple, 1), value.Get(missing[0], 1)) {
			broken := sameValue
			if lost.isResent {
				broken = resentWrite
			}
			position := slices.IndexFunc(got, func(other any) bool { return value.Equal(other, triple) })
			return fs.ExpectEqual(broken, outcome, extendPath(path, position, 2), value.Get(missing[0], 2))
		}
	}
	return fs.ExpectItems(writeKey, script.HasAllItems, missing, fs.Selection{Outcome: outcome, Path: path})
}

// listCandidates returns the triples that a read may have, for the report of one that had extra ones.
// That is every candidate of writes, unless an extra triple is one of them: then it is expected.
func listCandidates(writes []pendingWrite, expected, extra value.List) (candidates value.List) {
	for _, w := range writes {
		candidates = append(candidates, w.candidates...)
	}
	if len(value.Subtract(extra, candidates)) < len(extra) || len(candidates) == 0 {
		return expected
	}
	return candidates
}

// resolveWrites returns writes with the one candidate each that got has, or else the first. It
// leaves out an optional write that got lacks.
func resolveWrites(writes []pendingWrite, got value.List) []pendingWrite {
	resolved := slices.DeleteFunc(slices.Clone(writes), func(w pendingWrite) bool { return !w.isCertain() })
	unmatched := value.Subtract(got, listTriples(resolved))
	for _, w := range writes {
		if w.isCertain() {
			continue
		}
		position := slices.IndexFunc(unmatched, func(triple any) bool {
			return slices.ContainsFunc(w.candidates, func(candidate any) bool { return value.Equal(candidate, triple) })
		})
		if position >= 0 {
			w.candidates = value.List{unmatched[position]}
			unmatched = slices.Delete(unmatched, position, position+1)
		}
		if position >= 0 || !w.isOptional {
			resolved = append(resolved, w)
		}
	}
	return resolved
}

// listTriples returns the first candidate of each write.
func listTriples(writes []pendingWrite) value.List {
	triples := value.List{}
	for _, w := range writes {
		triples = append(triples, w.candidates[0])
	}
	return triples
}

// listWriteOrders returns the orders that the installed framework allows for one checkpoint's writes.
func (p profile) listWriteOrders() []func(a, b pendingWrite) int {
	if p.isPython() && p.hasSortKey {
		return []func(a, b pendingWrite) int{compareByPath}
	}
	return []func(a, b pendingWrite) int{compareByPath, compareByTask}
}

// checkWriteOrder checks the order of the pending writes at path, which are those of writes.
func (m *model) checkWriteOrder(outcome fs.Outcome, path value.Path, writes []pendingWrite) *fs.Mismatch {
	if len(writes) == 0 {
		return nil
	}
	if m.hasSortKey {
		var allowed value.List
		for _, compare := range m.listWriteOrders() {
			allowed = appendDistinct(allowed, listTriples(slices.SortedFunc(slices.Values(writes), compare)))
		}
		return fs.ExpectOneOf(writeOrder, outcome, path, allowed...)
	}
	// Older versions sort the tasks themselves, and rely only on the order of each task's ordinary writes.
	ordinary := slices.DeleteFunc(slices.Clone(value.GetItems(value.Get(outcome.Value, path...))), func(triple any) bool {
		return specialIndexes[value.Text(value.Get(triple, 1).(string))] != 0
	})
	slices.SortStableFunc(ordinary, func(a, b any) int { return cmp.Compare(value.Get(a, 0).(string), value.Get(b, 0).(string)) })
	writes = slices.DeleteFunc(slices.SortedFunc(slices.Values(writes), compareByTask), func(w pendingWrite) bool { return w.index < 0 })
	if value.Equal(ordinary, listTriples(writes)) {
		return nil
	}
	return newUncheckedMismatch(writeOrder, outcome, path, "the writes of each task in the order of its batch")
}

func appendDistinct(items value.List, item any) value.List {
	return append(items, value.Subtract(value.List{item}, items)...)
}
