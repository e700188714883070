package testcase

import (
	"iter"
	"time"

	"github.com/agentconform/agentconform/conformance/internal/shrink"
	"github.com/agentconform/agentconform/conformance/subject"
)

// ShrinkCandidates yields the valid scenarios that are one edit smaller than s, the largest
// reduction first.
func (s Scenario) ShrinkCandidates() iter.Seq[Scenario] {
	candidates := shrink.Build(s, func(b *shrink.Builder[Scenario]) {
		shrink.ReplaceField(b, func(s *Scenario) *[]Instance { return &s.Instances }, shrink.RemoveChunks)
		shrink.ReplaceField(b, func(s *Scenario) *[]Turn { return &s.Turns }, shrink.RemoveChunks)
		shrink.ReplaceField(b, func(s *Scenario) *[]PriorRun { return &s.PriorRuns }, shrink.RemoveChunks)
		shrink.ClearField(b, func(s *Scenario) *bool { return &s.HasNextRun })
		shrink.ClearField(b, func(s *Scenario) *bool { return &s.ListenersPanic })
		shrink.ClearField(b, func(s *Scenario) *bool { return &s.SmallRecordLimit })
		shrink.ReplaceField(b, func(s *Scenario) *Config { return &s.Config }, shrinkConfig)
		shrink.ReplaceField(b, func(s *Scenario) *[]Instance { return &s.Instances }, shrink.EachItem(shrinkInstance))
		shrink.ReplaceField(b, func(s *Scenario) *[]Turn { return &s.Turns }, shrink.EachItem(shrinkTurn))
		shrink.ReplaceField(b, func(s *Scenario) *Turn { return &s.FinalTurn }, shrinkTurn)
		shrink.ReplaceField(b, func(s *Scenario) *Behavior { return &s.Summarizer }, shrinkBehavior)
	})
	return func(yield func(Scenario) bool) {
		candidates(func(candidate Scenario) bool { return candidate.Validate() != nil || yield(candidate) })
	}
}

func shrinkConfig(config Config) iter.Seq[Config] {
	return shrink.Build(config, func(b *shrink.Builder[Config]) {
		shrink.ClearField(b, func(c *Config) *subject.Retry { return &c.Agent.Retry })
		shrink.ClearField(b, func(c *Config) *time.Duration { return &c.Agent.MaxElapsed })
		shrink.ClearField(b, func(c *Config) *time.Duration { return &c.Agent.Deadline })
		shrink.ClearField(b, func(c *Config) *time.Duration { return &c.Agent.Beat })
		shrink.LowerField(b, 0, func(c *Config) *int { return &c.StopAfterTurns })
		shrink.LowerField(b, 0, func(c *Config) *int { return &c.Agent.MaxTurns })
		shrink.LowerField(b, 0, func(c *Config) *int { return &c.Agent.MaxCrashes })
		shrink.LowerField(b, 0, func(c *Config) *int { return &c.Agent.ToolConcurrency })
		shrink.LowerField(b, 0, func(c *Config) *int { return &c.Agent.KeepTurns })
		shrink.LowerField(b, 0, func(c *Config) *int { return &c.Agent.AfterTurns })
		shrink.LowerField(b, 0, func(c *Config) *int { return &c.Agent.SnapshotEvery })
		shrink.ReplaceField(b, func(c *Config) *[]subject.ToolSpec { return &c.Agent.Tools }, shrink.EachItem(shrinkTool))
	})
}

func shrinkTool(tool subject.ToolSpec) iter.Seq[subject.ToolSpec] {
	return shrink.Build(tool, func(b *shrink.Builder[subject.ToolSpec]) {
		shrink.ClearField(b, func(t *subject.ToolSpec) *subject.Retry { return &t.Retry })
		shrink.ClearField(b, func(t *subject.ToolSpec) *time.Duration { return &t.Timeout })
		shrink.ClearField(b, func(t *subject.ToolSpec) *bool { return &t.AtMostOnce })
	})
}

func shrinkInstance(instance Instance) iter.Seq[Instance] {
	return shrink.Build(instance, func(b *shrink.Builder[Instance]) {
		shrink.ReplaceField(b, func(i *Instance) *[]Action { return &i.Actions }, shrink.RemoveChunks)
		shrink.ClearField(b, func(i *Instance) **Config { return &i.NewConfig })
		shrink.ClearField(b, func(i *Instance) *bool { return &i.CancelFirst })
		shrink.ClearField(b, func(i *Instance) *bool { return &i.QueueFirst })
		shrink.ClearField(b, func(i *Instance) *bool { return &i.AlreadyAborted })
		shrink.ClearField(b, func(i *Instance) *bool { return &i.WaitsForLease })
		shrink.ClearField(b, func(i *Instance) *Action { return &i.EveryCommitFault })
		shrink.ClearField(b, func(i *Instance) *int { return &i.ClockSkewHours })
		shrink.ClearField(b, func(i *Instance) *int { return &i.DowntimeTicks })
		// Removing a turn renumbers the injection points, but a sweep still finds the one that fails.
		shrink.ClearField(b, func(i *Instance) *int { return &i.InjectionPoint })
		shrink.LowerField(b, 1, func(i *Instance) *int { return &i.InjectionPoint })
	})
}

func shrinkTurn(turn Turn) iter.Seq[Turn] {
	return shrink.Build(turn, func(b *shrink.Builder[Turn]) {
		for calls := range shrink.RemoveChunks(turn.Calls) {
			if len(calls) > 0 { // a turn without calls would end a stage
				b.Add(func(t *Turn) { t.Calls = calls })
			}
		}
		shrink.ClearField(b, func(t *Turn) *bool { return &t.NoContent })
		shrink.ClearField(b, func(t *Turn) *bool { return &t.HasProviderData })
		shrink.ClearField(b, func(t *Turn) *bool { return &t.Streams })
		shrink.ReplaceField(b, func(t *Turn) *Behavior { return &t.Behavior }, shrinkBehavior)
		shrink.ReplaceField(b, func(t *Turn) *[]Call { return &t.Calls }, shrink.EachItem(shrinkCall))
	})
}

func shrinkCall(call Call) iter.Seq[Call] {
	return shrink.Build(call, func(b *shrink.Builder[Call]) {
		shrink.ClearField(b, func(c *Call) *bool { return &c.EmptyResult })
		shrink.ReplaceField(b, func(c *Call) *Behavior { return &c.Behavior }, shrinkBehavior)
	})
}

func shrinkBehavior(behavior Behavior) iter.Seq[Behavior] {
	return shrink.Build(behavior, func(b *shrink.Builder[Behavior]) {
		shrink.ReplaceField(b, func(h *Behavior) *[]Failure { return &h.Failures }, shrink.RemoveChunks)
		shrink.ClearField(b, func(h *Behavior) *bool { return &h.IgnoresContext })
		shrink.ClearField(b, func(h *Behavior) *bool { return &h.SpecialCharacters })
		shrink.ClearField(b, func(h *Behavior) *int { return &h.PaddingBytes })
		shrink.ClearField(b, func(h *Behavior) *int { return &h.ExtraTicks })
	})
}
