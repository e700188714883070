package knownfailures

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/agentconform/agentconform/conformance/report"
)

var (
	updateMu     sync.Mutex // tests of one package may share a file
	unquotedName = regexp.MustCompile(`^[\w./:@?&=-]*\w$`)
)

// Update drops the lines whose rules now pass, and adds one for each new failure or
// waiver. It keeps comments, and the lines about what this run did not check.
func Update(path string, rules []report.Rule, result *report.Report) (List, error) {
	updateMu.Lock()
	defer updateMu.Unlock()
	list, err := Read(path, rules, true)
	if err != nil {
		return nil, err
	}
	list = slices.DeleteFunc(list, func(l line) bool { return l.isStale(result) })
	for _, s := range result.Subjects {
		name := s.Name
		if !unquotedName.MatchString(name) {
			name = strconv.Quote(name)
		}
		for _, check := range s.Checks {
			if needsListing(check) && !list.Contains(s.Name, check.ID) {
				note := report.Printable(strings.TrimSuffix(string(check.Status)+": "+check.Reason, ": "))
				list = append(list, line{fmt.Sprintf("%s %s  # %s", name, check.ID, note), s.Name, check.ID})
			}
		}
	}
	var text strings.Builder
	for _, l := range list {
		if text.Len() > 0 || l.text != "" {
			text.WriteString(l.text + "\n")
		}
	}
	return list, os.WriteFile(path, []byte(text.String()), 0o666)
}
