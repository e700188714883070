// Package builtin describes this module's adapters and runtime to the suite. It links
// every database, so only the command and tests import it.
package builtin

import (
	"fmt"
	"strings"

	"github.com/agentconform/agentconform/adapters/cgo"
	"github.com/agentconform/agentconform/adapters/modernc"
	"github.com/agentconform/agentconform/conformance"
	"github.com/agentconform/agentconform/conformance/internal/drivertarget"
)

// Default returns the subjects that this build can check with no set-up:
// memory, modernc and, if cgo is enabled, cgo, each with the reference runtime.
func Default() []conformance.Subject {
	subjects := []conformance.Subject{{Name: "memory", Driver: new(drivertarget.Memory())}, newSQLiteSubject("modernc", modernc.Binding())}
	if cgo.Available {
		subjects = append(subjects, newSQLiteSubject("cgo", cgo.Binding()))
	}
	for i := range subjects {
		subjects[i].Runtime = new(Reference())
	}
	return subjects
}

// DescribeOmitted says what [Default] leaves out in this build, or is empty.
func DescribeOmitted() string {
	if cgo.Available {
		return ""
	}
	return "leaving out the cgo leaf: this build has no cgo (CGO_ENABLED=0)"
}

// Lookup returns the subject called memory, modernc or cgo, or the one for a
// postgres:// or postgresql:// URL. Without cgo, cgo is [cgo.ErrUnavailable].
func Lookup(name string) (conformance.Subject, error) {
	if isPostgres(name) {
		return newPostgresSubject(name)
	}
	for _, subject := range Default() {
		if subject.Name == name {
			return subject, nil
		}
	}
	if name == "cgo" {
		return conformance.Subject{}, cgo.ErrUnavailable
	}
	if end := strings.IndexAny(name, ":="); end >= 0 {
		name = name[:end+1] + "…" // the rest of a mistyped URL may hold a password
	}
	return conformance.Subject{}, fmt.Errorf("unknown store %q: want memory, modernc, cgo or a postgres:// URL", name)
}
