package driver

import (
	"errors"
	"fmt"
)

// A driver may wrap these errors; match them with [errors.Is].
var (
	// ErrConflict matches every [*ConflictError].
	ErrConflict = errors.New("version conflict")
	// ErrBusy means that another handle or program holds a lock that the call needs.
	ErrBusy = errors.New("store is busy")
	// ErrClosed means that the handle was closed before it accepted the call.
	ErrClosed = errors.New("driver is closed")
	// ErrInvalid means that an argument violates the contract.
	ErrInvalid = errors.New("invalid argument")
	// ErrTooLarge means that a change exceeds one of the driver's [Limits].
	ErrTooLarge = errors.New("change is too large")
	// ErrNotFound means that there is no such run or admission.
	ErrNotFound = errors.New("record not found")
)

// ConflictError rejects a change whose Expected differs from the head version.
type ConflictError struct {
	Actual int64 // the head's version when the change was rejected
}

func (e *ConflictError) Error() string {
	return fmt.Sprintf("%v: head is at %d", ErrConflict, e.Actual)
}

// Is reports whether target is [ErrConflict].
func (e *ConflictError) Is(target error) bool { return target == ErrConflict }

// Refused reports whether an error from Commit is a definite failure, which guarantees
// that nothing was written. After any other error the outcome is unknown.
func Refused(err error) bool {
	return errors.Is(err, ErrConflict) || errors.Is(err, ErrBusy) || errors.Is(err, ErrClosed) ||
		errors.Is(err, ErrInvalid) || errors.Is(err, ErrTooLarge)
}
