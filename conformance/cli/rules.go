package cli

import (
	_ "embed"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/agentconform/agentconform/conformance"
	"github.com/agentconform/agentconform/conformance/report"
)

//go:embed preamble.md
var preamble string

func newRulesCommand() *cobra.Command {
	var markdown bool
	cmd := &cobra.Command{
		Use:   "rules [ID]",
		Short: "List the rules, or explain one",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			rules, out := conformance.Rules(), newConsole(os.Stdout)
			switch {
			case markdown && len(args) > 0:
				return fmt.Errorf("--markdown prints the whole contract: leave out %q", args[0])
			case markdown:
				out.print(renderContractPage(rules))
			case len(args) == 0:
				for _, rule := range rules {
					out.println(fmt.Sprintf("%-23s %s", rule.ID, rule.Statement))
				}
			default:
				i := slices.IndexFunc(rules, func(rule report.Rule) bool { return rule.ID == args[0] })
				if i < 0 {
					return newUnknownRuleError(rules, args[0])
				}
				out.println(fmt.Sprintf("%s\n\n%s\n\nUsual cause: %s", rules[i].ID, rules[i].Statement, rules[i].Cause))
			}
			return out.err
		},
	}
	cmd.Flags().BoolVar(&markdown, "markdown", false, "print the contract page as Markdown")
	return cmd
}

func newUnknownRuleError(rules []report.Rule, id string) error {
	var similar []string
	for _, rule := range rules {
		if id != "" && strings.Contains(rule.ID, id) {
			similar = append(similar, rule.ID)
		}
	}
	if len(similar) > 0 {
		return fmt.Errorf("unknown rule %q: did you mean %s?", id, strings.Join(similar, ", "))
	}
	return fmt.Errorf(`unknown rule %q: "rules" lists them all`, id)
}

// renderContractPage returns docs/contract.md: the preamble, then a table for each
// family of rules.
func renderContractPage(rules []report.Rule) string {
	cell := strings.NewReplacer("|", `\|`, "\n", " ", "<", `\<`, "*", `\*`).Replace
	var families []string
	rows := map[string]string{}
	for _, rule := range rules {
		family, _, _ := strings.Cut(rule.ID, "/")
		if rows[family] == "" {
			families = append(families, family)
		}
		rows[family] += fmt.Sprintf("| `%s` | %s | %s |\n", rule.ID, cell(rule.Statement), cell(rule.Cause))
	}
	page := preamble
	for _, family := range families {
		page += fmt.Sprintf("\n## The %s/ rules\n\n| ID | Rule | Usual cause |\n|---|---|---|\n%s", family, rows[family])
	}
	return page
}
