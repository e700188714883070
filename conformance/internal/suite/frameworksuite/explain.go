package frameworksuite

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/agentconform/agentconform/conformance/internal/harness"
	"github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite/script"
	"github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite/value"
)

var openClause = Clause{ID: "open", Text: "A new client can be created on a location.", Source: "the module's contract"}

// explain turns the error of a case into a violation, with a trace and a script. It returns
// any error that is not the subject's fault as it is.
func (s *session) explain(err error) error {
	if opening, ok := errors.AsType[openError](err); ok {
		err = &Mismatch{Clause: openClause, Exception: opening.cause, Expectation: script.Expectation{Relation: script.Succeeds}}
	}
	c := script.Case{
		Language: s.target.Language, ModulePath: s.target.module.Path, Statements: s.statements,
	}
	mismatch, ok := errors.AsType[*Mismatch](err)
	if !ok {
		if _, isSkip := errors.AsType[harness.Skip](err); err == nil || isSkip {
			return err
		}
		// If the subject hung or exited, the harness keeps this trace and supplies the rest.
		return errors.Join(err, &harness.TraceError{Trace: c.Trace()})
	}
	clause := mismatch.Clause
	c.Expectation, c.Title = mismatch.Expectation, fmt.Sprintf("%s: %s (%s)", clause.ID, clause.Text, clause.Source)
	violation := &harness.Violation{Trace: c.Trace(), Clause: c.Title, Script: c.Render(), ScriptExtension: string(c.Language)}
	violation.Got, violation.Want = describeMismatch(c, mismatch)
	violation.Want = cmp.Or(mismatch.Note, violation.Want)
	if mismatch.Exception != nil {
		violation.Log = mismatch.Exception.Traceback
	}
	violation.Tags = []string{clause.ID, classifyDifference(mismatch) + mismatch.Tag}
	return violation
}

// describeMismatch returns the got and want lines of a failure.
func describeMismatch(c script.Case, m *Mismatch) (got, want string) {
	r := value.Renderer{Language: c.Language, Abbreviate: true}
	got = r.Render(m.Got)
	if selections := m.Expectation.Selections; len(selections) == 1 && len(selections[0].Path) > 0 {
		got = r.RenderPath("result", c.FindResult(selections[0].CallID), selections[0].Path) + " is " + got
	}
	switch m.Expectation.Relation {
	case script.Succeeds:
		return harness.ErrorPrefix + m.Exception.Error(), "no error"
	case script.Fails:
		return "no error", "an error"
	case script.Equals:
		return got, r.Render(m.Expectation.Want)
	case script.IsOneOf:
		return got, "one of " + r.Render(m.Expectation.Want)
	case script.HasSameItems, script.HasAllItems, script.HasOnlyItems:
		gotItems, wantItems := value.GetItems(m.Got), value.GetItems(m.Expectation.Want)
		var parts []string
		if missing := value.Subtract(wantItems, gotItems); len(missing) > 0 && m.Expectation.Relation != script.HasOnlyItems {
			parts = append(parts, "also "+r.Render(missing))
		}
		if extra := value.Subtract(gotItems, wantItems); len(extra) > 0 && m.Expectation.Relation != script.HasAllItems {
			parts = append(parts, "without "+r.Render(extra))
		}
		return got, "these items, but " + strings.Join(parts, " and ")
	default:
		return got, ""
	}
}

// classifyDifference tells apart two bugs that break one clause, such as a lost NUL and changed bytes.
func classifyDifference(m *Mismatch) string {
	if m.Expectation.Relation != script.Equals {
		return fmt.Sprint("relation ", m.Expectation.Relation)
	}
	got, gotIsDict := m.Got.(value.Dict)
	if expected, isDict := m.Expectation.Want.(value.Dict); isDict && gotIsDict {
		for _, key := range slices.Sorted(maps.Keys(expected)) {
			if _, isPresent := got[key]; !isPresent {
				return "lost " + classifyKey(key)
			}
		}
	}
	return value.Classify(m.Expectation.Want) + " became " + value.Classify(m.Got)
}

func classifyKey(key string) string {
	if strings.HasSuffix(key, "__proto__") {
		return "prototype key"
	}
	return "key: " + value.Classify(key)
}
