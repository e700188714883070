package subject

import (
	"fmt"
	"slices"
	"strings"
)

// Traits say what a store cannot do; combine them with |. A trait waives the
// rules that it makes impossible, and no others.
type Traits uint

// A store with only Volatile, Exclusive and Lockless conforms. The others describe a store
// built for another contract, whose best verdict is partial.
const (
	Volatile      Traits = 1 << iota // its data is stored in one process
	Exclusive                        // one handle at a time; a second Open is ErrBusy
	Lockless                         // the suite cannot acquire its write lock
	NoRuns                           // it keeps neither runs nor admissions
	NoTrim                           // it cannot remove a range of a log
	NoPurge                          // it cannot remove a conversation
	NoOverwrite                      // it cannot replace a record
	Unconditional                    // it ignores Change.Expected

	// Partial is every trait that keeps a store from hosting the runtime.
	Partial = NoRuns | NoTrim | NoPurge | NoOverwrite | Unconditional
)

var traitNames = []string{"volatile", "exclusive", "lockless", "no-runs", "no-trim", "no-purge", "no-overwrite", "unconditional"}

// ParseTraits is the inverse of [Traits.Names].
func ParseTraits(names []string) (Traits, error) {
	var traits Traits
	for _, name := range names {
		bit := slices.Index(traitNames, name)
		if bit < 0 {
			return 0, fmt.Errorf("unknown trait %q: want one of %s", name, strings.Join(traitNames, ", "))
		}
		traits |= 1 << bit
	}
	return traits, nil
}

// Has reports whether t includes any of traits. Unlike [Runtime.Has], it does not require all.
func (t Traits) Has(traits Traits) bool { return t&traits != 0 }

// Names returns the names of the traits in reports and in the wire protocol.
func (t Traits) Names() []string {
	var names []string
	for bit, name := range traitNames {
		if t.Has(1 << bit) {
			names = append(names, name)
		}
	}
	return names
}

func (t Traits) String() string { return strings.Join(t.Names(), ", ") }
