package langgraph

import (
	"cmp"
	"maps"
	"slices"
	"time"

	fs "github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite"
	"github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite/script"
	"github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite/value"
)

const referenceVariable = "items"

var baseTime = time.Date(2026, 1, 2, 3, 4, 5, 678901000, time.UTC)

// newConfig returns the config that names a, without a checkpoint ID if a has none.
func newConfig(a address) value.Dict {
	configurable := value.Dict{"thread_id": string(a.Thread), "checkpoint_ns": string(a.Namespace)}
	if a.ID != "" {
		configurable["checkpoint_id"] = string(a.ID)
	}
	return value.Dict{"configurable": configurable}
}

// buildConfig returns the config of o, with id as its checkpoint ID.
func buildConfig(o op, id value.Text) value.Dict {
	config := newConfig(o.Address.withID(id))
	configurable := config["configurable"].(value.Dict)
	maps.Copy(configurable, o.Configurable)
	if o.OmitsThread {
		delete(configurable, "thread_id")
	}
	if o.OmitsNamespace {
		delete(configurable, "checkpoint_ns")
	}
	return config
}

func toList[T ~string](names []T) value.List {
	list := value.List{}
	for _, name := range names {
		list = append(list, string(name))
	}
	return list
}

func (m *model) Plan(client *fs.Client, o op) (*fs.Call, error) {
	switch o.Kind {
	case opPut:
		return m.planPut(client, o)
	case opPutWrites:
		return m.planPutWrites(client, o)
	case opGetTuple, opGet:
		return m.newCall(o.Kind, buildConfig(o, o.Address.ID)), nil
	case opList:
		return m.planList(o), nil
	case opGetHistory:
		if _, isKnown := m.listAncestors(o.Address); !m.hasHistory || !isKnown {
			return nil, nil
		}
		return m.addOptions(m.newCall(o.Kind), value.Dict{"config": buildConfig(o, o.Address.ID), "channels": toList(o.Names)}), nil
	case opDeleteThread:
		return m.newCall(o.Kind, string(o.Address.Thread)), nil
	case opMutateArgument:
		if m.referenceHolder == "" || m.referenceHolder != client.GetStoreName("") {
			return nil, nil
		}
		return m.newAppendCall(referenceVariable), nil
	case opMutateResult:
		return m.planMutateResult(client, o)
	case opRoundTrip:
		return m.planRoundTrip(client, o.Values[sampleKey])
	}
	return m.planOptionalMethod(o), nil
}

// addOptions passes options as Python's keywords, or as a last argument in JavaScript.
func (m *model) addOptions(call *fs.Call, options value.Dict) *fs.Call {
	if m.isPython() {
		call.Keywords = options
	} else if len(options) > 0 {
		call.Args = append(call.Args, options)
	}
	return call
}

// planOptionalMethod returns the call of a method that only Python's base class has.
func (m *model) planOptionalMethod(o op) *fs.Call {
	switch {
	case !m.isPython():
		return nil
	case o.Kind == opCopyThread:
		if m.hasData(o.Names[0]) || !m.hasData(o.Address.Thread) {
			return nil
		}
		return m.newCall(o.Kind, string(o.Address.Thread), string(o.Names[0]))
	case o.Kind == opDeleteForRuns:
		return m.newCall(o.Kind, toList(o.Names))
	}
	return m.addOptions(m.newCall(o.Kind, toList(o.Names)), value.Dict{"strategy": map[opKind]string{opPruneAll: "delete", opPruneToLatest: "keep_latest"}[o.Kind]})
}

func (m *model) planList(o op) *fs.Call {
	options := value.Dict{}
	if o.Before != "" {
		if !m.records[o.Address.withID(o.Before)].hasCheckpoint() && !m.hasDifferences {
			return nil
		}
		options["before"] = newConfig(o.Address.withID(o.Before))
	}
	if o.Limit != nil {
		options["limit"] = *o.Limit
	}
	if o.Filter != nil {
		options["filter"] = o.Filter
	}
	if o.OmitsThread && m.isPython() {
		return m.addOptions(m.newCall(opList, nil), options)
	}
	return m.addOptions(m.newCall(opList, buildConfig(o, o.Address.ID)), options)
}

