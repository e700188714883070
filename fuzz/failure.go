package fuzz

import (
	"fmt"
	"strconv"
	"strings"
)

// failure is a broken law and the trace that breaks it.
type failure struct {
	law    Law
	steps  []string // one line for each message
	detail string
}

// maxRepeatedLines is the number of identical consecutive steps above which a report prints a range.
const maxRepeatedLines = 40

func (f *failure) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "%s is broken: %s\n\n", f.law, lawStatements[f.law])
	for start, end := 0, 0; start < len(f.steps); start = end {
		for end < len(f.steps) && f.steps[end] == f.steps[start] {
			end++
		}
		if end-start > maxRepeatedLines {
			fmt.Fprintf(&text, "  %d-%d. %s\n", start+1, end, f.steps[start])
			continue
		}
		for i := start; i < end; i++ {
			fmt.Fprintf(&text, "  %*d. %s\n", len(strconv.Itoa(len(f.steps))), i+1, f.steps[i])
		}
	}
	return text.String() + "\n  " + strings.ReplaceAll(f.detail, "\n", "\n  ")
}

// extractUserFrames returns the frames of stack between the panic and the first frame of this
// package or package machine.
func extractUserFrames(stack []byte) string {
	_, frames, _ := strings.Cut(string(stack), "\npanic(")
	lines := strings.Split(frames, "\n")
	// A frame is two lines, and the first frame is the panic itself.
	for i := 2; i < len(lines); i += 2 {
		if strings.Contains(lines[i], "agentconform/fuzz.") || strings.Contains(lines[i], "agentconform/reference/machine.") {
			return strings.Join(lines[2:i], "\n")
		}
	}
	return frames
}
