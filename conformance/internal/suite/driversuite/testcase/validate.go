package testcase

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/agentconform/agentconform/conformance/internal/engine"
	"github.com/agentconform/agentconform/driver"
)

const maxHandleCount = 8

var (
	callKinds     = []Kind{Commit, Head, Run, Admission, Read, Scan}
	topLevelKinds = append([]Kind{ReadAll, VerifyAll, Open, CloseAll, Wait, Locked, Concurrent, Cancel, Close, Kill}, callKinds...)
	// nestedKinds lists the kinds that each kind allows in Op.Nested.
	nestedKinds = map[Kind][]Kind{
		Scan:       {Commit, Scan},
		Kill:       {Commit, Open, Close},
		Locked:     append([]Kind{Open}, callKinds...),
		Concurrent: callKinds, Cancel: callKinds, Close: callKinds,
	}
)

// Validate returns an error if p would pass invalid arguments to a driver, or use unbounded
// time or memory. The error names a field by its JSON key.
func (p Program) Validate() error {
	if len(p.Ops) == 0 {
		return errors.New("the program has no operations")
	}
	if err := validateOps(p.Ops, topLevelKinds); err != nil {
		return err
	}
	return p.validateTotals()
}

func validateOps(ops []Op, allowedKinds []Kind) error {
	for i, op := range ops {
		if !slices.Contains(allowedKinds, op.Kind) {
			return fmt.Errorf("operation %d: kind %q is not allowed here, want one of %q", i+1, op.Kind, allowedKinds)
		}
		if err := cmp.Or(op.validateRanges(), op.validateArguments(), validateOps(op.Nested, nestedKinds[op.Kind])); err != nil {
			return fmt.Errorf("operation %d: %w", i+1, err)
		}
	}
	return nil
}

// validateRanges checks the fields that the executor interprets itself.
func (op Op) validateRanges() error {
	if !slices.Contains([]string{"", "cancelled", "expired"}, op.EndedContext) {
		return fmt.Errorf(`ended is %q, want "cancelled" or "expired"`, op.EndedContext)
	}
	if op.Kind != Commit && len(op.listPuts()) > 0 {
		return fmt.Errorf("kind %q has puts, which only %q may have", op.Kind, Commit)
	}
	return cmp.Or(
		engine.CheckRange("handle", op.Handle, 0, maxHandleCount-1),
		engine.CheckRange("repeats", op.Repeats, 0, 10_000),
		engine.CheckRange("skew", op.VersionOffset, -1<<40, 1<<40),
		engine.CheckRange("millis", op.Milliseconds, 0, 10_000),
		engine.CheckRange("answers", op.AfterResponses, 0, 1000),
		engine.CheckRange("percent", op.DelayPercent, 0, 1000),
	)
}

// validateArguments checks the fields that the executor passes to the driver.
func (op Op) validateArguments() error {
	switch op.Kind {
	case Commit:
		return op.validateChange()
	case Head, Locked:
		return driver.ValidateNames(op.Conversation)
	case Run, Admission:
		return driver.ValidateNames(op.Conversation, op.Name)
	case Read, ReadAll:
		return driver.ValidateRead(op.Conversation, op.Name, op.After, op.Limit)
	case Scan:
		return driver.ValidateLimit(op.Limit)
	}
	return nil
}

// validateChange checks a commit against the contract's limits, without expanding its data.
func (op Op) validateChange() error {
	trimsOnly := driver.Change{Conversation: op.Conversation}
	for _, trim := range op.Trims {
		trimsOnly.Trims = append(trimsOnly.Trims, driver.Trim(trim))
	}
	err := trimsOnly.Validate()
	for _, put := range op.Entries {
		err = cmp.Or(err, driver.ValidateNames(put.Name), engine.CheckRange("position", put.Position, 1, driver.MaxPosition))
	}
	for _, put := range slices.Concat(op.Runs, op.Admissions) {
		err = cmp.Or(err, driver.ValidateNames(put.Name, put.NameAt(put.ExtraCount)))
	}
	var putCount, byteCount int64
	for _, put := range op.listPuts() {
		err = cmp.Or(err, engine.CheckRange("more", put.ExtraCount, 0, driver.MaxItems), engine.CheckRange("pad", put.Data.PadSize, 0, driver.MaxData))
		putCount += int64(put.ExtraCount + 1)
		byteCount += int64(put.ExtraCount+1) * int64(len(put.Data.Bytes)+put.Data.PadSize)
	}
	return cmp.Or(err, engine.CheckRange("the number of puts", putCount, 0, driver.MaxItems), engine.CheckRange("the size of the change", byteCount, 0, driver.MaxChange))
}
