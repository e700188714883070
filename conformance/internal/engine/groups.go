package engine

import (
	"cmp"
	"regexp"
	"slices"
	"sync"

	"github.com/agentconform/agentconform/conformance/internal/harness"
	"github.com/agentconform/agentconform/conformance/report"
)

// failureGroups sorts a subject's failures by cause, so that one bug gives one report.
type failureGroups struct {
	// firstShrink is locked while the run's first failure is shrunk, and new cases wait for it.
	firstShrink sync.RWMutex
	shrinkMu    sync.Mutex // one failure is shrunk at a time, so that each sees the earlier causes

	mu     sync.Mutex
	causes []cause
}

// cause is the first failure of a group.
type cause struct {
	rule report.Rule
	tags []string
}

func (g *failureGroups) waitForFirstShrink() {
	g.firstShrink.RLock()
	defer g.firstShrink.RUnlock()
}

// variableText matches the parts of an error message that differ between cases.
var variableText = regexp.MustCompile(`(?s)"(?:\\.|[^"\\])*"?|'[^']*'|\S*[/\d]\S*`)

// getTags returns what identifies the cause of violation. A malfunction is identified by its
// message, whichever case met it.
func getTags(violation *harness.Violation) []string {
	if violation.IsMalfunction() {
		return []string{variableText.ReplaceAllString(violation.Got, "*")}
	}
	return violation.Tags
}

func containsAll(tags, subset []string) bool {
	return len(subset) > 0 && !slices.ContainsFunc(subset, func(tag string) bool { return !slices.Contains(tags, tag) })
}

// findCause returns the rule ID of an earlier failure with the same cause as violation, or "".
// A failure and a warning are never grouped, so that a warning cannot hide a failure.
func (g *failureGroups) findCause(rule report.Rule, violation *harness.Violation) string {
	g.mu.Lock()
	defer g.mu.Unlock()
	tags := getTags(violation)
	for _, c := range g.causes {
		if c.rule.Advisory == rule.Advisory && (containsAll(tags, c.tags) || containsAll(c.tags, tags)) {
			return c.rule.ID
		}
	}
	return ""
}

func (g *failureGroups) isEmpty() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return len(g.causes) == 0
}

func (g *failureGroups) addCause(rule report.Rule, violation *harness.Violation) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.causes = append(g.causes, cause{rule, getTags(violation)})
}

// assignPrimaries makes the smallest failure of each group the one that the others refer to.
// Known failures are left out. A sequential failure is preferred to a racy one, and on a tie the one that was found first.
func (g *failureGroups) assignPrimaries(results []report.Check) {
	rank := map[bool]int{true: 1}
	for _, c := range g.causes {
		if slices.ContainsFunc(g.causes, func(other cause) bool { return other.rule.ID == c.rule.ID && !slices.Equal(other.tags, c.tags) }) {
			continue // the rule has several bugs, and stays the primary of each
		}
		var group []*report.Check
		for i := range results {
			if check := &results[i]; check.Failure != nil && !check.Known && cmp.Or(check.SameCauseAs, check.ID) == c.rule.ID {
				group = append(group, check)
			}
		}
		if len(group) == 0 {
			continue
		}
		primary := slices.MinFunc(group, func(a, b *report.Check) int {
			return cmp.Or(rank[a.Failure.Racy]-rank[b.Failure.Racy], len(a.Failure.Story)-len(b.Failure.Story), rank[a.ID != c.rule.ID]-rank[b.ID != c.rule.ID])
		})
		for _, check := range group {
			check.SameCauseAs = primary.ID
		}
		primary.SameCauseAs = ""
	}
}
