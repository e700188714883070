// Package store keeps conversations and their runs on any [driver.Driver]:
// admission, queueing, ownership, journals, terminal states, history and recovery.
//
// Every write reads the conversation's head, decides a change from it, and commits
// against that version. Any number of processes may share a store.
package store

import "github.com/agentconform/agentconform/driver"

// Store is safe for concurrent use. It holds no state and does not close its driver.
//
// Its calls retry [driver.ErrBusy] under its [BusyPolicy], and resend a commit
// whose reply was lost. A call that overlaps a purge returns [ErrPurged].
type Store struct {
	driver driver.Driver
	busy   BusyPolicy
}

// Option configures a [Store].
type Option func(*Store)

// WithBusyPolicy replaces the default [BusyPolicy].
func WithBusyPolicy(policy BusyPolicy) Option { return func(s *Store) { s.busy = policy } }

// New returns a store on d.
func New(d driver.Driver, options ...Option) *Store {
	s := &Store{driver: d}
	for _, option := range options {
		option(s)
	}
	return s
}
