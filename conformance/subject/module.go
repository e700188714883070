package subject

// Module describes a store that implements a framework's own interface, in Python or JavaScript.
type Module struct {
	// Interface is "langgraph", "adk" or "openai-agents".
	Interface string
	// Path names a .py, .mjs, .js or .ts file that exports create_store or createStore.
	Path string
	// Interpreter is a shell command that runs the shim. The default is python3 or node.
	Interpreter string
}
