package testruntime

import "slices"

// Bug identifies one injected bug. Package mutants describes each, and names the rule that
// it breaks.
type Bug int

// Bugs in the agent loop and its prompts.
const (
	TextEndsStage Bug = iota
	DoneKeepsTurns
	StageKeepsTurns
	IncompleteCallOmitted
	HistoryUnpinned
	HistoryLostOnResume
	ResultsFoundByID

	StopBeforeLimits
	ElapsedBeforeTurns
	ElapsedRestarts
	GuardsApplyToOutput
	StagesUnguarded
	TurnsCountedInPrompt

	DeadlineIgnoresCalls
	DeadlineCountsDowntime
	DeadlineExcludesTools
	FailureIsProgress

	FailuresSurviveSuccess
	ResumeClearsFailures
	ResumeSkipsWait

	ThrownFailsRun
	ArgsUnchecked
	ExhaustedKeepsTag
	LargeResultFailsRun
	HookPerAttempt

	DowntimeCharged
	TimeoutPerAttempt
	TimeoutRestarts
	ResultAfterTimeout

	MergedByID
	MergedWithoutID
	NeverMerged
	ResultsInArrivalOrder
	EventsOnArrival
	ResultsSavedTogether

	CompactsOneTurn
	FailedSummaryCompacts
	OutcomesLoseTurn

	ResumeRepeatsEvents
	ChunksStored
	ListenerPanicStopsRun

	// Bugs in the journal and in ownership.

	MapOrder
	ReplayReadsClock
	ReplayDrawsJitter
	ReplayCallsStopWhen
	ArrivalOrderNotReplayed

	SnapshotDropsFailures
	SnapshotDropsProvider

	EffectBeforeCommit
	EventBeforeCommit

	ResumeRerunsCalls
	KeyWithoutConversation
	KeyWithoutTurn
	KeyWithoutIndex
	KeyPerLease

	AtMostOnceFromConfig
	AtMostOnceOnlyAfterCrash
	UnlaunchedInterrupted

	CrashesNeverCleared
	SuspensionIsCrash
	LargeSnapshotStopsRun
	LargeTurnStopsRun

	JournalOverridesRecord

	ResumeTakesInstructions
	ResumeKeepsGuards
	ReplayUsesConfig

	CorruptionResetsJournal
	GapIgnored
	DigestUnchecked
	CorruptionBlocksCancel

	NoHeartbeats
	WatcherTrustsOwnersClock

	BusyNotRetried
	BusyRerunsStep

	EntryHoldsState
	HistoryCopied

	// Bugs in cancellation and suspension.

	AbortNotStored
	CancelOnRunContext
	CancelErrorIgnored

	FirstStepIgnoresAbort
	ResumeIgnoresAbort

	BatchOutlivesAbort
	RetryOutlivesAbort

	WaitsForHandlers
	LateChunks
	LateResultSaved
	LateResultNotified

	DoneOverridesCancel
	StopHidesCancel

	HeartbeatIgnoresCancel
	BootIgnoresCancel

	SuspensionKeepsLease
	SuspensionUsesAttempt
	SuspensionOverridesAbort
)

// bugSet holds the bugs that are injected.
type bugSet []Bug

func (bugs bugSet) has(bug Bug) bool { return slices.Contains(bugs, bug) }
