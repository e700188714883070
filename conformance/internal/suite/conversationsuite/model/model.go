// Package model is the oracle of the conversation/ rules: it predicts the response to each op
// and the state after it. It keeps a conversation as plain lists, with no versions, positions
// or tokens, and shares no code with the store that it checks.
package model

import (
	"reflect"
	"slices"

	tc "github.com/agentconform/agentconform/conformance/internal/suite/conversationsuite/testcase"
)

// Conversation is the state of one conversation and of the actors that use it. It is immutable:
// methods return a new value. The zero value is a conversation that was never written.
type Conversation struct {
	runs       []Run // in order of admission
	history    []item
	lastItemID int
	purgeCount int

	actors [tc.ActorCount]actor
}

// Run is the state of a run. The exported fields are those that a store returns.
type Run struct {
	Key, State, Owner string
	Urgent, Crashed   bool
	Reason, Answer    string
	Usage             int64

	input          string
	purgeCount     int  // the conversation's, when the run was admitted
	isPublished    bool // the actors know its ID; see [Conversation.PublishRunIDs]
	leaseCount     int  // acquisitions and takeovers so far, which stands in for the fencing token
	heartbeatCount int
	journal        []string
	snapshot       string
}

func (r Run) isOwned() bool  { return r.State == tc.Running || r.State == tc.CancelRequested }
func (r Run) isActive() bool { return r.State == tc.Queued || r.isOwned() }

// item is a history item. Its id distinguishes it from others with the same text.
type item struct {
	id   int
	text string
}

// actor holds copies of what one actor last got from the store, which may since be stale.
type actor struct {
	leased   *Run // from Acquire or TakeOver
	observed *Run // from GetRun

	// From ReadHistory.
	history    []item
	purgeCount int
}

// Apply returns the conversation after op, and the expected response to op.
func (c Conversation) Apply(op tc.Op) (Conversation, string) {
	c.runs, c.history = slices.Clone(c.runs), slices.Clone(c.history)
	response := c.applyInPlace(op)
	return c, response
}

// PublishRunIDs ends a step. The executor learns run IDs only between steps, so until then an
// op that names a newly admitted run gets [NotFound].
func (c Conversation) PublishRunIDs() Conversation {
	c.runs = slices.Clone(c.runs)
	for i := range c.runs {
		c.runs[i].isPublished = true
	}
	return c
}

// HasSameData reports whether c and other store the same data, whatever their actors have read.
func (c Conversation) HasSameData(other Conversation) bool {
	c.actors = other.actors
	return reflect.DeepEqual(c, other)
}

// PurgeCount returns the number of purges that took effect.
func (c Conversation) PurgeCount() int { return c.purgeCount }

// Queue returns the active runs in the order in which they may be acquired.
func (c Conversation) Queue() []Run {
	var started, urgent, rest []Run
	for _, run := range c.runs {
		switch {
		case !run.isActive():
		case run.leaseCount > 0:
			started = append(started, run)
		case run.Urgent:
			urgent = append(urgent, run)
		default:
			rest = append(rest, run)
		}
	}
	return slices.Concat(started, urgent, rest)
}

// DescribeQueue formats [Conversation.Queue].
func (c Conversation) DescribeQueue() string { return FormatList(FormatEach(c.Queue(), Run.String)) }

// DescribeHistory formats the history.
func (c Conversation) DescribeHistory() string {
	return FormatList(FormatEach(c.history, func(i item) string { return i.text }))
}

// DescribeRun formats the run under key and its journal, or returns [NotFound] for both.
func (c Conversation) DescribeRun(key string) (run, journal string) {
	found := c.findRun(key)
	if found == nil {
		return NotFound, NotFound
	}
	return found.String(), FormatJournal(found.journal, found.snapshot)
}

// findRun returns a pointer into c.runs, or nil if no run has that key.
func (c Conversation) findRun(key string) *Run {
	if i := slices.IndexFunc(c.runs, func(r Run) bool { return r.Key == key }); i >= 0 {
		return &c.runs[i]
	}
	return nil
}
