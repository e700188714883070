package driversuite

import (
	"slices"

	. "github.com/agentconform/agentconform/conformance/internal/suite/driversuite/testcase" //nolint:staticcheck // the generators consist of this package's literals
	"github.com/agentconform/agentconform/driver"
)

// generateMixedCalls combines every kind of sequential call on up to three handles. Similar
// names, boundary positions and special data are each enabled in half of the cases.
func generateMixedCalls(g *generator) Program {
	g.handleCount = g.cycle(1, 2, 3)
	if g.draw.OneIn(2) {
		names := g.shuffle(g.pick(similarNames...))
		g.conversations, g.names = names[:2], names[:3]
	}
	if g.draw.OneIn(2) {
		g.useBoundaryPositions()
	}
	if g.draw.OneIn(2) {
		g.specialData = slices.Concat(specialValues, []Data{{PadSize: 300}, {PadSize: 5000}, {PadSize: 70_000, Compressible: true}})
	}
	var ops []Op
	if g.draw.Index%12 == 1 {
		// Detect a stale cache: one handle reads everything before and after each write of another.
		conversation := g.pick(g.conversations...)
		ops = []Op{verifyAll, newScan(driver.MaxPage)}
		for _, write := range []Op{g.drawFullCommit(conversation), g.drawFullCommit(conversation), newPurgeCommit(conversation)} {
			ops = append(ops, withSecondHandle(write), verifyAll, newScan(driver.MaxPage))
		}
	}
	return Program{Ops: append(ops, g.drawWeighted(200, weightedOps{
		{30, g.drawCommit}, {6, g.drawConflictingCommit}, {61, g.drawQuery},
		{1, g.drawReopen}, {1, func() Op { return closeAll }}, {1, g.drawVerifyAll},
	})...)}
}

// generateUnwrittenReads reads conversations and records that do not exist, before and after
// the store's only commit.
func generateUnwrittenReads(g *generator) Program {
	ops := g.drawEachQuery()
	g.conversations = []string{"c"}
	ops = append(ops, g.cycle(g.drawEmptyCommit(), g.drawPutCommit(), g.drawPutCommit()))
	g.conversations, g.names = []string{"c", "d"}, append(g.names, "n")
	return Program{Ops: append(g.shuffle(ops), buildSlice(30, g.drawQuery)...)}
}

// generateConflicts commits at the current version, below it and above it. It also resends the
// last change at its old version, which a driver must not accept as a duplicate.
func generateConflicts(g *generator) Program {
	g.handleCount = g.cycle(1, 2)
	var resend Op
	drawAndRemember := func() Op {
		op := g.drawCommit()
		resend = op
		resend.VersionOffset = -1
		return op
	}
	ops := []Op{g.drawConflictingCommit(), drawAndRemember()}
	if g.draw.Index%10 == 1 { // a version that does not fit in one byte
		ops = append(ops, Op{Kind: Commit, Conversation: "c", Repeats: 260})
	}
	return Program{Strict: true, Ops: append(ops, g.drawWeighted(60, weightedOps{
		{25, drawAndRemember}, {10, g.drawEmptyCommit},
		{25, g.drawConflictingCommit}, {10, func() Op { return g.withWrongVersion(g.drawEmptyCommit()) }},
		{8, func() Op { return resend }}, {20, g.drawHead}, {2, g.drawVerifyAll},
	})...)}
}

// generateBufferMutations overwrites the slices of each call after it has returned. A quarter
// of the cases do so after cancelled commits, which a driver may have left in a queue. Another
// quarter mutate nothing, so that the executor can detect a driver that reuses returned slices.
func generateBufferMutations(g *generator) Program {
	g.conversations, g.specialData = []string{"c"}, []Data{{PadSize: 100}, {PadSize: 9000}}
	if g.draw.Index%4 == 3 {
		g.conversations = makeNames(4)
		return Program{MutateBuffers: true, Ops: append([]Op{g.drawPutCommit()}, buildSlice(15, g.drawCancel)...)}
	}
	ops := append([]Op{g.drawFullCommit("c")}, g.drawWeighted(60, weightedOps{{1, g.drawPutCommit}, {4, g.drawQuery}})...)
	return Program{MutateBuffers: g.draw.Index%4 != 2, Ops: ops}
}

