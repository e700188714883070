package agent

import (
	"iter"
	"slices"
	"time"

	"github.com/agentconform/agentconform/reference/store"
)

// State is the reducer's state: the result of replaying a run's journal. Successive states
// share memory, so treat a State as read-only.
type State struct {
	// Status is empty until the reducer ends the run. An external cancellation appears
	// only in [Result.Status].
	Status Status `json:"status,omitempty"`
	Reason string `json:"reason,omitempty"`
	Error  string `json:"error,omitempty"` // the text of the model error that failed the run

	Input   string      `json:"input"`
	Stages  []StageSpec `json:"stages"`
	Outputs []Turn      `json:"outputs,omitzero"` // the last turn of each finished stage
	Turns   int         `json:"turns"`            // completed turns, across stages and compactions
	Usage   Usage       `json:"usage,omitzero"`

	// The current stage's conversation, which is discarded when the stage completes.
	Exchanges   ExchangeList `json:"past,omitzero"`
	OpenTurn    *Turn        `json:"open,omitzero"`  // the turn whose calls have not all completed, or nil
	Calls       []CallState  `json:"calls,omitzero"` // one for each of OpenTurn.Calls
	Compactions int          `json:"folds,omitempty"`

	Policy       Policy    `json:"policy"`
	Awaiting     Command   `json:"awaiting,omitzero"` // the pending command; zero while tools run
	Backoff      Backoff   `json:"backoff,omitzero"`  // of the pending model call
	Crashes      int       `json:"crashes,omitempty"` // since a turn, call or summary last completed
	Started      time.Time `json:"started"`
	LastProgress time.Time `json:"moved"`   // the time from which Deadline counts
	LastMessage  time.Time `json:"touched"` // the time from which downtime counts
}

// Status is the lifecycle state of a run.
type Status = store.State

// The terminal states of an agent's run.
const (
	Done      = store.Done
	Failed    = store.Failed
	Cancelled = store.Cancelled
)

// The reasons why a run fails, or why StopWhen cancels it. A turn that is too large to
// store fails the run with the reason "too_large".
const (
	ReasonTurnLimit    = "turn_limit"
	ReasonElapsedLimit = "elapsed_limit"
	ReasonDeadline     = "deadline"
	ReasonModelError   = "model_error"
	ReasonCrashLoop    = "crash_loop"
	ReasonStopWhen     = "stop_when"
)

// StageSpec is the part of a [Stage] that is stored in the journal.
type StageSpec struct {
	Name         string `json:"name"`
	Instructions string `json:"instructions,omitempty"`
}

// Policy is the part of a [Config] that the reducer reads. It is stored in the journal at each
// start and resume.
type Policy struct {
	MaxTurns     int                   `json:"maxTurns,omitempty"`
	MaxElapsed   time.Duration         `json:"maxElapsed,omitempty"`
	Deadline     time.Duration         `json:"deadline,omitempty"`
	MaxCrashes   int                   `json:"maxCrashes"`
	Retry        Retry                 `json:"retry,omitzero"`
	Concurrency  int                   `json:"concurrency"`
	AfterTurns   int                   `json:"afterTurns,omitempty"`
	KeepTurns    int                   `json:"keepTurns,omitempty"`
	HasCallbacks bool                  `json:"consults,omitempty"` // StopWhen or Compaction.Plan is set
	HasPlan      bool                  `json:"plans,omitempty"`    // Compaction.Plan is set
	Tools        map[string]ToolPolicy `json:"tools,omitzero"`
}

// ToolPolicy is the part of a [Tool] that the reducer reads.
type ToolPolicy struct {
	Timeout    time.Duration `json:"timeout,omitempty"`
	Retry      Retry         `json:"retry,omitzero"`
	AtMostOnce bool          `json:"atMostOnce,omitempty"`
}

// Backoff is the retry state of a model call or a tool call.
type Backoff struct {
	Failures int       `json:"failures,omitempty"`
	Due      time.Time `json:"due,omitzero"` // the time of the next attempt; zero if none is scheduled
}

