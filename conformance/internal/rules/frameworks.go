package rules

// The framework interfaces. Each is also the prefix of its rule IDs, among which are those that
// every interface has, such as LangGraph + "/model".
const (
	LangGraph    = "langgraph"
	ADK          = "adk"
	OpenAIAgents = "openai-agents"
)

// The rules that only one interface has.
const (
	LangGraphList       = "langgraph/list"
	LangGraphWrites     = "langgraph/writes"
	LangGraphGraph      = "langgraph/graph"
	LangGraphSerializer = "langgraph/serializer"
	ADKState            = "adk/state"
	ADKEvents           = "adk/events"
	ADKStale            = "adk/stale"
	ADKTimestamps       = "adk/timestamps"
	OpenAIAgentsLimit   = "openai-agents/limit"
	OpenAIAgentsPop     = "openai-agents/pop"
)
