package driversuite

import (
	"fmt"
	"math"
	"slices"

	"github.com/agentconform/agentconform/conformance/internal/engine"
	. "github.com/agentconform/agentconform/conformance/internal/suite/driversuite/testcase" //nolint:staticcheck // the generators consist of this package's literals
	"github.com/agentconform/agentconform/driver"
)

// generator draws the operations of one program. It takes names and positions from small sets,
// so that operations often affect the same records.
//
// Each generate function uses unusual input only of the kind that its rule covers, so that the
// rule that fails identifies the bug. The order of the draws determines which cases a seed gives.
type generator struct {
	draw          draw
	conversations []string
	names         []string // of logs, runs and admissions
	positions     []int64
	handleCount   int
	specialData   []Data // if set, a third of the records get one of these
	dataCount     int    // makes the other records' data unique
}

func newGenerator(d draw) *generator {
	return &generator{
		draw: d, conversations: []string{"c", "d"}, names: []string{"a", "b", "e"},
		positions: []int64{1, 2, 3, 4, 5, 6, 7, 8}, handleCount: 1,
	}
}

func (g *generator) pick[V any](choices ...V) V   { return engine.Pick(g.draw, choices...) }
func (g *generator) cycle[V any](choices ...V) V  { return engine.Cycle(g.draw, choices...) }
func (g *generator) shuffle[V any](items []V) []V { return engine.Shuffle(g.draw, items) }

// drawBetween returns the results of low to high calls of drawItem.
func (g *generator) drawBetween[V any](low, high int, drawItem func() V) []V {
	return buildSlice(g.draw.Int(low, high), drawItem)
}

// buildSlice returns the results of count calls of newItem.
func buildSlice[V any](count int, newItem func() V) (items []V) {
	for range count {
		items = append(items, newItem())
	}
	return items
}

// weightedOps lists ways to draw an operation, each with its relative frequency.
type weightedOps []struct {
	weight int
	drawOp func() Op
}

// drawWeighted draws count operations from choices.
func (g *generator) drawWeighted(count int, choices weightedOps) []Op {
	var table []func() Op
	for _, choice := range choices {
		table = append(table, slices.Repeat([]func() Op{choice.drawOp}, choice.weight)...)
	}
	return buildSlice(count, func() Op { return table[g.draw.Percentile()*len(table)/100]() })
}

// makeNames returns "c1", "c2" and so on, count names in all.
func makeNames(count int) (names []string) {
	for i := range count {
		names = append(names, fmt.Sprint("c", i+1))
	}
	return names
}

var (
	closeAll  = Op{Kind: CloseAll}
	verifyAll = Op{Kind: VerifyAll}
	// queryKinds are the kinds that call the five read methods of a driver.
	queryKinds = []Kind{Head, Run, Admission, Read, Scan}
)

func newProgram(ops ...Op) Program { return Program{Ops: ops} }
func newScan(limit int) Op         { return Op{Kind: Scan, Limit: limit} }
func newPurgeCommit(conversation string) Op {
	return Op{Kind: Commit, Conversation: conversation, Purge: true}
}
func newTrimCommit(conversation string, trims ...Trim) Op {
	return Op{Kind: Commit, Conversation: conversation, Trims: trims}
}
func commitEntries(conversation string, puts ...Put) Op {
	return Op{Kind: Commit, Conversation: conversation, Entries: puts}
}
func commitRuns(conversation string, puts ...Put) Op {
	return Op{Kind: Commit, Conversation: conversation, Runs: puts}
}

func withSecondHandle(op Op) Op {
	op.Handle = 1
	return op
}

func withPurge(op Op) Op {
	op.Purge = true
	return op
}

func (g *generator) drawHandle() int  { return g.draw.Percentile() * g.handleCount / 100 }
func (g *generator) drawName() string { return g.pick(g.names...) }

// drawBoundaryPosition draws a position near one at which an encoding of numbers changes its
// width: an integer type, a power of ten or of two, or a digit's ASCII code.
func (g *generator) drawBoundaryPosition() int64 {
	var boundary int64
	switch g.draw.Percentile() / 25 {
	case 0:
		boundary = 1 << g.pick(7, 8, 15, 16, 24, 31, 32, 52, 53)
	case 1:
		boundary = int64(math.Pow10(1 + g.draw.Percentile()*15/100))
	case 2:
		boundary = 1 << (1 + g.draw.Percentile()*53/100)
	default:
		boundary = g.pick[int64](2, 9, 10, 47, 58, driver.MaxPosition)
	}
	return min(max(1, boundary+g.pick[int64](-2, -1, 0, 1)), driver.MaxPosition)
}

// useBoundaryPositions replaces g.positions with 1, 2 and three adjacent pairs at boundaries.
func (g *generator) useBoundaryPositions() {
	g.positions = []int64{1, 2}
	for range 3 {
		position := g.drawBoundaryPosition()
		g.positions = append(g.positions, position, min(position+1, driver.MaxPosition))
	}
}

// drawData returns one of g.specialData, or else a value that is unique in the program.
func (g *generator) drawData() Data {
	if len(g.specialData) > 0 && g.draw.OneIn(3) {
		return g.pick(g.specialData...)
	}
	g.dataCount++
	return NewText(fmt.Sprint("v", g.dataCount))
}

