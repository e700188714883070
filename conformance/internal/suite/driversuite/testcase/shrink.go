package testcase

import (
	"iter"
	"slices"

	"github.com/agentconform/agentconform/conformance/internal/shrink"
)

// Shrink yields the shrink candidates of p, the largest reduction first: fewer operations, one
// process, plain names, data and positions, nested operations in place of their parent, smaller
// operations, and merged commits.
func (p Program) Shrink() iter.Seq[Program] {
	return shrink.Build(p, func(b *shrink.Builder[Program]) {
		addOps := func(parts ...[]Op) { b.Add(func(p *Program) { p.Ops = slices.Concat(parts...) }) }
		for subset := range shrink.RemoveChunks(p.Ops) {
			if len(subset) > 0 {
				addOps(subset)
			}
		}
		shrink.ClearField(b, func(p *Program) *bool { return &p.SeparateProcesses })
		shrink.ClearField(b, func(p *Program) *bool { return &p.MutateBuffers })
		for _, simplify := range []func([]Op) ([]Op, bool){simplifyNames, simplifyData, simplifyPositions, simplifyHandles} {
			if ops, isChanged := simplify(p.Ops); isChanged {
				addOps(ops)
			}
		}
		for i, op := range p.Ops {
			if len(op.Nested) > 0 {
				addOps(p.Ops[:i], op.Nested, p.Ops[i+1:])
			}
		}
		shrink.ReplaceField(b, func(p *Program) *[]Op { return &p.Ops }, shrink.EachItem(shrinkOp))
		for i := 1; i < len(p.Ops); i++ {
			if merged, ok := mergeCommits(p.Ops[i-1], p.Ops[i]); ok {
				addOps(p.Ops[:i-1], []Op{merged}, p.Ops[i+1:])
			}
		}
	})
}

// mergeCommits appends the trims and puts of second to first. It returns false unless both are
// commits to one conversation and the result is valid.
func mergeCommits(first, second Op) (Op, bool) {
	if first.Kind != Commit || second.Kind != Commit || first.Conversation != second.Conversation {
		return first, false
	}
	first.Trims = slices.Concat(first.Trims, second.Trims)
	first.Entries = slices.Concat(first.Entries, second.Entries)
	first.Runs = slices.Concat(first.Runs, second.Runs)
	first.Admissions = slices.Concat(first.Admissions, second.Admissions)
	return first, first.validateChange() == nil
}

// shrinkOp yields op with a shorter list, then with an option cleared, then with a smaller item.
func shrinkOp(op Op) iter.Seq[Op] {
	return shrink.Build(op, func(b *shrink.Builder[Op]) {
		nestedField := func(op *Op) *[]Op { return &op.Nested }
		putFields := []func(*Op) *[]Put{
			func(op *Op) *[]Put { return &op.Entries },
			func(op *Op) *[]Put { return &op.Runs },
			func(op *Op) *[]Put { return &op.Admissions },
		}
		shrink.LowerField(b, 0, func(op *Op) *int { return &op.Repeats })
		shrink.ReplaceField(b, nestedField, shrink.RemoveChunks)
		shrink.ReplaceField(b, func(op *Op) *[]Trim { return &op.Trims }, shrink.RemoveChunks)
		for _, field := range putFields {
			shrink.ReplaceField(b, field, shrink.RemoveChunks)
		}
		shrink.ClearField(b, func(op *Op) *bool { return &op.Purge })
		shrink.ClearField(b, func(op *Op) *int { return &op.Handle })
		shrink.ClearField(b, func(op *Op) *int64 { return &op.VersionOffset })
		shrink.ClearField(b, func(op *Op) *int64 { return &op.After })
		shrink.ClearField(b, func(op *Op) *string { return &op.EndedContext })
		for _, field := range putFields {
			shrink.ReplaceField(b, field, shrink.EachItem(shrinkPut))
		}
		shrink.ReplaceField(b, nestedField, shrink.EachItem(shrinkOp))
	})
}

// shrinkPut yields put with fewer records, less data or position 1. It keeps data of up to
// 4 bytes, such as "v12", which identifies the record in a trace.
func shrinkPut(put Put) iter.Seq[Put] {
	return shrink.Build(put, func(b *shrink.Builder[Put]) {
		shrink.LowerField(b, 0, func(put *Put) *int { return &put.ExtraCount })
		shrink.LowerField(b, 0, func(put *Put) *int { return &put.Data.PadSize })
		if put.Position > 1 {
			b.Add(func(put *Put) { put.Position = 1 })
		}
		if len(put.Data.Bytes) > 4 {
			shrink.ReplaceField(b, func(put *Put) *[]byte { return &put.Data.Bytes }, shrink.RemoveChunks)
		}
	})
}
