package postgres

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/agentconform/agentconform/driver"
)

var errLocked = fmt.Errorf("%w: another handle or program is writing the conversation", driver.ErrBusy)

// statementBatch is the input of one statement from buildApplySQL: changes to distinct
// conversations, encoded as one array parameter per table column.
type statementBatch struct {
	changes map[string]*pendingChange // by conversation

	heads      [3]binaryArray
	purges     [1]binaryArray
	trims      [4]binaryArray
	entries    [4]binaryArray
	runs       [4]binaryArray
	admissions [3]binaryArray
}

// appendChangeCalls appends the statements that apply changes to calls.
func (d *Driver) appendChangeCalls(calls []statementCall, changes []*pendingChange) []statementCall {
	if p := changes[0]; len(changes) == 1 && isSingleEntryChange(p.change) {
		entry := p.change.Entries[0]
		if entry.Data == nil {
			entry.Data = []byte{} // nil would be sent as NULL
		}
		args := [][]byte{[]byte(p.change.Conversation), encodeInt(p.change.Expected), []byte(entry.Log), encodeInt(entry.Position), entry.Data}
		onRow := func(row [][]byte) { p.reject(decodeInt(row[0])) }
		return append(calls, statementCall{statement: d.sql.putSingleEntry, args: args, onRow: onRow})
	}
	for _, b := range groupByStatement(d.schema, changes) {
		calls = append(calls, b.buildCall(d.sql))
	}
	return calls
}

// isSingleEntryChange reports whether c only puts one entry in an existing conversation.
func isSingleEntryChange(c driver.Change) bool {
	return c.Expected > 0 && len(c.Entries) == 1 && !c.Purge && len(c.Trims)+len(c.Runs)+len(c.Admissions) == 0
}

// groupByStatement puts each conversation's nth change in the nth statementBatch,
// because one statement can update a head row only once.
func groupByStatement(s schema, changes []*pendingChange) []*statementBatch {
	var batches []*statementBatch
	changeCounts := make(map[string]int, len(changes))
	for _, p := range changes {
		n := changeCounts[p.change.Conversation]
		changeCounts[p.change.Conversation]++
		if n == len(batches) {
			batches = append(batches, &statementBatch{changes: map[string]*pendingChange{}})
		}
		batches[n].addChange(s, p)
	}
	return batches
}

// addChange appends the rows of p's change to b's columns.
func (b *statementBatch) addChange(s schema, p *pendingChange) {
	b.changes[p.change.Conversation] = p
	conversation, lockKey := []byte(p.change.Conversation), int64(0)
	if p.change.Expected == 0 {
		lockKey = s.computeFirstCommitLockKey(p.change.Conversation)
	}
	addRow(b.heads[:], conversation, p.change.Expected, lockKey)
	if p.change.Purge {
		addRow(b.purges[:], conversation)
	}
	for _, trim := range p.change.Trims {
		addRow(b.trims[:], conversation, []byte(trim.Log), trim.From, trim.To)
	}
	for _, entry := range p.change.Entries {
		addRow(b.entries[:], conversation, []byte(entry.Log), entry.Position, entry.Data)
	}
	for _, run := range p.change.Runs {
		addRow(b.runs[:], conversation, []byte(run.ID), run.Active, run.Data)
	}
	for _, admission := range p.change.Admissions {
		addRow(b.admissions[:], conversation, []byte(admission.Key), admission.Data)
	}
}

// buildCall returns the call that applies b and sets the err of each change that is not applied.
func (b *statementBatch) buildCall(sql *queries) statementCall {
	args := slices.Clone(b.heads[:])
	var operations operationSet
	// The order is that of the operationSet constants.
	for bit, columns := range [][]binaryArray{b.purges[:], b.trims[:], b.entries[:], b.runs[:], b.admissions[:]} {
		if columns[0] != nil {
			operations |= 1 << bit
			args = append(args, columns...)
		}
	}
	onRow := func(row [][]byte) { b.changes[string(row[0])].reject(decodeInt(row[1])) }
	return statementCall{statement: sql.apply[operations](), args: args, onRow: onRow}
}

// reject sets the result of a change that the server did not apply. If actualVersion
// is the expected one, the cause was a lock on the head; otherwise it is a conflict.
func (p *pendingChange) reject(actualVersion int64) {
	p.err = errLocked
	if actualVersion != p.change.Expected {
		p.err = &driver.ConflictError{Actual: actualVersion}
	}
}

// binaryArray is a one-dimensional array in PostgreSQL's binary format. Its header is
// five 32-bit words: dimension count, has nulls, element type, length and lower bound.
type binaryArray = []byte

// appendElement appends element, whose type is oid, to array. A nil array gets a header first.
func appendElement(array binaryArray, oid uint32, element []byte) binaryArray {
	if array == nil {
		array = make(binaryArray, 0, 64+len(element))
		for _, word := range []uint32{1, 0, oid, 0, 1} {
			array = binary.BigEndian.AppendUint32(array, word)
		}
	}
	length := array[12:]
	binary.BigEndian.PutUint32(length, binary.BigEndian.Uint32(length)+1)
	return append(binary.BigEndian.AppendUint32(array, uint32(len(element))), element...)
}

// addRow appends values[i], which is a []byte, an int64 or a bool, to columns[i].
func addRow(columns []binaryArray, values ...any) {
	for i, value := range values {
		switch value := value.(type) {
		case []byte:
			columns[i] = appendElement(columns[i], pgtype.ByteaOID, value)
		case int64:
			columns[i] = appendElement(columns[i], pgtype.Int8OID, encodeInt(value))
		case bool:
			element := []byte{0}
			if value {
				element[0] = 1
			}
			columns[i] = appendElement(columns[i], pgtype.BoolOID, element)
		}
	}
}

func encodeInt(n int64) []byte { return binary.BigEndian.AppendUint64(make([]byte, 0, 8), uint64(n)) }
func decodeInt(b []byte) int64 { return int64(binary.BigEndian.Uint64(b)) }
