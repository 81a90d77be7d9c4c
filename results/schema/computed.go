package schema

import (
	"reflect"
	"slices"

	"github.com/moeval/moeval/metrics"
	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/ordered"
	"github.com/moeval/moeval/results/prune"
)

const deepPattern = "^strata_deep_layers_[0-9]+_[0-9]+_hot_warm_pct$"

// addComputed adds what a type's MarshalJSON writes beyond its tags, and reports whether it knows the type.
func (g *generator) addComputed(t reflect.Type, s *shape) bool {
	switch t {
	case reflect.TypeFor[results.Document]():
	case reflect.TypeFor[results.AIMEProblem]():
		for _, key := range []string{"correct", "correct_ref"} {
			s.properties[s.properties.Index(key)].Value = nullable(object("type", "boolean"))
		}
	case reflect.TypeFor[results.Block]():
		g.addBlock(s)
	case reflect.TypeFor[prune.Variant]():
		s.patterns = object("^tier1_ppl_", object("type", "number"))
	case reflect.TypeFor[prune.Row]():
		g.addSweepRow(s)
	default:
		return false
	}
	return true
}

func (g *generator) addSweepRow(s *shape) {
	for _, key := range []string{"tier2_rubric_version", "tier2_pass_str"} {
		s.properties[s.properties.Index(key)].Value, s.required = nullable(object("type", "string")), append(s.required, key)
	}
	const domain = "^tier1_(ppl|kld|top1_pct)_"
	number, anything := object("type", "number"), ordered.Object{}
	s.patterns = object(
		"^(total|nonresident)_expert_gb_", number,
		"^oos_(hit_rate|misses_per_tok)_lru_moce[0-9]+$", number,
		"_decode_tok_s_[14]th_moce$", nullable(number),
		domain+".+_ci95$", g.of(reflect.TypeFor[*metrics.Interval]()),
		domain, anything)
	s.rules = append(s.rules, object(
		"$comment", "The keys that start with tier1_ are numbers, but for intervals and the note.",
		"patternProperties", object("^([^t]|t[^i]|ti[^e]|tie[^r]|tier[^1])|_ci95$|th_moce$|^tier1_kld_routing_note$", anything),
		"additionalProperties", number))
}

func (g *generator) addBlock(s *shape) {
	perplexity := g.shapeOf(reflect.TypeFor[results.Perplexity]())
	divergence := g.shapeOf(reflect.TypeFor[results.Divergence]())
	divergence.spread("overall_", perplexity)
	s.spreadNullable("mean_kld", divergence)
	s.spreadNullable("strata_hot_warm_static_pct", g.shapeOf(reflect.TypeFor[results.Tiers]()))
	for _, part := range []any{results.AIMEScore{}, results.LCBScore{}, results.Task{}, results.Generation{}} {
		s.spreadOptional(g.shapeOf(reflect.TypeOf(part)))
	}

	s.spread("", &shape{properties: object("domains", g.of(reflect.TypeFor[[]string]())), required: []string{"domains"}})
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
func (s *shape) spreadNullable(mark string, other *shape) {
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
