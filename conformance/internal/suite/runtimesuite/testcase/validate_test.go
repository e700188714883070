package testcase

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestValidateLimitsTotalWork(t *testing.T) {
	sweep := []Instance{{Actions: []Action{Crash}}}
	for expected, scenario := range map[string]Scenario{
		"the total of size is 1048576000":    {Turns: slices.Repeat([]Turn{{PaddingBytes: 1 << 20}}, 999), FinalTurn: Turn{PaddingBytes: 1 << 20}},
		"the total of size is 210763776":     {PriorRuns: slices.Repeat([]PriorRun{PriorDone}, 100), FinalTurn: Turn{PaddingBytes: 1 << 20}},
		"the total of handler calls is 1001": {Turns: make([]Turn, 500), Instances: sweep},
		"the total of takes":                 {Turns: slices.Repeat([]Turn{{ExtraTicks: 10_000}}, 10)},
	} {
		assert.ErrorContains(t, scenario.Validate(), expected)
	}
}
