// Package model holds the two oracles for drivers, which share no logic with any adapter.
// [Store] predicts the results of sequential calls, and [Linearizability] decides whether
// a history of concurrent calls has a valid sequential order.
package model

import (
	"cmp"
	"maps"
	"slices"

	"github.com/agentconform/agentconform/driver"
)

// EntryKey identifies an entry within a conversation.
type EntryKey struct {
	Log      string
	Position int64
}

// Conversation is one conversation's state, as an immutable value. The zero value is a
// conversation that was never written.
type Conversation struct {
	Version    int64
	Entries    map[EntryKey][]byte
	Runs       map[string]driver.Run
	Admissions map[string][]byte
}

// Apply returns the state after change: its purge, then its trims, then its puts. It ignores
// change.Expected.
func (c Conversation) Apply(change driver.Change) Conversation {
	if change.Purge {
		c = Conversation{Version: c.Version}
	}
	next := Conversation{c.Version + 1, cloneOrMake(c.Entries), cloneOrMake(c.Runs), cloneOrMake(c.Admissions)}
	for _, trim := range change.Trims {
		maps.DeleteFunc(next.Entries, func(key EntryKey, _ []byte) bool {
			return key.Log == trim.Log && trim.From <= key.Position && key.Position <= trim.To
		})
	}
	for _, entry := range change.Entries {
		next.Entries[EntryKey{entry.Log, entry.Position}] = entry.Data
	}
	for _, run := range change.Runs {
		next.Runs[run.ID] = run
	}
	for _, admission := range change.Admissions {
		next.Admissions[admission.Key] = admission.Data
	}
	return next
}

func cloneOrMake[K comparable, V any](records map[K]V) map[K]V {
	if records == nil {
		return map[K]V{}
	}
	return maps.Clone(records)
}

// ReadLog returns the entries of log whose position is greater than after, in ascending order.
func (c Conversation) ReadLog(log string, after int64) (entries []driver.Entry) {
	for key, data := range c.Entries {
		if key.Log == log && key.Position > after {
			entries = append(entries, driver.Entry{Log: log, Position: key.Position, Data: data})
		}
	}
	slices.SortFunc(entries, func(a, b driver.Entry) int { return cmp.Compare(a.Position, b.Position) })
	return entries
}

// ListActiveRuns returns the active runs, sorted by ID.
func (c Conversation) ListActiveRuns() (active []driver.Run) {
	for _, id := range slices.Sorted(maps.Keys(c.Runs)) {
		if c.Runs[id].Active {
			active = append(active, c.Runs[id])
		}
	}
	return active
}

// Store is the state of every conversation, by name.
type Store map[string]Conversation

// Apply applies change to its conversation, in place.
func (s Store) Apply(change driver.Change) {
	s[change.Conversation] = s[change.Conversation].Apply(change)
}

// CollectActiveRuns returns the set of the active runs of all conversations.
func (s Store) CollectActiveRuns() map[driver.RunRef]bool {
	active := map[driver.RunRef]bool{}
	for name, conversation := range s {
		for id, run := range conversation.Runs {
			if run.Active {
				active[driver.RunRef{Conversation: name, ID: id}] = true
			}
		}
	}
	return active
}
