package executor

import (
	"bytes"
	"iter"
	"slices"

	"github.com/agentconform/agentconform/conformance/internal/suite/driversuite/model"
	"github.com/agentconform/agentconform/conformance/internal/suite/driversuite/testcase"
	"github.com/agentconform/agentconform/conformance/subject"
	"github.com/agentconform/agentconform/driver"
)

// buildChanges converts a Commit operation to the changes to send. It omits duplicate records
// and whatever the driver's traits exclude, and splits the rest to fit the driver's limits. The
// caller sets Expected.
func (e *execution) buildChanges(op testcase.Op) []driver.Change {
	traits := e.target.Traits
	change := driver.Change{Conversation: op.Conversation, Purge: op.Purge && !traits.Has(subject.NoPurge)}
	if !traits.Has(subject.NoTrim) {
		for _, trim := range op.Trims {
			change.Trims = append(change.Trims, driver.Trim(trim))
		}
	}
	if traits.Has(subject.NoRuns) {
		op.Runs, op.Admissions = nil, nil
	}
	// taken holds the identities that change must not put: those that it has put already, and
	// the stored ones if the driver cannot overwrite.
	var taken model.Conversation
	if traits.Has(subject.NoOverwrite) {
		taken = e.store[op.Conversation]
	}
	taken = taken.Apply(change)

	for put, index := range expandPuts(op.Entries) {
		serial := e.repetition*(put.ExtraCount+1) + index
		key := model.EntryKey{Log: put.Name, Position: put.Position + int64(serial)}
		if key.Position <= driver.MaxPosition && addKey(taken.Entries, key) {
			change.Entries = append(change.Entries, driver.Entry{Log: key.Log, Position: key.Position, Data: put.Data.Expand(serial)})
		}
	}
	for put, index := range expandPuts(op.Runs) {
		if id := put.NameAt(index); addKey(taken.Runs, id) {
			change.Runs = append(change.Runs, driver.Run{ID: id, Active: put.Active, Data: put.Data.Expand(e.repetition + index)})
		}
	}
	for put, index := range expandPuts(op.Admissions) {
		if key := put.NameAt(index); addKey(taken.Admissions, key) {
			change.Admissions = append(change.Admissions, driver.Admission{Key: key, Data: put.Data.Expand(e.repetition + index)})
		}
	}

	if op.Oversize && change.Validate() == nil {
		return []driver.Change{change}
	}
	if change.Purge && e.target.NeedsSeparatePurge() && len(change.Trims)+len(change.Entries)+len(change.Runs)+len(change.Admissions) > 0 {
		change.Purge = false
		return append([]driver.Change{{Conversation: change.Conversation, Purge: true}}, SplitChange(change, e.target.Limits)...)
	}
	return SplitChange(change, e.target.Limits)
}

// expandPuts yields each put once for each of its records, with the record's index.
func expandPuts(puts []testcase.Put) iter.Seq2[testcase.Put, int] {
	return func(yield func(testcase.Put, int) bool) {
		for _, put := range puts {
			for index := range put.ExtraCount + 1 {
				if !yield(put, index) {
					return
				}
			}
		}
	}
}

// addKey sets key to the zero value, and reports whether it was absent.
func addKey[K comparable, V any](set map[K]V, key K) bool {
	_, exists := set[key]
	set[key] = *new(V)
	return !exists
}

// SplitChange returns changes within limits that, applied in order, have the effect of change.
// It truncates data that is too large for one record. The caller sets Expected.
func SplitChange(change driver.Change, limits driver.Limits) []driver.Change {
	if limits.Check(change) == nil {
		return []driver.Change{change}
	}
	parts := []driver.Change{{Conversation: change.Conversation, Purge: change.Purge}}
	var itemCount, byteCount int // of the last part
	// reserve truncates data, and returns a part with the capacity for it.
	reserve := func(data *[]byte) *driver.Change {
		*data = (*data)[:min(len(*data), limits.MaxData, limits.MaxChange)]
		if itemCount == limits.MaxItems || byteCount+len(*data) > limits.MaxChange {
			parts = append(parts, driver.Change{Conversation: change.Conversation})
			itemCount, byteCount = 0, 0
		}
		itemCount, byteCount = itemCount+1, byteCount+len(*data)
		return &parts[len(parts)-1]
	}
	for _, trim := range change.Trims {
		part := reserve(new([]byte))
		part.Trims = append(part.Trims, trim)
	}
	for _, entry := range change.Entries {
		part := reserve(&entry.Data)
		part.Entries = append(part.Entries, entry)
	}
	for _, run := range change.Runs {
		part := reserve(&run.Data)
		part.Runs = append(part.Runs, run)
	}
	for _, admission := range change.Admissions {
		part := reserve(&admission.Data)
		part.Admissions = append(part.Admissions, admission)
	}
	return parts
}

// cloneChange returns a copy of change that shares no memory with it.
func cloneChange(change driver.Change) driver.Change {
	change.Trims = slices.Clone(change.Trims)
	change.Entries = slices.Clone(change.Entries)
	change.Runs = slices.Clone(change.Runs)
	change.Admissions = slices.Clone(change.Admissions)
	VisitData(change, func(data *[]byte) { *data = bytes.Clone(*data) })
	return change
}

// mutateBuffers overwrites every slice in records. That corrupts a driver that kept a reference to one.
func mutateBuffers(records driver.Change) {
	VisitData(records, func(data *[]byte) { fillCapacity(slices.Clip(*data), '#') })
	fillCapacity(records.Trims, driver.Trim{Log: "mutated", From: 1, To: 1})
	fillCapacity(records.Entries, driver.Entry{Log: "mutated", Position: 1})
	fillCapacity(records.Runs, driver.Run{ID: "mutated"})
	fillCapacity(records.Admissions, driver.Admission{Key: "mutated"})
}

// fillCapacity sets every element of list, up to its capacity, to value.
func fillCapacity[T any](list []T, value T) {
	list = list[:cap(list)]
	for i := range list {
		list[i] = value
	}
}

// VisitData calls visit with the Data field of each entry, run and admission in records.
func VisitData(records driver.Change, visit func(*[]byte)) {
	for i := range records.Entries {
		visit(&records.Entries[i].Data)
	}
	for i := range records.Runs {
		visit(&records.Runs[i].Data)
	}
	for i := range records.Admissions {
		visit(&records.Admissions[i].Data)
	}
}