// generateLogReads writes sparse logs in random order of position, each position once, and
// reads pages of them. Some cases test one long or large log instead.
func generateLogReads(g *generator) Program {
	g.conversations, g.names = []string{"c"}, []string{"a", "b"}
	switch index := g.draw.Index; {
	case index%6 == 5:
		return generateLongLog(g)
	case index%30 == 12: // entries around each position at which a number gains a digit or a bit
		op := g.drawEmptyCommit()
		for _, position := range g.shuffle(slices.Concat(listPowerBoundaries(10, 10, driver.MaxPosition), listPowerBoundaries(2, 2, driver.MaxPosition))) {
			op.Entries = append(op.Entries, g.drawEntries("a", position, 1))
		}
		return newProgram(op, Op{Kind: ReadAll, Conversation: "c", Name: "a", Limit: 2})
	case index%30 == 6: // small entries between large ones, for a store that limits a page's bytes
		op := g.drawEmptyCommit()
		for i, size := range []int{1, 70_000, 1, 1<<20 + 1, 1, 4<<20 + 1, 1} {
			op.Entries = append(op.Entries, Put{Name: "a", Position: int64(i + 1), Data: Data{PadSize: size, Compressible: true}})
		}
		return newProgram(op)
	case index%6 > 0:
		g.useBoundaryPositions()
		g.positions = append(g.positions, buildSlice(6, g.drawBoundaryPosition)...)
	}
	unusedPositions := map[string][]int64{}
	for _, log := range g.names {
		unusedPositions[log] = g.shuffle(slices.Compact(slices.Sorted(slices.Values(g.positions))))
	}
	drawInsert := func() Op {
		op := g.drawEmptyCommit()
		for range g.draw.Int(1, 4) {
			if log := g.drawName(); len(unusedPositions[log]) > 0 {
				op.Entries = append(op.Entries, g.drawEntries(log, unusedPositions[log][0], 1))
				unusedPositions[log] = unusedPositions[log][1:]
			}
		}
		return op
	}
	return Program{Ops: g.drawWeighted(60, weightedOps{{2, drawInsert}, {6, g.drawRead}, {1, func() Op { return g.drawQueryOf(ReadAll) }}})}
}

// generateLongLog writes a log that exceeds common batch sizes. It pages through the last 2,100
// entries with several limits, and reads single pages at random offsets.
func generateLongLog(g *generator) Program {
	length := []int{1001, 2050, 257, driver.MaxItems, 1025}[g.draw.Index/6%5]
	start := g.pick[int64](1, 1, 900, 1<<32-500, driver.MaxPosition-int64(length)+1)
	ops := []Op{commitEntries("c", g.drawEntries("a", start, length))}
	for _, limit := range []int{driver.MaxPage, driver.MaxPage - 1, 500, 256, 100, 64 + g.draw.Int(0, 200)} {
		ops = append(ops, Op{Kind: ReadAll, Conversation: "c", Name: "a", After: start - 1 + int64(max(0, length-2100)), Limit: limit})
	}
	for range 12 {
		after := start - 1 + int64(g.draw.Percentile()*length/99)
		ops = append(ops, Op{Kind: Read, Conversation: "c", Name: "a", After: after, Limit: g.draw.Int(1, 70)})
	}
	return Program{Ops: ops}
}

// generateOverwrites puts a few records repeatedly, with data that is longer, shorter, equal or empty.
func generateOverwrites(g *generator) Program {
	g.conversations, g.names, g.positions = []string{"c"}, []string{"a", "b"}, []int64{1, 2, 3}
	g.specialData = []Data{
		{}, NewText("same"), NewText("same"),
		{PadSize: 40, Compressible: true}, {PadSize: 5000, Compressible: true}, {PadSize: 70_000, Compressible: true},
	}
	g.handleCount = g.cycle(1, 1, 2)
	return Program{Ops: g.drawWeighted(60, weightedOps{{10, g.drawPutCommit}, {15, g.drawQuery}, {2, g.drawVerifyAll}})}
}

