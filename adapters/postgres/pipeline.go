package postgres

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
)

// statement is SQL that is prepared on each connection that runs it.
type statement struct{ name, sql string }

// newStatement names sql by its hash, so that different stores can share a connection.
func newStatement(sql string) statement {
	sum := sha256.Sum256([]byte(sql))
	return statement{fmt.Sprintf("agentconform_%x", sum[:12]), sql}
}

// statementCall is one execution of a statement. args and row use PostgreSQL's binary
// format. onRow may be nil, and must not retain row.
type statementCall struct {
	statement statement
	args      [][]byte
	onRow     func(row [][]byte)
}

var allBinary = []int16{pgtype.BinaryFormatCode}

// runPipeline executes calls in one round trip and one transaction. On return, conn is
// idle or closed.
func runPipeline(ctx context.Context, conn *pgconn.PgConn, calls ...statementCall) error {
	pipeline := conn.StartPipeline(ctx)
	err := cmp.Or(sendAndReceive(pipeline, conn.CustomData(), calls), pipeline.Close())
	switch {
	case err == nil || conn.IsClosed():
	case hasCode(err, codeNoStatement), hasCode(err, codeDuplicateStatement):
		_ = conn.Close(ctx) // the record of prepared statements no longer matches the server's
	case conn.TxStatus() != 'I':
		_ = conn.Exec(ctx, "ROLLBACK").Close() // the pool drops a connection that is not idle
	}
	return err
}

// sendAndReceive sends calls and reads their results. prepared records the statements that
// the connection has. Each missing one is prepared just before its first use, not at the
// start as in a pgx.Batch: unconfirmed takes table locks, so it must follow the calls that
// set lock_timeout or lock the tables with NOWAIT.
func sendAndReceive(pipeline *pgconn.Pipeline, prepared map[string]any, calls []statementCall) error {
	var unconfirmed []string
	for _, c := range calls {
		if _, ok := prepared[c.statement.name]; !ok {
			pipeline.SendPrepare(c.statement.name, c.statement.sql, nil)
			prepared[c.statement.name] = true
			unconfirmed = append(unconfirmed, c.statement.name)
		}
		pipeline.SendQueryPrepared(c.statement.name, c.args, allBinary, allBinary)
	}
	defer func() {
		for _, name := range unconfirmed { // the pipeline failed before the server prepared these
			delete(prepared, name)
		}
	}()
	if err := pipeline.Sync(); err != nil {
		return err
	}
	for {
		result, err := pipeline.GetResults()
		if err != nil {
			return err
		}
		switch result := result.(type) {
		case *pgconn.StatementDescription:
			unconfirmed = unconfirmed[1:]
		case *pgconn.ResultReader:
			if err := calls[0].readRows(result); err != nil {
				return err
			}
			calls = calls[1:]
		default: // the response to Sync, which is the last
			return nil
		}
	}
}

// readRows passes each of rows to c.onRow, and returns the statement's error.
func (c statementCall) readRows(rows *pgconn.ResultReader) error {
	for rows.NextRow() {
		if c.onRow != nil {
			c.onRow(rows.Values())
		}
	}
	_, err := rows.Close()
	return err
}

// withGracePeriod returns a context that ends gracePeriod after the last of parents has
// ended. Cancelling a pipeline closes its connection, so the delay lets one that is nearly
// done finish.
func withGracePeriod(gracePeriod time.Duration, parents ...context.Context) (context.Context, context.CancelFunc) {
	for _, parent := range parents {
		if parent.Done() == nil {
			return context.Background(), func() {}
		}
	}
	ctx, cancel := context.WithCancel(context.Background())
	stop := context.AfterFunc(parents[0], func() {
		defer cancel()
		for _, parent := range parents[1:] {
			select {
			case <-parent.Done():
			case <-ctx.Done():
				return
			}
		}
		select {
		case <-time.After(gracePeriod):
		case <-ctx.Done():
		}
	})
	return ctx, func() { stop(); cancel() }
}
