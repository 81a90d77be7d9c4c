package prune

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/moeval/moeval/internal/caveat"
	"github.com/moeval/moeval/metrics/moe"
	"github.com/moeval/moeval/results/compare"
	"github.com/moeval/moeval/results/page"
)

// Pruning is one sweep in a comparison. Variants of different sweeps are not ranked together.
type Pruning struct {
	Name     string    `json:"name"`
	Source   string    `json:"source"`
	Variants []Variant `json:"variants"`
	// Front names the variants that no other beats on both KLD and decode speed. Of two that tie, it has both.
	Front   []string `json:"pareto_front"`
	Caveats []string `json:"caveats,omitempty"`
}

func newPruning(source string, variants []Variant, caveats []string) Pruning {
	return Pruning{
		Name: compare.ShortName(source), Source: source, Variants: variants, Front: front(variants),
		Caveats: caveat.Among(caveats), // the rows repeat them
	}
}

// Listing is the sweeps of a comparison. Its methods are those of a compare.Listing.
type Listing []Pruning

// Noun names one of them.
func (*Listing) Noun() string { return "pruning sweep" }

// Add takes an array whose first row names a variant.
func (l *Listing) Add(in compare.Input) (taken bool, err error) {
	var rows []json.RawMessage
	var first map[string]json.RawMessage
	if in.Decode(&rows) != nil || len(rows) == 0 || json.Unmarshal(rows[0], &first) != nil || first["variant"] == nil {
		return false, nil //nolint:nilerr // it is another kind of document
	}
	variants := make([]Variant, len(rows))
	var caveats []string
	for i, row := range rows {
		in.Value = row
		err := cmp.Or(in.CheckVersion(FormatVersion), in.Decode(&variants[i]))
		if err == nil && variants[i].Name == "" {
			err = errors.New("names no variant")
		}
		if err != nil {
			return true, fmt.Errorf("has a row, number %d, that %w", i+1, err)
		}
		caveats = append(caveats, in.Caveats()...)
	}
	*l = append(*l, newPruning(in.Source, variants, caveats))
	return true, nil
}

// Restore takes a sweep of an earlier comparison.
func (l *Listing) Restore(in compare.Input) error {
	var sweep Pruning
	if err := in.Decode(&sweep); err != nil {
		return err
	} else if len(sweep.Variants) == 0 {
		return compare.ErrNoRows
	}
	*l = append(*l, sweep)
	return nil
}

// Items describes each sweep.
func (l *Listing) Items() (items []compare.Item) {
	for i := range *l {
		p := &(*l)[i]
		items = append(items, compare.Item{Name: &p.Name, Source: p.Source, Caveats: p.Caveats})
	}
	return items
}

// Judge gives a sentence on each sweep, and warns that several are not ranked.
func (l *Listing) Judge() (verdict, warnings []string) {
	for _, sweep := range *l {
		verdict = append(verdict, sweep.verdict())
	}
	if len(*l) > 1 {
		warnings = []string{
			"the pruning sweeps are not ranked together: they cannot be shown to have the same ref, data and device",
		}
	}
	return verdict, warnings
}

// Tables lays each sweep out.
func (l *Listing) Tables() (tables []page.Table) {
	for _, sweep := range *l {
		tables = append(tables, sweep.tables()...)
	}
	return tables
}

// round shows the figures of a sweep that was published elsewhere as it gives them, since it has rounded them already.
func (p Pruning) round(show page.Format) page.Format {
	if measuredHere := p.Variants[0].KLDSums != nil; measuredHere {
		return show
	}
	return page.AsGiven(show)
}

func (p Pruning) tables() []page.Table {
	return []page.Table{p.qualityTable(), p.speedTable(), p.routingTable()}
}

