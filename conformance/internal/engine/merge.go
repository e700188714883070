package engine

import (
	"cmp"
	"slices"

	"github.com/agentconform/agentconform/conformance/report"
)

// splitByKind returns one check for each property of a check that reports each kind, so that their
// searches are independent. It returns any other check whole.
func (c BoundCheck) splitByKind() (parts []BoundCheck) {
	for _, property := range c.properties {
		if c.reportsEachKind && property.countCases() > 0 {
			part := c
			part.properties = []boundProperty{property}
			parts = append(parts, part)
		}
	}
	if parts == nil {
		return []BoundCheck{c}
	}
	return parts
}

// statusPrecedence orders the statuses of a check's parts: the first one present is the check's.
var statusPrecedence = []report.Status{report.Fail, report.Warn, report.Inconclusive, report.Skipped, report.Pass, report.Waived}

// mergeParts combines the results of the searches of one check. It keeps each failure that has a
// cause of its own, and if there is none, one that refers to another rule.
func mergeParts(parts []report.Check) report.Check {
	rank := map[bool]int{true: 1}
	slices.SortStableFunc(parts, func(a, b report.Check) int {
		return cmp.Or(slices.Index(statusPrecedence, a.Status)-slices.Index(statusPrecedence, b.Status), rank[a.SameCauseAs != ""]-rank[b.SameCauseAs != ""])
	})
	merged := parts[0]
	for _, part := range parts[1:] {
		merged.Cases += part.Cases
		merged.CasesLeft += part.CasesLeft
		merged.Operations += part.Operations
		merged.Points += part.Points
		merged.Seconds += part.Seconds
		if part.Failure != nil && part.SameCauseAs == "" {
			merged.OtherFailures = append(merged.OtherFailures, part.Failure)
		}
	}
	return merged
}
