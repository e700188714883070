package model

import (
	"cmp"
	"fmt"
	"math/big"
	"slices"
	"strings"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/agentconform/agentconform/conformance/internal/harness"
	"github.com/agentconform/agentconform/conformance/internal/shrink"
	"github.com/agentconform/agentconform/conformance/internal/suite/driversuite/testcase"
)

const searchTimeout = 10 * time.Second

// Outcome is how a call ended. A call that returned ErrBusy is omitted from a history: if such
// a commit was applied anyway, the final read returns a change ID that no commit accounts for.
type Outcome int

// The outcomes. Only a commit has the last two.
const (
	OK Outcome = iota
	Conflict
	Unknown
)

// Call is one call on a conversation, with its response. Each commit has a unique change ID,
// and puts an entry at that position, so a read of the log shows which commits were applied.
type Call struct {
	Client     int
	Start, End int64 // nanoseconds
	Kind       testcase.Kind
	Outcome    Outcome

	Expected   int64   // the argument of a commit
	After      int64   // the argument of a read
	Version    int64   // the version that a head, a conflict or a successful commit showed
	ChangeID   int64   // of a commit, or in the run or admission returned; 0 for none
	ChangeIDs  []int64 // the positions that a read returned
	ReachedEnd bool    // the read continued to the end of the log
}

func (c Call) String() string {
	switch c.Kind {
	case testcase.Commit:
		outcome := [...]string{"ok", fmt.Sprintf("ErrConflict (head at %d)", c.Version), "unknown, but applied"}[c.Outcome]
		return fmt.Sprintf("Commit(change %d at version %d) → %s", c.ChangeID, c.Expected, outcome)
	case testcase.Head:
		return fmt.Sprintf("Head → version %d, run of change %d", c.Version, c.ChangeID)
	case testcase.Read:
		return fmt.Sprintf("Read(after %d) → entries of changes %v", c.After, c.ChangeIDs)
	}
	return fmt.Sprintf("%s → data of change %d", c.Kind, c.ChangeID)
}

// Linearizability is the sequential specification of the calls on one conversation.
type Linearizability struct {
	// IgnoresVersions is for a driver that applies a commit whatever its Expected.
	IgnoresVersions bool
	// HasRegisters is set if every commit also overwrites one run and one admission with its change ID.
	HasRegisters bool
}

// sequentialState is a conversation's state between two calls of a sequential order.
type sequentialState struct {
	version  int64
	register int64    // the change ID in the run and the admission
	applied  *big.Int // a bit set of change IDs
}

// applyCall reports whether call's response is valid in state, and returns the next state.
func (l Linearizability) applyCall(state sequentialState, call Call) (bool, sequentialState) {
	switch call.Kind {
	case testcase.Commit:
		if call.Outcome == Conflict {
			return state.version != call.Expected && state.version == call.Version, state
		}
		next := sequentialState{version: state.version + 1, applied: new(big.Int).SetBit(state.applied, int(call.ChangeID), 1)}
		if l.HasRegisters {
			next.register = call.ChangeID
		}
		return l.IgnoresVersions || state.version == call.Expected, next
	case testcase.Head:
		return (l.IgnoresVersions || state.version == call.Version) && state.register == call.ChangeID, state
	case testcase.Read:
		return isValidPage(state.applied, call), state
	}
	return state.register == call.ChangeID, state
}

// isValidPage reports whether read returned a prefix of the applied change IDs above read.After.
// A proper prefix must not be empty, nor claim to have reached the end.
func isValidPage(applied *big.Int, read Call) bool {
	matchCount := 0
	for id := int(read.After) + 1; id < applied.BitLen(); id++ {
		switch {
		case applied.Bit(id) == 0:
		case matchCount == len(read.ChangeIDs):
			return matchCount > 0 && !read.ReachedEnd
		case read.ChangeIDs[matchCount] != int64(id):
			return false
		default:
			matchCount++
		}
	}
	return matchCount == len(read.ChangeIDs)
}

func (l Linearizability) toPorcupine() porcupine.Model {
	return porcupine.Model{
		Init: func() any { return sequentialState{applied: new(big.Int)} },
		Step: func(state, call, _ any) (bool, any) { return l.applyCall(state.(sequentialState), call.(Call)) },
		Equal: func(a, b any) bool {
			x, y := a.(sequentialState), b.(sequentialState)
			return x.version == y.version && x.register == y.register && x.applied.Cmp(y.applied) == 0
		},
		DescribeOperation: func(call, _ any) string { return call.(Call).String() },
		DescribeState:     func(state any) string { return fmt.Sprintf("version %d", state.(sequentialState).version) },
	}
}