func (p Pruning) qualityTable() page.Table {
	var domains []string
	for _, v := range p.Variants {
		for _, perplexity := range v.Perplexities {
			if !slices.Contains(domains, perplexity.Domain) {
				domains = append(domains, perplexity.Domain)
			}
		}
	}
	format := p.Variants[0].ExpertFormat
	expertsSize := func(gb float64) string { return page.Bytes(gb * moe.GB) }
	note := page.If(format != "", "The experts' own size is in the format "+format+".")
	g := page.NewGrid(p.Name+": pruning, size and quality", note)
	for _, v := range p.Variants {
		g.Row().Label("variant", v.Name).Number("experts", page.Grouped, page.Float(v.Experts)).Key("k_experts")
		g.Number("whole size", page.Bytes, v.fileBytes()).Key("model_file_bytes")
		g.Number("experts' size", expertsSize, v.ExpertGB).Key("total_expert_gb")
		g.Number("mean KLD", p.round(page.ThreeDigits), v.MeanKLD).Key("tier1_mean_kld")
		g.Interval(page.ThreeDigits, v.MeanKLDCI)
		g.Number("top-1 %", p.round(page.Percent), v.Top1).Key("tier1_mean_top1_pct")
		perplexities := map[string]*float64{}
		for _, perplexity := range v.Perplexities {
			perplexities[perplexity.Domain] = &perplexity.Value
		}
		for _, domain := range domains {
			g.Number("ppl "+domain, p.round(page.FiveDigits), perplexities[domain]).Key(perplexityPrefix + domain)
		}
		g.Text("rubric", v.Passed).Key("tier2_pass_str")
		g.Number("stalls", page.Grouped, page.Float(v.Stalls)).Key("tier2_stalls")
		g.Number("truncated", page.Grouped, page.Float(v.Truncated)).Key("tier2_truncated")
	}
	return g.Table().Named("pruning")
}

// speedTable keeps speeds that do not differ from a terminal.
func (p Pruning) speedTable() page.Table {
	differ := p.speedsDiffer()
	threeDigits, fourDigits := p.round(page.ThreeDigits), p.round(page.FourDigits)
	g := page.NewGrid(p.Name+": pruning, cache and speed", p.speedNote())
	speed := func(title string, show page.Format, value *float64, key string) {
		g.Number(title, show, value).Key(key)
		if !differ {
			g.Extra()
		}
	}
	for _, v := range p.Variants {
		g.Row().Label("variant", v.Name)
		speed("decode tok/s", fourDigits, v.DecodeTokensPerSecond, "decode_tok_s")
		speed("one reader", fourDigits, v.DecodeOneReader, "decode_tok_s_1th")
		speed("prefill tok/s", fourDigits, v.PrefillTokensPerSecond, "cold_prefill_4096_tok_s_pread4")
		g.Number("hit rate", fourDigits, v.HitRate).Key("oos_hit_rate_lru0")
		g.Number("with MoCE", fourDigits, v.HitRatePrior).Key("oos_hit_rate_moce")
		if v.MeanKLD != nil && v.DecodeTokensPerSecond != nil {
			g.YesOrNo("Pareto", new(slices.Contains(p.Front, v.Name))).Key("pareto")
			if !p.DecodeSpeedsDiffer() {
				g.Extra()
			}
		}
		g.Number("misses per token", fourDigits, v.MissesPerToken).Key("oos_misses_per_tok_moce")
		g.Number("non-resident GB", fourDigits, v.NonresidentGB).Key("nonresident_expert_gb")
		speed("prefill 256, s", threeDigits, v.PrefillFloorSeconds, "cold_256tok_prefill_floor_sec_pread4")
		speed("decode 256, s", threeDigits, v.DecodeSeconds, "decode_256tok_sec_moce_pread4")
	}
	return g.Table().Named("pruning-speed")
}

func (p Pruning) speedNote() string {
	device := p.Variants[0].Device
	modelled := "Speeds are modelled, not measured" + page.If(device != "", ", for the device "+device)
	if !p.speedsDiffer() {
		return page.Join(" ", modelled+", and do not tell the variants apart.", p.cacheRemark())
	}
	notes := []string{
		modelled + "; decoding has cache-prior routing (MoCE), and four readers unless it says one.",
		"The Pareto front is of KLD, under that routing if it was measured, against decode speed.", p.cacheRemark(),
	}
	for _, v := range p.Variants {
		if !slices.Contains(notes, v.Note) {
			notes = append(notes, v.Note)
		}
	}
	return page.Join(" ", notes...)
}

func (p Pruning) routingTable() page.Table {
	signed := p.round(page.Signed)
	g := page.NewGrid(p.Name+": pruning, what cache-prior routing gains and costs",
		"Differences from the same variant under standard routing, paired by sequence.")
	for _, v := range p.Variants {
		g.Row().Label("variant", v.Name)
		g.Number("cache", page.Grouped, page.Float(v.CacheExperts)).Key("oos_cache_experts")
		g.Number("hit rate gained", signed, v.HitRateGain).Key("oos_hit_rate_gain_moce")
		g.Number("KLD added", signed, v.KLDCost).Key("oos_kld_cost_moce").Interval(page.Signed, v.KLDCostCI)
		g.Number("top-1 lost", signed, v.Top1Cost).Key("oos_top1_cost_pct_moce")
	}
	return g.Table().Named("pruning-routing")
}
