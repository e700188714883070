package adk

import (
	"maps"
	"slices"
	"strings"

	fs "github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite"
	"github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite/value"
)

const (
	appPrefix  = "app:"
	userPrefix = "user:"
	tempPrefix = "temp:"
)

// storedPrefixes are those of the session, user and app scopes.
var storedPrefixes = []string{"", userPrefix, appPrefix}

// scope identifies one map of state. The parts of owner that the scope is shared across are empty.
type scope struct {
	prefix string
	owner  sessionKey
}

// getScope returns the scope in which the session with that key stores stateKey.
func getScope(key sessionKey, stateKey string) scope {
	switch {
	case strings.HasPrefix(stateKey, appPrefix):
		return scope{appPrefix, sessionKey{App: key.App}}
	case strings.HasPrefix(stateKey, userPrefix):
		return scope{userPrefix, sessionKey{App: key.App, User: key.User}}
	}
	return scope{"", key}
}

// absent is the value of a state key that does not exist.
var absent = value.Undefined{}

// candidates maps each state key, with its prefix, to the values that it may have. There are several
// only between a race or a kill and the next read.
type candidates map[string]value.List

func (c candidates) get(stateKey string) value.List {
	if values, ok := c[stateKey]; ok {
		return values
	}
	return value.List{absent}
}

// stateTable is the state of every scope. Its candidates are never changed in place.
type stateTable map[scope]candidates

func removeTempKeys(state value.Dict) value.Dict {
	stored := value.Dict{}
	for stateKey, v := range state {
		if !strings.HasPrefix(stateKey, tempPrefix) {
			stored[stateKey] = v
		}
	}
	return stored
}

func (t stateTable) get(key sessionKey, stateKey string) value.List {
	return t[getScope(key, stateKey)].get(stateKey)
}

func (t stateTable) set(key sessionKey, stateKey string, values ...any) {
	updated := candidates{}
	maps.Copy(updated, t[getScope(key, stateKey)])
	updated[stateKey] = values
	t[getScope(key, stateKey)] = updated
}

// allow adds v to the values that stateKey may have.
func (t stateTable) allow(key sessionKey, stateKey string, v any) {
	t.set(key, stateKey, append(slices.Clip(t.get(key, stateKey)), v)...)
}

// applyDelta records a write by the session with that key.
func (t stateTable) applyDelta(key sessionKey, delta value.Dict) {
	for stateKey, v := range removeTempKeys(delta) {
		t.set(key, stateKey, v)
	}
}

// allowDelta records a write that may have taken effect, wholly or in part.
func (t stateTable) allowDelta(key sessionKey, delta value.Dict) {
	for stateKey, v := range removeTempKeys(delta) {
		t.allow(key, stateKey, v)
	}
}

// merge returns the state that a read of the session with that key sees.
func (t stateTable) merge(key sessionKey) candidates {
	merged := candidates{}
	for _, prefix := range storedPrefixes {
		maps.Copy(merged, t[getScope(key, prefix)])
	}
	return merged
}

// observe narrows each key of the session to the value that a correct read returned.
func (t stateTable) observe(key sessionKey, state any) {
	for stateKey, values := range t.merge(key) {
		if len(values) > 1 {
			t.set(key, stateKey, getStateValue(state, stateKey))
		}
	}
}

func getStateValue(state any, stateKey string) any {
	dict, _ := state.(value.Dict)
	if v, ok := dict[stateKey]; ok {
		return v
	}
	return absent
}

// check returns a mismatch unless the result at path has exactly the keys of c, each with one of its values.
func (c candidates) check(broken clause, o fs.Outcome, path ...any) *fs.Mismatch {
	state, expected := value.Get(o.Value, path...), value.Dict{}
	for _, stateKey := range slices.Sorted(maps.Keys(c)) {
		got, values := getStateValue(state, stateKey), c[stateKey]
		index := slices.IndexFunc(values, func(v any) bool { return value.Equal(v, got) })
		if index < 0 && len(values) > 1 {
			if mismatch := fs.ExpectOneOf(broken, o, append(slices.Clip(path), stateKey), values...); mismatch != nil {
				return mismatch
			}
		}
		if v := values[max(0, index)]; !value.Equal(v, absent) {
			expected[stateKey] = v
		}
	}
	mismatch := fs.ExpectEqual(broken, o, path, expected)
	if mismatch != nil && broken == stateScopes && len(mismatch.Expectation.Selections[0].Path) > len(path) {
		mismatch.Clause = replacesValue
	}
	return mismatch
}
