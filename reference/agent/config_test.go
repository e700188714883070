package agent_test

import (
	"context"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentconform/agentconform/reference/agent"
	"github.com/agentconform/agentconform/reference/machine"
)

func TestConfigErrorNamesTheInvalidField(t *testing.T) {
	type config = agent.Config
	plan := func(agent.State) int { return 0 }
	run := newSleepTool("work", 0).Func
	tools := func(tools ...agent.Tool) config { return config{Tools: tools} }
	number := agent.Provide(func(context.Context) (int, func(), error) { return 1, nil, nil })
	for _, c := range []struct {
		field  string
		config config
	}{
		{"Name", config{Name: "\xff"}},
		{"Instructions", config{Instructions: "\xff"}},
		{"MaxTurns", config{MaxTurns: -1}},
		{"MaxElapsed", config{MaxElapsed: -1}},
		{"Deadline", config{Deadline: -1}},
		{"MaxCrashes", config{MaxCrashes: -1}},
		{"ToolConcurrency", config{ToolConcurrency: -1}},
		{"Retry.MaxAttempts", config{Retry: agent.Retry{Base: 1}}},
		{"Retry.Base", config{Retry: agent.Retry{MaxAttempts: 2, Base: -1}}},
		{"Retry.Cap", config{Retry: agent.Retry{MaxAttempts: 2, Cap: -1}}},
		{"Retry.Factor", config{Retry: agent.Retry{MaxAttempts: 2, Factor: 0.5}}},
		{"Compaction.AfterTurns", config{Compaction: agent.Compaction{AfterTurns: -1}}},
		{"Compaction.AfterTurns", config{Compaction: agent.Compaction{KeepTurns: 1}}},
		{"Compaction.AfterTurns", config{Compaction: agent.Compaction{Model: failingModel}}},
		{"Compaction.KeepTurns", config{Compaction: agent.Compaction{AfterTurns: 2, KeepTurns: -1}}},
		{"Compaction.Plan", config{Compaction: agent.Compaction{AfterTurns: 2, Plan: plan}}},
		{"Cadence", config{Cadence: machine.Cadence{SnapshotEvery: -1}}},
		{"Resources[0]", config{Resources: []agent.Resource{agent.Provide[int](nil)}}},
		{"Resources[1]", config{Resources: []agent.Resource{number, number}}},
		{"Tools[0].Name", tools(agent.Tool{Func: run})},
		{"Tools[0].Name", tools(newSleepTool("\xff", 0))},
		{"Tools[0].Name", tools(newSleepTool(agent.ModelHandler, 0))},
		{"Tools[0].Name", tools(newSleepTool(agent.SummaryHandler, 0))},
		{"Tools[1].Name", tools(newSleepTool("a", 0), newSleepTool("a", 0))},
		{"Tools[0].Func", tools(agent.NewTool[struct{}, int]("a", "", nil))},
		{"Tools[0].Schema", tools(agent.NewTool("a", "", func(context.Context, chan int) (int, error) { return 0, nil }))},
		{"Tools[0].Schema", tools(agent.Tool{Name: "a", Func: run, Schema: &jsonschema.Schema{Pattern: "("}})},
		{"Tools[0].Timeout", tools(agent.Tool{Name: "a", Func: run, Timeout: -1})},
		{"Tools[0].Retry.MaxAttempts", tools(agent.Tool{Name: "a", Func: run, Retry: agent.Retry{Base: 1}})},
		{"Tools[0].Retry", tools(agent.Tool{Name: "a", Func: run, AtMostOnce: true, Retry: agent.Retry{MaxAttempts: 2}})},
	} {
		t.Run(c.field, func(t *testing.T) {
			c.config.Model = failingModel
			_, err := agent.Define(c.config)
			requireConfigError(t, c.field, err)
		})
	}
}

func TestConfigErrorNamesTheInvalidStageField(t *testing.T) {
	for field, stages := range map[string][]agent.Stage{
		"stages":                 nil,
		"Model":                  {{Name: "a"}},
		"stages[0].Name":         {{Model: failingModel}},
		"stages[1].Name":         {{Name: "a", Model: failingModel}, {Name: "a", Model: failingModel}},
		"stages[0].Instructions": {{Name: "a", Model: failingModel, Instructions: "\xff"}},
		"stages[0].Schema":       {{Name: "a", Model: failingModel, Schema: &jsonschema.Schema{Pattern: "("}}},
	} {
		_, err := agent.Assemble(agent.Config{}, stages...)
		requireConfigError(t, field, err)
	}
	_, err := agent.Assemble(agent.Config{Compaction: agent.Compaction{AfterTurns: 2}}, agent.Stage{Name: "a", Model: failingModel})
	requireConfigError(t, "Compaction.Model", err)
}

func requireConfigError(t *testing.T, field string, err error) {
	t.Helper()
	var configErr *agent.ConfigError
	require.ErrorAs(t, err, &configErr, field)
	assert.Equal(t, field, configErr.Field)
	assert.ErrorContains(t, err, field)
}

func TestRunRejectsInvalidInput(t *testing.T) {
	a := defineAgent(t, agent.Config{Model: failingModel})
	_, err := a.Run(t.Context(), "\xff", agent.Options{})
	require.ErrorContains(t, err, "UTF-8")
	_, err = a.Run(t.Context(), "go", agent.Options{Store: newStoredOptions().Store})
	require.ErrorContains(t, err, "a Conversation and a Key")
}
