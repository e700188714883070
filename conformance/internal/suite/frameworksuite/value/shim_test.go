package value

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentconform/agentconform/conformance/internal/shim"
	"github.com/agentconform/agentconform/internal/jsonrpc"
)

// evaluatorModules create a store whose echo returns its argument, and whose evaluate runs source code.
var evaluatorModules = map[shim.Language]string{
	shim.Python: "import datetime, decimal, types, uuid\n" +
		"def create_store(): return types.SimpleNamespace(echo=lambda v: v, evaluate=lambda source: eval(source))",
	shim.JavaScript: "export const createStore = () => ({ echo: (v) => v, evaluate: (source) => eval(`(${source})`) });",
}

func TestValuesRoundTripThroughEachShim(t *testing.T) {
	for language, values := range valuesByLanguage {
		interpreter := shim.Choose(language, "python3", "node")
		t.Run(interpreter, func(t *testing.T) {
			t.Parallel()
			if _, err := exec.LookPath(interpreter); err != nil {
				t.Skip(err)
			}
			directory := t.TempDir()
			modulePath := filepath.Join(directory, "evaluator"+string(language))
			require.NoError(t, shim.Install(directory))
			require.NoError(t, os.WriteFile(modulePath, []byte(evaluatorModules[language]), 0o600))
			child, err := shim.Start(directory, language, "", modulePath, time.Minute)
			require.NoError(t, err)
			defer child.Kill()
			connection := jsonrpc.NewConn(t.Context(), child.Output, child.Input, jsonrpc.Options{})
			require.NoError(t, connection.Call(t.Context(), "open", map[string]any{"args": List{}}, new(any)))

			for _, expected := range values {
				source := Renderer{Language: language}.Render(expected)
				for method, argument := range map[string]any{"echo": expected, "evaluate": source} {
					var result struct {
						Value Any
						Error any
					}
					params := Dict{"handle": 1, "receiver": Store{}, "methods": List{method}, "args": List{argument}, "keywords": Dict{}, "assign": ""}
					require.NoError(t, connection.Call(t.Context(), "call", params, &result))
					assert.Nil(t, result.Error, "%s of %s", method, source)
					assert.True(t, Equal(expected, result.Value.Value), "%s of %s returned %#v", method, source, result.Value.Value)
				}
			}
		})
	}
}
