package prune

import (
	"cmp"
	"fmt"
	"iter"
	"math"
	"slices"

	"github.com/moeval/moeval/metrics"
	"github.com/moeval/moeval/metrics/moe"
	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/experts"
)

// Sweep is what all its variants share.
type Sweep struct {
	Ref          string `json:"Ref"`
	Title        string `json:"Title"` // the ref's name for the public; "" in a shard of the first release
	DataSource   string `json:"DataSource"`
	ExpertFormat string `json:"ExpertFormat"`
	// Each sequence's domain, which may be empty, and its tokens, scored or not.
	Domains           []string `json:"Domains"`
	Lengths           []int    `json:"Lengths"`
	CalibrationTokens int      `json:"CalibrationTokens"`
	CalibrationSource string   `json:"CalibrationSource"`
	Choices           int      `json:"Choices"` // of an expert by one token, in all layers

	Device         moe.Device `json:"Device"`
	DeviceMeasured bool       `json:"DeviceMeasured"`
	Lambda         float64    `json:"Lambda"`
	Protect        int        `json:"Protect"`
	Rubric         string     `json:"Rubric"` // its version; "" if there is none
}

// Measured is one variant.
type Measured struct {
	// Coder and Criterion are empty for the unpruned model
	Coder     string      `json:"Coder"`
	Criterion string      `json:"Criterion"`
	Kept      int         `json:"Kept"` // in the layer that has most
	Experts   moe.Experts `json:"Experts"`
	Capacity  int         `json:"Capacity"` // of each layer's cache
	// ResidentGB is the memory that the caches take, if it is not the device's that sets their size.
	ResidentGB      *float64 `json:"ResidentGB"`
	Standard, Prior Pass     `json:"-"`

	// These become a Row's KeptExperts, FileBytes and Checkpoint.
	Selections []moe.Selection `json:"Selections"`
	FileBytes  int64           `json:"FileBytes"`
	Checkpoint string          `json:"Checkpoint"`

	Tasks     int `json:"Tasks"`
	Passed    int `json:"Passed"`
	Stalls    int `json:"Stalls"`
	Truncated int `json:"Truncated"`
}

// Name is such as K24_reap.
func (m Measured) Name() string {
	return fmt.Sprintf("K%d_%s", m.Kept, cmp.Or(m.Criterion, "unpruned"))
}

// Pass is the data's way through a variant under one kind of routing.
type Pass struct {
	Tokens []results.Token `saved:"Tokens"`
	Misses []int64         `saved:"Misses"` // for each sequence
}

// sums has a cluster for each sequence.
type sums struct{ kld, top1, loss, hits []metrics.Cluster }

func (s Sweep) sum(pass Pass, domain string) sums {
	clusters := func() []metrics.Cluster { return make([]metrics.Cluster, len(s.Lengths)) }
	all := sums{clusters(), clusters(), clusters(), clusters()}
	for _, token := range pass.Tokens {
		if domain != Overall && token.Domain != domain {
			continue
		}
		add := func(to []metrics.Cluster, value float64) {
			to[token.Sequence].Sum += value
			to[token.Sequence].Count++
		}
		agrees := 0.0
		if token.Rank == 1 {
			agrees = 100
		}
		add(all.kld, token.KLD)
		add(all.top1, agrees)
		add(all.loss, -token.CoderLogProb)
	}
	for sequence, length := range s.Lengths {
		all.hits[sequence] = metrics.Cluster{
			Sum: float64(int64(length*s.Choices) - pass.Misses[sequence]), Count: length * s.Choices,
		}
	}
	return all
}

func within(clusters []metrics.Cluster, most float64) metrics.Estimate {
	estimate := metrics.Mean(clusters)
	return metrics.Estimate{Value: estimate.Value, CI: estimate.CI.Clamp(0, most)}
}

// difference is paired by sequence.
func difference(these, those []metrics.Cluster) metrics.Estimate {
	these = slices.Clone(these)
	for index := range these {
		these[index].Sum -= those[index].Sum
	}
	return metrics.Mean(these)
}

func split(estimate metrics.Estimate) (*float64, *metrics.Interval) {
	return &estimate.Value, estimate.CI
}

