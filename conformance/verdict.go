package conformance

import (
	"slices"

	"github.com/agentconform/agentconform/conformance/report"
	"github.com/agentconform/agentconform/conformance/subject"
)

// computeVerdict summarizes one subject's checks, regardless of known failures.
func computeVerdict(s report.Subject) report.Verdict {
	switch {
	case slices.ContainsFunc(s.Checks, func(c report.Check) bool { return c.Status == report.Fail }):
		return report.Broken
	case isInconclusive(s):
		return report.NoVerdict
	case isPartial(s):
		return report.Partial
	}
	return report.Conforms
}

// computeGate summarizes all subjects for CI, allowing for known failures.
func computeGate(result *report.Report, acceptPartial bool) report.Verdict {
	anySubject := func(predicate func(report.Subject) bool) bool { return slices.ContainsFunc(result.Subjects, predicate) }
	switch {
	case anySubject(func(s report.Subject) bool { return slices.ContainsFunc(s.Checks, report.Check.FailsGate) }):
		return report.Broken
	case !acceptPartial && anySubject(func(s report.Subject) bool { return isPartial(s) && !isInconclusive(s) }):
		return report.Partial
	case anySubject(isInconclusive):
		return report.NoVerdict
	}
	return report.Conforms
}

func isPartial(s report.Subject) bool {
	traits, _ := subject.ParseTraits(s.Traits) // Traits.Names produced them
	return traits.Has(subject.Partial)
}

func isInconclusive(s report.Subject) bool {
	return s.Error != "" || slices.ContainsFunc(s.Checks, report.Check.LacksVerdict)
}