// generateTrims fills logs and trims ranges of them, alone and with puts or a purge in the same change.
func generateTrims(g *generator) Program {
	g.names = []string{"a", "b"}
	switch index := g.draw.Index; {
	case index%10 == 9: // one range that exceeds common batch sizes
		from := int64(g.draw.Int(1, 3))
		return newProgram(commitEntries("c", g.drawEntries("a", 1, 2601)), newTrimCommit("c", Trim{Log: "a", From: from, To: 2597 + from}))
	case index%20 == 8: // 1,100 trims in one change, of every other entry
		var trims []Trim
		for position := int64(1); position < 2200; position += 2 {
			trims = append(trims, Trim{Log: "a", From: position, To: position})
		}
		return newProgram(commitEntries("c", g.drawEntries("a", 1, 2201)), newTrimCommit("c", trims...))
	case index%2 == 1:
		g.useBoundaryPositions()
	}
	drawRefill := func() Op {
		op := g.drawEmptyCommit()
		for _, log := range g.names {
			for _, position := range g.positions {
				op.Entries = append(op.Entries, g.drawEntries(log, position, 1))
			}
		}
		op.Runs, op.Admissions = []Put{g.drawRun()}, []Put{g.drawAdmission()} // which no trim may remove
		return op
	}
	drawTrimCommit := func() Op {
		op := g.drawEmptyCommit()
		op.Trims, op.Entries, op.Purge = g.drawBetween(1, 4, g.drawTrim), g.drawBetween(0, 2, g.drawEntry), g.draw.OneIn(20)
		return op
	}
	return Program{Ops: append(buildSlice(2, drawRefill), g.drawWeighted(50, weightedOps{{3, drawRefill}, {8, drawTrimCommit}, {8, g.drawRead}, {3, g.drawVerifyAll}})...)}
}

// generatePurges purges conversations, and then commits to them at the current version and at wrong ones.
func generatePurges(g *generator) Program {
	g.handleCount = g.cycle(1, 2)
	drawPurge := func() Op { return withPurge(g.pick(g.drawEmptyCommit(), g.drawEmptyCommit(), g.drawCommit())) }
	ops := []Op{g.drawFullCommit("c"), g.drawFullCommit("d")}
	switch g.draw.Index % 10 {
	case 3: // an unwritten conversation
		ops = []Op{drawPurge()}
	case 6: // many logs, since a real conversation has one for each run
		var entries []Put
		for _, log := range makeNames(130) {
			entries = append(entries, g.drawEntries(log, 1, 1))
		}
		return newProgram(commitEntries("c", entries...), newPurgeCommit("c"))
	case 9: // more records of each kind than common batch sizes
		puts := []Put{{Name: "a", Position: 1, ExtraCount: 1100, Active: true, Data: g.drawData()}}
		return newProgram(Op{Kind: Commit, Conversation: "c", Entries: puts, Runs: puts, Admissions: puts}, newPurgeCommit("c"), g.drawScan())
	}
	return Program{Ops: append(ops, g.drawWeighted(50, weightedOps{
		{12, g.drawPutCommit}, {6, drawPurge},
		{4, func() Op { return g.withWrongVersion(g.drawPutCommit()) }}, {1, func() Op { return g.withWrongVersion(drawPurge()) }},
		{14, g.drawQuery}, {3, g.drawVerifyAll},
	})...)}
}

// drawRunCommit draws a commit of one to three runs from drawRun.
func (g *generator) drawRunCommit(drawRun func() Put) Op {
	op := g.drawEmptyCommit()
	op.Runs = g.drawBetween(1, 3, drawRun)
	return op
}