// Row computes a variant's figures.
func (s Sweep) Row(m Measured) Row {
	r := Row{
		Variant: Variant{
			Name: m.Name(), Experts: &m.Kept, ExpertFormat: s.ExpertFormat, Device: s.Device.Name,
			FileBytes: m.FileBytes, Policy: "lru", Lambda: &s.Lambda, Protect: &s.Protect,
			CacheExperts: new(min(m.Capacity, m.Kept)),
			Note: fmt.Sprintf("Tier-1 and Tier-2 figures are under standard routing. Decode speeds assume "+
				"cache-prior routing at lambda=%v, whose measured cost is oos_kld_cost_moce.", s.Lambda),
		},
		Details: Details{
			FormatVersion: FormatVersion, Ref: s.Ref, DataSource: s.DataSource, Sequences: len(s.Lengths),
			ScoredTokens:      len(m.Standard.Tokens),
			CalibrationTokens: s.CalibrationTokens, Layers: m.Experts.Layers, Choices: s.Choices,
			CalibrationSource: s.CalibrationSource, ExpertBytes: m.Experts.EachBytes(), KeptExperts: m.Selections,
			SpeedSource: Modelled, DeviceMeasured: s.DeviceMeasured, DeviceConstants: s.Device,
		},
		Checkpoint: m.Checkpoint,
	}
	for _, length := range s.Lengths {
		r.Tokens += length
	}
	if m.Coder != "" {
		r.Coder, r.Criterion = &m.Coder, &m.Criterion
	}
	s.addQuality(&r, m)
	s.addRouting(&r, m)
	s.addCosts(&r, m)
	s.addSequences(&r, m)
	if s.Rubric != "" {
		percent := 100 * float64(m.Passed) / float64(m.Tasks)
		r.Rubric = s.Rubric
		r.Passed = fmt.Sprintf("%d/%d (%.0f%%)", m.Passed, m.Tasks, percent)
		r.Stalls = &m.Stalls
		r.Truncated = &m.Truncated
		r.PassedPercent = &percent
		r.PassedPercentCI = metrics.Wilson(m.Passed, m.Tasks).Map(func(share float64) float64 { return 100 * share })
	}
	return r
}

func (s Sweep) addQuality(r *Row, m Measured) {
	for _, name := range append(slices.Clip(s.Domains), Overall) {
		if name == "" || slices.ContainsFunc(r.Domains, func(known Domain) bool { return known.Name == name }) {
			continue
		}
		own := s.sum(m.Standard, name)
		domain := Domain{name, metrics.Perplexity(own.loss), within(own.kld, math.MaxFloat64), within(own.top1, 100)}
		r.Domains = append(r.Domains, domain)
		r.Perplexities = append(r.Perplexities, Perplexity{name, domain.Perplexity.Value})
	}
	overall := r.Domains[len(r.Domains)-1]
	r.MeanKLD, r.MeanKLDCI = split(overall.KLD)
	r.Top1, r.Top1CI = split(overall.Top1)
}

func (s Sweep) addRouting(r *Row, m Measured) {
	standard, prior := s.sum(m.Standard, Overall), s.sum(m.Prior, Overall)
	r.HitRate, r.HitRateCI = split(within(standard.hits, 1))
	r.HitRatePrior, r.HitRatePriorCI = split(within(prior.hits, 1))
	r.StandardMisses, r.MissesPerToken = moe.Misses(s.Choices, *r.HitRate), new(moe.Misses(s.Choices, *r.HitRatePrior))
	r.PriorKLD, r.PriorKLDCI = split(within(prior.kld, math.MaxFloat64))
	top1, perplexity := within(prior.top1, 100), metrics.Perplexity(prior.loss)
	r.PriorTop1, r.PriorTop1CI = top1.Value, top1.CI
	r.PriorPerplexity, r.PriorPerplexityCI = perplexity.Value, perplexity.CI
	r.HitRateGain, r.HitRateGainCI = split(difference(prior.hits, standard.hits))
	r.KLDCost, r.KLDCostCI = split(difference(prior.kld, standard.kld))
	r.Top1Cost, r.Top1CostCI = split(difference(standard.top1, prior.top1))
}

func (s Sweep) addSequences(r *Row, m Measured) {
	prior := s.sum(m.Prior, Overall).kld
	for sequence, standard := range s.sum(m.Standard, Overall).kld {
		r.SequenceTokens = append(r.SequenceTokens, standard.Count)
		r.KLDSums = append(r.KLDSums, standard.Sum)
		r.PriorKLDSums = append(r.PriorKLDSums, prior[sequence].Sum)
	}
	if slices.Equal(r.PriorKLDSums, r.KLDSums) {
		r.PriorKLDSums = nil
	}
}

func (s Sweep) addCosts(r *Row, m Measured) {
	device := s.Device
	device.ResidentGB = *cmp.Or(m.ResidentGB, &device.ResidentGB)
	speeds := device.Speeds(m.Experts, *r.MissesPerToken)
	r.ExpertGB, r.NonresidentGB = new(m.Experts.Bytes/moe.GB), new(device.NonresidentGB(m.Experts))
	r.PrefillTokensPerSecond, r.PrefillFloorSeconds = speeds.PrefillTokensPerSecond, speeds.PrefillFloorSeconds
	r.DecodeOneReader = speeds.DecodeOneReader
	r.DecodeTokensPerSecond = speeds.DecodeFourReaders
	r.DecodeSeconds = speeds.DecodeSeconds
}

// Result is the content of a sweep's folder.
type Result struct {
	Title    string // as in Sweep
	Rows     []Row
	Profile  *experts.Profile // by which the experts were ranked; nil if it comes from shards of the first release
	Tokens   iter.Seq[Token]
	Samples  []results.Sample
	Warnings []string
}
