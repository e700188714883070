package store_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/agentconform/agentconform/adapters/memory"
	"github.com/agentconform/agentconform/reference/store"
)

func Example() {
	ctx, s := context.Background(), store.New(memory.Open())
	run, err := s.Admit(ctx, store.Admission{Conversation: "chat", Key: "message-1", Input: []byte("2+2?")})
	if err != nil {
		log.Fatal(err)
	}
	first, err := s.Acquire(ctx, "chat", run.ID, "worker")
	if err != nil {
		log.Fatal(err)
	}

	// The worker stalls and is restarted. The new process takes the run over.
	second, err := s.TakeOver(ctx, first.Run(), "worker")
	if err != nil {
		log.Fatal(err)
	}
	err = first.End(ctx, store.Ending{State: store.Done, Answer: []byte("5")})
	fmt.Println("fenced:", errors.Is(err, store.ErrFenced))
	if err := second.End(ctx, store.Ending{State: store.Done, Answer: []byte("4")}); err != nil {
		log.Fatal(err)
	}

	items, err := s.History(ctx, "chat", 0, 10)
	if err != nil {
		log.Fatal(err)
	}
	for _, item := range items {
		fmt.Printf("%s: %s\n", item.Kind, item.Data)
	}
	// Output:
	// fenced: true
	// input: 2+2?
	// answer: 4
}
