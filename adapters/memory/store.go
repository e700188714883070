// Package memory is an in-memory store driver, for tests and for agents whose state need
// not outlive the process. A call's cost is at most logarithmic in the number of stored
// records.
package memory

import (
	"bytes"
	"cmp"
	"sync"

	"github.com/tidwall/btree"

	"github.com/agentconform/agentconform/driver"
)

// Store holds the data that its handles share. The zero value is an empty store.
type Store struct {
	mu            sync.RWMutex
	conversations map[string]*conversation
	activeRuns    btree.Map[string, driver.RunRef] // of all conversations, keyed by makeCursor
	writeLocked   bool
}

// conversation holds one conversation's data: entries by log name and position, runs by
// ID, and admissions by key.
type conversation struct {
	version    int64
	logs       map[string]*btree.Map[int64, []byte]
	activeRuns map[string][]byte
	endedRuns  map[string][]byte
	admissions map[string][]byte
}

// Open returns a handle on a new, empty store.
func Open() driver.Driver { return new(Store).Open() }

// Open returns a new handle on s. The data stays when every handle is closed.
func (s *Store) Open() driver.Driver { return &handle{store: s} }

// HoldWriteLock makes every commit fail with [driver.ErrBusy] until release is
// called, as another program's lock on a database would. It returns
// [driver.ErrBusy] if the lock is already held.
func (s *Store) HoldWriteLock() (release func() error, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.writeLocked {
		return nil, driver.ErrBusy
	}
	s.writeLocked = true
	return sync.OnceValue(func() error {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.writeLocked = false
		return nil
	}), nil
}

var emptyConversation conversation

// getConversation returns the named conversation, or a shared, read-only empty one if it
// does not exist.
func (s *Store) getConversation(name string) *conversation {
	return cmp.Or(s.conversations[name], &emptyConversation)
}

// makeCursor returns a run's key in Store.activeRuns, which is also its Recoverable
// cursor. The key is unique because names cannot contain NUL.
func makeCursor(conversation, id string) string { return conversation + "\x00" + id }

// applyChange writes change. The caller holds s.mu and has checked change.Expected.
func (s *Store) applyChange(change driver.Change) {
	c := s.conversations[change.Conversation]
	if c == nil || change.Purge {
		c = s.resetConversation(change.Conversation)
	}
	c.version = change.Expected + 1
	for _, trim := range change.Trims {
		c.trimLog(trim)
	}
	for _, entry := range change.Entries {
		log := c.logs[entry.Log]
		if log == nil {
			log = new(btree.Map[int64, []byte])
			c.logs[entry.Log] = log
		}
		log.Set(entry.Position, bytes.Clone(entry.Data))
	}
	for _, run := range change.Runs {
		cursor := makeCursor(change.Conversation, run.ID)
		if run.Active {
			c.activeRuns[run.ID] = bytes.Clone(run.Data)
			delete(c.endedRuns, run.ID)
			s.activeRuns.Set(cursor, driver.RunRef{Conversation: change.Conversation, ID: run.ID})
		} else {
			c.endedRuns[run.ID] = bytes.Clone(run.Data)
			delete(c.activeRuns, run.ID)
			s.activeRuns.Delete(cursor)
		}
	}
	for _, admission := range change.Admissions {
		c.admissions[admission.Key] = bytes.Clone(admission.Data)
	}
}

// resetConversation replaces the named conversation with an empty one, and returns it.
func (s *Store) resetConversation(name string) *conversation {
	for id := range s.getConversation(name).activeRuns {
		s.activeRuns.Delete(makeCursor(name, id))
	}
	if s.conversations == nil {
		s.conversations = map[string]*conversation{}
	}
	c := &conversation{
		logs:       map[string]*btree.Map[int64, []byte]{},
		activeRuns: map[string][]byte{},
		endedRuns:  map[string][]byte{},
		admissions: map[string][]byte{},
	}
	s.conversations[name] = c
	return c
}

// trimLog deletes the entries of trim.Log at positions trim.From to trim.To, inclusive.
func (c *conversation) trimLog(trim driver.Trim) {
	log := c.logs[trim.Log]
	if log == nil {
		return
	}
	var positions []int64
	log.Ascend(trim.From, func(position int64, _ []byte) bool {
		if position <= trim.To {
			positions = append(positions, position)
		}
		return position < trim.To
	})
	for _, position := range positions {
		log.Delete(position)
	}
	if log.Len() == 0 {
		delete(c.logs, trim.Log)
	}
}
