package testcase

import (
	"cmp"
	"fmt"
	"slices"
)

// The limits on a whole program, with its repetitions. No generated program exceeds one.
const (
	maxTotalBytes        = 256 << 20
	maxTotalRecords      = 500_000
	maxTotalCalls        = 100_000
	maxTotalMilliseconds = 60_000
	// maxTotalWork bounds the operations times the stored size, since each may read or copy it all.
	maxTotalWork = 16 << 30
	// RecordOverhead is the approximate size of a record without its data, in bytes.
	RecordOverhead = 100
	largeSize      = 8 << 20
)

// totals is what a program describes. The fields are floats, since nested repetitions multiply.
type totals struct {
	bytes, records, operations, verifications, milliseconds float64
}

// add adds ops, each of which runs runCount times before its own repetitions.
func (t *totals) add(ops []Op, runCount float64) {
	for _, op := range ops {
		count := runCount * float64(op.Repeats+1)
		t.operations += count
		t.milliseconds += count * float64(op.Milliseconds)
		t.records += count * float64(len(op.Trims))
		if op.Kind == VerifyAll {
			t.verifications += count
		}
		for _, put := range op.listPuts() {
			t.records += count * float64(put.ExtraCount+1)
			t.bytes += count * float64(put.ExtraCount+1) * float64(len(put.Data.Bytes)+put.Data.PadSize)
		}
		t.add(op.Nested, count)
	}
}

func (op Op) listPuts() []Put { return slices.Concat(op.Entries, op.Runs, op.Admissions) }

func (p Program) sumTotals() (t totals) {
	t.add(p.Ops, 1)
	return t
}

// IsLarge reports whether the program sends many megabytes.
func (p Program) IsLarge() bool { return p.sumTotals().bytes >= largeSize }

// validateTotals returns an error if p exceeds a limit on a whole program.
func (p Program) validateTotals() error {
	conversations, names := map[string]bool{}, map[string]bool{}
	VisitOps(p.Ops, func(op Op) {
		conversations[op.Conversation] = true
		for _, put := range op.listPuts() {
			names[put.Name], names[put.NameAt(put.ExtraCount)] = true, true
		}
	})
	t := p.sumTotals()
	// Each verification, including the final one, reads every name in every conversation.
	callCount := t.operations + (t.verifications+1)*float64(len(conversations))*float64(len(names)+1)
	return cmp.Or(
		checkTotal("bytes of data", t.bytes, maxTotalBytes),
		checkTotal("puts and trims", t.records, maxTotalRecords),
		checkTotal("calls", callCount, maxTotalCalls),
		checkTotal("milliseconds of waiting", t.milliseconds, maxTotalMilliseconds),
		checkTotal("bytes to read back (operations times stored bytes)", t.operations*(t.bytes+RecordOverhead*t.records), maxTotalWork),
	)
}

func checkTotal(unit string, total, limit float64) error {
	if total > limit {
		return fmt.Errorf("the program describes %.0f %s in total, the limit is %.0f", total, unit, limit)
	}
	return nil
}
