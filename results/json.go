package results

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/moeval/moeval/results/ordered"
)

const (
	overallPrefix = "overall_"
	deepKey       = "strata_deep_layers_%d_%d_hot_warm_pct"
	deepLayers    = 4
)

// plainBlock has a block's fields without its methods.
type plainBlock Block

// MarshalJSON writes floats as floats (100.0), as the published documents have them.
func (d Document) MarshalJSON() ([]byte, error) {
	type plain Document
	return ordered.Marshal(plain(d))
}

// MarshalJSON makes a verdict null where no response could be graded.
func (p AIMEProblem) MarshalJSON() ([]byte, error) {
	type plain AIMEProblem
	object, err := ordered.Members("", plain(p))
	if err != nil {
		return nil, err
	}
	if p.Outcome != nil && p.ScoreCoder == nil {
		object[object.Index("correct")].Value = nil
	}
	if p.Outcome != nil && p.ScoreRef == nil {
		object[object.Index("correct_ref")].Value = nil
	}
	return ordered.Marshal(object)
}

// MarshalJSON spreads the divergence, scores, domains, perplexities and tiers among the block's own keys.
func (b Block) MarshalJSON() ([]byte, error) {
	var failure error
	members := func(prefix string, structure any) ordered.Object {
		object, err := ordered.Members(prefix, structure)
		failure = cmp.Or(failure, err)
		return object
	}
	measured := cmp.Or(b.Divergence, &Divergence{})
	divergence, overall := members("", measured), members(overallPrefix, measured.Overall)
	if b.Divergence == nil {
		divergence, overall = nulls(divergence), nulls(overall)
	}
	var index struct {
		Names []string `json:"domains"`
	}
	var domains ordered.Object
	for _, domain := range b.Domains {
		index.Names = append(index.Names, domain.Name)
		domains = append(domains, members(domain.Name+"_", domain)...)
	}
	for _, name := range aimeDomains {
		if b.AIME != nil && b.Generation != nil && !slices.Contains(index.Names, name) {
			domains = append(domains, nulls(members(name+"_", Perplexity{}))...)
		}
	}
	tiers := cmp.Or(b.Tiers, b.absentTiers())
	shares := members("", tiers)
	deep, err := ordered.Tree(tiers.Deep)
	shares = append(shares, ordered.Member{Key: fmt.Sprintf(deepKey, tiers.DeepFirst, tiers.DeepLast), Value: deep})
	if b.Tiers == nil {
		shares = nulls(shares)
	}
	spread := slices.Concat(divergence, members("", b.AIME), members("", b.LCB), members("", b.Task),
		members("", b.Generation), members("", index), domains, overall, shares)
	own := members("", plainBlock(b))
	if err := cmp.Or(failure, err); err != nil {
		return nil, err
	}
	last := max(own.Index("end_to_end_tokens_per_sec"), own.Index("time_share_by_tokens"))
	return ordered.Marshal(slices.Insert(own, last+1, spread...))
}

// aimeDomains are those of the published document, whose keys a run that generates has even if it cannot
// measure them.
var aimeDomains = []string{"math", "code"}

func nulls(object ordered.Object) ordered.Object {
	for i := range object {
		object[i].Value = nil
	}
	return object
}

// absentTiers names the null key of a block without tiers: by its last MoE layers, else by its last layers.
func (b Block) absentTiers() *Tiers {
	layers := slices.DeleteFunc(slices.Clone(b.Layers), func(layer Layer) bool { return !layer.MoE })
	if len(layers) == 0 {
		layers = b.Layers
	}
	if len(layers) == 0 {
		return &Tiers{}
	}
	return &Tiers{DeepFirst: layers[max(0, len(layers)-deepLayers)].Layer, DeepLast: layers[len(layers)-1].Layer}
}

// UnmarshalJSON is the reverse of MarshalJSON. It finds the domains by their keys.
func (b *Block) UnmarshalJSON(text []byte) error {
	*b = Block{}
	if err := json.Unmarshal(text, (*plainBlock)(b)); err != nil {
		return err
	}
	tree, err := ordered.Parse(text)
	if err != nil {
		return err
	}
	object, _ := tree.(ordered.Object)
	err = errors.Join(
		part(object, "mean_kld", &b.Divergence),
		part(object, "aime2025_correct_coder", &b.AIME),
		part(object, "lcb_exact_match_agreement_pct", &b.LCB),
		part(object, "exact_match_agreement_pct", &b.Task),
		part(object, "samples_per_problem", &b.Generation),
		part(object, "strata_hot_warm_static_pct", &b.Tiers),
	)
	if b.Divergence != nil {
		lcb := b.LCB
		if lcb != nil && lcb.PPLCoder != nil && lcb.PPLRef != nil { // all that the published document has
			b.Overall = Perplexity{Coder: *lcb.PPLCoder, Ref: *lcb.PPLRef, Delta: *lcb.PPLCoder - *lcb.PPLRef}
		}
		err = errors.Join(err, gather(object, overallPrefix, &b.Overall))
	}
	for _, member := range object {
		name, found := strings.CutSuffix(member.Key, "_ppl_coder")
		if found && name+"_" != overallPrefix && member.Value != nil {
			domain := Domain{Name: name}
			err = errors.Join(err, gather(object, name+"_", &domain))
			b.Domains = append(b.Domains, domain)
		}
		var first, last int
		if _, mismatch := fmt.Sscanf(member.Key, deepKey, &first, &last); mismatch == nil && b.Tiers != nil {
			b.Tiers.DeepFirst, b.Tiers.DeepLast = first, last
			err = errors.Join(err, decode(member.Value, &b.Tiers.Deep))
		}
	}
	return err
}

// part reads a struct that is spread among a block's keys, if the key that marks it has a value.
func part[T any](object ordered.Object, mark string, target **T) error {
	if i := object.Index(mark); i < 0 || object[i].Value == nil {
		return nil
	}
	*target = new(T)
	return decode(object, *target)
}

// gather fills a struct from the keys that start with a prefix.
func gather(object ordered.Object, prefix string, structure any) error {
	var chosen ordered.Object
	for _, member := range object {
		if key, found := strings.CutPrefix(member.Key, prefix); found {
			chosen = append(chosen, ordered.Member{Key: key, Value: member.Value})
		}
	}
	return decode(chosen, structure)
}

func decode(tree, target any) error {
	text, err := ordered.Marshal(tree)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, target)
}
