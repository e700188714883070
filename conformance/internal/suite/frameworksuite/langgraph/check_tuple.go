package langgraph

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	fs "github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite"
	"github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite/value"
)

func extendPath(path value.Path, steps ...any) value.Path { return append(slices.Clip(path), steps...) }

// expectAddress compares the config at path with a. The config may have other entries too.
func expectAddress(broken clause, o fs.Outcome, path value.Path, a address) *fs.Mismatch {
	return cmp.Or(
		fs.ExpectEqual(broken, o, extendPath(path, "configurable", "thread_id"), string(a.Thread)),
		fs.ExpectEqual(broken, o, extendPath(path, "configurable", "checkpoint_ns"), string(a.Namespace)),
		fs.ExpectEqual(broken, o, extendPath(path, "configurable", "checkpoint_id"), string(a.ID)))
}

// listAllowedIDs returns the IDs of the checkpoints that a read of a may return, and nil if it may return none.
func (m *model) listAllowedIDs(a address) (allowed value.List) {
	addresses := []address{a}
	if a.ID == "" {
		latest := m.findLatestID(a)
		addresses = m.listAddresses(func(other address, _ record) bool {
			return other.withID("") == a && (other.ID >= latest || m.hasUnorderedID)
		})
	}
	isFound := false
	for _, candidate := range addresses {
		if r := m.records[candidate]; r.checkpoint != nil {
			allowed, isFound = append(allowed, string(candidate.ID)), isFound || !r.isUncertain
		}
	}
	if !isFound {
		allowed = append(allowed, nil)
	}
	return allowed
}

// checkGet checks the result of getTuple or get.
func (m *model) checkGet(o op, outcome fs.Outcome) *fs.Mismatch {
	allowed, broken := m.listAllowedIDs(o.Address), readByID
	if o.OmitsThread {
		allowed = value.List{nil}
	}
	switch {
	case allowed[0] == nil:
		if outcome.Error != nil && (o.Unusual || o.OmitsThread) {
			return nil
		}
		return fs.ExpectEqual(m.explainUnexpected(o.Address, separateState), outcome, nil, nil)
	case o.OmitsNamespace:
		broken = putAddress
	case o.Address.ID == "":
		broken = greatestID
	}
	path := value.Path{"checkpoint"}
	if o.Kind == opGet {
		path = nil
	}
	mismatch := fs.ExpectOneOf(broken, outcome, extendPath(path, "id"), allowed...)
	id, isFound := value.Get(outcome.Value, extendPath(path, "id")...).(string)
	if mismatch != nil || !isFound {
		return mismatch
	}
	a := o.Address.withID(value.Text(id))
	if o.Kind == opGet {
		return m.checkCheckpoint(outcome, nil, a)
	}
	// Some official savers return the config that they were given.
	if !o.OmitsNamespace || !value.IsNothing(value.Get(outcome.Value, "config", "configurable", "checkpoint_ns")) {
		mismatch = expectAddress(tupleAddress, outcome, value.Path{"config"}, a)
	}
	return cmp.Or(mismatch, m.checkTuple(o, outcome, nil, a))
}

// explainUnexpected returns the clause that data at a breaks: that of deletes if some was deleted there, or else fallback.
func (m *model) explainUnexpected(a address, fallback clause) clause {
	for other, r := range m.records {
		if r.deleted != nil && (other == a || other.withID("") == a) {
			return deleteAll
		}
	}
	return fallback
}

// checkTuple compares the tuple at path, apart from its config, with the record at a.
func (m *model) checkTuple(o op, outcome fs.Outcome, path value.Path, a address) *fs.Mismatch {
	r := m.records[a]
	var parentMismatch *fs.Mismatch
	switch parentPath := extendPath(path, m.choose("parent_config", "parentConfig")); {
	case r.isParentRemoved || r.isUncertain:
	case r.checkpoint.parent == "":
		parentMismatch = fs.ExpectEqual(parentLink, outcome, parentPath, nil)
	default:
		parentMismatch = expectAddress(parentLink, outcome, parentPath, a.withID(r.checkpoint.parent))
	}
	return cmp.Or(m.checkCheckpoint(outcome, extendPath(path, "checkpoint"), a), m.checkMetadata(outcome, extendPath(path, "metadata"), r), parentMismatch,
		m.checkPendingWrites(outcome, extendPath(path, m.choose("pending_writes", "pendingWrites")), r, o.ChecksOrder))
}

