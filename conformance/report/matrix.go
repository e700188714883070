package report

import (
	"fmt"
	"slices"
)

// row is one rule across the subjects. A cell is nil where the rule does not apply.
type row struct {
	Rule
	Cells []*cell
}

type cell struct {
	Check
	Subject string
	Anchor  string // of its explanation, if it needs one
}

// Label is the check's status, qualified by the known-failures file.
func (c cell) Label() string {
	switch {
	case c.Unexpected != "":
		return string(c.Status) + ", unexpected"
	case c.Known && c.Status == Fail:
		return "known failure"
	case c.SameCauseAs != "":
		return string(c.Status) + ", same cause as " + c.SameCauseAs
	}
	return string(c.Status)
}

// buildMatrix returns the rules by the subjects, and the cells that need explaining, those
// that fail the gate first.
func (r *Report) buildMatrix() (rows []row, explained []*cell) {
	for column, s := range r.Subjects {
		next := 0 // keeps the contract's order, though subjects have different rules
		for _, check := range s.listChecksWithError() {
			i := slices.IndexFunc(rows, func(r row) bool { return r.ID == check.ID })
			if i < 0 {
				i, rows = next, slices.Insert(rows, next, row{check.Rule, make([]*cell, len(r.Subjects))})
			}
			c := &cell{Check: check, Subject: s.Name}
			rows[i].Cells[column], next = c, i+1
			if check.SameCauseAs == "" && (check.FailsGate() || check.Failure != nil || check.Status == Inconclusive || check.Status == Skipped) {
				c.Anchor, explained = fmt.Sprint("case-", len(explained)+1), append(explained, c)
			}
		}
	}
	rank := map[bool]int{false: 1}
	slices.SortStableFunc(explained, func(a, b *cell) int { return rank[a.FailsGate()] - rank[b.FailsGate()] })
	return rows, explained
}
