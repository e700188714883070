package agent_test

import (
	"context"
	"encoding/json"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/agentconform/agentconform/adapters/memory"
	"github.com/agentconform/agentconform/adapters/modernc"
	"github.com/agentconform/agentconform/driver"
	"github.com/agentconform/agentconform/reference/agent"
	"github.com/agentconform/agentconform/reference/store"
)

// newBenchAgent returns an agent that calls one tool per turn, with 300 bytes per step, until
// onTurn returns false.
func newBenchAgent(b *testing.B, onTurn func(turn int) bool) *agent.Agent {
	text := strings.Repeat("x", 300)
	a, err := agent.Define(agent.Config{
		Tools: []agent.Tool{agent.NewTool("work", "", func(context.Context, struct{}) (string, error) { return text, nil })},
		Model: func(_ context.Context, request agent.Request) (agent.Turn, error) {
			if !onTurn(len(request.Messages) / 2) {
				return agent.Turn{Content: text}, nil
			}
			return agent.Turn{Content: text, Calls: []agent.Call{{Name: "work"}}}, nil
		},
	})
	require.NoError(b, err)
	return a
}

func openBenchSQLite(b *testing.B) driver.Driver {
	db, err := modernc.Open(b.Context(), filepath.Join(b.TempDir(), "agent.db"))
	require.NoError(b, err)
	b.Cleanup(func() { require.NoError(b, db.Close()) })
	return db
}

// BenchmarkLateTurn checks that a turn's cost does not grow with the run. It compares turns
// 4,000 to 6,000, which include snapshots, with turns 50 to 150.
func BenchmarkLateTurn(b *testing.B) {
	for name, d := range map[string]driver.Driver{"memory": memory.Open(), "modernc": openBenchSQLite(b)} {
		runs := 0
		b.Run(name, func(b *testing.B) {
			turnTimes := make([]time.Time, 6001)
			a := newBenchAgent(b, func(turn int) bool {
				turnTimes[turn] = time.Now()
				return turn < 6000
			})
			var early, late time.Duration
			for b.Loop() {
				runs++
				_, err := a.Run(b.Context(), "go", agent.Options{Store: store.New(d), Conversation: strconv.Itoa(runs), Key: "k"})
				require.NoError(b, err)
				early, late = early+turnTimes[150].Sub(turnTimes[50])/100, late+turnTimes[6000].Sub(turnTimes[4000])/2000
			}
			b.ReportMetric(float64(late)/float64(early), "late/early")
			b.ReportMetric(float64(late.Microseconds())/float64(2*b.N), "µs/step")
		})
	}
}

// BenchmarkResume compares the time to the first model call of a run resumed at step
// 10,000 with the time to read and decode its state as one record.
func BenchmarkResume(b *testing.B) {
	db := openBenchSQLite(b)
	options := agent.Options{Store: store.New(db), Conversation: "c", Key: "k"}
	var suspend context.CancelFunc
	a := newBenchAgent(b, func(turn int) bool {
		if turn == 5000 {
			suspend()
		}
		return true
	})
	resume := func() agent.State {
		var ctx context.Context
		ctx, suspend = context.WithCancel(b.Context())
		defer suspend()
		result, err := a.Run(ctx, "go", options)
		require.ErrorIs(b, err, context.Canceled)
		return result.State
	}
	text, err := json.Marshal(resume())
	require.NoError(b, err)
	require.NoError(b, db.Commit(b.Context(), driver.Change{Conversation: "baseline", Entries: []driver.Entry{{Log: "state", Position: 1, Data: text}}}))

	var resuming, reading time.Duration
	for b.Loop() {
		start := time.Now()
		resume()
		resumed := time.Now()
		page, err := db.Read(b.Context(), "baseline", "state", 0, 1)
		require.NoError(b, err)
		require.NoError(b, json.Unmarshal(page[0].Data, new(agent.State)))
		resuming, reading = resuming+resumed.Sub(start), reading+time.Since(resumed)
	}
	b.ReportMetric(float64(resuming)/float64(reading), "resume/read")
}

// BenchmarkLiveHeap measures the live heap per turn of a run on SQLite, at turns 1,000 and 10,000.
func BenchmarkLiveHeap(b *testing.B) {
	live := map[int]float64{}
	a := newBenchAgent(b, func(turn int) bool {
		if turn == 0 || turn == 1000 || turn == 10000 {
			var stats runtime.MemStats
			runtime.GC()
			runtime.GC() // the second empties every sync.Pool
			runtime.ReadMemStats(&stats)
			live[turn] = float64(stats.HeapAlloc)
		}
		return turn < 10000
	})
	for b.Loop() {
		_, err := a.Run(b.Context(), "go", agent.Options{Store: store.New(openBenchSQLite(b)), Conversation: "c", Key: "k"})
		require.NoError(b, err)
	}
	b.ReportMetric((live[1000]-live[0])/1000, "B/turn@1000")
	b.ReportMetric((live[10000]-live[0])/10000, "B/turn@10000")
}