// generateRunUpdates switches runs between active and ended, sometimes with unchanged data, and calls Head.
func generateRunUpdates(g *generator) Program {
	g.handleCount, g.specialData = g.cycle(1, 2), []Data{NewText("same")}
	if g.draw.Index%8 == 7 { // more active runs than a LIMIT would return, most of which then end
		return newProgram(
			commitRuns("c", Put{Name: "a", Active: true, ExtraCount: 1100, Data: g.drawData()}),
			Op{Kind: Head, Conversation: "c"},
			commitRuns("c", Put{Name: "a", ExtraCount: 1090, Data: g.drawData()}))
	}
	return Program{Ops: g.drawWeighted(60, weightedOps{
		{8, func() Op { return g.drawRunCommit(g.drawRun) }}, {2, g.drawPutCommit}, {1, g.drawEmptyCommit},
		{12, g.drawHead}, {3, func() Op { return g.drawQueryOf(Run) }},
	})}
}

// generateScans scans Recoverable, and starts, ends, updates and purges runs between its pages.
func generateScans(g *generator) Program {
	g.conversations, g.names, g.handleCount = []string{"c", "d", "f"}, []string{"a", "b", "e", "g"}, g.cycle(1, 2)
	if g.draw.Index%10 == 9 { // more than a page of active runs, between more than a page of ended ones
		return newProgram(
			commitRuns("c", Put{Name: "a", ExtraCount: 1200}, Put{Name: "b", Active: true, ExtraCount: 1010}),
			commitRuns("d", Put{Name: "a", ExtraCount: 1200}),
			commitRuns("f", Put{Name: "a", Active: true, ExtraCount: 30}),
			newScan(driver.MaxPage), newScan(100+g.draw.Int(0, 400)))
	}
	if g.draw.Index%20 == 8 { // many conversations, with one run each
		var ops []Op
		for i, conversation := range makeNames(130) {
			ops = append(ops, commitRuns(conversation, Put{Name: "a", Active: i%8 != 0}))
		}
		return Program{Ops: append(ops, newScan(driver.MaxPage), newScan(7))}
	}
	drawRefill := func() Op { return g.drawFullCommit(g.pick(g.conversations...)) }
	drawUpdate := func() Op {
		return g.drawRunCommit(func() Put { return Put{Name: g.drawName(), Active: g.draw.OneIn(2), Data: g.drawData()} })
	}
	betweenPages := weightedOps{{8, drawUpdate}, {1, func() Op { return withPurge(g.drawEmptyCommit()) }}, {1, drawRefill}, {1, g.drawScan}}
	drawScanWithWrites := func() Op {
		return Op{Kind: Scan, Handle: g.drawHandle(), Limit: g.draw.Int(1, 3), Nested: g.drawWeighted(g.draw.Int(1, 4), betweenPages)}
	}
	return Program{Ops: append(buildSlice(3, drawRefill), g.drawWeighted(20, weightedOps{{3, drawRefill}, {2, drawUpdate}, {3, g.drawScan}, {4, drawScanWithWrites}})...)}
}

// generateReopens closes and reopens the store between commits.
func generateReopens(g *generator) Program {
	g.handleCount = g.cycle(1, 1, 2)
	ops := []Op{g.drawFullCommit("c")}
	if g.draw.Index%12 == 5 { // enough commits to make a log-structured store compact
		ops = append(ops, Op{Kind: Commit, Conversation: "l", Repeats: 1030, Entries: []Put{g.drawEntry()}, Runs: []Put{g.drawRun()}}, closeAll, g.drawVerifyAll())
	}
	if g.draw.Index%6 == 1 { // two conversations with a version, but no record to recompute it from
		ops = append(ops, Op{Kind: Commit, Conversation: "e"}, g.drawFullCommit("p"), newPurgeCommit("p"), closeAll)
	}
	for range 4 {
		ops = append(ops, g.drawBetween(0, 6, g.drawCommit)...)
		if g.draw.OneIn(3) {
			ops = append(ops, g.drawConflictingCommit())
		}
		ops = append(ops, g.pick(closeAll, closeAll, g.drawReopen()), g.pick(g.drawVerifyAll(), g.drawVerifyAll(), g.drawCommit()), g.drawScan())
	}
	return Program{Ops: ops}
}