func (m *model) planPutWrites(client *fs.Client, o op) (*fs.Call, error) {
	batch := value.List{}
	for _, w := range o.listWrites() {
		argument, err := keepReference(client, o, string(w.Channel), w.Value.Value)
		if err != nil {
			return nil, err
		}
		batch = append(batch, value.Tuple{string(w.Channel), argument})
	}
	if len(batch) == 0 {
		return nil, nil
	}
	call := m.newCall(opPutWrites, buildConfig(o, o.Address.ID), batch, string(o.Task))
	if m.hasTaskPath && o.TaskPath != "" {
		call.Args = append(call.Args, string(o.TaskPath))
	}
	return call, nil
}

// keepReference returns the expression to pass for v: a variable that holds it if o asks for one, or else v.
func keepReference(client *fs.Client, o op, channel string, v any) (any, error) {
	if _, isList := v.(value.List); !isList || !o.KeepsReference || channel != listChannel {
		return v, nil
	}
	_, err := client.Call(fs.Call{Receiver: v, Assign: referenceVariable})
	return value.Variable(referenceVariable), err
}

func (m *model) planPut(client *fs.Client, o op) (*fs.Call, error) {
	c := m.records[o.Address].checkpoint // which a second put sends again, as a retry does
	if c == nil || m.hasDifferences {
		parent := value.Text("")
		if o.Parent != "" {
			parent = m.findLatestID(o.Address.withID(o.Parent))
		}
		if c != nil {
			parent = c.parent
		}
		version, err := m.chooseVersion(client, o, parent)
		if err != nil {
			return nil, err
		}
		c = m.buildCheckpoint(o, parent, version)
	}
	fields, values := maps.Clone(c.fields), maps.Clone(c.values)
	fields["channel_values"], fields["channel_versions"] = values, c.versions
	if v, ok := values[listChannel]; ok {
		var err error
		if values[listChannel], err = keepReference(client, o, listChannel, v); err != nil {
			return nil, err
		}
	}
	metadata := maps.Clone(c.metadata)
	maps.DeleteFunc(metadata, func(key string, _ any) bool { return o.Configurable[key] != nil })
	call := m.newCall(opPut, buildConfig(o, c.parent), fields, metadata, c.newVersions)
	call.Plan = c
	return call, nil
}

// chooseVersion returns the version of the channels that o changes. As in the Pregel loop, it is the
// store's successor of the parent's greatest version, so two forks may get the same one.
func (m *model) chooseVersion(client *fs.Client, o op, parent value.Text) (any, error) {
	r := m.records[o.Address]
	var current any
	if base := cmp.Or(r.checkpoint, m.records[o.Address.withID(parent)].checkpoint); base != nil {
		current = base.maxVersion
	}
	if len(o.Values)+len(o.Emptied)+o.ExtraCount == 0 {
		return current, nil
	}
	// A root that is put again after a delete has its old version, which exposes values that the delete left.
	if r.deleted != nil && r.deleted.parent == "" && r.deleted.maxVersion != nil && current == nil && !m.hasData(o.Address.Thread) {
		return r.deleted.maxVersion, nil
	}
	call := fs.Call{Method: m.choose("get_next_version", "getNextVersion")}
	if m.isPython() {
		call.Args = value.List{current, nil}
	} else if current != nil {
		call.Args = value.List{current}
	}
	next, err := client.Call(call)
	if err != nil {
		return nil, err
	}
	if mismatch := checkNextVersion(current, next); mismatch != nil {
		return nil, mismatch
	}
	return next.Value, nil
}

func checkNextVersion(current any, next fs.Outcome) *fs.Mismatch {
	if next.Error != nil || isGreaterVersion(next.Value, current) {
		return fs.ExpectSuccess(risingVersions, next)
	}
	return newUncheckedMismatch(risingVersions, next, nil, "a version that is greater than the argument")
}

