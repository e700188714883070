package driversuite

import (
	"slices"

	. "github.com/agentconform/agentconform/conformance/internal/suite/driversuite/testcase" //nolint:staticcheck // the generators consist of this package's literals
	"github.com/agentconform/agentconform/driver"
)

const (
	// bulkCount is a number of records above the most that one change can put.
	bulkCount = 12_000
	// maxBulkCommits bounds the commits that write a bulk of records, for a driver with a small MaxItems.
	maxBulkCommits = 250
)

// commitRecords returns a commit of puts to "c": as entries if kind is Read, and otherwise as runs or admissions.
func commitRecords(kind Kind, puts ...Put) Op {
	byKind := map[Kind][]Put{kind: puts}
	return Op{Kind: Commit, Conversation: "c", Entries: byKind[Read], Runs: byKind[Run], Admissions: byKind[Admission]}
}

// generateLimitChanges commits one change that is exactly at a limit of the driver: the most
// records or the most data, for each kind of record. Its first case exceeds the declared limits.
func generateLimitChanges(g *generator) Program {
	limits := g.draw.Target.Limits
	mostRecords := Put{Name: "a", Position: 1, Active: true, ExtraCount: limits.MaxItems - 1, Data: NewText("v")}
	mostData := listLargestPuts(limits)
	return g.cycle(
		buildOversizeChanges(limits),
		newProgram(commitRecords(Read, mostRecords)),
		newProgram(commitRecords(Run, mostRecords), newScan(driver.MaxPage)),
		newProgram(commitRecords(Admission, mostRecords)),
		newProgram(commitRecords(Read, mostData...)),
		newProgram(commitRecords(Run, mostData...), newScan(driver.MaxPage)),
		newProgram(commitRecords(Admission, mostData...)))
}

// listLargestPuts returns records of the maximum size, and a smaller one if needed, whose data
// totals limits.MaxChange. The total is lower if limits.MaxItems records cannot reach it.
func listLargestPuts(limits driver.Limits) []Put {
	recordSize := min(limits.MaxData, limits.MaxChange)
	recordCount := min(limits.MaxChange/recordSize, limits.MaxItems)
	puts := []Put{{Name: "a", Position: 1, Active: true, ExtraCount: recordCount - 1, Data: Data{PadSize: recordSize}}}
	if remainder := limits.MaxChange % recordSize; remainder > 0 && recordCount < limits.MaxItems {
		puts = append(puts, Put{Name: "b", Position: 1, Active: true, Data: Data{PadSize: remainder}})
	}
	return puts
}

// buildOversizeChanges exceeds by one each of limits that is lower than the contract's. Every
// such change starts with a valid 1-byte entry, which must not be stored either.
func buildOversizeChanges(limits driver.Limits) Program {
	var ops []Op
	validEntry := Put{Name: "first", Position: 1, Data: NewText("a")}
	addOversize := func(op Op) {
		op.Oversize, op.Entries = true, append([]Put{validEntry}, op.Entries...)
		ops = append(ops, op)
	}
	recordSize := min(limits.MaxData, limits.MaxChange)
	for _, kind := range []Kind{Read, Run, Admission} {
		if limits.MaxData < driver.MaxData {
			addOversize(commitRecords(kind, Put{Name: "a", Position: 1, Data: Data{PadSize: limits.MaxData + 1}}))
		}
		if limits.MaxItems < driver.MaxItems {
			addOversize(commitRecords(kind, Put{Name: "a", Position: 1, ExtraCount: limits.MaxItems - 1}))
		}
		if limits.MaxChange < driver.MaxChange && limits.MaxChange/recordSize < driver.MaxItems-2 {
			addOversize(commitRecords(kind, listLargestPuts(limits)...))
		}
		if recordSize < driver.MaxData/4 { // a record exactly at the limit, if that is cheap
			ops = append(ops, commitRecords(kind, Put{Name: "b", Position: 1, Data: Data{PadSize: recordSize}}))
		}
	}
	if limits.MaxItems < driver.MaxItems {
		addOversize(newTrimCommit("c", slices.Repeat([]Trim{{Log: "b", From: 1, To: 1}}, limits.MaxItems)...))
	}
	return Program{Ops: append(ops, verifyAll, commitEntries("c", validEntry))}
}

