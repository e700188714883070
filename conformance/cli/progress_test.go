package cli

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentconform/agentconform/conformance"
	"github.com/agentconform/agentconform/conformance/report"
)

func TestProgressUsesEscapesOnlyOnATerminal(t *testing.T) {
	for name, out := range map[string]*console{"pipe": {}, "no color": {isTerminal: true}, "terminal": {isTerminal: true, color: true}} {
		t.Run(name, func(t *testing.T) {
			var text strings.Builder
			out.w = &text
			p := startProgress(out, nil)
			check := report.Check{ID: "store/trim", Status: report.Pass}
			require.NoError(t, p.printResult(conformance.Progress{Subject: "kv", Check: check, Done: 1, Total: 2}))
			p.stop()

			assert.Contains(t, text.String(), "store/trim")
			assert.Equal(t, out.isTerminal, strings.Contains(text.String(), "1 of 2 rules done"))
			assert.Equal(t, out.isTerminal, strings.HasSuffix(text.String(), eraseLine))
			assert.Equal(t, out.color, strings.Contains(strings.ReplaceAll(text.String(), eraseLine, ""), "\x1b"))
		})
	}
}
