package langgraph

import (
	"cmp"
	"slices"

	"github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite/value"
)

// The channels whose writes have a meaning of their own.
const (
	errorChannel     = "__error__"
	scheduledChannel = "__scheduled__"
	interruptChannel = "__interrupt__"
	resumeChannel    = "__resume__"
	tasksChannel     = "__pregel_tasks"
)

var specialIndexes = map[value.Text]int{errorChannel: -1, scheduledChannel: -2, interruptChannel: -3, resumeChannel: -4}

// checkpoint holds the arguments of a put. It is never changed in place.
type checkpoint struct {
	parent      value.Text
	fields      value.Dict // all but channel_values and channel_versions
	values      value.Dict
	versions    value.Dict
	newVersions value.Dict
	maxVersion  any // the greatest version on the path from the root, or nil
	metadata    value.Dict
	isLegacy    bool
}

// record is the expected data at one address.
type record struct {
	checkpoint *checkpoint // nil if there is none
	// isUncertain is set if the checkpoint may be absent, or lack channel values.
	isUncertain bool
	// isParentRemoved is set once its parent is deleted. The store may then keep, clear or redirect the link.
	isParentRemoved bool
	// deleted is the last checkpoint that was deleted here.
	deleted *checkpoint
	writes  []pendingWrite // never changed in place
}

func (r record) hasCheckpoint() bool { return r.checkpoint != nil && !r.isUncertain }

// withUncertainty returns r after a delete that may have had any part of its effect.
func (r record) withUncertainty() record {
	r.isUncertain, r.isParentRemoved, r.writes = r.checkpoint != nil, true, slices.Clone(r.writes)
	for i := range r.writes {
		r.writes[i].isOptional = true
	}
	return r
}

// pendingWrite is what a store may hold under one task ID and index.
type pendingWrite struct {
	task, taskPath value.Text
	index          int
	// candidates are the allowed (task ID, channel, value) triples.
	candidates value.List
	isOptional bool
	isResent   bool
}

func (w pendingWrite) isCertain() bool { return len(w.candidates) == 1 && !w.isOptional }

func compareByTask(a, b pendingWrite) int {
	return cmp.Or(cmp.Compare(a.task, b.task), cmp.Compare(a.index, b.index))
}

// compareByPath compares strings by code point, which is the byte order of WTF-8.
func compareByPath(a, b pendingWrite) int {
	return cmp.Or(cmp.Compare(a.taskPath, b.taskPath), compareByTask(a, b))
}

// certainty says how much is known of a call's effect.
type certainty int

const (
	sequential     certainty = iota // it succeeded, with no other call in progress
	overlapping                     // it succeeded, before or after the calls that it overlapped with
	unacknowledged                  // it may have had any part of its effect
)

// addWrites returns writes after the putWrites o.
func (p profile) addWrites(writes []pendingWrite, o op, c certainty) []pendingWrite {
	writes, batch := slices.Clone(writes), o.listWrites()
	positions := map[int]int{} // in writes, by the index of o's task
	for position, w := range writes {
		if w.task == o.Task {
			positions[w.index] = position
		}
	}
	isAllSpecial := !slices.ContainsFunc(batch, func(w write) bool { return specialIndexes[w.Channel] == 0 })
	for i, w := range batch {
		index, triple := cmp.Or(specialIndexes[w.Channel], i), value.List{string(o.Task), string(w.Channel), w.Value.Value}
		position, isResent := positions[index]
		if !isResent {
			added := pendingWrite{task: o.Task, index: index, candidates: value.List{triple}, isOptional: c == unacknowledged}
			if p.hasTaskPath {
				added.taskPath = o.TaskPath
			}
			positions[index], writes = len(writes), append(writes, added)
			continue
		}
		stored := &writes[position]
		switch {
		case c == sequential && isAllSpecial:
			stored.candidates = value.List{triple}
		case c == sequential && index >= 0 && p.hasDifferences && !stored.isOptional:
		case len(value.Subtract(value.List{triple}, stored.candidates)) > 0:
			stored.candidates = append(slices.Clip(stored.candidates), triple)
		}
		stored.isOptional, stored.isResent = stored.isOptional && c == unacknowledged, true
	}
	return writes
}
