package modernc_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/agentconform/agentconform/adapters/modernc"
	"github.com/agentconform/agentconform/driver"
)

func Example() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	store, err := modernc.Open(ctx, filepath.Join(dir, "agents.db"))
	if err != nil {
		log.Fatal(err)
	}

	change := driver.Change{
		Conversation: "support-17",
		Entries:      []driver.Entry{{Log: "history", Position: 1, Data: []byte("hello")}},
	}
	fmt.Println(store.Commit(ctx, change))
	fmt.Println(store.Commit(ctx, change)) // still expects version 0

	entries, err := store.Read(ctx, "support-17", "history", 0, 10)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s\n", entries[0].Data)

	if err := errors.Join(store.Close(), os.RemoveAll(dir)); err != nil {
		log.Fatal(err)
	}
	// Output:
	// <nil>
	// version conflict: head is at 1
	// hello
}
