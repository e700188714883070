package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/agentconform/agentconform/conformance"
)

// moduleFlags name a store that implements a framework's interface.
type moduleFlags conformance.ModuleSubject

func (f *moduleFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.Interface, "interface", "", "the framework interface that the module implements: `langgraph|adk|openai-agents`")
	cmd.Flags().StringVar(&f.Path, "module", "", "use the store that the Python or JavaScript `file` creates")
	cmd.Flags().StringVar(&f.Interpreter, "interpreter", "", "run the module with this shell `command` (default python3 or node)")
}

func (f moduleFlags) isSet() bool { return f != moduleFlags{} }

// newSubject returns the subject for the flags. It takes the name of the module's file.
func (f moduleFlags) newSubject() (conformance.Subject, error) {
	switch {
	case f.Path == "":
		return conformance.Subject{}, errors.New("--interface and --interpreter need --module FILE")
	case f.Interface == "":
		return conformance.Subject{}, errors.New("--module needs --interface langgraph, adk or openai-agents")
	}
	return conformance.Subject{Module: new(conformance.ModuleSubject(f))}, nil
}
