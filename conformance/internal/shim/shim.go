// Package shim embeds the Python and JavaScript programs that load a user's module and forward
// calls to the objects that it creates. They contain no checking logic.
package shim

import (
	"embed"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/agentconform/agentconform/conformance/internal/process"
)

//go:embed files/*.py files/*.mjs
var files embed.FS

// Language is the language of a module.
type Language string

// The values are the extensions of the shim's files.
const (
	Python     Language = ".py"
	JavaScript Language = ".mjs"
)

// Choose returns python or javaScript, whichever is for l.
func Choose[T any](l Language, python, javaScript T) T {
	if l == Python {
		return python
	}
	return javaScript
}

// DetectLanguage returns the language of the module at path, from its extension.
func DetectLanguage(path string) (Language, error) {
	switch strings.ToLower(filepath.Ext(path)) {
	case ".py":
		return Python, nil
	case ".mjs", ".js", ".cjs", ".ts", ".mts", ".cts":
		return JavaScript, nil
	}
	return "", fmt.Errorf("the module is %q, want a file that ends in .py, .mjs, .js or .ts", path)
}

// ReadSource returns the text of the shim's file with that base name.
func ReadSource(name string, language Language) string {
	text, err := files.ReadFile("files/" + name + string(language))
	if err != nil {
		panic(err) // the files are embedded
	}
	return string(text)
}

// Install writes the shim's files to directory.
func Install(directory string) error {
	sources, err := fs.Sub(files, "files")
	if err != nil {
		return err
	}
	return os.CopyFS(directory, sources)
}

// DisabledTelemetry keeps a framework from sending traces of a check's calls anywhere.
var DisabledTelemetry = []string{
	"LANGSMITH_TRACING=false", "LANGSMITH_TRACING_V2=false", "LANGCHAIN_TRACING=false", "LANGCHAIN_TRACING_V2=false",
	"OPENAI_AGENTS_DISABLE_TRACING=1", "OTEL_SDK_DISABLED=true", "DO_NOT_TRACK=1",
}

// Start runs the shim that [Install] wrote to directory on the module at modulePath. interpreter is
// a shell command, or "" for python3 or node.
func Start(directory string, language Language, interpreter, modulePath string, callTimeout time.Duration) (*process.Process, error) {
	if interpreter == "" {
		interpreter = Choose(language, "python3", "node")
		if _, err := exec.LookPath(interpreter); err != nil {
			return nil, fmt.Errorf("%s is not on PATH: install it, or name another interpreter with --interpreter", interpreter)
		}
	}
	args := []string{filepath.Join(directory, "store_server"+string(language)), modulePath, fmt.Sprint(callTimeout.Seconds())}
	return process.StartShellOnPipes(interpreter+` "$@"`, args, DisabledTelemetry)
}
