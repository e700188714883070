package langgraph

import (
	"cmp"
	"math"
	"math/big"
	"regexp"
	"slices"
	"strings"

	fs "github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite"
	"github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite/script"
	"github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite/value"
)

var plainKeyPattern = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_-]*$`)

// membership says whether a list has a checkpoint, before its limit applies.
type membership int

const (
	excluded membership = iota
	optional
	included
)

// matchFilterEntry compares one entry of a filter with metadata. Only a scalar under a plain key has one right result.
func (p profile) matchFilterEntry(metadata value.Dict, key string, expected any) membership {
	stored := metadata[key]
	switch {
	case !plainKeyPattern.MatchString(key):
		return optional
	case expected == nil && stored != nil:
		return excluded
	case !p.isPlainScalar(expected) || stored != nil && !p.isPlainScalar(stored):
		return optional
	case value.Equal(stored, expected):
		return included
	case p.isPython() && value.Equal(convertBoolToInt(stored), convertBoolToInt(expected)):
		return optional
	}
	return excluded
}

func (p profile) isPlainScalar(v any) bool {
	switch v := v.(type) {
	case bool, int, *big.Int, value.Repeat:
		return true
	case float64:
		return !math.IsNaN(v) && !math.IsInf(v, 0)
	case string:
		return !p.isPython() || !strings.Contains(v, "\x00")
	}
	return false
}

func convertBoolToInt(v any) any {
	if b, ok := v.(bool); ok {
		return map[bool]int{false: 0, true: 1}[b]
	}
	return v
}

// getMembership says whether the list o has the checkpoint at a.
func (m *model) getMembership(o op, a address) membership {
	r := m.records[a]
	coversAllNamespaces := o.OmitsNamespace || o.OmitsThread && m.isPython()
	if r.checkpoint == nil || !o.OmitsThread && a.Thread != o.Address.Thread || !coversAllNamespaces && a.Namespace != o.Address.Namespace ||
		o.Before != "" && a.ID >= o.Before {
		return excluded
	}
	result := included
	// Official savers disagree on whether limit 0, and a checkpoint ID in the config, have any effect.
	if r.isUncertain || o.Limit != nil && *o.Limit == 0 || o.Address.ID != "" && a.ID != o.Address.ID {
		result = optional
	}
	for key, expected := range o.Filter {
		result = min(result, m.matchFilterEntry(r.checkpoint.metadata, key, expected))
	}
	return result
}

// checkList checks the result of list: first which checkpoints it has, and then each tuple.
func (m *model) checkList(o op, outcome fs.Outcome) *fs.Mismatch {
	allowed := m.listAddresses(func(a address, _ record) bool { return m.getMembership(o, a) != excluded })
	required := slices.DeleteFunc(slices.Clone(allowed), func(a address) bool { return m.getMembership(o, a) != included })
	if outcome.Error != nil {
		if o.Unusual && (len(required) == 0 || o.Filter != nil) {
			return nil
		}
		return fs.ExpectSuccess(getListClause(o), outcome)
	}
	var got []address
	for _, tuple := range value.GetItems(outcome.Value) {
		getText := func(key string) value.Text {
			text, _ := value.Get(tuple, "config", "configurable", key).(string)
			return value.Text(text)
		}
		got = append(got, address{getText("thread_id"), getText("checkpoint_ns"), getText("checkpoint_id")})
	}
	limit := cmp.Or(*cmp.Or(o.Limit, new(0)), math.MaxInt)
	if !m.isValidList(got, allowed, required, limit) {
		return m.explainList(o, outcome, got, allowed, required, limit)
	}
	for i, a := range got {
		if mismatch := cmp.Or(expectAddress(tupleAddress, outcome, value.Path{i, "config"}, a), m.checkTuple(o, outcome, value.Path{i}, a)); mismatch != nil {
			return mismatch
		}
	}
	return nil
}

// isValidList reports whether got has at most limit of allowed, each once and each namespace in
// descending order, and lacks one of required only because of the limit. Namespaces may interleave in any way.
func (m *model) isValidList(got, allowed, required []address, limit int) bool {
	isUnlisted, lastIDs, isOrdered := map[address]bool{}, map[address]value.Text{}, !m.hasUnorderedID
	for _, a := range allowed {
		isUnlisted[a] = true
	}
	for _, a := range got {
		if lastID, ok := lastIDs[a.withID("")]; !isUnlisted[a] || ok && isOrdered && a.ID > lastID {
			return false
		}
		isUnlisted[a], lastIDs[a.withID("")] = false, a.ID
	}
	return len(got) <= limit && !slices.ContainsFunc(required, func(a address) bool {
		lastID, ok := lastIDs[a.withID("")]
		return isUnlisted[a] && (len(got) < limit || ok && isOrdered && a.ID > lastID)
	})
}

func getListClause(o op) clause {
	switch {
	case len(o.Filter) > 0:
		return metadataFilter
	case o.Before != "" || o.Limit != nil:
		return beforeAndLimit
	case o.OmitsThread || o.OmitsNamespace:
		return listEverything
	}
	return greatestID
}

// explainList returns the simplest expectation that an invalid list breaks.
func (m *model) explainList(o op, outcome fs.Outcome, got, allowed, required []address, limit int) *fs.Mismatch {
	broken := getListClause(o)
	for _, a := range got {
		if m.records[a].checkpoint == nil {
			broken = m.explainUnexpected(a, separateState)
			break
		}
		if broken == greatestID && a.withID("") != o.Address.withID("") {
			broken = separateState
		}
	}
	listIDs := func(addresses []address) value.List {
		ids := value.List{}
		for _, a := range addresses {
			ids = append(ids, string(a.ID))
		}
		return ids
	}
	configs := value.Path{value.Each{}, "config", "configurable"}
	ids := fs.Selection{Outcome: outcome, Path: extendPath(configs, "checkpoint_id")}
	var mismatch *fs.Mismatch
	if len(allowed) == len(required) && !m.hasUnorderedID && (len(allowed) == 0 || allowed[0].withID("") == allowed[len(allowed)-1].withID("")) {
		mismatch = fs.ExpectEqual(broken, outcome, ids.Path, listIDs(required[:min(limit, len(required))]))
	}
	if limit >= len(allowed) {
		mismatch = cmp.Or(mismatch, fs.ExpectItems(broken, script.HasAllItems, listIDs(required), ids))
	}
	mismatch = cmp.Or(mismatch, fs.ExpectItems(broken, script.HasOnlyItems, listIDs(allowed), ids))
	if len(allowed) == 1 {
		mismatch = cmp.Or(mismatch, expectAddress(tupleAddress, outcome, value.Path{0, "config"}, allowed[0]))
	}
	return cmp.Or(mismatch, newUncheckedMismatch(broken, outcome, configs,
		"the addresses that match, as many as the limit allows, each namespace from its greatest ID down"))
}