// isGreaterVersion reports whether next is a version, and greater than current unless that is nil.
func isGreaterVersion(next, current any) bool {
	if nextText, ok := next.(string); ok {
		currentText, ok := current.(string)
		return current == nil || ok && nextText > currentText
	}
	nextInt, isNextInt := next.(int)
	if currentInt, ok := current.(int); ok && isNextInt {
		return nextInt > currentInt
	}
	nextNumber, isNextNumber := toFloat(next)
	currentNumber, isCurrentNumber := toFloat(current)
	return isNextNumber && (current == nil || isCurrentNumber && nextNumber > currentNumber)
}

func toFloat(v any) (number float64, isNumber bool) {
	if n, ok := v.(int); ok {
		return float64(n), true
	}
	number, isNumber = v.(float64)
	return number, isNumber
}

// newUncheckedMismatch returns a mismatch for a result that has no single right value.
func newUncheckedMismatch(broken clause, o fs.Outcome, path value.Path, expected string) *fs.Mismatch {
	return &fs.Mismatch{
		Clause: broken, Got: value.Get(o.Value, path...), Note: expected,
		Expectation: script.Expectation{Selections: []script.Selection{{CallID: o.ID, Path: path}}},
	}
}

// buildCheckpoint returns the child of parent in which the channels that o changes have version.
func (m *model) buildCheckpoint(o op, parent value.Text, version any) *checkpoint {
	c := &checkpoint{
		parent: parent, values: value.Dict{}, versions: value.Dict{}, newVersions: value.Dict{}, maxVersion: version, isLegacy: o.IsLegacy,
		metadata: value.Dict{"source": "loop", "step": 0, "parents": value.Dict{}},
	}
	versionsSeen := value.Dict{}
	if base := m.records[o.Address.withID(parent)].checkpoint; base != nil {
		c.values, c.versions = maps.Clone(base.values), maps.Clone(base.versions)
		versionsSeen = value.Dict{"__input__": value.Dict{}, "agent": base.versions}
	}
	for channel, v := range o.listChangedValues() {
		c.values[channel], c.newVersions[channel] = v, version
	}
	for _, channel := range o.Emptied {
		delete(c.values, string(channel))
		c.newVersions[string(channel)] = version
	}
	maps.Copy(c.versions, c.newVersions)
	for _, channel := range o.Removed {
		for _, dict := range []value.Dict{c.values, c.versions, c.newVersions} {
			delete(dict, string(channel))
		}
	}
	maps.Copy(c.metadata, o.Metadata)
	layout := m.choose("2006-01-02T15:04:05.000000-07:00", "2006-01-02T15:04:05.000Z")
	c.fields = value.Dict{"v": 4, "id": string(o.Address.ID), "ts": baseTime.Add(time.Duration(o.Seconds) * time.Second).Format(layout), "versions_seen": versionsSeen}
	if o.IsLegacy {
		c.fields["v"] = 1
	}
	if m.isPython() {
		c.fields["updated_channels"] = toList(slices.Sorted(maps.Keys(c.newVersions)))
		if m.hasDifferences {
			maps.Copy(c.metadata, o.Configurable)
		}
	}
	return c
}

func (m *model) newAppendCall(variable string) *fs.Call {
	return &fs.Call{Receiver: value.Variable(variable), Method: m.choose("append", "push"), Args: value.List{"added by the caller"}}
}

// planMutateResult reads a checkpoint, and returns the call that appends to one of its channel values.
func (m *model) planMutateResult(client *fs.Client, o op) (*fs.Call, error) {
	read := m.newCall(opGetTuple, newConfig(o.Address))
	read.Assign = "saved"
	calls := []fs.Call{*read, {Receiver: value.Variable("saved"), Method: "checkpoint.channel_values." + string(o.Names[0]), Assign: "loaded"}}
	if m.isPython() {
		calls = []fs.Call{
			*read,
			{Receiver: value.Variable("saved"), Method: "checkpoint.get", Args: value.List{"channel_values"}, Assign: "values"},
			{Receiver: value.Variable("values"), Method: "get", Args: toList(o.Names), Assign: "loaded"},
		}
	}
	for _, call := range calls {
		if outcome, err := client.Call(call); err != nil || value.IsNothing(outcome.Value) {
			return nil, err
		}
	}
	return m.newAppendCall("loaded"), nil
}
