package mutants_test

import (
	"fmt"

	"github.com/agentconform/agentconform/conformance/builtin"
	"github.com/agentconform/agentconform/conformance/mutants"
)

func ExampleAll() {
	subjects := builtin.Default()
	first := mutants.All(subjects[0], subjects[1])[0]
	fmt.Println(first.Rule, "must catch", first.Subject.Name)
	// Output: store/model must catch mutant:head-cache
}
