package graph

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite/value"
)

// channels is the values of a graph's state. Its slices are never changed in place.
type channels struct {
	tag, last  string
	log, delta []string
}

// describe returns c as the shim's helpers do, with no empty channel.
func (c channels) describe() value.Dict {
	description := value.Dict{"tag": c.tag, "last": c.last, "log": toList(c.log), "delta": toList(c.delta)}
	maps.DeleteFunc(description, func(_ string, v any) bool { return v == "" || value.Equal(v, value.List{}) })
	return description
}

func toList(texts []string) value.List {
	list := value.List{}
	for _, text := range texts {
		list = append(list, text)
	}
	return list
}

// position is where a graph or a subgraph stands: a checkpoint and its pending writes.
type position struct {
	values     channels
	stageIndex int                     // of the stage that runs next
	tasks      map[string]taskProgress // of that stage, by label; never changed in place
}

// taskProgress is what earlier attempts of a task have stored.
type taskProgress struct {
	entries   []string // its writes, once it has completed
	answers   []string
	interrupt string // the value of the interrupt at which it waits
	hasFailed bool
	subgraph  *position
}

// applyWrites returns the values after the writes of the completed tasks of s.
func (p position) applyWrites(s stage) channels {
	values := p.values
	for _, t := range s.listTasks() {
		entries := p.tasks[t.label].entries
		values.log = slices.Concat(values.log, entries)
		if t.writesDelta {
			values.delta = slices.Concat(values.delta, entries)
		}
		if t.writesLast && entries != nil {
			values.last = entries[0]
		}
	}
	return values
}

// listInterrupts returns the values of the interrupts at which tasks wait, in subgraphs too, sorted.
func (p position) listInterrupts() (interrupts []string) {
	for _, progress := range p.tasks {
		if progress.interrupt != "" {
			interrupts = append(interrupts, progress.interrupt)
		} else if progress.subgraph != nil {
			interrupts = append(interrupts, progress.subgraph.listInterrupts()...)
		}
	}
	slices.Sort(interrupts)
	return interrupts
}

// simulation predicts one call of a graph.
type simulation struct {
	runNumber int

	completed []string // the labels of the tasks that this call completes
	// failingLabel is the task that raises an error, after its siblings have written siblingEntries.
	failingLabel   string
	siblingEntries []string
}

// getAnswer returns the resume value of the call.
func (s *simulation) getAnswer() string { return fmt.Sprint("answer", s.runNumber) }

// runStages runs from start until the end, an interrupt or a failure. It returns every position
// at the start of a superstep, of which the last is where the graph stops.
func (s *simulation) runStages(stages []stage, start position) []position {
	positions := []position{start}
	for p := &positions[0]; p.stageIndex < len(stages); p = &positions[len(positions)-1] {
		current, progress := stages[p.stageIndex], map[string]taskProgress{}
		isComplete, hasNewFailure := true, false
		var entries []string
		for _, t := range current.listTasks() {
			progress[t.label] = s.runTask(t, p.values.tag, p.tasks[t.label])
			entries = append(entries, progress[t.label].entries...)
			isComplete, hasNewFailure = isComplete && progress[t.label].entries != nil, hasNewFailure || progress[t.label].hasFailed
		}
		p.tasks = progress
		if hasNewFailure {
			s.siblingEntries = entries
		}
		if !isComplete {
			break
		}
		positions = append(positions, position{values: p.applyWrites(current), stageIndex: p.stageIndex + 1})
	}
	return positions
}

// runTask returns the progress of t after one more attempt.
func (s *simulation) runTask(t task, tag string, earlier taskProgress) taskProgress {
	switch {
	case earlier.entries != nil:
		return earlier
	case t.subgraph != nil:
		start := position{values: channels{tag: tag}}
		if earlier.subgraph != nil {
			start = *earlier.subgraph
		}
		positions := s.runStages(t.subgraph, start)
		if end := positions[len(positions)-1]; end.stageIndex < len(t.subgraph) {
			return taskProgress{subgraph: &end}
		}
		return taskProgress{entries: positions[len(positions)-1].values.log}
	case t.fails && !earlier.hasFailed:
		s.failingLabel = t.label
		return taskProgress{hasFailed: true}
	}
	answers := earlier.answers
	if earlier.interrupt != "" {
		answers = append(slices.Clip(answers), s.getAnswer())
	}
	if len(answers) < t.interrupts {
		return taskProgress{answers: answers, interrupt: fmt.Sprint(t.label, "?", len(answers))}
	}
	s.completed = append(s.completed, t.label)
	return taskProgress{entries: []string{strings.Join(append([]string{tag, fmt.Sprint(s.runNumber), t.label}, answers...), ".")}}
}
