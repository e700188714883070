package conformance_test

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentconform/agentconform/conformance"
	"github.com/agentconform/agentconform/conformance/subject"
	"github.com/agentconform/agentconform/driver"
)

func TestReportOfGoSubjectHasNoCredentials(t *testing.T) {
	t.Setenv("DATABASE_URL", "pg://me:hunter2@db")
	result, err := conformance.Check(t.Context(), conformance.Options{}, conformance.Subject{Name: "pg://me:hunter2@db", Driver: &subject.Driver{
		Traits: subject.Volatile | subject.Lockless, ChildEnv: []string{"API_TOKEN=swordfish"},
		Open: func(context.Context, string) (driver.Driver, error) { panic("rejected hunter2 and swordfish") },
	}})
	require.NoError(t, err)
	var text strings.Builder
	require.NoError(t, result.WriteJSON(&text))
	assert.Contains(t, text.String(), "rejected xxxxx and xxxxx")
	assert.NotRegexp(t, "hunter2|swordfish", text.String())
}
