package cli

import (
	"os"
	"regexp"
	"runtime/debug"
	"strings"

	"github.com/agentconform/agentconform/conformance/report"
	"github.com/agentconform/agentconform/internal/secret"
)

// buildReplayCommand returns the shell command that replays a saved failure.
func (f callFlags) buildReplayCommand(subject string, check report.Check) string {
	file := check.Failure.File
	if file == "" {
		return ""
	}
	if strings.HasPrefix(file, "-") {
		file = "./" + file
	}
	words := append(getInvocation(), "replay", file)
	if strings.HasPrefix(check.ID, f.module.Interface+"/") {
		words = append(words, "--interface", f.module.Interface, "--module", f.module.Path)
		if f.module.Interpreter != "" {
			words = append(words, "--interpreter", secret.RedactCommand(f.module.Interpreter))
		}
	} else if f.exec != "" {
		words = append(words, "--exec", secret.RedactCommand(f.exec))
	} else {
		words = append(words, "--store", subject)
	}
	if f.callTimeout != 0 {
		words = append(words, "--call-timeout", f.callTimeout.String())
	}
	return shellJoin(words)
}

// getInvocation returns the words that start this program again. The binary of a
// "go run" lives in a build directory, and may be gone by then.
func getInvocation() []string {
	if info, ok := debug.ReadBuildInfo(); ok && strings.Contains(os.Args[0], "go-build") {
		if dir, ok := strings.CutPrefix(info.Path, info.Main.Path); ok && info.Main.Path != "" {
			return []string{"go", "run", "." + dir}
		}
	}
	return []string{os.Args[0]}
}

var plainWord = regexp.MustCompile(`^[\w./:@%+,-]+$`)

// shellJoin quotes words for a POSIX shell.
func shellJoin(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = word
		if !plainWord.MatchString(word) {
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}
