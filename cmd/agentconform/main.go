// Command agentconform runs the conformance suite on this module's adapters.
package main

import (
	"github.com/agentconform/agentconform/conformance/builtin"
	"github.com/agentconform/agentconform/conformance/cli"
	"github.com/agentconform/agentconform/conformance/mutants"
)

func main() {
	config := cli.Config{Subjects: builtin.Default(), Lookup: builtin.Lookup, Note: builtin.DescribeOmitted()}
	memory, modernc := config.Subjects[0], config.Subjects[1]
	for _, mutant := range mutants.All(memory, modernc) {
		config.Mutants = append(config.Mutants, cli.Mutant(mutant))
	}
	cli.Main(config)
}