// CallState is the execution state of one tool call of the open turn.
type CallState struct {
	Launched   bool      `json:"launched,omitempty"`
	AtMostOnce bool      `json:"atMostOnce,omitempty"` // copied at launch, so a later Config cannot change it
	Expires    time.Time `json:"expires,omitzero"`     // when the call times out; zero if it has no timeout
	Backoff    Backoff   `json:"backoff,omitzero"`
	Duplicate  bool      `json:"repeat,omitempty"` // the call equals an earlier one, and shares its outcome
	Outcome    *Outcome  `json:"outcome,omitzero"` // nil until the call completes
}

// Exchange is a turn with the outcome of each of its calls, or a summary of earlier exchanges.
type Exchange struct {
	Turn     Turn      `json:"turn"`
	Outcomes []Outcome `json:"outcomes,omitzero"`
	Summary  bool      `json:"summary,omitempty"`
}

// ExchangeList is a persistent list: appending leaves the original unchanged and shares most
// of its memory, so successive states need not copy the whole conversation.
type ExchangeList struct {
	// Blocks holds the exchanges, oldest first. Each block is at least twice the size of
	// the next, so there are O(log n) blocks.
	Blocks [][]Exchange `json:"blocks,omitzero"`
}

// Len returns the number of exchanges.
func (l ExchangeList) Len() (n int) {
	for _, block := range l.Blocks {
		n += len(block)
	}
	return n
}

// From yields the exchanges from index start on, oldest first.
func (l ExchangeList) From(start int) iter.Seq[Exchange] {
	return func(yield func(Exchange) bool) {
		skip := start
		for _, block := range l.Blocks {
			for _, exchange := range block[min(skip, len(block)):] {
				if !yield(exchange) {
					return
				}
			}
			skip = max(0, skip-len(block))
		}
	}
}

// append returns l with exchange added. It merges the small blocks at the end into one, like
// the carry of a binary counter, which costs amortized O(log n).
func (l ExchangeList) append(exchange Exchange) ExchangeList {
	keep, size := len(l.Blocks), 1
	for keep > 0 && len(l.Blocks[keep-1]) < 2*size {
		keep--
		size += len(l.Blocks[keep])
	}
	merged := slices.Concat(append(slices.Clip(l.Blocks[keep:]), []Exchange{exchange})...)
	return ExchangeList{append(slices.Clip(l.Blocks[:keep]), merged)}
}

// last returns the newest exchange. The list must not be empty.
func (l ExchangeList) last() Exchange {
	block := l.Blocks[len(l.Blocks)-1]
	return block[len(block)-1]
}

// Conversation returns the current stage's exchanges, including the open turn. A call that has
// not completed has the outcome [Interrupted].
func (s State) Conversation() []Exchange {
	exchanges := slices.Collect(s.Exchanges.From(0))
	if s.OpenTurn != nil {
		exchanges = append(exchanges, s.buildOpenExchange())
	}
	return exchanges
}

// buildOpenExchange returns the open turn as an exchange, with incomplete calls as interrupted.
func (s State) buildOpenExchange() Exchange {
	outcomes := make([]Outcome, len(s.Calls))
	for i, call := range s.Calls {
		outcomes[i] = interruptedOutcome
		if call.Outcome != nil {
			outcomes[i] = *call.Outcome
		}
	}
	return Exchange{Turn: *s.OpenTurn, Outcomes: outcomes}
}

// countCompletedPrefix returns the number of calls before the first one without an outcome.
func countCompletedPrefix(calls []CallState) (count int) {
	for count < len(calls) && calls[count].Outcome != nil {
		count++
	}
	return count
}

// currentStage returns the stage in progress, or the last stage of a run that is done.
func (s State) currentStage() StageSpec {
	if len(s.Stages) == 0 {
		return StageSpec{}
	}
	return s.Stages[min(len(s.Outputs), len(s.Stages)-1)]
}
