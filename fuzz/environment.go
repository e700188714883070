package fuzz

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/google/go-cmp/cmp"
)

// environment is a time zone and a complete set of environment variables. Only a child process
// applies one, since both are global.
type environment struct {
	label     string // for reports
	zone      *time.Location
	variables []string // as from os.Environ
}

// A replay looks up these variables, so that package testing's log of lookups delimits the reducer's.
const (
	replayStartMarker = "AGENTCONFORM_FUZZ_REPLAY_START"
	replayEndMarker   = "AGENTCONFORM_FUZZ_REPLAY_END"
)

// listEnvironments returns environments that each differ from the current one in one respect: the
// time zone, the absence of all variables, or the value of one of variableNames.
func listEnvironments(variableNames []string) []environment {
	zones := []*time.Location{time.FixedZone("UTC-12", -12*3600), time.FixedZone("UTC+13:45", 13*3600+45*60)}
	if zone, err := time.LoadLocation("America/St_Johns"); err == nil { // has daylight saving time
		zones = append(zones, zone)
	}
	var environments []environment
	for _, zone := range zones {
		environments = append(environments, environment{"with the local time zone " + zone.String(), zone, os.Environ()})
	}
	for _, name := range variableNames {
		for _, value := range []string{"", "0", "1", "1000", "true", "false", "production"} {
			environments = append(environments, environment{fmt.Sprintf("with the environment variable %s=%q", name, value), time.Local, append(os.Environ(), name+"="+value)})
		}
	}
	return append(environments, environment{"with no environment variables", time.Local, nil})
}

// equateLocalZones returns an option under which the values that time.Local takes are equal.
func equateLocalZones(environments []environment) cmp.Option {
	isLocal := func(zone *time.Location) bool {
		return slices.ContainsFunc(environments, func(e environment) bool { return e.zone == zone })
	}
	return cmp.FilterValues(func(a, b *time.Location) bool { return isLocal(a) && isLocal(b) }, cmp.Ignore())
}

// apply makes e the environment of the process.
func (e environment) apply() {
	time.Local = e.zone
	if slices.Equal(e.variables, os.Environ()) {
		return
	}
	os.Clearenv()
	for _, variable := range e.variables {
		name, value, _ := strings.Cut(variable, "=")
		_ = os.Setenv(name, value) // fails only for a name that no lookup can find
	}
}

// replayInEnvironment requires the same steps in e. Only the reducer runs in e: the initial
// state and the messages are created before it applies.
func (c *checker[S, M, C]) replayInEnvironment(e environment) {
	state, messages := c.spec.Initial(), make([]M, len(c.steps))
	for i := range messages {
		messages[i] = c.getMessage(i)
	}
	defer environment{zone: time.Local, variables: os.Environ()}.apply()
	e.apply()
	os.Getenv(replayStartMarker)
	defer os.Getenv(replayEndMarker)
	for i := range c.steps {
		step := &c.steps[i]
		var commands []C
		state, commands = c.spec.Reduce(state, messages[i], step.At)
		c.requireEqualCommands(Deterministic, commands, step.Commands, e.label)
		if c.spec.hasLaw(NoMutation) || i == len(c.steps)-1 { // in place, only the last state is intact
			c.requireEqual(Deterministic, "state", &state, &step.After, e.label, "the first time")
		}
	}
}

// parseVariableNames returns the variables that a reducer read, from the file of -test.testlogfile.
func parseVariableNames(testLog string) (names []string) {
	inReplay := false
	for line := range strings.SplitSeq(testLog, "\n") {
		switch name, isLookup := strings.CutPrefix(line, "getenv "); {
		case name == replayStartMarker || name == replayEndMarker:
			inReplay = name == replayStartMarker
		case isLookup && inReplay && !slices.Contains(names, name):
			names = append(names, name)
		}
	}
	return names
}