// drawEntries returns a put of count entries in log, at consecutive positions from start.
func (g *generator) drawEntries(log string, start int64, count int) Put {
	return Put{Name: log, Position: start, ExtraCount: count - 1, Data: g.drawData()}
}

func (g *generator) drawEntry() Put { return g.drawEntries(g.drawName(), g.pick(g.positions...), 1) }
func (g *generator) drawRun() Put {
	return Put{Name: g.drawName(), Active: !g.draw.OneIn(3), Data: g.drawData()}
}
func (g *generator) drawAdmission() Put { return Put{Name: g.drawName(), Data: g.drawData()} }

// drawTrim draws a range between two of g.positions, which sometimes extends to an end of the log.
func (g *generator) drawTrim() Trim {
	from, to := g.pick(g.positions...), g.pick(g.positions...)
	if g.draw.OneIn(8) {
		to = g.pick[int64](1, driver.MaxPosition)
	}
	return Trim{Log: g.drawName(), From: min(from, to), To: max(from, to)}
}

func (g *generator) drawEmptyCommit() Op {
	return Op{Kind: Commit, Handle: g.drawHandle(), Conversation: g.pick(g.conversations...)}
}

// drawPutCommit draws a commit of a few records of each kind, with no trim or purge.
func (g *generator) drawPutCommit() Op {
	op := g.drawEmptyCommit()
	op.Entries = g.drawBetween(0, 4, g.drawEntry)
	op.Runs = g.drawBetween(0, 2, g.drawRun)
	op.Admissions = g.drawBetween(0, 2, g.drawAdmission)
	return op
}

// drawFullCommit draws a commit of an entry, an active run and an admission under each of g.names.
func (g *generator) drawFullCommit(conversation string) Op {
	op := Op{Kind: Commit, Handle: g.drawHandle(), Conversation: conversation}
	for _, name := range g.names {
		op.Entries = append(op.Entries, g.drawEntries(name, 1, 1))
		op.Runs = append(op.Runs, Put{Name: name, Active: true, Data: g.drawData()})
		op.Admissions = append(op.Admissions, Put{Name: name, Data: g.drawData()})
	}
	return op
}

// drawMultiStepCommit draws a full commit with more entries, and optionally a trim and a purge. A
// store needs several statements for it, between which a fault can occur.
func (g *generator) drawMultiStepCommit(conversation string) Op {
	op := g.drawFullCommit(conversation)
	op.Entries[0].ExtraCount = g.pick(0, 3, 20)
	if g.draw.OneIn(2) {
		op.Trims = []Trim{{Log: op.Entries[0].Name, From: 1, To: 30}}
	}
	op.Purge = g.draw.OneIn(6)
	return op
}

// drawCommit draws a commit with any combination of puts, trims and a purge.
func (g *generator) drawCommit() Op {
	op := g.drawPutCommit()
	if g.draw.OneIn(6) {
		op = g.drawEmptyCommit()
	}
	op.Purge = g.draw.OneIn(12)
	if g.draw.OneIn(3) {
		op.Trims = g.drawBetween(1, 3, g.drawTrim)
	}
	return op
}

// withWrongVersion gives op an expected version below or above the current one.
func (g *generator) withWrongVersion(op Op) Op {
	op.VersionOffset = g.pick[int64](-1, -1, -1, -2, -1<<40, -1<<40, 1, 1, 2000, 1<<32)
	return op
}

func (g *generator) drawConflictingCommit() Op { return g.withWrongVersion(g.drawCommit()) }
func (g *generator) drawVerifyAll() Op         { return Op{Kind: VerifyAll, Handle: g.drawHandle()} }
func (g *generator) drawReopen() Op            { return Op{Kind: Open, Handle: g.drawHandle()} }
func (g *generator) drawHead() Op              { return g.drawQueryOf(Head) }
func (g *generator) drawRead() Op              { return g.drawQueryOf(Read) }
func (g *generator) drawScan() Op              { return g.drawQueryOf(Scan) }
func (g *generator) drawQuery() Op {
	return g.drawQueryOf(g.pick(Head, Head, Run, Admission, Read, Read, Scan))
}

// drawQueryOf draws the arguments of a read operation of kind.
func (g *generator) drawQueryOf(kind Kind) Op {
	op := Op{Kind: kind, Handle: g.drawHandle()}
	if kind != Scan {
		op.Conversation = g.pick(g.conversations...)
	}
	if kind != Scan && kind != Head {
		op.Name = g.drawName()
	}
	if kind == Scan || kind == Read || kind == ReadAll {
		op.Limit = g.pick(1, 2, 3, 100, driver.MaxPage, driver.MaxPage)
	}
	if (kind == Read || kind == ReadAll) && g.draw.OneIn(2) {
		op.After = g.pick(g.positions...)
	}
	return op
}

// drawEachQuery draws one operation of each of queryKinds.
func (g *generator) drawEachQuery() (ops []Op) {
	for _, kind := range queryKinds {
		ops = append(ops, g.drawQueryOf(kind))
	}
	return ops
}
