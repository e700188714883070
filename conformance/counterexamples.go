package conformance

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"

	"github.com/agentconform/agentconform/conformance/internal/engine"
	"github.com/agentconform/agentconform/conformance/report"
)

var unsafeInFileName = regexp.MustCompile(`[^A-Za-z0-9_]+`)

// saveCounterexample writes a failure's counterexample and script to directory, and records their paths. A
// file is named by its content, so that none overwrites another.
func saveCounterexample(failure *report.Failure, directory string) error {
	saved := failure.Counterexample
	digest := sha256.Sum256(append([]byte(saved.Subject), saved.Case...))
	path := filepath.Join(directory, fmt.Sprintf("%s-%x.json", unsafeInFileName.ReplaceAllString(saved.Rule, "-"), digest[:4]))
	text, err := saved.Text()
	if err == nil {
		err = os.MkdirAll(directory, 0o777)
	}
	if err == nil {
		err = os.WriteFile(path, []byte(text), 0o666)
	}
	if err == nil && failure.Script != "" {
		failure.ScriptFile = strings.TrimSuffix(path, ".json") + failure.ScriptExtension
		err = os.WriteFile(failure.ScriptFile, []byte(failure.Script), 0o666)
	}
	if err != nil {
		return fmt.Errorf("save the counterexample: %w", err)
	}
	failure.File = path
	return nil
}

// loadCounterexamples returns the counterexamples in dir, and ignores other JSON files, such as reports.
func loadCounterexamples(dir string) (cases []report.Counterexample, _ error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil, nil
	}
	for _, entry := range entries {
		if entry.IsDir() || !strings.EqualFold(filepath.Ext(entry.Name()), ".json") {
			continue
		}
		path := filepath.Join(dir, entry.Name())
		saved, err := report.ReadCounterexampleFile(path)
		if errors.Is(err, report.ErrOtherJSON) {
			continue
		}
		if err != nil {
			return nil, err
		}
		if err := engine.ValidateCounterexample(listAllChecks(), saved); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		cases = append(cases, saved)
	}
	return cases, err
}
