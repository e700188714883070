package secret

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// RedactCommand returns a shell command with xxxxx in place of every word that is not known to
// be harmless. Programs, existing paths, flag names and variable references remain. A
// [Masker] for the same command masks the withheld words in other text.
func RedactCommand(command string) string { return maskSpans(command, scanCommand(command).withheld) }

var (
	programName = regexp.MustCompile(`^[\w./+:\[-]+$`)
	// harmlessWord matches a flag name, a launcher's subcommand, or a script, which may be missing.
	harmlessWord = regexp.MustCompile(`^(?:|--?|-[A-Za-z]|--[a-z]+(?:-[a-z]+)*|-jar|-cp|run|exec|start|tsx|[\w./-]+\.(?:[cm]?[jt]s|py|rb|sh|jar))$`)
	flagPrefix   = regexp.MustCompile(`^--[a-z]+(?:-[a-z]+)*=`)
	exportPrefix = regexp.MustCompile(`^[A-Z_][A-Z\d_]*=`)

	publicVariables = []string{"PATH", "HOME", "PWD", "OLDPWD", "USER", "LOGNAME", "SHELL", "TMPDIR", "LANG", "TERM", "HOSTNAME"}
)

// commandScan is the result of classifying the words of a command.
type commandScan struct {
	withheld    []span
	credentials []credential

	command   string
	directory string // the operand of the last cd
}

func scanCommand(command string) *commandScan {
	s := &commandScan{command: command}
	file, err := syntax.NewParser(syntax.KeepComments(true), syntax.Variant(syntax.LangPOSIX)).Parse(strings.NewReader(command), "")
	if err != nil {
		s.withheld, s.credentials = []span{{0, len(command)}}, findInWithheld(command)
		return s
	}
	syntax.Walk(file, s.visitNode)
	return s
}

func (s *commandScan) visitNode(node syntax.Node) (visitChildren bool) {
	switch node := node.(type) {
	case *syntax.Comment:
		s.withheld = append(s.withheld, span{int(node.Pos().Offset()) + len("#"), int(node.End().Offset())})
	case *syntax.Redirect:
		if node.Hdoc != nil {
			s.scanWord(node.Hdoc, "", "")
		}
		return false
	case *syntax.CallExpr:
		s.scanCall(node)
		return false
	case *syntax.ParamExp:
		if name := node.Param.Value; !slices.Contains(publicVariables, name) && !s.isHarmless(os.Getenv(name)) {
			s.credentials = append(s.credentials, findInWithheld(os.Getenv(name))...)
		}
	case *syntax.Word:
		s.scanWord(node, "", "")
		return false
	}
	return true
}

func (s *commandScan) scanCall(call *syntax.CallExpr) {
	for _, assignment := range call.Assigns {
		if assignment.Value != nil {
			s.scanWord(assignment.Value, "", assignment.Name.Value)
		}
	}
	for i, word := range call.Args {
		if i == 0 {
			if !programName.MatchString(word.Lit()) {
				s.scanWord(word, "", "")
			}
			continue
		}
		program, previous, source := call.Args[0].Lit(), call.Args[i-1].Lit(), s.command[word.Pos().Offset():word.End().Offset()]
		prefix := flagPrefix.FindString(source)
		if prefix == "" && (program == "export" || program == "env") {
			prefix = exportPrefix.FindString(source)
		}
		name := strings.TrimSuffix(prefix, "=")
		if name == "" && strings.HasPrefix(previous, "-") && !strings.Contains(previous, "=") {
			name = previous
		}
		s.scanWord(word, prefix, name)
		if program == "cd" {
			s.directory = s.resolvePath(expandWord(word, os.Getenv))
		}
	}
}

// scanWord withholds what follows prefix in word, unless it is harmless as the value of the flag
// or variable name, which may be empty.
func (s *commandScan) scanWord(word *syntax.Word, prefix, name string) {
	literal := strings.TrimPrefix(expandWord(word, func(string) string { return "" }), prefix)
	expanded := strings.TrimPrefix(expandWord(word, os.Getenv), prefix)
	isSensitive := sensitiveName.MatchString(name) && !strings.ContainsAny(literal, "/.")
	if literal != "" && (isSensitive || !s.isHarmless(literal) && !s.isHarmless(expanded)) {
		s.withheld = append(s.withheld, span{int(word.Pos().Offset()) + len(prefix), int(word.End().Offset())})
		s.credentials = slices.Concat(s.credentials, findInWithheld(literal), findInVariable(name, expanded))
	}
	for _, part := range word.Parts {
		syntax.Walk(part, s.visitNode)
	}
}

func (s *commandScan) isHarmless(text string) bool {
	if harmlessWord.MatchString(text) || isExistingPath(s.resolvePath(text)) {
		return true
	}
	_, err := exec.LookPath(text)
	return err == nil
}

func (s *commandScan) resolvePath(path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		return os.Getenv("HOME") + "/" + rest
	}
	if s.directory == "" || filepath.IsAbs(path) {
		return path
	}
	return s.directory + "/" + path
}

// expandWord removes the quotes of word, replaces its variables using getVariable, and
// omits its other expansions. It runs no command.
func expandWord(word *syntax.Word, getVariable func(string) string) string {
	return expandParts(word.Parts, getVariable, unquotedEscape)
}

var (
	unquotedEscape = regexp.MustCompile(`\\(.)`)
	quotedEscape   = regexp.MustCompile("\\\\([$`\"\\\\])")
)

func expandParts(parts []syntax.WordPart, getVariable func(string) string, escape *regexp.Regexp) string {
	var text strings.Builder
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			text.WriteString(escape.ReplaceAllString(part.Value, "$1"))
		case *syntax.SglQuoted:
			text.WriteString(part.Value)
		case *syntax.DblQuoted:
			text.WriteString(expandParts(part.Parts, getVariable, quotedEscape))
		case *syntax.ParamExp:
			text.WriteString(getVariable(part.Param.Value))
		}
	}
	return text.String()
}
