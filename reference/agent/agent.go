package agent

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/agentconform/agentconform/driver"
)

// Agent is a validated agent definition. It is immutable, and can serve many concurrent runs.
type Agent struct {
	config       Config
	policy       Policy
	stageSpecs   []StageSpec
	stages       map[string]handler[Model]    // by stage name
	tools        map[string]handler[ToolFunc] // by tool name
	summaryModel Model
}

// handler is a stage's model or a tool's function, with the schema that applies to it.
type handler[F any] struct {
	call   F
	schema *jsonschema.Resolved // validates a stage's output or a tool's arguments; may be nil
}

// Define returns an agent with a single stage, or a [*ConfigError] that names the first
// invalid field.
func Define(config Config) (*Agent, error) { return Assemble(config, Stage{Name: "act"}) }

// Assemble is like [Define], for an agent that runs stages in order. The agent's output
// is the last turn of the last stage.
func Assemble(config Config, stages ...Stage) (*Agent, error) {
	config.Name = cmp.Or(config.Name, "agent")
	config.Tools, config.Resources = slices.Clone(config.Tools), slices.Clone(config.Resources)
	if config.Random == nil {
		config.Random = rand.Float64
	}
	a := &Agent{
		config: config, policy: newPolicy(config), summaryModel: config.selectModel(config.Compaction.Model),
		stages: map[string]handler[Model]{}, tools: map[string]handler[ToolFunc]{},
	}
	var v validator
	v.validateConfig(config)
	v.rejectIf(len(stages) == 0, "stages", "got none, must have at least 1")
	for i, stage := range stages {
		field := fmt.Sprintf("stages[%d]", i)
		_, duplicate := a.stages[stage.Name]
		v.recordError(field+".Name", driver.ValidateNames(stage.Name))
		v.rejectIf(duplicate, field+".Name", "%q is the name of an earlier stage", stage.Name)
		v.requireUTF8(field+".Instructions", stage.Instructions)
		v.rejectIf(stage.Model == nil && config.Model == nil, "Model", "is required, since stage %q has no Model", stage.Name)
		a.stages[stage.Name] = handler[Model]{config.selectModel(stage.Model), v.resolveSchema(field, stage.Schema)}
		a.stageSpecs = append(a.stageSpecs, StageSpec{stage.Name, cmp.Or(stage.Instructions, config.Instructions)})
	}
	v.rejectIf(config.Compaction.isEnabled() && a.summaryModel == nil, "Compaction.Model", "is required, since Model is nil")
	for i, tool := range config.Tools {
		field := fmt.Sprintf("Tools[%d]", i)
		_, duplicate := a.tools[tool.Name]
		v.validateTool(field, tool)
		v.rejectIf(duplicate, field+".Name", "%q is the name of an earlier tool", tool.Name)
		a.tools[tool.Name] = handler[ToolFunc]{tool.Func, v.resolveSchema(field, tool.Schema)}
	}
	if v.firstError != nil {
		return nil, v.firstError
	}
	return a, nil
}

// selectModel returns override, or c.Model if override is nil.
func (c Config) selectModel(override Model) Model {
	if override == nil {
		return c.Model
	}
	return override
}

// newPolicy extracts the settings that the reducer reads from c, and applies their defaults.
func newPolicy(c Config) Policy {
	policy := Policy{
		MaxTurns: c.MaxTurns, MaxElapsed: c.MaxElapsed, Deadline: min(c.Deadline, maxDelay), MaxCrashes: cmp.Or(c.MaxCrashes, 10),
		Retry: c.Retry, Concurrency: cmp.Or(c.ToolConcurrency, 1),
		AfterTurns: c.Compaction.AfterTurns, KeepTurns: c.Compaction.KeepTurns,
		HasCallbacks: c.StopWhen != nil || c.Compaction.Plan != nil, HasPlan: c.Compaction.Plan != nil,
		Tools: map[string]ToolPolicy{},
	}
	for _, tool := range c.Tools {
		// Tools with default settings are omitted, to keep the journal entry small.
		if p := (ToolPolicy{min(tool.Timeout, maxDelay), tool.Retry, tool.AtMostOnce}); p != (ToolPolicy{}) {
			policy.Tools[tool.Name] = p
		}
	}
	return policy
}
