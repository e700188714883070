package batch

import "github.com/agentconform/agentconform/driver"

// rowWeight is the fixed cost of writing one record or trim, in bytes of data.
const rowWeight = 1 << 10

// WeighChange estimates the cost of applying change, as a weight for [Queue.Submit]:
// the size of its data in bytes, plus 1 KiB for each record and each trim.
func WeighChange(change driver.Change) int {
	weight := rowWeight * (len(change.Trims) + len(change.Entries) + len(change.Runs) + len(change.Admissions))
	for _, entry := range change.Entries {
		weight += len(entry.Data)
	}
	for _, run := range change.Runs {
		weight += len(run.Data)
	}
	for _, admission := range change.Admissions {
		weight += len(admission.Data)
	}
	return weight
}
