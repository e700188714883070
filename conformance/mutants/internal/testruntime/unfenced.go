package testruntime

import (
	"github.com/agentconform/agentconform/conformance/subject"
	"github.com/agentconform/agentconform/driver"
	"github.com/agentconform/agentconform/reference/store"
)

// The bugs in this file bypass the lease, which would reject their writes.

// handleLateResult is called with a handler's result that arrived after execution stopped.
// A correct runtime discards it.
func (r *runner) handleLateResult(run store.Run, c command, e entry) {
	if r.bugs.has(LateResultNotified) && c.Kind == kindTool && !e.Failed {
		r.env.OnEvent(subject.Event{Kind: subject.ToolSettled, Call: c.Call, Result: e.Result})
	}
	if r.bugs.has(LateResultSaved) && !e.Failed {
		_ = r.commitUnfenced(run, driver.Change{Entries: []driver.Entry{{Log: "results/" + run.ID, Position: 1, Data: encodeJSON(e)}}}) // Run has returned, so the error has no receiver
	}
}

// resetJournal erases the journal, and takes a new lease that starts at position 0.
func (r *runner) resetJournal() error {
	r.run.Steps = 0
	stored, err := r.env.Store.Run(r.storeCtx, r.run.Conversation, r.run.ID)
	if err != nil {
		return err
	}
	stored.Data = append(stored.Data[:1:1], encodeJSON(r.run)...) // after the record's format byte
	erase := driver.Trim{Log: getJournalLogName(r.run), From: 1, To: driver.MaxPosition}
	if err := r.commitUnfenced(r.run, driver.Change{Trims: []driver.Trim{erase}, Runs: []driver.Run{stored}}); err != nil {
		return err
	}
	lease, err := r.Store.TakeOver(r.storeCtx, r.run, r.run.Owner)
	if err == nil {
		r.lease, r.run = lease, lease.Run()
	}
	return err
}

// commitUnfenced commits change directly to the driver, at the current head version.
func (r *runner) commitUnfenced(run store.Run, change driver.Change) error {
	head, err := r.env.Store.Head(r.storeCtx, run.Conversation)
	if err != nil {
		return err
	}
	change.Conversation, change.Expected = run.Conversation, head.Version
	return r.env.Store.Commit(r.storeCtx, change)
}
