package mutants

import (
	"context"
	"errors"
	"regexp"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/agentconform/agentconform/conformance"
	"github.com/agentconform/agentconform/conformance/mutants/internal/testruntime"
	"github.com/agentconform/agentconform/conformance/report"
	"github.com/agentconform/agentconform/conformance/subject"
	"github.com/agentconform/agentconform/driver"
)

func TestRuntimeWithoutBugsConforms(t *testing.T) {
	conformance.Runtime(t, testruntime.Subject())
}

func TestBackoffAfterConflictConforms(t *testing.T) {
	withBackoff := withCommitError(func(err error) error {
		if errors.Is(err, driver.ErrConflict) {
			time.Sleep(3 * time.Millisecond)
		}
		return err
	})
	options := conformance.Options{Seed: new(seed), Run: regexp.MustCompile("^(replay/(contention|one-owner)|cancel/(remote|final))")}
	conformance.Test(t, options, conformance.Subject{Runtime: &withBackoff})
}

// The suite calls Cancel from inside the owner's commits and listeners, which blocks the owner.
func TestSlowCancelConforms(t *testing.T) {
	slow := withInstance(func(w *wrappedInstance) {
		w.cancel = func(ctx context.Context, conversation, key string) (bool, error) {
			time.Sleep(3 * time.Millisecond)
			return w.Runtime.Cancel(ctx, conversation, key)
		}
	})
	options := conformance.Options{Seed: new(seed), Run: regexp.MustCompile("^cancel/(remote|final)")}
	conformance.Test(t, options, conformance.Subject{Runtime: &slow})
}

func TestHistoryWithToolCallsConforms(t *testing.T) {
	conformance.Runtime(t, withHistory(renderRun))
}

func TestStateSharedBetweenBootsIsInconclusive(t *testing.T) {
	getSemaphore := sync.OnceValue(func() chan struct{} { return make(chan struct{}, 100) })
	getTimer := sync.OnceValue(func() *time.Timer { return time.NewTimer(time.Hour) })
	getPool := sync.OnceValue(func() chan func() {
		jobs := make(chan func())
		go func() {
			for job := range jobs {
				job()
			}
		}()
		return jobs
	})
	for name, useSharedState := range map[string]func(){
		"channel": func() { getSemaphore() <- struct{}{}; <-getSemaphore() },
		"timer":   func() { getTimer().Reset(0); <-getTimer().C },
		"pool":    func() { getPool() <- func() {} },
	} {
		runtime := withEnv(func(*subject.Env) { useSharedState() })
		t.Run(name, func(t *testing.T) {
			result, err := conformance.Check(t.Context(), conformance.Options{}, conformance.Subject{Name: name, Runtime: &runtime})
			if conformance.IsChild() {
				return // the child is for another subtest
			}
			require.NoError(t, err)
			require.Equal(t, report.NoVerdict, result.Verdict())
			require.Regexp(t, "synctest.*Standalone", result.Subjects[0].Error)
		})
	}
}
