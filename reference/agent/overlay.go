package agent

import (
	"fmt"
	"maps"
)

// The names of the handlers that are not tools. They are reserved.
const (
	ModelHandler   = "model"     // the model of every stage
	SummaryHandler = "summarize" // the summary model; exists only if compaction is enabled
)

// Overlay is middleware for one of an agent's handlers, such as tracing or caching.
type Overlay struct {
	name string
	wrap any // a func(Model) Model or a func(ToolFunc) ToolFunc
}

// Wrap returns an overlay for the handler called name: a tool, [ModelHandler] or
// [SummaryHandler]. The function wrap receives the handler and returns its replacement.
func Wrap[H Model | ToolFunc](name string, wrap func(next H) H) Overlay { return Overlay{name, wrap} }

// With returns a copy of the agent with overlays applied, the last one outermost. Overlays
// do not affect the reducer, so either agent can resume the other's runs. It returns an
// error if an overlay names a handler that the agent does not have.
func (a *Agent) With(overlays ...Overlay) (*Agent, error) {
	wrapped := *a
	wrapped.stages, wrapped.tools = maps.Clone(a.stages), maps.Clone(a.tools)
	for _, overlay := range overlays {
		wrapModel, _ := overlay.wrap.(func(Model) Model)
		wrapTool, _ := overlay.wrap.(func(ToolFunc) ToolFunc)
		switch tool, isTool := wrapped.tools[overlay.name]; {
		case wrapTool != nil && isTool:
			tool.call = wrapTool(tool.call)
			wrapped.tools[overlay.name] = tool
		case wrapModel != nil && overlay.name == ModelHandler:
			for name, stage := range wrapped.stages {
				stage.call = wrapModel(stage.call)
				wrapped.stages[name] = stage
			}
		case wrapModel != nil && overlay.name == SummaryHandler && wrapped.config.Compaction.isEnabled():
			wrapped.summaryModel = wrapModel(wrapped.summaryModel)
		default:
			return nil, fmt.Errorf("agent: overlay %q has type %T, which matches no handler of that name", overlay.name, overlay.wrap)
		}
	}
	return &wrapped, nil
}
