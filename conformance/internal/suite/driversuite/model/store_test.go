package model

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/agentconform/agentconform/driver"
)

func newEntry(log string, position int64, data string) driver.Entry {
	return driver.Entry{Log: log, Position: position, Data: []byte(data)}
}

func TestApplyIncrementsVersionAndKeepsReceiver(t *testing.T) {
	first := Conversation{}.Apply(driver.Change{Entries: []driver.Entry{newEntry("a", 1, "old")}})
	second := first.Apply(driver.Change{Expected: 99, Entries: []driver.Entry{newEntry("a", 1, "new")}})
	assert.EqualValues(t, 3, second.Apply(driver.Change{}).Version)
	assert.Equal(t, []driver.Entry{newEntry("a", 1, "old")}, first.ReadLog("a", 0))
	assert.Equal(t, []driver.Entry{newEntry("a", 1, "new")}, second.ReadLog("a", 0))
}

func TestApplyTrimsInclusiveRangeBeforePuts(t *testing.T) {
	state := Conversation{}.Apply(driver.Change{Entries: []driver.Entry{
		newEntry("a", 10, "v"), newEntry("a", 4, "v"), newEntry("a", 3, "v"), newEntry("a", 2, "v"), newEntry("a", 1, "v"), newEntry("b", 2, "v"),
	}}).Apply(driver.Change{Trims: []driver.Trim{{Log: "a", From: 2, To: 4}}, Entries: []driver.Entry{newEntry("a", 3, "new")}})
	assert.Equal(t, []driver.Entry{newEntry("a", 1, "v"), newEntry("a", 3, "new"), newEntry("a", 10, "v")}, state.ReadLog("a", 0))
	assert.Equal(t, []driver.Entry{newEntry("a", 10, "v")}, state.ReadLog("a", 3))
	assert.Len(t, state.ReadLog("b", 0), 1)
}

func TestPurgeRemovesOneConversationBeforePuts(t *testing.T) {
	store := Store{}
	for _, conversation := range []string{"c", "d"} {
		store.Apply(driver.Change{
			Conversation: conversation, Entries: []driver.Entry{newEntry("a", 1, "v")},
			Runs: []driver.Run{{ID: "old", Active: true}}, Admissions: []driver.Admission{{Key: "k"}},
		})
	}
	store.Apply(driver.Change{Conversation: "c", Purge: true, Runs: []driver.Run{{ID: "new", Active: true}}})
	assert.EqualValues(t, 2, store["c"].Version)
	assert.Empty(t, store["c"].Entries)
	assert.Empty(t, store["c"].Admissions)
	assert.Equal(t, map[driver.RunRef]bool{{Conversation: "c", ID: "new"}: true, {Conversation: "d", ID: "old"}: true}, store.CollectActiveRuns())
}

func TestListActiveRunsSortsAndOmitsEndedRuns(t *testing.T) {
	store := Store{}
	store.Apply(driver.Change{Conversation: "c", Runs: []driver.Run{{ID: "z", Active: true}, {ID: "m", Active: true}, {ID: "a", Active: true}}})
	store.Apply(driver.Change{Conversation: "c", Runs: []driver.Run{{ID: "m"}}})
	assert.Equal(t, []driver.Run{{ID: "a", Active: true}, {ID: "z", Active: true}}, store["c"].ListActiveRuns())
	assert.Len(t, store.CollectActiveRuns(), 2)
}
