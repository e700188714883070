package testcase

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentconform/agentconform/driver"
)

func TestValidateNamesInvalidField(t *testing.T) {
	const commit = `{"op":"commit","conversation":"c",`
	for ops, want := range map[string]string{
		``:                "no operations",
		`{"op":"delete"}`: `operation 1: kind "delete" is not allowed here`,
		`{"op":"wait"},{"op":"kill","during":[{"op":"wait"}]}`:                                  `operation 2: operation 1: kind "wait" is not allowed here`,
		`{"op":"wait","during":[{"op":"open"}]}`:                                                `kind "open" is not allowed here`,
		`{"op":"open","handle":8}`:                                                              "handle is 8, want 0 to 7",
		`{"op":"wait","millis":-1}`:                                                             "millis is -1",
		`{"op":"wait","repeats":10001}`:                                                         "repeats is 10001",
		commit + `"repeats":99,"runs":[{"name":"a","data":{"pad":16777216}}]}`:                  "1677721600 bytes of data in total, the limit is 268435456",
		commit + `"repeats":99,"runs":[{"name":"a","more":9999}]}`:                              "1000000 puts and trims in total",
		`{"op":"kill","repeats":999,"during":[{"op":"open","repeats":999}]}`:                    "calls in total",
		`{"op":"wait","millis":10000,"repeats":6}`:                                              "70000 milliseconds of waiting",
		commit + `"runs":[{"name":"a","data":{"pad":16777216}}]},{"op":"audit","repeats":9999}`: "bytes to read back",
		`{"op":"wait","runs":[{"name":"a","more":-9}]}`:                                         `kind "wait" has puts`,
		commit + `"ended":"soon"}`:                                                              `ended is "soon"`,
		commit + `"entries":[{"name":"a"}]}`:                                                    "position is 0",
		commit + `"runs":[{"name":"a","data":{"pad":-1}}]}`:                                     "pad is -1",
		commit + `"runs":[{"name":"a","more":10000}]}`:                                          "the number of puts is 10001",
		commit + `"runs":[{"name":"a","more":4,"data":{"pad":16777216}}]}`:                      "the size of the change is 83886080",
	} {
		var program Program
		require.NoError(t, json.Unmarshal([]byte(`{"ops":[`+ops+`]}`), &program))
		assert.ErrorContains(t, program.Validate(), want, ops)
	}
}

func TestValidateRejectsInvalidDriverArguments(t *testing.T) {
	for name, op := range map[string]Op{
		"no conversation":      {Kind: Head},
		"no run ID":            {Kind: Run, Conversation: "c"},
		"read without a limit": {Kind: Read, Conversation: "c", Name: "a"},
		"scan without a limit": {Kind: Scan},
		"reversed trim":        {Kind: Commit, Conversation: "c", Trims: []Trim{{Log: "a", From: 2, To: 1}}},
		"suffix too long":      {Kind: Commit, Conversation: "c", Runs: []Put{{Name: strings.Repeat("n", driver.MaxName), ExtraCount: 1}}},
	} {
		assert.ErrorIs(t, Program{Ops: []Op{op}}.Validate(), driver.ErrInvalid, name)
	}
}
