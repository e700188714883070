package bench_test

import (
	"context"
	"fmt"
	"log"
	"regexp"

	"github.com/agentconform/agentconform/bench"
	"github.com/agentconform/agentconform/conformance/builtin"
)

func ExampleRun() {
	memory := builtin.Default()[0]
	report, err := bench.Run(context.Background(), bench.Options{Run: regexp.MustCompile("^page/"), Rounds: 2}, memory)
	if err != nil {
		log.Fatal(err)
	}
	for _, result := range report.Results {
		fmt.Println(result.Subject, result.Workload, len(result.Rounds), "rounds")
	}
	// Output: memory page/under-writes 2 rounds
}
