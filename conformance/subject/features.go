package subject

import "slices"

// Feature is a part of the contract that a runtime may lack.
type Feature string

// Every runtime has the loop, outcomes for failed tools, and resuming after a crash.
const (
	History         Feature = "history"          // earlier runs' inputs and answers are in the prompt, with or without their tool calls
	Stages          Feature = "stages"           // Spec.Stages
	Guards          Feature = "guards"           // MaxTurns, MaxElapsed and StopWhen
	Deadline        Feature = "deadline"         // Spec.Deadline
	Retries         Feature = "retries"          // Spec.Retry and ToolSpec.Retry
	ToolTimeouts    Feature = "tool-timeouts"    // ToolSpec.Timeout
	CallChecks      Feature = "call-checks"      // unknown_tool, malformed_args, and merging repeated calls
	Containment     Feature = "containment"      // a panic in a tool or a listener is contained
	FanOut          Feature = "fan-out"          // Spec.ToolConcurrency
	Compaction      Feature = "compaction"       // AfterTurns and KeepTurns
	Events          Feature = "events"           // OnEvent and OnToolError
	Streaming       Feature = "streaming"        // OnChunk
	Rendering       Feature = "rendering"        // Outcome.Kept
	Journal         Feature = "journal"          // Replayer and OnStep
	Snapshots       Feature = "snapshots"        // Spec.SnapshotEvery and Fold.SnapshotAt
	IdempotencyKeys Feature = "idempotency-keys" // without it, pass Env.Tool an empty key
	AtMostOnce      Feature = "at-most-once"     // ToolSpec.AtMostOnce
	CrashLoop       Feature = "crash-loop"       // Spec.MaxCrashes
	Reconfiguring   Feature = "reconfiguring"    // a run can be resumed under another Spec
	Ownership       Feature = "ownership"        // heartbeats, takeover, fencing, and one active run in a conversation
	Abort           Feature = "abort"            // Request.Abort
	RemoteCancel    Feature = "remote-cancel"    // Instance.Cancel
	Suspend         Feature = "suspend"          // the end of Run's context releases the run
	HandlerContext  Feature = "handler-context"  // a handler's context ends when its result is no longer needed
)

// Features returns every feature.
func Features() []Feature {
	return []Feature{
		History, Stages, Guards, Deadline, Retries, ToolTimeouts, CallChecks, Containment, FanOut, Compaction, Events, Streaming,
		Rendering, Journal, Snapshots, IdempotencyKeys, AtMostOnce, CrashLoop, Reconfiguring, Ownership, Abort, RemoteCancel,
		Suspend, HandlerContext,
	}
}

// AllBut returns the [Runtime.Lacks] of a runtime that has only these features.
func AllBut(has ...Feature) []Feature {
	return slices.DeleteFunc(Features(), func(f Feature) bool { return slices.Contains(has, f) })
}
