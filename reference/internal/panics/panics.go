// Package panics converts a panic in a user's callback into an error, so that it does
// not terminate the process.
package panics

import (
	"fmt"
	"log/slog"
	"runtime/debug"
)

// Recover calls fn. If fn panics, Recover logs the stack trace and returns an error
// that contains callbackName and the panic value.
func Recover(logger *slog.Logger, callbackName string, fn func()) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("%s panicked: %v", callbackName, value)
			logger.Warn(err.Error(), "stack", string(debug.Stack()))
		}
	}()
	fn()
	return nil
}