// generateHighestPositions reads the highest positions of a log, after each of them.
func generateHighestPositions(g *generator) Program {
	ops := []Op{commitEntries("c", g.drawEntries("a", 1, 1), g.drawEntries("a", driver.MaxPosition-2, 3))}
	for after := int64(driver.MaxPosition - 3); after <= driver.MaxPosition; after++ {
		ops = append(ops, Op{Kind: Read, Conversation: "c", Name: "a", After: after, Limit: g.pick(1, driver.MaxPage)})
	}
	return Program{Ops: ops}
}

// limitBulkCount returns count, or fewer if the driver would need over maxBulkCommits to put them.
func (g *generator) limitBulkCount(count int) int {
	return min(count, maxBulkCommits*g.draw.Target.Limits.MaxItems)
}

// drawLongLog draws the commits of count entries to the log "a", from position 1.
func (g *generator) drawLongLog(count int) (ops []Op) {
	for written := 0; written < count; written += driver.MaxItems {
		ops = append(ops, commitEntries("c", g.drawEntries("a", int64(written+1), min(count-written, driver.MaxItems))))
	}
	return ops
}

// generateLimitTrims trims the highest positions, the most ranges that one change allows, and
// ranges of 10,000 entries and more. Few entries remain, so reading them back takes few calls.
func generateLimitTrims(g *generator) Program {
	trimAllButEnds := func(trimmedCount int) Program {
		trimmedCount = g.limitBulkCount(trimmedCount)
		trim := newTrimCommit("c", Trim{Log: "a", From: 3, To: int64(trimmedCount + 2)})
		trim.Entries = []Put{g.drawEntries("b", 1, 1)} // present only if the whole trim is applied
		return Program{Ops: append(g.drawLongLog(trimmedCount+4), trim)}
	}
	switch g.draw.Index % 4 {
	case 0:
		return newProgram(commitEntries("c", g.drawEntries("a", 1, 2), g.drawEntries("a", driver.MaxPosition-3, 4)),
			newTrimCommit("c", Trim{Log: "a", From: driver.MaxPosition - 1, To: driver.MaxPosition - 1}), verifyAll,
			newTrimCommit("c", Trim{Log: "a", From: driver.MaxPosition, To: driver.MaxPosition}), verifyAll,
			newTrimCommit("c", Trim{Log: "a", From: 1, To: driver.MaxPosition}))
	case 1: // every other position, with entries under the first, the middle and the last trims
		trims := make([]Trim, g.draw.Target.Limits.MaxItems)
		for i := range trims {
			trims[i] = Trim{Log: "a", From: int64(2*i + 1), To: int64(2*i + 1)}
		}
		middle := int64(len(trims))
		fill := commitEntries("c", g.drawEntries("a", 1, 20), g.drawEntries("a", middle, 20), g.drawEntries("a", max(1, 2*middle-18), 20))
		return newProgram(fill, newTrimCommit("c", trims...))
	case 2:
		return trimAllButEnds(driver.MaxItems)
	}
	return trimAllButEnds(2 * bulkCount)
}

// generateBulkPurges purges more records of one kind than a change can put. The runs and
// admissions have 12 name prefixes, since the executor reads back three records of each put.
func generateBulkPurges(g *generator) Program {
	const prefixes = "abcdefghijkl"
	kind := g.cycle(Read, Run, Admission, Run)
	if kind == Read {
		return Program{Ops: append(g.drawLongLog(g.limitBulkCount(2*bulkCount)), newPurgeCommit("c"))}
	}
	var puts []Put
	for _, prefix := range prefixes {
		puts = append(puts, Put{Name: string(prefix), Active: g.draw.Index%4 == 1, ExtraCount: g.limitBulkCount(bulkCount)/len(prefixes) - 1, Data: g.drawData()})
	}
	half := len(puts) / 2
	return newProgram(commitRecords(kind, puts[:half]...), commitRecords(kind, puts[half:]...),
		Op{Kind: Head, Conversation: "c"}, newPurgeCommit("c"), newScan(driver.MaxPage))
}
