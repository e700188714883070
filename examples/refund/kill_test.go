package main

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const runMainVariable = "REFUND_AS_PROGRAM"

func TestMain(m *testing.M) {
	if os.Getenv(runMainVariable) == "" {
		os.Exit(m.Run())
	}
	main()
}

// runProgram runs the example, and sends it SIGKILL if it is still running after timeout.
func runProgram(t *testing.T, dir string, timeout time.Duration) (output string, killed bool) {
	t.Helper()
	var out bytes.Buffer
	cmd := exec.Command(os.Args[0], "-dir", dir, "-pace", "2ms")
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), runMainVariable+"=1", "GORACE=atexit_sleep_ms=0"), &out, &out
	require.NoError(t, cmd.Start())
	defer time.AfterFunc(timeout, func() { _ = cmd.Process.Kill() }).Stop()
	err := cmd.Wait()
	killed = !cmd.ProcessState.Exited()
	if !killed {
		require.NoError(t, err, out.String())
	}
	return out.String(), killed
}

func readEffects(t *testing.T, dir string) []string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(dir, "ledger.txt"))
	if !os.IsNotExist(err) {
		require.NoError(t, err)
	}
	return slices.Collect(strings.Lines(string(text)))
}

func TestKilledRunResumesWithTheSameOutput(t *testing.T) {
	const finalOutput = "Refunded 6665 cents for 5 orders.\n"
	start := time.Now()
	uninterrupted, _ := runProgram(t, t.TempDir(), time.Minute)
	maxKillDelay := time.Since(start)
	require.True(t, strings.HasSuffix(uninterrupted, finalOutput), uninterrupted)

	wantKills := 50
	if testing.Short() {
		wantKills = 5
	}
	random := rand.New(rand.NewPCG(1, 2))
	for kills := 0; kills < wantKills; {
		dir := t.TempDir()
		before, killed := runProgram(t, dir, time.Duration(random.Int64N(int64(maxKillDelay))))
		effectsBeforeKill := readEffects(t, dir)
		// Only a kill between the first effect and the final output counts. One that is
		// too early or too late adapts maxKillDelay to the machine's current speed.
		if len(effectsBeforeKill) == 0 {
			maxKillDelay += maxKillDelay / 20
			continue
		}
		if !killed || strings.HasSuffix(before, finalOutput) {
			maxKillDelay -= maxKillDelay / 5
			continue
		}
		kills++
		after, _ := runProgram(t, dir, time.Minute)
		require.True(t, strings.HasSuffix(after, finalOutput), after)

		// Only the call in flight may be repeated, with the same idempotency key, and only if it was not saved.
		all := readEffects(t, dir)
		distinct := slices.Compact(slices.Clone(all))
		require.Len(t, distinct, 2*orderCount, all)
		for i, line := range distinct {
			assert.True(t, strings.HasPrefix(line, fmt.Sprintf("%s %d ", []string{"look_up", "refund"}[i%2], i/2+1)), all)
		}
		if len(all) > len(distinct) {
			assert.Equal(t, slices.Insert(distinct, len(effectsBeforeKill), effectsBeforeKill[len(effectsBeforeKill)-1]), all)
			assert.Less(t, strings.Count(before, "saved:"), len(effectsBeforeKill), "a saved call ran again")
		}
	}
}
