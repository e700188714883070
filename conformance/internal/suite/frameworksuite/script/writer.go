package script

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agentconform/agentconform/conformance/internal/shim"
	"github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite/value"
)

// writer renders the body of a script's run_case function, and records what that needs.
type writer struct {
	Case
	body      strings.Builder
	seconds   int // for which the script repeats the case
	processes map[int]bool
	modules   map[string]bool // to import, in Python
	helpers   map[string]bool
	variables []string // of the primary process
	// comparesWithReference is set if the first two rounds find the results that a killed call may leave.
	comparesWithReference bool
}

func (w *writer) choose(python, javaScript string) string {
	return shim.Choose(w.Language, python, javaScript)
}

// writeLine writes one statement at that depth of indentation.
func (w *writer) writeLine(depth int, format string, args ...any) {
	line := fmt.Sprintf(format, args...)
	if w.Language == shim.JavaScript && !strings.HasSuffix(line, "{") && line != "}" && !strings.HasPrefix(line, "//") {
		line += ";"
	}
	w.body.WriteString(strings.Repeat(w.choose("    ", "  "), depth) + line + "\n")
}

// writeBlock writes a compound statement, whose header ends with ":" or "{".
func (w *writer) writeBlock(depth int, header string, writeBody func()) {
	w.writeLine(depth, "%s", header)
	writeBody()
	if w.Language == shim.JavaScript {
		w.writeLine(depth, "}")
	}
}

// writeFunction writes an asynchronous function with no parameters, which can assign the case's variables.
func (w *writer) writeFunction(depth int, name string, writeBody func()) {
	w.writeBlock(depth, fmt.Sprintf(w.choose("async def %s():", "async function %s() {"), name), writeBody)
}

func (w *writer) writeIf(depth int, condition string, writeBody func()) {
	w.writeBlock(depth, fmt.Sprintf(w.choose("if %s:", "if (%s) {"), condition), writeBody)
}

func (w *writer) render(v any) string { return value.Renderer{Language: w.Language}.Render(v) }

// noteImports records the modules that v needs.
func (w *writer) noteImports(v any) {
	value.Walk(v, func(part any) {
		switch part := part.(type) {
		case value.Module:
			w.modules[string(part)] = true
		case value.Typed:
			w.modules[part.Type] = true
		case value.Helpers:
			w.helpers[string(part)] = true
		}
	})
}

// renderExpression returns the expression that performs s in its own process, and the variable that keeps its value, if any.
func (w *writer) renderExpression(s Statement) (expression, variable string) {
	r := value.Renderer{Language: w.Language, Store: s.Store}
	switch s.Kind {
	case Open:
		return fmt.Sprintf("await %s(%s)", w.choose("open_store", "openStore"), strings.TrimSuffix("location, "+r.RenderArguments(s.Args, nil), ", ")), s.Store
	case Close:
		return fmt.Sprintf("await %s(%s)", w.choose("close_store", "closeStore"), s.Store), ""
	}
	w.noteImports(value.List{s.Receiver, s.Args, s.Keywords})
	if s.Assign != "" {
		variable = r.Render(value.Variable(s.Assign))
	}
	format := map[string]string{
		"read": "%s", "call": "await asyncio.to_thread(lambda: %s)", "iterate": "await asyncio.to_thread(lambda: list(%s))",
		"async-iterate": w.choose("[item async for item in %s]", "await collect(%s)"),
	}[s.Style]
	if format == "" {
		format = "await %s"
	}
	return fmt.Sprintf(format, renderCall(r, s)), variable
}

// writeAction writes an Open, Close or Call. If keepsResult is set, its value goes into the script's result
// variable. startTime is the variable with the instant at which another process starts it, or "".
func (w *writer) writeAction(s Statement, depth int, keepsResult bool, startTime string) {
	expression, variable := w.renderExpression(s)
	switch {
	case s.Process > 0:
		w.processes[s.Process] = true
		renderRun := func(expression, name, startTime string) string {
			return fmt.Sprintf("await process%d.run(%s)", s.Process+1, strings.TrimSuffix(strings.Join([]string{w.quote(expression), w.render(name), startTime}, ", "), ", "))
		}
		if variable != "" {
			w.writeLine(depth, "%s", renderRun(expression, variable, startTime))
			expression, startTime = variable, ""
		}
		name := "_"
		if keepsResult {
			name = "result"
		}
		expression = renderRun(expression, name, startTime)
	case variable != "":
		if !slices.Contains(w.variables, variable) {
			w.variables = append(w.variables, variable)
		}
		if w.Language == shim.Python && depth > 1 {
			w.writeLine(depth, "globals()[%q] = %s", variable, expression)
		} else {
			w.writeLine(depth, "%s = %s", variable, expression)
		}
		expression = variable
	}
	if keepsResult {
		w.writeLine(depth, "result[%d] = %s", s.ID, expression)
	} else if variable == "" {
		w.writeLine(depth, "%s", expression)
	}
}

