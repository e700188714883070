package langgraph

import (
	"slices"

	"github.com/agentconform/agentconform/conformance/internal/shim"
	fs "github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite"
	"github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite/inputs"
	"github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite/value"
)

// valueFamilies are the shared families, and the values that matter only with a serializer.
var valueFamilies = slices.Concat(inputs.JSONFamilies, inputs.NativeFamilies, []inputs.ValueFamily{
	{Kind: "undefined", Only: shim.JavaScript, Values: []any{value.Undefined{}, value.List{value.Undefined{}, 1}}},
	{Kind: "type-markers", Values: []any{
		value.Dict{"type": "Buffer", "data": value.List{1}}, value.Dict{"$date": 1}, value.Dict{"__type__": "bytes", "data": "aGk="},
		value.Dict{"lc": 2, "type": "undefined"}, value.List{"json", "1"}, "empty",
	}},
})

func (p profile) newDumpCall(v any) *fs.Call {
	return &fs.Call{Method: p.choose("serde.dumps_typed", "serde.dumpsTyped"), Args: value.List{v}, Assign: "dumped"}
}

// planRoundTrip serializes v, and returns the call that deserializes it, or nil if the serializer rejects v.
func (p profile) planRoundTrip(client *fs.Client, v any) (*fs.Call, error) {
	dumped, err := client.Call(*p.newDumpCall(v))
	if err != nil || dumped.Error != nil {
		return nil, err
	}
	if p.isPython() {
		return &fs.Call{Method: "serde.loads_typed", Args: value.List{value.Variable("dumped")}}, nil
	}
	_, err = client.Call(fs.Call{Receiver: value.Variable("dumped"), Method: "at", Args: value.List{1}, Assign: "payload"})
	return &fs.Call{Method: "serde.loadsTyped", Args: value.List{value.Get(dumped.Value, 0), value.Variable("payload")}}, err
}

// findSerializerLosses returns a feature for each generated value and name that the store's
// serializer rejects or changes, alone or inside a dict. It assumes that size makes no difference.
func (p profile) findSerializerLosses(client *fs.Client) (features []string, _ error) {
	var samples value.List
	for _, family := range valueFamilies {
		if family.IsFor(p.language) {
			samples = append(samples, family.Values...)
		}
	}
	for _, family := range inputs.NameFamilies {
		for _, name := range listNames(family) {
			samples = append(samples, newNameSample(name))
		}
	}
	for _, sample := range samples {
		if _, isLarge := sample.(value.Repeat); isLarge {
			continue
		}
		forms := value.List{sample, value.Dict{sampleKey: sample}}
		if _, isNested := sample.(value.Dict); isNested {
			forms = forms[:1]
		}
		for _, form := range forms {
			isKept, err := p.checkRoundTrip(client, form)
			if err != nil {
				return nil, err
			}
			if !isKept {
				features = append(features, formatLoss(p.language, sample))
			}
		}
	}
	return features, nil
}

// checkRoundTrip reports whether the store's serializer returns v unchanged.
func (p profile) checkRoundTrip(client *fs.Client, v any) (bool, error) {
	call, err := p.planRoundTrip(client, v)
	if call == nil || err != nil {
		return false, err
	}
	loaded, err := client.Call(*call)
	return loaded.IsAcknowledged() && value.Equal(loaded.Value, v), err
}

// newNameSample returns a value with name where a checkpoint has its channel names and its ID.
func newNameSample(name value.Text) value.Dict { return value.Dict{string(name): string(name)} }

func formatLoss(language shim.Language, v any) string {
	return "the serializer loses " + value.Renderer{Language: language}.Render(v)
}

// isSerializable reports whether the store's serializer, if it has one, returns v unchanged.
func isSerializable(t *fs.Target, v any) bool {
	return !t.Has(hasSerializer) || !t.Has(formatLoss(t.Language, v))
}
