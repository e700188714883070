package conformance_test

import (
	"context"
	"fmt"
	"log"
	"regexp"
	"sync"

	"github.com/agentconform/agentconform/adapters/memory"
	"github.com/agentconform/agentconform/conformance"
	"github.com/agentconform/agentconform/driver"
)

func ExampleCheck() {
	var stores sync.Map
	subject := conformance.Subject{Name: "mine", Driver: &conformance.DriverSubject{
		Open: func(_ context.Context, location string) (driver.Driver, error) {
			store, _ := stores.LoadOrStore(location, new(memory.Store))
			return store.(*memory.Store).Open(), nil
		},
		Traits: conformance.Volatile | conformance.Lockless,
	}}
	options := conformance.Options{Run: regexp.MustCompile("store/trim|lock/recovers")}
	result, err := conformance.Check(context.Background(), options, subject)
	if err != nil {
		log.Fatal(err)
	}
	for _, check := range result.Subjects[0].Checks {
		fmt.Println(check.ID, check.Status)
	}
	// Output:
	// store/trim pass
	// lock/recovers waived
}
