package postgres_test

import (
	"context"
	"log"
	"os"

	"github.com/agentconform/agentconform/adapters/postgres"
	"github.com/agentconform/agentconform/driver"
)

func ExampleOpen() {
	ctx := context.Background()
	db, err := postgres.Open(ctx, os.Getenv("DATABASE_URL"), postgres.WithSchema("agents"))
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = db.Close() }() // all that was acknowledged is already on disk

	err = db.Commit(ctx, driver.Change{
		Conversation: "customer-7",
		Entries:      []driver.Entry{{Log: "history", Position: 1, Data: []byte("Hello")}},
	})
	if err != nil {
		log.Print(err)
	}
}
