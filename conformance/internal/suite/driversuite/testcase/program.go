// Package testcase defines a [Program]: a test case for a driver, as plain data. Any non-empty
// subsequence of a program is valid too, so a failing one shrinks by removing operations.
//
// Saved counterexamples hold the JSON tags and the values of [Kind], which must not change.
package testcase

import (
	"crypto/sha256"
	"math/rand/v2"
	"slices"
	"strconv"
)

// Program is a list of operations on one new location. After the last one, the executor reads
// back every record that the program names.
type Program struct {
	Ops []Op `json:"ops"`

	// MutateBuffers overwrites each slice passed to or returned by a call, once the call has returned.
	MutateBuffers bool `json:"scribble,omitempty"`
	// SeparateProcesses opens each handle in its own process, if the driver supports that.
	SeparateProcesses bool `json:"processes,omitempty"`
	// Strict makes an unexplained ErrBusy or unknown outcome a violation, unless the driver
	// also returns such errors to a single caller with no contention.
	Strict bool `json:"strict,omitempty"`
}

// Kind is the type of an operation.
type Kind string

// The kinds without nested operations.
const (
	Commit    Kind = "commit"
	Head      Kind = "head"
	Run       Kind = "run"
	Admission Kind = "admission"
	Read      Kind = "read"
	ReadAll   Kind = "read-all" // reads page after page, to the end of the log
	VerifyAll Kind = "audit"    // reads back every record that the program names
	Open      Kind = "open"     // closes the handle if it is open, and opens it
	CloseAll  Kind = "restart"  // closes every handle
	Wait      Kind = "wait"     // sleeps for Milliseconds
)

// The kinds that take operations in Nested. Cancel, Close and Kill inject a fault.
const (
	Scan       Kind = "scan"     // follows Recoverable's cursor, and runs one of Nested after each page
	Locked     Kind = "locked"   // runs Nested in order, while Conversation's write lock is held
	Concurrent Kind = "together" // runs Nested concurrently
	Cancel     Kind = "cancel"   // as Concurrent, and cancels the first call's context
	Close      Kind = "close"    // as Concurrent, and closes Handle
	Kill       Kind = "kill"     // as Concurrent, and kills Handle's process
)

// Op is one operation. Its Kind determines which fields apply.
type Op struct {
	Kind         Kind   `json:"op"`
	Handle       int    `json:"handle,omitempty"` // the handle's index; it is opened at first use
	Conversation string `json:"conversation,omitempty"`
	// Repeats is the number of additional runs. Each puts its entries after those of the last.
	Repeats int `json:"repeats,omitempty"`
	// EndedContext is "cancelled" or "expired" for a call whose context has already ended.
	EndedContext string `json:"ended,omitempty"`

	// VersionOffset is a commit's Expected minus the current version. Unless it is 0, the commit conflicts.
	VersionOffset int64  `json:"skew,omitempty"`
	Purge         bool   `json:"purge,omitempty"`
	Trims         []Trim `json:"trims,omitempty"`
	Entries       []Put  `json:"entries,omitempty"`
	Runs          []Put  `json:"runs,omitempty"`
	Admissions    []Put  `json:"admissions,omitempty"`
	// Oversize sends the commit unchanged even if it exceeds the driver's declared limits.
	// Otherwise it is truncated and split to fit them.
	Oversize bool `json:"oversize,omitempty"`

	Name  string `json:"name,omitempty"` // the log, run ID or admission key to read
	After int64  `json:"after,omitempty"`
	Limit int    `json:"limit,omitempty"`

	Milliseconds int  `json:"millis,omitempty"`
	Nested       []Op `json:"during,omitempty"`
	// The fault is injected once AfterResponses of the nested calls have returned, and then
	// DelayPercent percent of the last measured commit latency has passed.
	AfterResponses int `json:"answers,omitempty"`
	DelayPercent   int `json:"percent,omitempty"`
	// Adaptive shortens the delay of a repeated Kill or Cancel after a commit that was applied, and lengthens
	// it after one that was not, so that it converges on the time of the write. For a nested Open
	// that creates files, it makes DelayPercent a percentage of their size.
	Adaptive bool `json:"aim,omitempty"`
}

// Trim is a [driver.Trim] with JSON tags.
type Trim struct {
	Log  string `json:"log"`
	From int64  `json:"from"`
	To   int64  `json:"to"`
}

// Put describes 1+ExtraCount records. The extra entries take the following positions, and the
// extra runs and admissions get a numeric suffix after Name.
type Put struct {
	Name       string `json:"name"` // the log, run ID or admission key
	Position   int64  `json:"position,omitempty"`
	Active     bool   `json:"active,omitempty"`
	Data       Data   `json:"data,omitzero"`
	ExtraCount int    `json:"more,omitempty"`
}

// NameAt returns the name of the run or admission at index, from 0 to ExtraCount.
func (p Put) NameAt(index int) string {
	if index == 0 {
		return p.Name
	}
	return p.Name + strconv.Itoa(index)
}

// Data describes a record's data as Bytes followed by padding, so that a large value has short JSON.
type Data struct {
	Bytes        []byte `json:"bytes,omitempty"`
	PadSize      int    `json:"pad,omitempty"`
	Compressible bool   `json:"plain,omitempty"` // pads with "x" instead of pseudorandom bytes
	Nil          bool   `json:"nil,omitempty"`   // makes empty data a nil slice
}

// NewText returns the Data that consists of text.
func NewText(text string) Data { return Data{Bytes: []byte(text)} }

// Expand returns the data in a new slice. A serial above 0 is appended to non-empty Bytes, so
// that the records of one [Put] differ.
func (d Data) Expand(serial int) []byte {
	data := append([]byte{}, d.Bytes...)
	if len(data) > 0 && serial > 0 {
		data = strconv.AppendInt(data, int64(serial), 10)
	}
	switch {
	case d.PadSize > 0 && d.Compressible:
		data = append(data, slices.Repeat([]byte("x"), d.PadSize)...)
	case d.PadSize > 0:
		random := rand.NewChaCha8(sha256.Sum256(data))
		data = append(data, make([]byte, d.PadSize)...)
		_, _ = random.Read(data[len(data)-d.PadSize:]) // never fails
	case d.Nil && len(data) == 0:
		return nil
	}
	return data
}

// VisitOps calls visit on each of ops, and on their nested operations.
func VisitOps(ops []Op, visit func(Op)) {
	for _, op := range ops {
		visit(op)
		VisitOps(op.Nested, visit)
	}
}

// HasKind reports whether the program has an operation of one of kinds, at any depth.
func (p Program) HasKind(kinds ...Kind) (found bool) {
	VisitOps(p.Ops, func(op Op) { found = found || slices.Contains(kinds, op.Kind) })
	return found
}

// IsRacy reports whether the program makes concurrent calls.
func (p Program) IsRacy() bool { return p.HasKind(Concurrent, Cancel, Close, Kill) }
