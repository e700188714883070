package cli

import (
	"context"
	"errors"

	"github.com/agentconform/agentconform/conformance/report"
)

// toExitError turns a report into a command's result. runErr, an error from finishing the run
// or writing its output, makes the result inconclusive but never hides a broken rule.
func toExitError(result *report.Report, runErr error) error {
	if runErr != nil {
		printError(runErr)
	}
	switch {
	case result.Gate == report.Broken, result.Gate == report.Partial:
		return exitFail
	case runErr != nil, result.Gate == report.NoVerdict:
		return exitInconclusive
	}
	return nil
}

func getInterruptError(ctx context.Context) error {
	if ctx.Err() != nil {
		return errors.New("interrupted")
	}
	return nil
}
