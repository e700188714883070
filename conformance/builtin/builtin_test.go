package builtin_test

import (
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentconform/agentconform/adapters/cgo"
	"github.com/agentconform/agentconform/conformance"
	"github.com/agentconform/agentconform/conformance/builtin"
)

// firstHalf keeps go test within three minutes; .ci/run checks the other half.
const firstHalf = "1/2"

func TestAdaptersConform(t *testing.T) {
	for _, name := range []string{"memory", "modernc", "cgo"} {
		t.Run(name, func(t *testing.T) {
			if name == "cgo" && !cgo.Available {
				t.Skip(builtin.DescribeOmitted())
			}
			subject, err := builtin.Lookup(name)
			require.NoError(t, err)
			options := conformance.Options{Seed: new(int64(1))}
			switch {
			case testing.Short() && name != "memory":
				options.Run = regexp.MustCompile("store/(linearizable|close)|lock/(recovers|own-queue)|replay/ended")
			case name == "cgo":
				options.Shard = firstHalf
			}
			conformance.Test(t, options, subject)
		})
	}
}

func TestCgoIsAvailableOrReportedAsOmitted(t *testing.T) {
	_, err := builtin.Lookup("cgo")
	if cgo.Available {
		assert.NoError(t, err)
		assert.Len(t, builtin.Default(), 3)
		assert.Empty(t, builtin.DescribeOmitted())
	} else {
		assert.ErrorIs(t, err, cgo.ErrUnavailable)
		assert.Len(t, builtin.Default(), 2)
		assert.Contains(t, builtin.DescribeOmitted(), "cgo")
	}
}

func TestUnknownNameListsTheKnown(t *testing.T) {
	_, err := builtin.Lookup("sqlite")
	assert.EqualError(t, err, `unknown store "sqlite": want memory, modernc, cgo or a postgres:// URL`)
}
