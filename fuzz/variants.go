package fuzz

import (
	"encoding/json"
	"encoding/json/jsontext"
	jsonv2 "encoding/json/v2"
	"fmt"
	"reflect"
	"slices"

	"pgregory.net/rapid"
)

// Variant is one concrete type of a message interface. See [Spec.Variants].
type Variant struct {
	concreteType reflect.Type
	generator    *rapid.Generator[any]
}

// NewVariant returns the variant of type V, whose values generator draws.
func NewVariant[V any](generator *rapid.Generator[V]) Variant {
	return Variant{reflect.TypeFor[V](), generator.AsAny()}
}

// applyVariants validates s.Variants, and derives from them the generator and codec that s lacks.
func (s *Spec[S, M, C]) applyVariants() error {
	messageType := reflect.TypeFor[M]()
	if messageType.Kind() != reflect.Interface {
		return fmt.Errorf("fuzz: Spec.Variants is set, but the message type %v is not an interface", messageType)
	}
	for i, v := range s.Variants {
		if v.concreteType == nil || v.concreteType.Kind() == reflect.Interface || !v.concreteType.Implements(messageType) {
			return fmt.Errorf("fuzz: Spec.Variants[%d] has the type %v, expected a concrete type that implements %v", i, v.concreteType, messageType)
		}
	}
	if s.Message == nil && s.Start == nil {
		variants := rapid.SampledFrom(s.Variants)
		s.Message = func(t *rapid.T, _ S) M { return variants.Draw(t, "variant").generator.Draw(t, "message").(M) }
	}
	if s.Marshal == nil && s.Unmarshal == nil {
		options := newVariantOptions[M](s.Variants)
		s.Marshal = func(value any) ([]byte, error) { return jsonv2.Marshal(value, options) }
		s.Unmarshal = func(text []byte, value any) error { return jsonv2.Unmarshal(text, value, options) }
	}
	return nil
}

// taggedValue is the encoding of a non-nil interface value.
type taggedValue struct {
	Index int // in Spec.Variants
	Value jsontext.Value
}

// newVariantOptions returns the options of encoding/json, extended to encode every value of
// the interface type M, at any depth, as a taggedValue.
func newVariantOptions[M any](variants []Variant) (options jsonv2.Options) {
	marshal := func(message *M) (_ []byte, err error) {
		concreteType := reflect.TypeOf(*message)
		if concreteType == nil {
			return []byte("null"), nil
		}
		tagged := taggedValue{Index: slices.IndexFunc(variants, func(v Variant) bool { return v.concreteType == concreteType })}
		if tagged.Index < 0 {
			return nil, fmt.Errorf("Spec.Variants does not list the type %v", concreteType)
		}
		if tagged.Value, err = jsonv2.Marshal(*message, options); err != nil {
			return nil, err
		}
		return json.Marshal(tagged)
	}
	unmarshal := func(text []byte, message *M) error {
		var tagged *taggedValue
		if err := json.Unmarshal(text, &tagged); err != nil || tagged == nil {
			return err
		}
		value := reflect.New(variants[tagged.Index].concreteType)
		err := jsonv2.Unmarshal(tagged.Value, value.Interface(), options)
		*message = value.Elem().Interface().(M)
		return err
	}
	options = jsonv2.JoinOptions(json.DefaultOptionsV1(),
		jsonv2.WithMarshalers(jsonv2.MarshalFunc(marshal)), jsonv2.WithUnmarshalers(jsonv2.UnmarshalFunc(unmarshal)))
	return options
}
