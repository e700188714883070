package agentconform_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func readFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(text)
}

// examples/quickstart is a module of its own, whose tests run these files.
func TestReadmeSnippetsAreTheQuickstart(t *testing.T) {
	var snippets, files []string
	for _, match := range regexp.MustCompile("(?s)```go\n(.*?)```").FindAllStringSubmatch(readFile(t, "README.md"), -1) {
		snippets = append(snippets, match[1])
	}
	for _, name := range []string{"driver_test.go", "runtime_test.go", "reducer_test.go", "main.go"} {
		files = append(files, readFile(t, filepath.Join("examples", "quickstart", name)))
	}
	assert.Equal(t, files, snippets)
}

var (
	link        = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)`)
	notInAnchor = regexp.MustCompile(`[^\w -]`)
)

func TestLinkTargetsExist(t *testing.T) {
	for _, pattern := range []string{"*.md", "docs/*.md", "examples/*/*.md"} {
		pages, err := filepath.Glob(pattern)
		require.NoError(t, err)
		require.NotEmpty(t, pages)
		for _, page := range pages {
			for _, match := range link.FindAllStringSubmatch(readFile(t, page), -1) {
				target, anchor := page, match[2]
				if match[1] != "" {
					target = filepath.Join(filepath.Dir(page), match[1])
				}
				if _, err := os.Stat(target); assert.NoError(t, err, page) && anchor != "" {
					assert.True(t, slices.ContainsFunc(heading.FindAllStringSubmatch(readFile(t, target), -1), func(h []string) bool {
						return strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(h[1]), ""), " ", "-") == anchor
					}), "%s: %s has no #%s", page, target, anchor)
				}
			}
		}
	}
}
