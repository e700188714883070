package model

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	tc "github.com/agentconform/agentconform/conformance/internal/suite/conversationsuite/testcase"
)

// Actor 0 owns run k0 in the state from newRunningConversation, and actor 1 has observed it.
var (
	save          = tc.Op{Kind: tc.Save, Text: "entry"}
	heartbeat     = tc.Op{Kind: tc.Heartbeat}
	release       = tc.Op{Kind: tc.Release}
	finish        = tc.Op{Kind: tc.Finish, State: tc.Done, Text: "out"}
	takeOver      = tc.Op{Actor: 1, Kind: tc.TakeOver, Text: "b"}
	requeue       = tc.Op{Actor: 1, Kind: tc.Requeue, Flag: true}
	abandon       = tc.Op{Actor: 1, Kind: tc.Abandon, Text: "timeout"}
	requestCancel = tc.Op{Actor: 2, Kind: tc.RequestCancel}
	finishCancel  = tc.Op{Actor: 2, Kind: tc.FinishCancel}
	read          = tc.Op{Actor: 3, Kind: tc.ReadHistory}
	compact       = tc.Op{Actor: 3, Kind: tc.Compact, Text: "short"}
	purge         = tc.Op{Actor: 2, Kind: tc.Purge}
)

const doneRun = `k0 done owner=a reason="why out" answer="out" usage=1`

func admit(key int) tc.Op   { return tc.Op{Kind: tc.Admit, Key: key, Text: "in"} }
func acquire(key int) tc.Op { return tc.Op{Kind: tc.Acquire, Key: key, Text: "a"} }

// applyAll applies each of ops as a step of its own, and returns the last response.
func applyAll(c Conversation, ops ...tc.Op) (_ Conversation, response string) {
	for _, op := range ops {
		c, response = c.Apply(op)
		c = c.PublishRunIDs()
	}
	return c, response
}

func newRunningConversation() Conversation {
	c, _ := applyAll(Conversation{}, admit(0), acquire(0), tc.Op{Actor: 1, Kind: tc.GetRun})
	return c
}

func TestApplyPredictsResponse(t *testing.T) {
	for name, test := range map[string]struct {
		ops  []tc.Op
		want string
	}{
		"repeated admission":          {[]tc.Op{finish, admit(0)}, "ok: " + doneRun},
		"key with other input":        {[]tc.Op{{Kind: tc.Admit, Text: "other"}}, KeyReused},
		"queue limit":                 {[]tc.Op{{Kind: tc.AdmitMany, Count: 200}}, "99 admitted"},
		"admission to full queue":     {[]tc.Op{{Kind: tc.AdmitMany, Count: 99}, admit(1)}, QueueFull},
		"acquire unknown run":         {[]tc.Op{acquire(1)}, NotFound},
		"acquire owned run":           {[]tc.Op{acquire(0)}, Owned + ": k0 running owner=a"},
		"acquire out of order":        {[]tc.Op{admit(1), acquire(1)}, NotFirstInQueue + ": k0 running owner=a"},
		"acquire ended run":           {[]tc.Op{finish, acquire(0)}, Ended + ": " + doneRun},
		"save without lease":          {[]tc.Op{{Actor: 3, Kind: tc.Save}}, Skipped},
		"save after takeover":         {[]tc.Op{takeOver, save}, Fenced + ": k0 running crashed owner=b"},
		"save after release":          {[]tc.Op{release, save}, Fenced + ": k0 queued owner=a"},
		"save after purge":            {[]tc.Op{purge, admit(0), save}, Purged},
		"finish twice":                {[]tc.Op{finish, finish}, Fenced + ": " + doneRun},
		"takeover without read":       {[]tc.Op{{Actor: 3, Kind: tc.TakeOver}}, Skipped},
		"takeover after heartbeat":    {[]tc.Op{heartbeat, takeOver}, Owned + ": k0 running owner=a"},
		"takeover after new lease":    {[]tc.Op{release, acquire(0), takeOver}, Fenced + ": k0 running owner=a"},
		"takeover after purge":        {[]tc.Op{purge, admit(0), acquire(0), takeOver}, NotFound},
		"requeue":                     {[]tc.Op{requeue}, "ok: k0 queued crashed owner=a"},
		"requeue without replaySafe":  {[]tc.Op{{Actor: 1, Kind: tc.Requeue}}, ReplayUnsafe},
		"abandon":                     {[]tc.Op{abandon}, `ok: k0 abandoned owner=a reason="timeout"`},
		"cancel queued run":           {[]tc.Op{release, requestCancel}, "won: k0 cancelled owner=a"},
		"cancel ended run":            {[]tc.Op{finish, requestCancel}, "lost: " + doneRun},
		"finish after cancel request": {[]tc.Op{requestCancel, finish}, CancelPending + ": k0 cancel-requested owner=a"},
		"takeover keeps request":      {[]tc.Op{requestCancel, takeOver}, "ok: k0 cancel-requested crashed owner=b"},
		"requeue after request":       {[]tc.Op{requestCancel, requeue}, "ok: k0 cancelled owner=a"},
		"finish cancel":               {[]tc.Op{requestCancel, finishCancel}, "ok: k0 cancelled owner=a usage=3"},
		"finish unrequested cancel":   {[]tc.Op{finishCancel}, CancelNotRequested + ": k0 running owner=a"},
		"compact without read":        {[]tc.Op{compact}, Skipped},
		"compact pinned history":      {[]tc.Op{release, read, compact}, Pinned + ": k0 queued owner=a"},
		"compact twice":               {[]tc.Op{finish, read, compact, compact}, HistoryChanged},
		"compact after purge":         {[]tc.Op{finish, read, purge, compact}, Purged},
	} {
		t.Run(name, func(t *testing.T) {
			_, got := applyAll(newRunningConversation(), test.ops...)
			assert.Equal(t, test.want, got)
		})
	}
}

