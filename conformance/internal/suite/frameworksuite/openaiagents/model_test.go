package openaiagents

import (
	"testing"

	"github.com/stretchr/testify/assert"

	fs "github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite"
	"github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite/value"
)

var (
	returned = fs.Outcome{}
	raised   = fs.Outcome{Error: &fs.Error{Message: "rejected"}}
	killed   = fs.Outcome{Unseen: true}
)

func newAddEvent(outcome fs.Outcome, items ...any) event {
	return event{Op: op{Kind: opAdd, Session: "a", Items: items}, Outcome: outcome}
}

func newGetEvent(items ...any) event {
	return event{Op: op{Kind: opGet, Session: "a"}, Outcome: fs.Outcome{Value: append(value.List{}, items...)}}
}

func newLimitedGetEvent(limit int, items ...any) event {
	e := newGetEvent(items...)
	e.Op.Limit = &limit
	return e
}

func newPopEvent(item any) event {
	return event{Op: op{Kind: opPop, Session: "a"}, Outcome: fs.Outcome{Value: item}}
}

func newClearEvent(outcome fs.Outcome) event {
	return event{Op: op{Kind: opClear, Session: "a"}, Outcome: outcome}
}

func newTransactionEvent(outcome fs.Outcome, operationID value.Text, suffix value.List, items ...any) event {
	return event{Op: op{Kind: opTransaction, Session: "a", OperationID: operationID, Suffix: suffix, Items: items}, Outcome: outcome}
}

func TestModelNamesTheBrokenClause(t *testing.T) {
	newest := value.List{"3"}
	// Each case starts with the items "1", "2" and "3". An empty clauseID means that the model accepts it.
	for name, c := range map[string]struct {
		overlapping, sequential []event
		differences             bool
		clauseID                string
	}{
		"newest items":            {sequential: []event{newLimitedGetEvent(2, "2", "3")}},
		"oldest items":            {sequential: []event{newLimitedGetEvent(2, "1", "2")}, clauseID: "O2"},
		"limit 0 ignored":         {sequential: []event{newLimitedGetEvent(0, "1", "2", "3")}},
		"limit 0 as a difference": {sequential: []event{newLimitedGetEvent(0, "1", "2", "3")}, differences: true, clauseID: "O4"},
		"oldest item popped":      {sequential: []event{newPopEvent("1")}, clauseID: "O8"},
		"item left by a clear":    {sequential: []event{newClearEvent(returned), newGetEvent("1")}, clauseID: "O9"},
		"changed item":            {sequential: []event{newGetEvent("1", "2", "x")}, clauseID: "O12"},

		"interleaved batches":    {overlapping: []event{newAddEvent(returned, "a", "b"), newAddEvent(returned, "c")}, sequential: []event{newGetEvent("1", "2", "3", "a", "c", "b")}},
		"reordered batch":        {overlapping: []event{newAddEvent(returned, "a", "b")}, sequential: []event{newGetEvent("1", "2", "3", "b", "a")}, clauseID: "O7"},
		"part of a killed batch": {overlapping: []event{newAddEvent(killed, "a", "b")}, sequential: []event{newGetEvent("1", "2", "3", "a")}},
		"lost add":               {overlapping: []event{newAddEvent(returned, "a")}, sequential: []event{newGetEvent("1", "2", "3")}, clauseID: "O14"},
		"item popped twice":      {overlapping: []event{newPopEvent("3"), newPopEvent("3")}, sequential: []event{newGetEvent("1", "2")}, clauseID: "O14"},
		"empty pop in a race":    {overlapping: []event{newPopEvent("3"), newPopEvent(nil)}, sequential: []event{newGetEvent("1", "2")}, clauseID: "O8"},
		"empty read in a race":   {overlapping: []event{newAddEvent(returned, "a"), newGetEvent()}, sequential: []event{newGetEvent("1", "2", "3", "a")}, clauseID: "O1"},
		"add removed by a clear": {overlapping: []event{newAddEvent(returned, "a"), newClearEvent(returned)}, sequential: []event{newGetEvent()}},
		"clear undone by an add": {overlapping: []event{newAddEvent(returned, "a"), newClearEvent(returned)}, sequential: []event{newGetEvent("1", "2", "3", "a")}, clauseID: "O9"},

		"repeated replacement":         {sequential: []event{newTransactionEvent(returned, "x", newest, "a"), newTransactionEvent(returned, "x", newest, "a"), newGetEvent("1", "2", "a")}},
		"ID of a failed transaction":   {sequential: []event{newTransactionEvent(raised, "x", value.List{"2"}), newTransactionEvent(returned, "x", nil, "a")}},
		"wrong suffix accepted":        {sequential: []event{newTransactionEvent(returned, "x", value.List{"2"})}, clauseID: "O15"},
		"conflict accepted":            {sequential: []event{newTransactionEvent(returned, "x", nil, "a"), newTransactionEvent(returned, "x", nil, "b")}, clauseID: "O15"},
		"one of two replacements":      {overlapping: []event{newTransactionEvent(raised, "x", newest, "a"), newTransactionEvent(returned, "y", newest, "b")}, sequential: []event{newGetEvent("1", "2", "b")}},
		"both of two replacements":     {overlapping: []event{newTransactionEvent(returned, "x", newest, "a"), newTransactionEvent(returned, "y", newest, "b")}, sequential: []event{newGetEvent("1", "2", "b")}, clauseID: "O15"},
		"part of a killed transaction": {overlapping: []event{newTransactionEvent(killed, "x", nil, "a", "b")}, sequential: []event{newGetEvent("1", "2", "3", "a")}, clauseID: "O15"},
		"ID stored without its items": {
			overlapping: []event{newTransactionEvent(killed, "x", nil, "a")},
			sequential:  []event{newGetEvent("1", "2", "3"), newTransactionEvent(returned, "x", nil, "a"), newGetEvent("1", "2", "3")}, clauseID: "O15",
		},
	} {
		t.Run(name, func(t *testing.T) {
			m := newModel(nil, c.differences)
			assert.Nil(t, m.Apply(newAddEvent(returned, "1", "2", "3")))
			assert.Nil(t, m.ApplyOverlapping(c.overlapping))
			var clauseID string
			for _, e := range c.sequential {
				if mismatch := m.Apply(e); mismatch != nil {
					clauseID += mismatch.Clause.ID
				}
			}
			assert.Equal(t, c.clauseID, clauseID)
		})
	}
}
