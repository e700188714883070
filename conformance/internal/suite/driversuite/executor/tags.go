package executor

import (
	"errors"
	"slices"

	"github.com/agentconform/agentconform/conformance/internal/drivertarget"
	"github.com/agentconform/agentconform/conformance/internal/harness"
	"github.com/agentconform/agentconform/conformance/internal/suite/driversuite/testcase"
)

// The kinds of mismatch, for [harness.Violation.Tags].
const (
	WrongVersion  = "wrong version"  // a head's version or a commit's outcome
	WrongData     = "wrong data"     // the expected record, with other bytes
	MissingRecord = "missing record" // or an active run that is returned as ended
	ExtraRecord   = "extra record"   // or an ended run that is returned as active
	WrongIdentity = "wrong identity" // a record other than the one requested
	RepeatedEntry = "repeated entry" // a page that starts at or before after
	WrongScan     = "wrong scan"     // a scan that skips a run or has too long a page
	FailedRead    = "failed read"
)

// commonFeatures are too common to identify a bug without the kind of mismatch.
var commonFeatures = []string{testcase.SeveralEntries, testcase.HighPositions, testcase.Overwrites}

// newMismatch returns a violation with tags.
func newMismatch(got, want string, tags ...string) *harness.Violation {
	return &harness.Violation{Got: got, Want: want, Tags: tags}
}

// addFeatureTags returns err, if that is a violation, with tags that also describe the features of program.
func addFeatureTags(err error, program testcase.Program) error {
	violation, ok := errors.AsType[*harness.Violation](err)
	if !ok {
		return err
	}
	tagged, features := *violation, program.ListFeatures()
	triggers := slices.DeleteFunc(slices.Clone(features), func(feature string) bool { return slices.Contains(commonFeatures, feature) })
	switch {
	case slices.Contains(violation.Tags, drivertarget.EndlessScan): // whatever the store holds
	case slices.Contains(features, testcase.UnusualNames): // names that collide show through any feature
		tagged.Tags = []string{testcase.UnusualNames}
	case program.IsRacy() || len(triggers) == 0:
		tagged.Tags = slices.Concat(violation.Tags, features)
	case slices.Contains(triggers, testcase.SeveralHandles), slices.Contains(triggers, testcase.Reopens), slices.Contains(triggers, testcase.UnusualData):
		tagged.Tags = triggers // stale or corrupt state shows as any kind of mismatch
	default:
		tagged.Tags = slices.Concat(violation.Tags, triggers)
	}
	return &tagged
}
