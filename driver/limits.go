package driver

import (
	"cmp"
	"fmt"
	"strings"
	"unicode/utf8"
)

// The contract's limits. A driver may declare smaller [Limits] on a change.
const (
	MaxName     = 255       // bytes in a name
	MaxPosition = 1<<53 - 1 // the highest position; a float64 in JSON represents it exactly
	MaxPage     = 1000      // the highest limit of Read and Recoverable
	MaxData     = 16 << 20  // bytes of data in a record
	MaxChange   = 64 << 20  // bytes of data in all the records of a change
	MaxItems    = 10_000    // puts and trims in a change
)

// Limits bound the size of a change. A zero field means the contract's limit.
type Limits struct {
	MaxData   int
	MaxChange int
	MaxItems  int
}

// OrDefault returns l with the contract's limit in each zero field.
func (l Limits) OrDefault() Limits {
	return Limits{cmp.Or(l.MaxData, MaxData), cmp.Or(l.MaxChange, MaxChange), cmp.Or(l.MaxItems, MaxItems)}
}

// Check returns [ErrTooLarge] if change exceeds a limit.
func (l Limits) Check(change Change) error {
	l = l.OrDefault()
	if items := len(change.Trims) + len(change.Entries) + len(change.Runs) + len(change.Admissions); items > l.MaxItems {
		return fmt.Errorf("%w: it has %d puts and trims, MaxItems is %d", ErrTooLarge, items, l.MaxItems)
	}
	var largest, total int
	addSize := func(data []byte) { largest, total = max(largest, len(data)), total+len(data) }
	for _, entry := range change.Entries {
		addSize(entry.Data)
	}
	for _, run := range change.Runs {
		addSize(run.Data)
	}
	for _, admission := range change.Admissions {
		addSize(admission.Data)
	}
	switch {
	case largest > l.MaxData:
		return fmt.Errorf("%w: a record has %d bytes, MaxData is %d", ErrTooLarge, largest, l.MaxData)
	case total > l.MaxChange:
		return fmt.Errorf("%w: its records total %d bytes, MaxChange is %d", ErrTooLarge, total, l.MaxChange)
	}
	return nil
}

// Validate returns [ErrTooLarge] or [ErrInvalid] if c violates the contract.
func (c Change) Validate() error {
	if err := cmp.Or(Limits{}.Check(c), ValidateNames(c.Conversation)); err != nil {
		return err
	}
	if c.Expected < 0 {
		return fmt.Errorf("%w: Expected is %d, must be at least 0", ErrInvalid, c.Expected)
	}
	for _, trim := range c.Trims {
		if err := cmp.Or(ValidateNames(trim.Log), validateRange("Trim.From", trim.From, 1, MaxPosition), validateRange("Trim.To", trim.To, 1, MaxPosition)); err != nil {
			return err
		}
		if trim.From > trim.To {
			return fmt.Errorf("%w: the trim of log %q has From %d, must be at most its To, %d", ErrInvalid, trim.Log, trim.From, trim.To)
		}
	}
	return c.validatePuts()
}

// validatePuts checks the name and position of each record, and that no record is put twice.
func (c Change) validatePuts() error {
	type identity struct {
		kind, name string
		position   int64
	}
	seen := map[identity]bool{}
	checkPut := func(id identity) error {
		if seen[id] {
			return fmt.Errorf("%w: the change puts the same %s %q twice", ErrInvalid, id.kind, id.name)
		}
		seen[id] = true
		return ValidateNames(id.name)
	}
	var err error
	for _, entry := range c.Entries {
		err = cmp.Or(err, validateRange("Entry.Position", entry.Position, 1, MaxPosition), checkPut(identity{"entry of log", entry.Log, entry.Position}))
	}
	for _, run := range c.Runs {
		err = cmp.Or(err, checkPut(identity{kind: "run", name: run.ID}))
	}
	for _, admission := range c.Admissions {
		err = cmp.Or(err, checkPut(identity{kind: "admission", name: admission.Key}))
	}
	return err
}

// ValidateNames returns [ErrInvalid] unless each name is 1 to [MaxName] bytes
// of UTF-8 without NUL.
func ValidateNames(names ...string) error {
	for _, name := range names {
		switch {
		case name == "" || len(name) > MaxName:
			return fmt.Errorf("%w: a name has %d bytes, must have 1 to %d", ErrInvalid, len(name), MaxName)
		case !utf8.ValidString(name) || strings.ContainsRune(name, 0):
			return fmt.Errorf("%w: name is %q, must be UTF-8 without NUL", ErrInvalid, name)
		}
	}
	return nil
}

// ValidateRead returns [ErrInvalid] if the arguments of Read violate the contract.
func ValidateRead(conversation, log string, after int64, limit int) error {
	return cmp.Or(validateRange("after", after, 0, MaxPosition), ValidateNames(conversation, log), ValidateLimit(limit))
}

// ValidateLimit returns [ErrInvalid] unless limit is 1 to [MaxPage].
func ValidateLimit(limit int) error { return validateRange("limit", int64(limit), 1, MaxPage) }

// validateRange returns [ErrInvalid] unless low <= value <= high. The error calls the value name.
func validateRange(name string, value, low, high int64) error {
	if value < low || value > high {
		return fmt.Errorf("%w: %s is %d, must be %d to %d", ErrInvalid, name, value, low, high)
	}
	return nil
}
