package main

import (
	"log"
	"os"
)

func Example() {
	dir, err := os.MkdirTemp("", "quickstart")
	if err != nil || os.Chdir(dir) != nil {
		log.Fatal("no directory to work in")
	}
	defer func() { _ = os.RemoveAll(dir) }()
	main()
	main()
	// Output:
	// looking up Oslo
	// It is 4 °C.
	// It is 4 °C.
}
