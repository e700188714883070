package drivertarget

import (
	"context"
	"errors"

	"github.com/agentconform/agentconform/conformance/internal/harness"
	"github.com/agentconform/agentconform/conformance/subject"
	"github.com/agentconform/agentconform/driver"
)

// BaselineErrors are the errors that a driver returns to a single caller with no contention,
// as one behind an unreliable network does. The contract allows them, so a check may attribute
// such an error to its own actions only if the driver has none at baseline.
type BaselineErrors struct {
	BusyCommits, BusyReads, UnknownOutcomes bool
}

const baselineRounds = 250

func (b BaselineErrors) hasAll() bool { return b.BusyCommits && b.BusyReads && b.UnknownOutcomes }

// BaselineErrors measures them on the first call, which makes up to 1,000 calls. Call it only when
// about to report such an error as a violation.
func (t *Target) BaselineErrors() BaselineErrors { return t.getBaselineErrors() }

func (t *Target) measureBaselineErrors(ctx context.Context) (seen BaselineErrors) {
	// If the probe fails, it has seen no such errors, and the violation stands.
	_ = t.runProbe(ctx, harness.CaseOptions{}, func(ctx context.Context, env *Env) error {
		handle, err := env.PrimaryHost().Open(ctx, env.NewLocation())
		if err != nil {
			return err
		}
		for position := int64(1); position <= baselineRounds && !env.Run.IsAborted() && !seen.hasAll(); position++ {
			head, headErr := handle.Head(ctx, "c")
			_, readErr := handle.Read(ctx, "c", "log", position-1, 1)
			var scanErr error
			if !t.Traits.Has(subject.NoRuns) {
				_, scanErr = handle.Recoverable(ctx, "", 1)
			}
			seen.BusyReads = seen.BusyReads || errors.Is(errors.Join(headErr, readErr, scanErr), driver.ErrBusy)
			if headErr != nil {
				continue
			}
			err := handle.Commit(ctx, driver.Change{
				Conversation: "c", Expected: head.Version,
				Entries: []driver.Entry{{Log: "log", Position: position, Data: []byte("a")}},
			})
			seen.BusyCommits = seen.BusyCommits || errors.Is(err, driver.ErrBusy)
			seen.UnknownOutcomes = seen.UnknownOutcomes || err != nil && !driver.Refused(err) && ctx.Err() == nil
		}
		return nil
	})
	return seen
}
