package script

import (
	"embed"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/agentconform/agentconform/conformance/internal/shim"
	"github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite/value"
)

//go:embed templates/*.py templates/*.mjs
var templates embed.FS

// A script repeats a case that depends on timing for this many seconds. Each kill costs the start of a process.
const (
	raceSeconds = 20
	killSeconds = 60
)

// Render returns a standalone script that exits with 1 while the store has the bug, and with 0 otherwise.
func (c Case) Render() string {
	w := &writer{Case: c, processes: map[int]bool{}, modules: map[string]bool{}, helpers: map[string]bool{}}
	w.writeStatements()
	w.writeExpectation()

	var text strings.Builder
	comment, renderer := w.choose("# ", "// "), value.Renderer{Language: c.Language}
	fmt.Fprintf(&text, "%[1]s%[2]s\n%[1]sUsage: %[3]s THIS_FILE [MODULE [SECONDS]]\n"+
		"%[1]sIt exits with 1 if it reproduces the failure, 0 if it does not, and 2 if it cannot create a store.\n\n", comment, c.Title, w.choose("python3", "node"))
	if c.Language == shim.Python {
		for _, module := range slices.Sorted(maps.Keys(w.modules)) {
			fmt.Fprintf(&text, "import %s\n", module)
		}
		text.WriteString("\n")
	}
	text.WriteString(w.choose("\nasync def run_case(location, round_number):\n", "async function runCase(location, roundNumber) {\n"))
	for _, number := range slices.Sorted(maps.Keys(w.processes)) {
		fmt.Fprintf(&text, w.choose("    process%[1]d = await start_process(%[1]d, location)\n", "  const process%[1]d = await startProcess(%[1]d, location);\n"), number+1)
	}
	text.WriteString(w.choose("    result = {}\n", "  const result = {};\n"))
	if len(w.variables) > 0 {
		fmt.Fprintf(&text, w.choose("    global %s\n", "  let %s;\n"), strings.Join(w.variables, ", "))
	}
	text.WriteString(w.body.String() + w.choose("\n\n", "}\n\n"))
	for _, name := range slices.Sorted(maps.Keys(w.helpers)) {
		text.WriteString(w.inlineHelpers(name))
	}
	text.WriteString(w.readTemplate("runner"))
	cleanUp, serve := w.choose("close_all", "closeAll"), ""
	if len(w.processes) > 0 {
		text.WriteString("\n" + w.readTemplate("processes"))
		cleanUp, serve = w.choose("close_all, close_other_stores", "closeAll, closeOtherStores"), w.choose("", "if (process.send) serve();\nelse ")
	}
	environment := value.Dict{}
	for _, variable := range shim.DisabledTelemetry {
		name, setting, _ := strings.Cut(variable, "=")
		environment[name] = setting
	}
	fmt.Fprintf(&text, w.choose(
		"\nos.environ.update(%s)\nload_module(%s)\nif __name__ == \"__main__\":\n    %sasyncio.run(main(run_case, %d, %s))\n",
		"Object.assign(process.env, %s);\nawait loadModule(%s);\n%sawait main(runCase, %d, %s);\n"),
		renderer.Render(environment), renderer.Render(c.ModulePath), serve, w.seconds, cleanUp)
	return text.String()
}

func (w *writer) readTemplate(name string) string {
	text, err := templates.ReadFile("templates/" + name + string(w.Language))
	if err != nil {
		panic(err) // the templates are embedded
	}
	return string(text) + "\n"
}

var exportedFunction = regexp.MustCompile(`(?m)^export (?:async )?function (\w+)`)

// inlineHelpers returns the source of one of the shim's helper files, and a variable that stands for that module.
func (w *writer) inlineHelpers(name string) string {
	source := shim.ReadSource(name, w.Language)
	if w.Language == shim.Python {
		return fmt.Sprintf("%s\n\n%s = __import__(\"sys\").modules[__name__]\n\n", source, name)
	}
	var functions []string
	for _, match := range exportedFunction.FindAllStringSubmatch(source, -1) {
		functions = append(functions, match[1])
	}
	return fmt.Sprintf("%s\nconst %s = { %s };\n\n", source, name, strings.Join(functions, ", "))
}
