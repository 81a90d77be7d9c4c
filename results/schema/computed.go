package schema

import (
	"reflect"
	"slices"

	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/ordered"
)

const deepPattern = "^strata_deep_layers_[0-9]+_[0-9]+_hot_warm_pct$"

// addComputed adds what a type's MarshalJSON writes beyond its tags, and reports whether it knows the type.
func (g *generator) addComputed(t reflect.Type, s *Shape) bool {
	switch t {
	case reflect.TypeFor[results.Document]():
	case reflect.TypeFor[results.AIMEProblem]():
		for _, key := range []string{"correct", "correct_ref"} {
			s.properties[s.properties.Index(key)].Value = nullable(object("type", "boolean"))
		}
	case reflect.TypeFor[results.Block]():
		g.addBlock(s)
	default:
		computed, is := reflect.Zero(t).Interface().(Computed)
		if is {
			computed.DescribeKeys(s)
		}
		return is
	}
	return true
}

// AddPattern describes the keys that match a regular expression, by the type of their values.
func AddPattern[T any](s *Shape, pattern string) {
	s.patterns = append(s.patterns, object(pattern, s.generator.of(reflect.TypeFor[T]()))...)
}

// Require says that a key, which its tag lets be left out, is always there, and may be null.
func (s *Shape) Require(key string) {
	member := &s.properties[s.properties.Index(key)]
	member.Value, s.required = nullable(member.Value.(ordered.Object)), append(s.required, key)
}

// NumbersUnless says that every key is a number, unless it matches a regular expression.
func (s *Shape) NumbersUnless(pattern, comment string) {
	s.rules = append(s.rules, object(
		"$comment", comment,
		"patternProperties", object(pattern, ordered.Object{}),
		"additionalProperties", object("type", "number")))
}

func (g *generator) addBlock(s *Shape) {
	perplexity := g.shapeOf(reflect.TypeFor[results.Perplexity]())
	divergence := g.shapeOf(reflect.TypeFor[results.Divergence]())
	divergence.spread("overall_", perplexity)
	s.spreadNullable("mean_kld", divergence)
	s.spreadNullable("strata_hot_warm_static_pct", g.shapeOf(reflect.TypeFor[results.Tiers]()))
	for _, part := range []any{results.AIMEScore{}, results.LCBScore{}, results.Task{}, results.Generation{}} {
		s.spreadOptional(g.shapeOf(reflect.TypeOf(part)))
	}

	s.spread("", &Shape{
		properties: object("domains", g.of(reflect.TypeFor[[]string]())), required: []string{"domains"},
	})
	for _, member := range g.shapeOf(reflect.TypeFor[results.Domain]()).properties {
		schema := member.Value.(ordered.Object)
		if perplexity.properties.Index(member.Key) >= 0 { // overall's and AIME's are there even if not measured
			schema = nullable(schema)
		}
		s.patterns = append(s.patterns, object("_"+member.Key+"$", schema)...)
	}

	s.patterns = append(s.patterns, object(deepPattern, nullable(object("type", "number")))...)
	s.rules = append(s.rules, object(
		"$comment", "One key matches this pattern.",
		"not", object("propertyNames", object("not", object("pattern", deepPattern)))))
}

// spreadNullable adds keys that are always there, and null if the key that marks them is.
func (s *Shape) spreadNullable(mark string, other *Shape) {
	measured := slices.Clone(other.properties)
	for i, member := range other.properties {
		other.properties[i].Value = nullable(member.Value.(ordered.Object))
	}
	s.spread("", other)
	measured = slices.DeleteFunc(measured, func(member ordered.Member) bool {
		return reflect.DeepEqual(member.Value, any(nullable(member.Value.(ordered.Object))))
	})
	s.rules = append(s.rules, object(
		"if", object("properties", object(mark, object("type", "number"))),
		"then", object("properties", measured)))
}
