package driver

// Change is one atomic write to one conversation. Purge is applied first, then
// Trims, then the puts. A put replaces the record with the same identity, and
// no change puts one record twice.
//
// A name (conversation, log, run ID, admission key) is 1 to [MaxName] bytes of
// UTF-8 without NUL, and names are equal only when their bytes are. Data is any
// bytes; nil and empty are the same.
type Change struct {
	Conversation string
	Expected     int64 // the head version; 0 for a conversation that was never written
	Purge        bool  // removes every entry, run and admission, but not the head
	Trims        []Trim
	Entries      []Entry
	Runs         []Run
	Admissions   []Admission
}

// Trim removes the entries of Log from position From to To, inclusive. Trims
// may overlap, and may cover positions that have no entry.
type Trim struct {
	Log      string
	From, To int64
}

// Entry is a record in a log. Positions run from 1 to [MaxPosition] and may
// have gaps.
type Entry struct {
	Log      string
	Position int64
	Data     []byte
}

// Run is the record of one run. Head and Recoverable list it while Active.
type Run struct {
	ID     string
	Active bool
	Data   []byte
}

// Admission is the record stored under an idempotency key.
type Admission struct {
	Key  string
	Data []byte
}

// Head is a conversation's version and its active runs, in any order.
type Head struct {
	Version int64
	Active  []Run
}

// RunRef identifies a run across conversations.
type RunRef struct {
	Conversation string
	ID           string
}

// RecoverablePage is one page of a scan over active runs.
type RecoverablePage struct {
	Runs   []RunRef
	Cursor string // opaque; "" when the scan is complete
}
