package driversuite

import (
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/agentconform/agentconform/conformance/internal/drivertarget"
	"github.com/agentconform/agentconform/conformance/internal/engine"
	"github.com/agentconform/agentconform/conformance/internal/suite/driversuite/testcase"
	"github.com/agentconform/agentconform/driver"
)

// A generated program may be saved unshrunk, so each must be within the limits of a saved one.
func TestGeneratedProgramsAreValid(t *testing.T) {
	for _, limits := range []driver.Limits{{}, {MaxData: 1000, MaxChange: 5500, MaxItems: 8}, {MaxData: 400_000, MaxChange: 4 << 20, MaxItems: 100}, {MaxData: 1 << 20}, {MaxItems: 1}} {
		target := new(drivertarget.Target)
		target.Limits = limits.OrDefault()
		for _, c := range Checks() {
			for _, p := range c.Properties {
				spec, ok := p.(engine.Spec[*drivertarget.Target, testcase.Program])
				for index := 0; ok && index < 2*spec.Cases; index++ {
					program := rapid.Custom(func(t *rapid.T) testcase.Program {
						rapid.Bool().Draw(t, "") // rapid rejects a generator that draws nothing
						return spec.Generate(draw{Rapid: t, Target: target, Index: index})
					}).Example(index)
					require.NoError(t, program.Validate(), "%s, %s, case %d, limits %+v", c.Rule.ID, spec.Kind, index, limits)
				}
			}
		}
	}
}