// checkCheckpoint compares the checkpoint at path with the one at a. It may have other fields too.
func (m *model) checkCheckpoint(outcome fs.Outcome, path value.Path, a address) *fs.Mismatch {
	r := m.records[a]
	valuesPath, versionsPath := extendPath(path, "channel_values"), extendPath(path, "channel_versions")
	values, versions := maps.Clone(r.checkpoint.values), maps.Clone(r.checkpoint.versions)
	gotValues, _ := value.Get(outcome.Value, valuesPath...).(value.Dict)
	if r.isUncertain {
		maps.DeleteFunc(values, func(channel string, _ any) bool { _, isPresent := gotValues[channel]; return !isPresent })
	}
	if r.checkpoint.isLegacy {
		if mismatch := m.checkPendingSends(outcome, path, a); mismatch != nil {
			return mismatch
		}
		copyEntry(values, gotValues, tasksChannel)
		gotVersions, _ := value.Get(outcome.Value, versionsPath...).(value.Dict)
		copyEntry(versions, gotVersions, tasksChannel)
	}
	mismatch := cmp.Or(fs.ExpectEqual(channelValues, outcome, valuesPath, values), fs.ExpectEqual(sameValue, outcome, versionsPath, versions))
	for _, field := range slices.Sorted(maps.Keys(r.checkpoint.fields)) {
		mismatch = cmp.Or(mismatch, fs.ExpectEqual(sameValue, outcome, extendPath(path, field), r.checkpoint.fields[field]))
	}
	return mismatch
}

func copyEntry(destination, source value.Dict, key string) {
	if v, ok := source[key]; ok {
		destination[key] = v
	}
}

// checkPendingSends checks the tasks channel of the legacy checkpoint at a.
func (m *model) checkPendingSends(outcome fs.Outcome, path value.Path, a address) *fs.Mismatch {
	sends := value.List{}
	for _, w := range slices.SortedFunc(slices.Values(m.records[a.withID(m.records[a].checkpoint.parent)].writes), compareByPath) {
		if value.Get(w.candidates[0], 1) == tasksChannel {
			sends = append(sends, value.Get(w.candidates[0], 2))
		}
	}
	sendsPath, versionPath := extendPath(path, "channel_values", tasksChannel), extendPath(path, "channel_versions", tasksChannel)
	if value.IsNothing(value.Get(outcome.Value, sendsPath...)) && (len(sends) == 0 || !m.mustMigrate) {
		return nil
	}
	if mismatch := fs.ExpectEqual(pendingSends, outcome, sendsPath, sends); mismatch != nil {
		return mismatch
	}
	if len(sends) > 0 && value.IsNothing(value.Get(outcome.Value, versionPath...)) {
		return newUncheckedMismatch(pendingSends, outcome, versionPath, "a version")
	}
	return nil
}

// checkMetadata compares the metadata at path with that of r. The store may add keys of its own.
func (m *model) checkMetadata(outcome fs.Outcome, path value.Path, r record) *fs.Mismatch {
	got, _ := value.Get(outcome.Value, path...).(value.Dict)
	if r.isUncertain && len(got) == 0 {
		return nil
	}
	expected := maps.Clone(r.checkpoint.metadata)
	for key, v := range got {
		// Python's get_checkpoint_metadata removes NUL from the strings at the top level.
		text, isText := expected[key].(string)
		if !m.metadataKeys[key] || isText && m.isPython() && v == strings.ReplaceAll(text, "\x00", "") {
			expected[key] = v
		}
	}
	return fs.ExpectEqual(sameValue, outcome, path, expected)
}