func toOperations(calls []Call) (operations []porcupine.Operation) {
	for _, call := range calls {
		operations = append(operations, porcupine.Operation{ClientId: call.Client, Input: call, Call: call.Start, Return: call.End})
	}
	return operations
}

func compareStarts(a, b Call) int { return cmp.Compare(a.Start, b.Start) }

// Validate returns a violation if calls are not linearizable. finalRead is a read of the whole
// log, made when no commit could be applied any more. It resolves each unknown outcome: that
// commit took effect at some time after its start if finalRead shows it, and otherwise never.
func (l Linearizability) Validate(calls []Call, finalRead Call) error {
	resolved := []Call{finalRead}
	for _, call := range calls {
		if call.Outcome == Unknown {
			call.End = finalRead.End
		}
		if call.Outcome != Unknown || slices.Contains(finalRead.ChangeIDs, call.ChangeID) {
			resolved = append(resolved, call)
		}
	}
	slices.SortFunc(resolved, compareStarts)
	switch porcupine.CheckOperationsTimeout(l.toPorcupine(), toOperations(resolved), searchTimeout) {
	case porcupine.Ok:
		return nil
	case porcupine.Unknown:
		return fmt.Errorf("the search for a sequential order of %d calls timed out after %v", len(resolved), searchTimeout)
	}
	return explainViolation(l.toPorcupine(), resolved)
}

// explainViolation reports a small subset of calls that is still not linearizable. It removes
// only calls that wrote nothing, since removing those never makes a valid history invalid.
func explainViolation(specification porcupine.Model, calls []Call) *harness.Violation {
	isWrite := func(c Call) bool { return c.Kind == testcase.Commit && c.Outcome != Conflict }
	writes := slices.DeleteFunc(slices.Clone(calls), func(c Call) bool { return !isWrite(c) })
	isInvalid := func(reads []Call) bool {
		return porcupine.CheckOperationsTimeout(specification, toOperations(slices.Concat(writes, reads)), time.Second/4) == porcupine.Illegal
	}
	deadline := time.Now().Add(time.Second)
	reads, _ := shrink.Search[[]Call]{
		Candidates: shrink.RemoveChunks[Call], Fails: isInvalid, ShouldStop: func([]Call) bool { return time.Now().After(deadline) },
	}.Minimize(slices.DeleteFunc(calls, isWrite))

	got, shown := "commits that cannot all have been at the head", findInconsistentWrites(writes)
	if len(reads) > 0 {
		last := slices.MaxFunc(reads, func(a, b Call) int { return cmp.Compare(a.End, b.End) })
		got, shown = "responses that no sequential order of the calls explains", slices.Concat(reads, findNearbyWrites(writes, reads[0].Start, last.End))
	}
	violation := harness.Mismatch(got, "each call to take effect at one instant between its start and its end")
	for _, c := range slices.SortedFunc(slices.Values(shown), compareStarts) {
		violation.Trace = append(violation.Trace, fmt.Sprintf("caller %d, from %d to %d µs: %s", c.Client+1, c.Start/1000, c.End/1000, c))
	}
	var page strings.Builder
	_, info := porcupine.CheckOperationsVerbose(specification, toOperations(slices.Concat(writes, reads)), time.Second)
	if porcupine.Visualize(specification, info, &page) == nil {
		violation.Diagram = page.String()
	}
	return violation
}

// findInconsistentWrites returns the first write, in order of Expected, that repeats or skips
// a version or ends before its predecessor starts, together with that predecessor.
func findInconsistentWrites(writes []Call) []Call {
	writes = slices.SortedStableFunc(slices.Values(writes), func(a, b Call) int { return cmp.Compare(a.Expected, b.Expected) })
	for i, write := range writes {
		if write.Expected != int64(i) || i > 0 && write.End < writes[i-1].Start {
			return writes[max(0, i-1) : i+1]
		}
	}
	return writes
}

// findNearbyWrites returns the writes that overlap the interval from start to end, and the last one before it.
func findNearbyWrites(writes []Call, start, end int64) (nearby []Call) {
	for _, write := range writes {
		if write.End < start {
			nearby = []Call{write}
		} else if write.Start <= end {
			nearby = append(nearby, write)
		}
	}
	return nearby
}
