package compare

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/moeval/moeval/metrics"
	"github.com/moeval/moeval/results"
)

const overall = "overall"

// The points of a KLD's tail, and their keys in a result.
var (
	tailPercents = []float64{50, 90, 99, 99.9, 100}
	tailKeys     = []string{"median_kld", "p90_kld", "p99_kld", "p999_kld", "max_kld"}
)

func (k keys) number(name string) *float64 { return valueOf[float64](k, name) }

func (k keys) interval(name string) *metrics.Interval {
	return valueOf[metrics.Interval](k, name+"_ci95")
}

// fillEntry takes the figures from the block's keys where its Go type would give 0 for one that is absent.
func (r *run) fillEntry(k keys, source string) error {
	block := r.block
	r.entry = Entry{
		Model: cmp.Or(r.document.Model, ShortName(source)), Source: source,
		Sequences: valueOf[int](k, "total_sequences"), Tokens: valueOf[int](k, "total_tokens"),
		ScoredTokens: valueOf[int](k, "scored_tokens"),
		LowerBound:   block.Divergence != nil && block.LowerBound,
		MeanKLD:      k.number("mean_kld"), MeanKLDCI: k.interval("mean_kld"),
		Top1: k.number("top1_agreement_pct"), Top1CI: k.interval("top1_agreement_pct"),
		Top5: k.number("top5_agreement_pct"), RMSDeltaP: k.number("rms_delta_p_pct"),
		Domains: domainsOf(block, k), Scores: scoresOf(block, k), Flips: block.Flips, Tiers: tiersOf(block, k),
		Agreement: cmp.Or(k.number("exact_match_agreement_pct"), k.number("aime2025_exact_match_agreement_pct"),
			k.number("lcb_exact_match_agreement_pct")),
		Attribution: block.Attribution, WorstTokens: block.WorstTokens,
		DifferingSettings: r.document.DifferingSettings, SettingsEffect: block.SettingsEffect,
		Headline: block.Headline, Activations: r.document.ModelActivations,
	}
	e := &r.entry
	e.Name, e.FileBytes = cmp.Or(r.document.ModelName, e.Model), r.document.ModelFileBytes
	if e.MeanKLD == nil && len(e.Scores) == 0 {
		return errors.New("there is neither a mean_kld nor a score")
	}
	if r.document.ModelBytes > 0 {
		e.Bytes = &r.document.ModelBytes
	}
	if r.document.ModelBitsPerWeight > 0 {
		e.BitsPerWeight = &r.document.ModelBitsPerWeight
	}
	for i, name := range tailKeys {
		if value := k.number(name); value != nil {
			e.Tail = append(e.Tail, TailPoint{tailPercents[i], *value, k.interval(name)})
		}
	}
	for _, p := range r.problems {
		if p.ref != nil && p.coder != nil && *p.ref != *p.coder {
			e.Flipped = append(e.Flipped, p.flipped())
		}
	}
	for i, row := range *cmp.Or(valueOf[[]keys](k, "checkpoint_layers"), new([]keys)) {
		// A layer without a feed-forward block has a moe_cos of null.
		if row.number("layer") == nil || row.number("state_cos") == nil || row["moe_cos"] == nil {
			return fmt.Errorf("row %d of checkpoint_layers lacks its layer, state_cos or moe_cos", i+1)
		}
	}
	for _, layer := range block.Layers {
		e.Layers = append(e.Layers, Layer{
			Layer: layer.Layer, Kind: layer.Kind, StateCos: layer.StateCos, StateCosCI: layer.StateCosCI,
			MoECos: layer.MoECos, MoECosCI: layer.MoECosCI, LayerDetail: layer.LayerDetail,
		})
	}
	e.CostliestLayers, e.LayersRankedBy = rankLayers(block.Layers)
	return nil
}

func rankLayers(layers []results.Layer) (numbers []int, by string) {
	if len(results.Detailed(layers)) == 0 {
		return nil, ""
	}
	ranked, byKLD := results.RankLayers(layers)
	for _, layer := range ranked {
		numbers = append(numbers, layer.Layer)
	}
	if byKLD {
		return numbers, "attributed_kld"
	}
	return numbers, "isolated_state_cos"
}

var difficulties = []string{"easy", "medium", "hard"}

func domainsOf(block *results.Block, k keys) (domains []Domain) {
	names := []string{overall}
	for _, domain := range block.Domains {
		names = append(names, domain.Name)
	}
	if block.LCB != nil && len(block.Domains) == 0 { // the published document has only the keys lcb_ppl_*
		names = append(names, difficulties...)
	}
	for _, name := range names {
		kld := name + "_mean_kld"
		if name == overall {
			kld = "mean_kld"
		}
		domain := Domain{
			Name: name, MeanKLD: k.number(kld), MeanKLDCI: k.interval(kld),
			PerplexityDelta: k.number(name + "_delta_ppl"),
			PerplexityCoder: cmp.Or(k.number(name+"_ppl_coder"), k.number("lcb_ppl_"+name+"_coder")),
			PerplexityRef:   cmp.Or(k.number(name+"_ppl_ref"), k.number("lcb_ppl_"+name+"_ref")),
		}
		if name == overall && block.Headline != nil {
			domain.MeanKLD, domain.MeanKLDCI = new(meanOf(block.Domains).MeanKLD), nil
		}
		if domain.MeanKLD != nil || domain.PerplexityCoder != nil {
			domains = append(domains, domain)
		}
	}
	return domains
}

func scoresOf(block *results.Block, k keys) (scores []results.Score) {
	if task := block.Task; task != nil {
		scores = append([]results.Score{task.Score}, task.Groups...)
		scores[0].Name = overall
		return scores
	}
	// The published document has its scores only as texts such as "29/30 (96.67%)".
	add := func(name, stem string) {
		score := results.Score{Name: name}
		score.Coder, score.AnsweredCoder = fraction(valueOf[string](k, stem+"_coder"))
		score.Ref, score.AnsweredRef = fraction(valueOf[string](k, stem+"_ref"))
		if score.Coder != nil && score.Ref != nil {
			score.Problems, score.Delta = max(score.AnsweredCoder, score.AnsweredRef), new(*score.Coder-*score.Ref)
			scores = append(scores, score)
		}
	}
	add(overall, "aime2025_accuracy")
	add(overall, "lcb_pass1_overall")
	for _, name := range difficulties {
		if len(scores) > 0 {
			add(name, "lcb_pass1_"+name)
		}
	}
	return scores
}

func fraction(text *string) (percent *float64, all int) {
	var right int
	if text == nil {
		return nil, 0
	} else if _, err := fmt.Sscanf(*text, "%d/%d", &right, &all); err != nil || all < 1 {
		return nil, 0
	}
	return new(100 * float64(right) / float64(all)), all
}

func tiersOf(block *results.Block, k keys) *Tiers {
	if block.Tiers == nil {
		return nil
	}
	return &Tiers{
		Hot: k.number("strata_tier1_hot_vram_pct"), Warm: k.number("strata_tier2_warm_ram_pct"),
		Cold:      k.number("strata_tier3_cold_disk_pct"),
		HotWarm:   k.number("strata_hot_warm_static_pct"),
		LookAhead: k.number("strata_router_lookahead_effective_hit_pct"),
		ChanceHot: k.number("strata_chance_hot_pct"), ChanceHotWarm: k.number("strata_chance_hot_warm_pct"),
		Deep: k.number(fmt.Sprintf("strata_deep_layers_%d_%d_hot_warm_pct",
			block.Tiers.DeepFirst, block.Tiers.DeepLast)),
	}
}
