package testcase

import (
	"fmt"
	"slices"
)

// The functions in this file each remove one feature from a whole list of operations. They
// return a copy, and whether it differs.

// editOps returns a copy of ops after calling edit on each operation, at any depth. edit may
// modify the operation's puts and trims in place.
func editOps(ops []Op, edit func(*Op)) []Op {
	ops = slices.Clone(ops)
	for i := range ops {
		op := &ops[i]
		op.Trims, op.Entries, op.Runs, op.Admissions = slices.Clone(op.Trims), slices.Clone(op.Entries), slices.Clone(op.Runs), slices.Clone(op.Admissions)
		edit(op)
		op.Nested = editOps(op.Nested, edit)
	}
	return ops
}

func (op *Op) editPuts(edit func(*Put)) {
	for _, puts := range [][]Put{op.Entries, op.Runs, op.Admissions} {
		for i := range puts {
			edit(&puts[i])
		}
	}
}

// simplifyNames replaces each unusual name with a plain one, consistently.
func simplifyNames(ops []Op) ([]Op, bool) {
	replacements := map[string]string{}
	replace := func(name *string) {
		if isUnusualName(*name) {
			if replacements[*name] == "" {
				replacements[*name] = fmt.Sprintf("%c%d", 'p'+len(replacements)%10, len(replacements)/10%10_000)
			}
			*name = replacements[*name]
		}
	}
	ops = editOps(ops, func(op *Op) {
		replace(&op.Conversation)
		replace(&op.Name)
		op.editPuts(func(put *Put) { replace(&put.Name) })
		for i := range op.Trims {
			replace(&op.Trims[i].Log)
		}
	})
	return ops, len(replacements) > 0
}

// simplifyData replaces each unusual value with a plain one of at most 4 bytes.
func simplifyData(ops []Op) ([]Op, bool) {
	replacedCount := 0
	ops = editOps(ops, func(op *Op) {
		op.editPuts(func(put *Put) {
			if put.Data.isUnusual() {
				replacedCount++
				put.Data = NewText(fmt.Sprint("w", replacedCount%1000))
			}
		})
	})
	return ops, replacedCount > 0
}

// simplifyPositions renumbers the positions from 1 with no gaps, and keeps their order.
func simplifyPositions(ops []Op) ([]Op, bool) {
	editPositions := func(edit func(*int64)) []Op {
		return editOps(ops, func(op *Op) {
			if op.After > 0 {
				edit(&op.After)
			}
			for i := range op.Entries {
				edit(&op.Entries[i].Position)
			}
			for i := range op.Trims {
				edit(&op.Trims[i].From)
				edit(&op.Trims[i].To)
			}
		})
	}
	var positions []int64
	editPositions(func(position *int64) { positions = append(positions, *position) })
	slices.Sort(positions)
	positions = slices.Compact(positions)
	return editPositions(func(position *int64) {
		index, _ := slices.BinarySearch(positions, *position)
		*position = int64(index + 1)
	}), len(positions) > 0 && positions[len(positions)-1] > int64(len(positions))
}

// simplifyHandles moves every operation to the first handle.
func simplifyHandles(ops []Op) (_ []Op, isChanged bool) {
	ops = editOps(ops, func(op *Op) { isChanged, op.Handle = isChanged || op.Handle != 0, 0 })
	return ops, isChanged
}
