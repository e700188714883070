package testcase

import (
	"fmt"
	"strconv"
)

// The bounds of a program.
const (
	ConversationCount = 3
	ActorCount        = 4 // an actor is one client of the store
	KeyCount          = 5 // admission keys that an op can name, in each conversation
)

// QueueLimit is the contract's limit on the active runs of a conversation.
const QueueLimit = 100

// The states of a run. The last four are terminal.
const (
	Queued          = "queued"
	Running         = "running"
	CancelRequested = "cancel-requested"
	Done            = "done"
	Failed          = "failed"
	Cancelled       = "cancelled"
	Abandoned       = "abandoned"
)

// OpKind selects the store method that an [Op] calls. Counterexamples save the values.
type OpKind string

// Each actor remembers its last lease, the run from its last GetRun, and the result of its last
// ReadHistory. An op that needs one that the actor lacks is skipped, so any list of ops can run.
const (
	Admit         OpKind = "admit"         // admits a run under Key with input Text; Flag makes it urgent
	AdmitMany     OpKind = "fill"          // admits Count runs, under keys from KeyCount up
	Acquire       OpKind = "acquire"       // acquires the run under Key, with owner name Text
	Save          OpKind = "save"          // appends Text to the leased run's journal; Flag also saves it as a snapshot
	Heartbeat     OpKind = "beat"          // sends a heartbeat for the lease
	Release       OpKind = "release"       // returns the leased run to the queue
	Finish        OpKind = "end"           // ends the leased run in State with answer Text; Flag also appends Text to the journal
	RequestCancel OpKind = "cancel"        // requests that the run under Key be cancelled
	FinishCancel  OpKind = "finish-cancel" // ends the run under Key as cancelled, without its lease
	GetRun        OpKind = "look"          // reads the run under Key, which becomes the actor's observed run
	TakeOver      OpKind = "take-over"     // takes the observed run from its owner, with owner name Text
	Requeue       OpKind = "requeue"       // requeues the observed run; Flag is the replaySafe argument
	Abandon       OpKind = "abandon"       // ends the observed run with reason Text
	ReadHistory   OpKind = "read"          // reads the conversation's version and history
	Compact       OpKind = "compact"       // replaces [Op.CompactionRange] of the history last read with summary Text
	Purge         OpKind = "purge"         // purges the conversation as of the version last read, or 0
)

// Op is one store call by one actor. Each [OpKind] says which of the other fields it uses.
type Op struct {
	Actor int    `json:"actor"`
	Kind  OpKind `json:"do"`
	Key   int    `json:"key,omitempty"`
	Text  string `json:"text,omitempty"`
	State string `json:"state,omitempty"`
	Flag  bool   `json:"flag,omitempty"`
	Count int    `json:"n,omitempty"`
}

// FormatKey returns the admission key with the given index.
func FormatKey(index int) string { return "k" + strconv.Itoa(index) }

// NeedsLease reports whether the op is a write by a run's owner.
func (o Op) NeedsLease() bool {
	return o.Kind == Save || o.Kind == Heartbeat || o.Kind == Release || o.Kind == Finish
}

// NeedsObservedRun reports whether the op recovers the run from the actor's last [GetRun].
func (o Op) NeedsObservedRun() bool {
	return o.Kind == TakeOver || o.Kind == Requeue || o.Kind == Abandon
}

// CanOverlap reports whether the op may share a step with others. GetRun, ReadHistory and
// AdmitMany cannot: they only prepare other ops. The store may apply a Heartbeat twice, so one
// may only run at another op's injection point, which isInjected says that it does.
func (o Op) CanOverlap(isInjected bool) bool {
	return o.Kind != GetRun && o.Kind != ReadHistory && o.Kind != AdmitMany && (o.Kind != Heartbeat || isInjected)
}

// CompactionRange returns the half-open range of indexes that a [Compact] replaces in a history
// of itemCount items: all but the first Count and, if Flag is set, the last. It may be empty.
func (o Op) CompactionRange(itemCount int) (from, to int) {
	if o.Flag {
		itemCount--
	}
	return o.Count, itemCount
}

// Reason returns the reason that a [Finish] stores.
func (o Op) Reason() string { return "why " + o.Text }

// Usage returns the token count that a [Finish] or [FinishCancel] stores. It identifies the actor.
func (o Op) Usage() int64 { return int64(o.Actor + 1) }

// String describes the op for a trace, in which the actors are A to D.
func (o Op) String() string { return string(rune('A'+o.Actor)) + " " + o.describeCall() }

// describeCall returns "" if Kind is unknown.
func (o Op) describeCall() string {
	key := FormatKey(o.Key)
	return map[OpKind]string{
		Admit:         fmt.Sprintf("admits %s with input %q%s", key, o.Text, TextIf(o.Flag, ", urgent")),
		AdmitMany:     fmt.Sprintf("admits %d more runs", o.Count),
		Acquire:       fmt.Sprintf("acquires %s as %q", key, o.Text),
		Save:          fmt.Sprintf("saves journal entry %q%s", o.Text, TextIf(o.Flag, " with a snapshot")),
		Heartbeat:     "sends a heartbeat",
		Release:       "releases its run",
		Finish:        fmt.Sprintf("ends its run as %s with answer %q%s", o.State, o.Text, TextIf(o.Flag, " and a last journal entry")),
		RequestCancel: "requests the cancel of " + key,
		FinishCancel:  "finishes the cancel of " + key,
		GetRun:        "reads run " + key,
		TakeOver:      fmt.Sprintf("takes over the run that it last read, as %q", o.Text),
		Requeue:       fmt.Sprintf("requeues the run that it last read, with replaySafe=%t", o.Flag),
		Abandon:       "abandons the run that it last read",
		ReadHistory:   "reads the version and the history",
		Compact: fmt.Sprintf("compacts the history that it last read%s%s into %q",
			TextIf(o.Count > 0, fmt.Sprintf(" from item %d", o.Count+1)), TextIf(o.Flag, " except the last item"), o.Text),
		Purge: "purges as of the version that it last read",
	}[o.Kind]
}

// TextIf returns text if condition is true, and otherwise "".
func TextIf(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}
