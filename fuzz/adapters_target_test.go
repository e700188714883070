package fuzz_test

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agentconform/agentconform/adapters/memory"
	"github.com/agentconform/agentconform/adapters/modernc"
	"github.com/agentconform/agentconform/driver"
)

// FuzzAdapters checks that the memory and SQLite adapters return the same results, including
// for invalid calls. The low 3 bits of each script byte either add to a change or commit it,
// and the other bits select its name, position and data length.
func FuzzAdapters(f *testing.F) {
	f.Add([]byte{0x00, 0x28, 0x01, 0x02, 0x07, 0x03, 0x09, 0x07, 0x05, 0x04, 0x07}, "a", "A", int64(1), int64(10), []byte("data"))
	f.Add([]byte{0x00, 0x00, 0x07, 0x18, 0x47, 0x06, 0x07}, "a%", "a\x00", int64(driver.MaxPosition), int64(0), []byte{})
	file, err := modernc.Open(f.Context(), filepath.Join(f.TempDir(), "fuzz.db"))
	require.NoError(f, err)
	f.Cleanup(func() { require.NoError(f, file.Close()) })
	inputs := 0
	f.Fuzz(func(t *testing.T, script []byte, a, b string, p, q int64, data []byte) {
		inputs++
		ctx, drivers := t.Context(), []driver.Driver{memory.Open(), file}
		names, positions := []string{a, b}, []int64{p, q}
		conversation := fmt.Sprintf("%09d%s", inputs, a) // unique, since all inputs share the SQLite file
		change := driver.Change{Conversation: conversation}
		for _, op := range script[:min(len(script), 64)] {
			name, position, value := names[op>>3&1], positions[op>>4&1]+int64(op>>5&1), data[:len(data)>>(op>>6)]
			switch op & 7 {
			case 0:
				change.Entries = append(change.Entries, driver.Entry{Log: name, Position: position, Data: value})
			case 1:
				change.Runs = append(change.Runs, driver.Run{ID: name, Active: op>>4&1 == 0, Data: value})
			case 2:
				change.Admissions = append(change.Admissions, driver.Admission{Key: name, Data: value})
			case 3:
				change.Trims = append(change.Trims, driver.Trim{Log: name, From: p, To: position})
			case 4:
				change.Purge = true
			case 5:
				change.Expected += position
			default:
				require.Equal(t, commitAndRead(ctx, drivers[0], change, names, q), commitAndRead(ctx, drivers[1], change, names, q))
				head, _ := drivers[0].Head(ctx, conversation)
				change = driver.Change{Conversation: conversation, Expected: head.Version}
			}
		}
	})
}

// commitAndRead commits change, reads all its records back, and returns each result or error as
// text, in which nil and empty data are equal.
func commitAndRead(ctx context.Context, d driver.Driver, change driver.Change, names []string, after int64) (results []string) {
	recordResult := func(value any, err error) {
		if err != nil {
			value = err
		}
		results = append(results, fmt.Sprint(value))
	}
	recordResult(nil, d.Commit(ctx, change))
	head, err := d.Head(ctx, change.Conversation)
	slices.SortFunc(head.Active, func(a, b driver.Run) int { return cmp.Compare(a.ID, b.ID) })
	recordResult(head, err)
	for _, name := range names {
		recordResult(d.Run(ctx, change.Conversation, name))
		recordResult(d.Admission(ctx, change.Conversation, name))
		recordResult(d.Read(ctx, change.Conversation, name, 0, driver.MaxPage))
		recordResult(d.Read(ctx, change.Conversation, name, after, 1))
	}
	return results
}