// quote returns a string literal for source code, which is ASCII, in single quotes so that it stays readable.
func (w *writer) quote(source string) string {
	return "'" + strings.NewReplacer(`\`, `\\`, "'", `\'`).Replace(source) + "'"
}

// writeStatements writes the case. The model learns what a race or a kill did from the reads that follow it. If
// the case then goes on, its expectation depends on those results, so a round counts only if they recur.
func (w *writer) writeStatements() {
	relation, followsOverlap := w.Expectation.Relation, false
	for i, s := range w.Statements {
		goesOn := slices.ContainsFunc(w.Statements[i+1:], func(later Statement) bool {
			return later.isOverlap() || later.Kind == Call && !later.IsReadBack && !later.IsAuxiliary
		})
		if followsOverlap && goesOn && s.IsReadBack && s.Error == "" && relation != Succeeds {
			w.writeAction(s, 1, true, "")
			isOrdered := relation != HasSameItems && relation != HasAllItems && relation != HasOnlyItems
			w.writeLine(1, "%s(result[%d], %s, %s)", w.choose("require_state", "requireState"), s.ID, w.render(listScalars(s.Result)), w.render(isOrdered))
			continue
		}
		followsOverlap = followsOverlap || s.isOverlap()
		switch s.Kind {
		case Concurrent:
			w.writeRace(s)
		case Kill:
			w.writeKill(s, w.Expectation.Relation == Unchecked && !goesOn)
		default:
			w.writeStatement(s, 1, "")
		}
	}
}

// writeStatement writes an Open, Close or Call, which must end as it did in the recorded case.
func (w *writer) writeStatement(s Statement, depth int, startTime string) {
	relation, isSelected := w.Expectation.Relation, w.isSubjectOfExpectation(s)
	wrap := func(format string) {
		name := fmt.Sprintf("call%d_%s", s.ID, s.Store)
		w.writeFunction(depth, name, func() { w.writeAction(s, depth+1, false, startTime) })
		w.writeLine(depth, format, name)
	}
	switch {
	case s.IsReadBack && !isSelected && s.Assign == "":
	case isSelected && relation == IsFasterThan:
		w.modules["time"] = true
		w.writeLine(depth, "%s", w.choose("start = time.perf_counter()", "const start = performance.now()"))
		w.writeAction(s, depth, false, startTime)
		w.writeLine(depth, "%s", w.choose("got = (time.perf_counter() - start) * 1000", "const got = performance.now() - start"))
	case isSelected && relation == Fails:
		wrap(`check(await raises(%s), "no error", "an error")`)
	case isSelected && relation == Succeeds:
		wrap(w.choose("await check_success(%s)", "await checkSuccess(%s)"))
	case s.Error != "":
		wrap(w.choose("await require_error(%s)", "await requireError(%s)"))
	default:
		w.writeAction(s, depth, isSelected, startTime)
	}
}

// isSubjectOfExpectation is [Case.isSelected] for a statement. An expectation with no selection is about the
// Open that failed, and any that raced with it.
func (w *writer) isSubjectOfExpectation(s Statement) bool {
	if s.Kind != Open || len(w.Expectation.Selections) > 0 {
		return s.Kind == Call && w.isSelected(s.ID)
	}
	return s.Error != "" || slices.ContainsFunc(slices.Concat(w.Statements[len(w.Statements)-1].Sequences...), func(racer Statement) bool { return racer.Store == s.Store })
}

// writeRace writes a function for each racer. With several processes, their first calls start at one instant.
func (w *writer) writeRace(s Statement) {
	w.seconds = max(w.seconds, raceSeconds)
	sequences := slices.DeleteFunc(slices.Clone(s.Sequences), func(sequence []Statement) bool { return len(sequence) == 0 })
	// A racer in this process blocks it while it waits for the start, so the others' requests are sent first.
	slices.SortStableFunc(sequences, func(a, b []Statement) int { return b[0].Process - a[0].Process })
	var names []string
	startTime := ""
	if len(sequences) > 0 && sequences[0][0].Process > 0 {
		startTime = fmt.Sprintf("start%d_%s", sequences[0][0].ID, sequences[0][0].Store)
	}
	for _, sequence := range sequences {
		name := fmt.Sprintf("racer%d_%s", sequence[0].ID, sequence[0].Store)
		names = append(names, name)
		w.writeFunction(1, name, func() {
			if startTime != "" && sequence[0].Process == 0 {
				w.writeLine(2, "%s(%s)", w.choose("wait_until", "waitUntil"), startTime)
			}
			for _, nested := range sequence {
				if nested.Error == "" || w.isSubjectOfExpectation(nested) {
					w.writeStatement(nested, 2, startTime)
					continue
				}
				w.writeLine(2, "%s This call raised an error, which may not recur. Omitting it equals an error with no effect", w.choose("#", "//"))
				w.writeIf(2, w.choose("round_number % 2 == 0", "roundNumber % 2 === 0"), func() { w.writeStatement(nested, 3, startTime) })
			}
		})
	}
	if startTime != "" {
		w.writeLine(1, w.choose("%s = schedule_start()", "const %s = scheduleStart()"), startTime)
	}
	w.writeLine(1, "await race(%s)", strings.Join(names, ", "))
}

// writeKill writes a kill. With hasReferenceRounds, round 1 omits the interrupted call and round 2 completes it.
func (w *writer) writeKill(s Statement, hasReferenceRounds bool) {
	w.processes[s.Process] = true
	if len(s.Sequences) > 0 {
		w.seconds, w.comparesWithReference = killSeconds, hasReferenceRounds
		interrupted := s.Sequences[0][0]
		expression, _ := w.renderExpression(interrupted)
		writeInterruption := func(depth int) {
			w.writeLine(depth, "await process%d.%s(%s, %.5f)", s.Process+1, w.choose("kill_during", "killDuring"), w.quote(expression), s.Delay.Seconds())
		}
		if !hasReferenceRounds {
			writeInterruption(1)
			return
		}
		w.writeIf(1, w.choose("round_number == 2", "roundNumber === 2"), func() { w.writeAction(interrupted, 2, false, "") })
		w.writeIf(1, w.choose("round_number > 2", "roundNumber > 2"), func() { writeInterruption(2) })
	}
	w.writeLine(1, w.choose("process%d.kill()", "await process%d.kill()"), s.Process+1)
}
