// Package schema generates the JSON Schemas (draft 2020-12) of moeval's documents from their Go types.
package schema

import (
	"fmt"
	"reflect"

	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/campaign"
	"github.com/moeval/moeval/results/compare"
	"github.com/moeval/moeval/results/experts"
	"github.com/moeval/moeval/results/folder"
	"github.com/moeval/moeval/results/kv"
	"github.com/moeval/moeval/results/ordered"
	"github.com/moeval/moeval/results/prune"
)

// Document is one kind of JSON that moeval writes.
type Document struct {
	Name    string
	Title   string
	Version int // its format_version
	Type    reflect.Type
}

// Documents has a row for each schema in docs/schemas.
var Documents = []Document{
	{"result", "result.json of a run of moeval", results.FormatVersion, reflect.TypeFor[results.Document]()},
	{"run", "run.json of a run of moeval", results.FormatVersion, reflect.TypeFor[results.Run]()},
	{"sample", "A row of moeval's samples.jsonl", results.FormatVersion, reflect.TypeFor[results.Sample]()},
	{"grades", "The result of moeval grade", results.FormatVersion, reflect.TypeFor[results.Grades]()},
	{"comparison", "The result of a comparison by moeval", compare.FormatVersion, reflect.TypeFor[compare.Comparison]()},
	{"experts", "The result of moeval experts", experts.FormatVersion, reflect.TypeFor[experts.Document]()},
	{"profile", "profile.json of moeval experts", experts.ProfileFormatVersion, reflect.TypeFor[experts.Profile]()},
	{"kv", "The result of moeval kv", kv.FormatVersion, reflect.TypeFor[kv.Document]()},
	{"pruning", "The result of moeval prune", prune.FormatVersion, reflect.TypeFor[[]prune.Row]()},
	{"shard", "The result of one shard of a run", folder.ShardFormatVersion, reflect.TypeFor[folder.ShardDocument]()},
	{"campaign", "The result of moeval campaign", campaign.FormatVersion, reflect.TypeFor[campaign.Document]()},
	{"exchange", "A row of moeval's exchanges.jsonl", campaign.FormatVersion, reflect.TypeFor[campaign.Exchange]()},
	{"best", "The best rates that moeval campaign has stored", campaign.FormatVersion, reflect.TypeFor[campaign.Best]()},
}

// listings has the type of each of a comparison's keys that is a compare.Listed.
var listings = map[string]reflect.Type{"pruning": reflect.TypeFor[prune.Listing](), "kv": reflect.TypeFor[kv.Listing]()}

// addedLater lists, for each struct, the keys that are always written today but that earlier files of the same
// format version lack. The tests of the stored samples fail until such a key is listed.
var addedLater = map[reflect.Type][]string{
	reflect.TypeFor[results.Document]():   {"caveats"},
	reflect.TypeFor[results.Grades]():     {"caveats"},
	reflect.TypeFor[experts.Document]():   {"caveats"},
	reflect.TypeFor[kv.Setup]():           {"caveats"},
	reflect.TypeFor[campaign.Document]():  {"caveats"},
	reflect.TypeFor[prune.Details]():      {"caveats"},
	reflect.TypeFor[compare.Comparison](): {"caveats"},
	reflect.TypeFor[results.Divergence](): {"kld_is_lower_bound"},
	reflect.TypeFor[prune.Variant](): {
		"oos_cache_experts", "oos_hit_rate_gain_moce", "oos_hit_rate_gain_moce_ci95", "oos_mean_kld_moce", "oos_mean_kld_moce_ci95",
		"oos_kld_cost_moce", "oos_kld_cost_moce_ci95", "oos_top1_cost_pct_moce", "oos_top1_cost_pct_moce_ci95",
	},
}

// File is the name of the published schema.
func (d Document) File() string { return d.Name + ".schema.json" }

// Published returns the schema for users. It accepts every release's files of this format version, so it
// lets unknown keys pass.
func (d Document) Published() ([]byte, error) { return d.generate(false) }

// Strict returns the schema of exactly what this release writes: an unknown key fails, as does any missing one.
func (d Document) Strict() ([]byte, error) { return d.generate(true) }

func (d Document) generate(strict bool) ([]byte, error) {
	g := &generator{strict: strict, names: map[reflect.Type]string{}}
	row := d.Type // a list carries its version in each row
	if row.Kind() == reflect.Slice {
		row = row.Elem()
	}
	root := g.shapeOf(row)
	if g.err != nil {
		return nil, fmt.Errorf("the schema of %s: %w", d.Name, g.err)
	}
	version := root.properties.Index("format_version")
	if version < 0 {
		return nil, fmt.Errorf("the schema of %s: %v has no format_version", d.Name, d.Type)
	}
	root.properties[version].Value = object("const", d.Version)
	body := root.schema(strict)
	if row != d.Type {
		body = object("type", "array", "minItems", 1, "items", body)
	}
	schema := append(object("$schema", "https://json-schema.org/draft/2020-12/schema", "title", d.Title), body...)
	if len(g.definitions) > 0 {
		schema = append(schema, object("$defs", g.definitions)...)
	}
	return ordered.Marshal(schema)
}