func TestQueueListsStartedThenUrgentThenAdmissionOrder(t *testing.T) {
	c, _ := applyAll(newRunningConversation(), admit(3), admit(1), tc.Op{Kind: tc.Admit, Key: 2, Flag: true}, release)
	assert.Equal(t, "[k0 queued owner=a, k2 queued urgent, k3 queued, k1 queued]", c.DescribeQueue())
}

func TestHistoryIsInCausalOrder(t *testing.T) {
	c, _ := applyAll(newRunningConversation(), admit(1), release, acquire(0), finish, acquire(1), finish)
	assert.Equal(t, `[input "in", answer "out", input "in", answer "out"]`, c.DescribeHistory())

	c, _ = applyAll(c, read, tc.Op{Actor: 3, Kind: tc.Compact, Text: "short", Count: 1, Flag: true})
	assert.Equal(t, `[input "in", summary "short", answer "out"]`, c.DescribeHistory())
}

func TestJournalKeepsEntriesAndLastSnapshot(t *testing.T) {
	c, _ := applyAll(newRunningConversation(), tc.Op{Kind: tc.Save, Text: "first", Flag: true}, save)
	_, journal := c.DescribeRun("k0")
	assert.Equal(t, `entries ["first" "entry"], snapshot "first"`, journal)
}

func TestRepeatedPurgeKeepsLaterData(t *testing.T) {
	c, _ := applyAll(newRunningConversation(), purge, admit(1), purge)
	assert.Equal(t, 1, c.PurgeCount())
	assert.Equal(t, "[k1 queued]", c.DescribeQueue())
	assert.Equal(t, "[]", c.DescribeHistory())
}

func TestRunIsNotFoundUntilItsIDIsPublished(t *testing.T) {
	c, _ := Conversation{}.Apply(admit(0))
	_, response := c.Apply(acquire(0))
	assert.Equal(t, NotFound, response)
}

func TestApplyDoesNotModifyItsReceiver(t *testing.T) {
	c := newRunningConversation()
	for _, op := range []tc.Op{save, heartbeat, finish, takeOver, purge} {
		after, _ := c.Apply(op)
		assert.False(t, after.HasSameData(c), op)
		assert.Equal(t, newRunningConversation(), c, op)
	}
	afterRead, _ := c.Apply(read)
	assert.True(t, afterRead.HasSameData(c))
}

func TestLinearizeAcceptsExactlyOneWinner(t *testing.T) {
	const abandonedRun = `k0 abandoned owner=a reason="timeout"`
	c, race := newRunningConversation(), tc.Step{Ops: []tc.Op{finish, abandon}}
	for winner, responses := range map[string][]string{
		doneRun:      {OK, Ended + ": " + doneRun},
		abandonedRun: {Fenced + ": " + abandonedRun, "ok: " + abandonedRun},
	} {
		states := c.Linearize(race, responses)
		require.Len(t, states, 1)
		run, _ := states[0].DescribeRun("k0")
		assert.Equal(t, winner, run)
	}
	assert.Empty(t, c.Linearize(race, []string{OK, "ok: " + abandonedRun}))
}

func TestLinearizeKeepsInjectedOpsInOrder(t *testing.T) {
	// These responses need the cancel request to precede the takeover.
	responses := []string{"ok: k1 queued", "ok: k0 cancel-requested crashed owner=b", "won: k0 cancel-requested owner=a"}
	c, step := newRunningConversation(), tc.Step{Ops: []tc.Op{admit(1), takeOver, requestCancel}}
	assert.NotEmpty(t, c.Linearize(step, responses))
	step.InjectAt = tc.BeforeCommit
	assert.Empty(t, c.Linearize(step, responses))
}

func TestLinearizeForbidsPausedOpToWriteAfterPurge(t *testing.T) {
	listQueues := func(point tc.InjectionPoint) []string {
		step := tc.Step{Ops: []tc.Op{admit(1), purge}, InjectAt: point}
		return FormatEach(newRunningConversation().Linearize(step, []string{"ok: k1 queued", OK}), Conversation.DescribeQueue)
	}
	assert.Equal(t, []string{"[]", "[k1 queued]"}, listQueues(""))
	assert.Equal(t, []string{"[]"}, listQueues(tc.BeforeCommit))
}

func TestLinearizeAcceptsPurgedOnlyWithConcurrentPurge(t *testing.T) {
	c := newRunningConversation()
	assert.NotEmpty(t, c.Linearize(tc.Step{Ops: []tc.Op{admit(1), purge}}, []string{Purged, OK}))
	assert.Empty(t, c.Linearize(tc.Step{Ops: []tc.Op{admit(1)}}, []string{Purged}))
}
