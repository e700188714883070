package postgres

import (
	"context"

	"github.com/agentconform/agentconform/driver"
)

// CommitBatch commits changes as exactly one batch. Concurrent calls to Commit cannot guarantee that.
func (d *Driver) CommitBatch(ctx context.Context, changes ...driver.Change) []error {
	var items []*pendingChange
	for _, change := range changes {
		items = append(items, &pendingChange{change: change, ctx: ctx})
	}
	return d.commitBatch(items)
}
