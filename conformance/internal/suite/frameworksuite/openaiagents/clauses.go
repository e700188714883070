package openaiagents

import "github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite"

type clause = frameworksuite.Clause

var (
	wholeHistory = clause{ID: "O1", Text: "With no limit, a read returns the whole history, in the order in which it was added.", Source: "Session.get_items and add_items"}
	newestItems  = clause{ID: "O2", Text: "With limit N, a read returns the newest N items, oldest first.", Source: "Session.get_items"}
	defaultLimit = clause{ID: "O3", Text: "With no limit, a read uses the limit in session_settings.", Source: "resolve_session_limit, which the official sessions call"}
	zeroLimit    = clause{ID: "O4", Text: "With limit 0, a read returns nothing.", Source: "every official session"}
	addAppends   = clause{ID: "O6", Text: "Adding appends the items; an empty batch does nothing.", Source: "Session.add_items"}
	batchOrder   = clause{ID: "O7", Text: "A batch keeps its order, and equal items are all kept.", Source: "the runner saves each turn as one batch"}
	popNewest    = clause{ID: "O8", Text: "A pop removes and returns the newest item, or returns nothing if there is none.", Source: "Session.pop_item"}
	clearAll     = clause{ID: "O9", Text: "Clearing removes every item.", Source: "Session.clear_session"}
	separateIDs  = clause{ID: "O10", Text: "Different session IDs have separate histories.", Source: "the sessions guide, \"Multiple sessions\""}
	sameItems    = clause{ID: "O12", Text: "An item comes back unchanged.", Source: "the runner sends stored items to the model"}
	keptOnce     = clause{ID: "O14", Text: "Under races and kills, each acknowledged item is stored or popped exactly once.", Source: "otherwise an item is lost, or handed out twice"}

	appliedOnce = clause{ID: "O15", Source: "SessionHistoryTransactionAwareSession",
		Text: "A transaction is stored whole and once, with its operation ID. A repeat succeeds; the same ID with other content, or a wrong suffix, fails and changes nothing."}
	forgetsOperations = clause{ID: "O17", Text: "Clearing also forgets the operation IDs of transactions.", Source: "MemorySession"}
	reportsID         = clause{ID: "O18", Text: "A session reports the ID with which it was created.", Source: "the official sessions; the runner compares IDs when it resumes a run"}
)
