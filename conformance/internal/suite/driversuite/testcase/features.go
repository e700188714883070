package testcase

import (
	"maps"
	"regexp"
	"slices"
)

// The features that a program can use, besides the kinds of its operations. Once a failing
// program is shrunk, those that remain describe what triggers the bug.
const (
	UnusualNames   = "unusual names"
	UnusualData    = "unusual data"
	HighPositions  = "high positions"
	SeveralEntries = "several entries"
	ManyRecords    = "many records"
	Overwrites     = "overwrites"
	Trims          = "trims"
	Purges         = "purges"
	WrongVersions  = "wrong versions"
	SeveralHandles = "several handles"
	Reopens        = "reopens"
	EndedContexts  = "ended contexts"
	MutatedBuffers = "mutated buffers"
)

// plainText matches the names and data that no store treats specially, such as "c" and "v12".
var plainText = regexp.MustCompile(`^[a-z]\d{0,4}$`)

func isUnusualName(name string) bool { return name != "" && !plainText.MatchString(name) }
func (d Data) isUnusual() bool       { return d.PadSize > 0 || !plainText.Match(d.Bytes) }

// ListFeatures returns the features that p uses, and the kinds of its operations that inject a
// fault or make concurrent calls, sorted.
func (p Program) ListFeatures() []string {
	type recordKey struct {
		conversation, name string
		list               int
		position           int64
	}
	features, written, entryCount := map[string]bool{}, map[recordKey]bool{}, 0
	addIf := func(isUsed bool, feature string) {
		if isUsed {
			features[feature] = true
		}
	}
	VisitOps(p.Ops, func(op Op) {
		addIf(slices.Contains([]Kind{Locked, Concurrent, Cancel, Close, Kill}, op.Kind), string(op.Kind))
		addIf(op.Kind == Open || op.Kind == CloseAll, Reopens)
		addIf(isUnusualName(op.Conversation) || isUnusualName(op.Name), UnusualNames)
		addIf(len(op.Trims) > 0, Trims)
		addIf(op.Purge, Purges)
		addIf(op.VersionOffset != 0, WrongVersions)
		addIf(op.Handle != 0, SeveralHandles)
		addIf(op.EndedContext != "", EndedContexts)
		for _, put := range op.Entries {
			entryCount += put.ExtraCount + 1
			addIf(put.Position >= 10, HighPositions)
		}
		for list, puts := range [][]Put{op.Entries, op.Runs, op.Admissions} {
			for _, put := range puts {
				key := recordKey{op.Conversation, put.Name, list, put.Position}
				addIf(written[key], Overwrites)
				written[key] = true
				addIf(isUnusualName(put.Name), UnusualNames)
				addIf(put.Data.isUnusual(), UnusualData)
			}
		}
	})
	addIf(entryCount > 1, SeveralEntries)
	addIf(p.sumTotals().records >= 100, ManyRecords)
	addIf(p.MutateBuffers, MutatedBuffers)
	return slices.Sorted(maps.Keys(features))
}
