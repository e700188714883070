package memory_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/agentconform/agentconform/adapters/memory"
	"github.com/agentconform/agentconform/driver"
)

func Example() {
	store := memory.Open()
	change := driver.Change{Conversation: "c", Entries: []driver.Entry{{Log: "history", Position: 1, Data: []byte("hi")}}}
	fmt.Println(store.Commit(context.Background(), change))
	fmt.Println(store.Commit(context.Background(), change))
	// Output:
	// <nil>
	// version conflict: head is at 1
}

func TestInvalidArgumentsAreRejected(t *testing.T) {
	store, ctx := memory.Open(), t.Context()
	_, headErr := store.Head(ctx, "")
	_, runErr := store.Run(ctx, "c", "")
	_, admissionErr := store.Admission(ctx, "c", "\x00")
	_, readErr := store.Read(ctx, "c", "a", -1, 1)
	_, scanErr := store.Recoverable(ctx, "", 0)
	for _, err := range []error{store.Commit(ctx, driver.Change{}), headErr, runErr, admissionErr, readErr, scanErr} {
		assert.ErrorIs(t, err, driver.ErrInvalid)
	}
}
