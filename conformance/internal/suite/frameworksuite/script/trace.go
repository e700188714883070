package script

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agentconform/agentconform/conformance/internal/shim"
	"github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite/value"
	"github.com/agentconform/agentconform/internal/secret"
)

// Trace returns the calls that matter to the failure, one step each, abbreviated.
func (c Case) Trace() (steps []string) {
	for _, s := range c.Statements {
		if step := c.describe(s); step != "" {
			steps = append(steps, step)
		}
	}
	return steps
}

// FindResult returns the result of the call with that ID.
func (c Case) FindResult(id int) any {
	for _, s := range c.Statements {
		for _, call := range append(slices.Concat(s.Sequences...), s) {
			if call.Kind == Call && call.ID == id {
				return call.Result
			}
		}
	}
	return nil
}

// isSelected reports whether the expectation is about the call with that ID.
func (c Case) isSelected(id int) bool {
	return slices.ContainsFunc(c.Expectation.Selections, func(s Selection) bool { return s.CallID == id })
}

// describe returns the step for s, or "" if the trace leaves it out.
func (c Case) describe(s Statement) string {
	r := value.Renderer{Language: c.Language, Store: s.Store, Abbreviate: true}
	var text string
	switch {
	case s.Kind == Concurrent:
		lines := []string{"at the same time:"}
		for _, sequence := range s.Sequences {
			var steps []string
			for _, nested := range sequence {
				if nested.Kind == Open {
					steps = append(steps, "open "+nested.Store+describeOutcome(nested))
				} else if step := c.describe(nested); step != "" {
					steps = append(steps, step)
				}
			}
			lines = append(lines, "- "+strings.Join(steps, "\n  then "))
		}
		return strings.Join(lines, "\n")
	case s.Kind == Kill && len(s.Sequences) > 0:
		return "SIGKILL during " + c.describe(s.Sequences[0][0])
	case s.Kind == Kill:
		text = "SIGKILL"
	case s.Kind == Close:
		text = "close " + s.Store
	case s.Kind == Open && (s.Error != "" || len(s.Args) > 0):
		text = fmt.Sprintf("%s = %s(%s)", s.Store, shim.Choose(c.Language, "create_store", "createStore"), strings.TrimSuffix("location, "+r.RenderArguments(s.Args, nil), ", "))
	case s.Kind == Open, (s.IsAuxiliary || s.IsReadBack) && !c.isSelected(s.ID):
		return ""
	default:
		text = renderCall(r, s)
		if s.Assign != "" {
			text = r.Render(value.Variable(s.Assign)) + " = " + text
		}
	}
	return text + describeOutcome(s)
}

// renderCall returns the expression that makes the call s, with no await.
func renderCall(r value.Renderer, s Statement) string {
	text := strings.TrimSuffix(r.Render(s.Receiver)+"."+s.Method, ".")
	if s.Style == "read" {
		return text
	}
	return text + "(" + r.RenderArguments(s.Args, s.Keywords) + ")"
}

func describeOutcome(s Statement) (text string) {
	if s.Process > 0 {
		text = fmt.Sprintf(" [in process %d]", s.Process+1)
	}
	if s.Error != "" {
		firstLine, _, _ := strings.Cut(s.Error, "\n")
		text += " → " + secret.KeepHead(firstLine, 200)
	}
	return text
}
