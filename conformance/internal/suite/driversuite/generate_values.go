package driversuite

import (
	"fmt"

	. "github.com/agentconform/agentconform/conformance/internal/suite/driversuite/testcase" //nolint:staticcheck // the generators consist of this package's literals
	"github.com/agentconform/agentconform/driver"
)

const valuesPerCase = 8

// generateSpecialValues stores the next valuesPerCase of specialValues, and one followed by random bytes.
func generateSpecialValues(g *generator) Program {
	values := make([]Data, valuesPerCase)
	for i := range values {
		values[i] = specialValues[(g.draw.Index*valuesPerCase+i)%len(specialValues)]
	}
	return buildRoundTrip(append(values, Data{Bytes: values[0].Bytes, PadSize: g.draw.Int(1, 300)}))
}

// generateBoundarySizes stores data whose size is near a power of two or ten, or just over a common limit.
func generateBoundarySizes(g *generator) Program {
	sizes := g.cycle(
		listPowerBoundaries(2, 2, 128), listPowerBoundaries(2, 256, 2048), listPowerBoundaries(2, 4096, 16<<10), listPowerBoundaries(2, 32<<10, 64<<10),
		listPowerBoundaries(10, 10, 10_000), []int64{100_001, 128<<10 + 1, 400<<10 + 1}, []int64{1<<20 + 1})
	var values []Data
	for _, size := range sizes {
		values = append(values, Data{PadSize: int(size), Compressible: g.draw.OneIn(3)})
	}
	return buildRoundTrip(values)
}

// listPowerBoundaries returns n-1, n and n+1 for each n = low·baseᵏ up to high.
func listPowerBoundaries(base, low, high int64) (numbers []int64) {
	for n := low; n <= high; n *= base {
		numbers = append(numbers, n-1, n, n+1)
	}
	return numbers
}

// buildRoundTrip stores each value in each kind of record, and verifies it before and after reopening.
func buildRoundTrip(values []Data) Program {
	var ops []Op
	for i, data := range values {
		name := fmt.Sprint("n", i)
		op := commitEntries("c", Put{Name: "a", Position: int64(i + 1), Data: data})
		op.Runs, op.Admissions = []Put{{Name: name, Active: true, Data: data}}, []Put{{Name: name, Data: data}}
		ops = append(ops, op)
	}
	return Program{Ops: append(ops, verifyAll, closeAll)}
}

// generateSimilarRecordNames uses one group of similarNames as logs, run IDs and admission keys.
// It fills every log, then trims a different position of each and updates its run and admission.
func generateSimilarRecordNames(g *generator) Program {
	g.names = g.cycle(similarNames...)
	conversation := g.names[0]
	ops := []Op{g.drawFullCommit(conversation), newScan(1)}
	for i, name := range g.shuffle(g.names) {
		op := newTrimCommit(conversation, Trim{Log: name, From: int64(i + 2), To: int64(i + 2)})
		op.Runs, op.Admissions = []Put{{Name: name, Active: i%2 == 0, Data: g.drawData()}}, []Put{{Name: name, Data: g.drawData()}}
		ops[0].Entries = append(ops[0].Entries, g.drawEntries(name, 2, len(g.names)))
		ops = append(ops, op)
	}
	return Program{Ops: append(ops, newScan(2), verifyAll, closeAll)}
}

// generateSimilarConversationNames uses one group of similarNames as conversations.
func generateSimilarConversationNames(g *generator) Program {
	g.conversations = g.shuffle(g.cycle(similarNames...))
	g.names = g.conversations[:1]
	return Program{Ops: g.drawIsolationOps()}
}

// generateKeyCollisions uses names that collide if a store joins them into one key with one of
// two separators. With ":", ("a", "b:c") collides with ("a:b", "c"), and the log "c:1" has the
// prefix of the log "c".
func generateKeyCollisions(g *generator) Program {
	var ops []Op
	for i := range 2 {
		separator := separators[(2*g.draw.Index+i)%len(separators)]
		g.conversations, g.names = []string{"a", "a" + separator + "b"}, []string{"c", "b" + separator + "c"}
		ops = append(ops, g.drawIsolationOps()...)
		ops = append(ops,
			commitEntries("a", g.drawEntries("c", 11, 1), g.drawEntries("c"+separator+"1", 1, 1)),
			Op{Kind: Read, Conversation: "a", Name: "c", Limit: 10},
			newTrimCommit("a", Trim{Log: "c", From: 1, To: driver.MaxPosition}))
	}
	return Program{Ops: ops}
}

// drawIsolationOps fills every conversation. It then purges, trims and refills each in turn,
// and verifies that the others are unchanged.
func (g *generator) drawIsolationOps() (ops []Op) {
	for _, conversation := range g.conversations {
		ops = append(ops, g.drawFullCommit(conversation))
	}
	ops = append(ops, newScan(1))
	for _, conversation := range g.conversations {
		refill := withPurge(g.drawFullCommit(conversation))
		refill.Trims = []Trim{{Log: g.names[len(g.names)-1], From: 1, To: 1}}
		ops = append(ops, refill, verifyAll)
	}
	return append(ops, newScan(2))
}
