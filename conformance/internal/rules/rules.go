// Package rules holds the ID of every rule, so that suites, models and mutants can name
// a rule without importing the suite that checks it.
package rules

import "slices"

// The store/ rules bind every driver.
const (
	StoreModel        = "store/model"
	StoreEmpty        = "store/empty"
	StoreConflict     = "store/conflict"
	StoreBytes        = "store/bytes"
	StoreNames        = "store/names"
	StoreAliasing     = "store/aliasing"
	StoreOrder        = "store/order"
	StoreOverwrite    = "store/overwrite"
	StoreTrim         = "store/trim"
	StorePurge        = "store/purge"
	StoreActive       = "store/active"
	StoreRecoverable  = "store/recoverable"
	StoreAtomic       = "store/atomic"
	StoreLinearizable = "store/linearizable"
	StoreReopen       = "store/reopen"
	StoreCrash        = "store/crash"
	StoreContext      = "store/context"
	StoreClose        = "store/close"
	StoreOpen         = "store/open"
	StoreScale        = "store/scale"
)

// The lock/ rules say how a driver behaves under lock contention.
const (
	LockFailsFast     = "lock/fails-fast"
	LockNoFalseCommit = "lock/no-false-commit"
	LockRecovers      = "lock/recovers"
	LockReads         = "lock/reads"
	LockOwnQueue      = "lock/own-queue"
)

// The sqlite/ rules apply to a driver on an SQLite file.
const (
	SQLiteOwnTables = "sqlite/own-tables"
	SQLiteVersion   = "sqlite/version"
	SQLitePartial   = "sqlite/partial"
)

// The conversation/ rules run reference/store on the driver.
const (
	ConversationAdmission  = "conversation/admission"
	ConversationQueue      = "conversation/queue"
	ConversationFencing    = "conversation/fencing"
	ConversationTerminal   = "conversation/terminal"
	ConversationHistory    = "conversation/history"
	ConversationCompaction = "conversation/compaction"
	ConversationRecovery   = "conversation/recovery"
	ConversationCancel     = "conversation/cancel"
	ConversationPurge      = "conversation/purge"
	ConversationLostReply  = "conversation/lost-reply"
)

// The agent/ rules cover a runtime's agent loop.
const (
	AgentLoop       = "agent/loop"
	AgentPrompt     = "agent/prompt"
	AgentGuards     = "agent/guards"
	AgentDeadline   = "agent/deadline"
	AgentRetry      = "agent/retry"
	AgentToolErrors = "agent/tool-errors"
	AgentToolBudget = "agent/tool-budget"
	AgentFanOut     = "agent/fan-out"
	AgentCompaction = "agent/compaction"
	AgentObservers  = "agent/observers"
)

// The replay/ rules cover a runtime's journal and recovery.
const (
	ReplayDeterministic = "replay/deterministic"
	ReplaySnapshot      = "replay/snapshot"
	ReplayCommitFirst   = "replay/commit-first"
	ReplayResume        = "replay/resume"
	ReplayAtMostOnce    = "replay/at-most-once"
	ReplayCrashLoop     = "replay/crash-loop"
	ReplayEnded         = "replay/ended"
	ReplayConfig        = "replay/config"
	ReplayDivergence    = "replay/divergence"
	ReplayOneOwner      = "replay/one-owner"
	ReplayContention    = "replay/contention"
	ReplayGrowth        = "replay/growth"
)

// The cancel/ rules cover abort, remote cancel and suspension.
const (
	CancelAbort       = "cancel/abort"
	CancelBeforeStart = "cancel/before-start"
	CancelNoDispatch  = "cancel/no-dispatch"
	CancelLateResults = "cancel/late-results"
	CancelFinal       = "cancel/final"
	CancelRemote      = "cancel/remote"
	CancelSuspend     = "cancel/suspend"
)

// DriverPrerequisites are the rules that the layers above a driver depend on. StoreScale is
// not among them: a slow driver still gives correct results.
var DriverPrerequisites = []string{
	StoreModel, StoreEmpty, StoreConflict, StoreBytes, StoreNames, StoreAliasing, StoreOrder,
	StoreOverwrite, StoreTrim, StorePurge, StoreActive, StoreRecoverable, StoreAtomic, StoreLinearizable,
	StoreReopen, StoreCrash, StoreContext, StoreClose, StoreOpen,
}

// NeedsListedWaiver reports whether a known-failures file must list the rule when it is waived.
// That holds only for the rules of the first release, so that a new rule never fails the gate
// of a subject that lacks its feature.
func NeedsListedWaiver(id string) bool { return slices.Contains(firstRelease, id) }

var firstRelease = []string{
	StoreModel, StoreEmpty, StoreConflict, StoreBytes, StoreNames, StoreAliasing, StoreOrder,
	StoreOverwrite, StoreTrim, StorePurge, StoreActive, StoreRecoverable, StoreAtomic, StoreLinearizable,
	StoreReopen, StoreCrash, StoreContext, StoreClose, StoreOpen, StoreScale, LockFailsFast,
	LockNoFalseCommit, LockRecovers, LockReads, LockOwnQueue, SQLiteOwnTables, SQLiteVersion, SQLitePartial,
	ConversationAdmission, ConversationQueue, ConversationFencing, ConversationTerminal, ConversationHistory, ConversationCompaction, ConversationRecovery,
	ConversationCancel, ConversationPurge, ConversationLostReply, AgentLoop, AgentPrompt, AgentGuards, AgentDeadline,
	AgentRetry, AgentToolErrors, AgentToolBudget, AgentFanOut, AgentCompaction, AgentObservers, ReplayDeterministic,
	ReplaySnapshot, ReplayCommitFirst, ReplayResume, ReplayAtMostOnce, ReplayCrashLoop, ReplayEnded, ReplayConfig,
	ReplayDivergence, ReplayOneOwner, ReplayContention, ReplayGrowth, CancelAbort, CancelBeforeStart, CancelNoDispatch,
	CancelLateResults, CancelFinal, CancelRemote, CancelSuspend,
}
