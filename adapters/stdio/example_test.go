package stdio_test

import (
	"context"
	"fmt"
	"io"
	"log"

	"github.com/agentconform/agentconform/adapters/memory"
	"github.com/agentconform/agentconform/adapters/stdio"
	"github.com/agentconform/agentconform/driver"
)

// A program would serve on os.Stdin and os.Stdout, and its parent would hold the client.
func Example() {
	ctx := context.Background()
	serverIn, clientOut := io.Pipe()
	clientIn, serverOut := io.Pipe()

	server := stdio.Server{
		Hello: stdio.Hello{Name: "memory", Traits: []string{"volatile", "lockless"}},
		Open:  func(context.Context, string) (driver.Driver, error) { return memory.Open(), nil },
	}
	go func() { serverOut.CloseWithError(server.Serve(ctx, serverIn, serverOut)) }()

	client := stdio.NewClient(clientIn, clientOut, nil)
	hello, err := client.Hello(ctx)
	if err != nil {
		log.Fatal(err)
	}
	store, err := client.Open(ctx, "anywhere")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(hello.Name)
	fmt.Println(store.Commit(ctx, driver.Change{Conversation: "c"}))
	fmt.Println(store.Commit(ctx, driver.Change{Conversation: "c"}))

	_ = clientOut.Close()
	<-client.Done()
	fmt.Println(client.Err())
	// Output:
	// memory
	// <nil>
	// version conflict: head is at 1
	// EOF
}
