package report

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// CounterexampleFormat is the version of the counterexample file.
const CounterexampleFormat = 1

// ErrOtherJSON is a JSON object that is no counterexample, not even a damaged one.
var ErrOtherJSON = errors.New(`not a counterexample: it has no "format" and no "case"`)

const maxCounterexampleSize = 16 << 20

// Counterexample is a failing case as data. It replays without a seed, on any subject.
type Counterexample struct {
	Format  int             `json:"format"`
	Rule    string          `json:"rule"`
	Subject string          `json:"subject"` // the one it was found on
	Story   []string        `json:"story"`   // for people; a replay ignores it
	Kind    string          `json:"kind"`    // which of the rule's kinds of case it is
	Case    json.RawMessage `json:"case"`
}

// ReadCounterexample reads a saved counterexample of at most 16 MiB.
func ReadCounterexample(r io.Reader) (Counterexample, error) {
	var saved Counterexample
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), maxCounterexampleSize+1))
	if err != nil {
		return saved, err
	}
	if len(text) > maxCounterexampleSize {
		return saved, errors.New("not a counterexample: larger than 16 MiB")
	}
	if err := json.Unmarshal(text, &saved); err != nil {
		return saved, fmt.Errorf("not a counterexample: %w", err)
	}
	switch {
	case saved.Format == 0 && len(saved.Case) == 0:
		return saved, ErrOtherJSON
	case saved.Format == 0 || saved.Rule == "" || saved.Kind == "" || len(saved.Case) == 0:
		return saved, errors.New(`not a counterexample: it needs "format", "rule", "kind" and "case"`)
	case saved.Format != CounterexampleFormat:
		return saved, fmt.Errorf("counterexample has format %d, and this version reads %d", saved.Format, CounterexampleFormat)
	}
	return saved, nil
}

// ReadCounterexampleFile is [ReadCounterexample] for a file, which its errors name.
func ReadCounterexampleFile(path string) (Counterexample, error) {
	file, err := os.Open(path)
	if err != nil {
		return Counterexample{}, err
	}
	saved, err := ReadCounterexample(file)
	if err := errors.Join(err, file.Close()); err != nil {
		return saved, fmt.Errorf("%s: %w", path, err)
	}
	return saved, nil
}

// Text returns the content of the counterexample's file.
func (c Counterexample) Text() (string, error) {
	text, err := json.MarshalIndent(c, "", "  ")
	return string(text) + "\n", err
}
